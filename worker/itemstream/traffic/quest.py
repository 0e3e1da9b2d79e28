"""The IBM Quest model of shopping baskets, which the NewMoment paper uses for its experiments.

Each basket is filled with *patterns*, drawn by weight from a fixed stock. A pattern shares some
items with the one made before it, and loses some each time it is used.
"""

import itertools
import random
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

_MEAN_OVERLAP = 0.5
_MEAN_CORRUPTION, _CORRUPTION_SPREAD = 0.5, 0.1


class Quest(NamedTuple):
    basket_length: float  # T, the mean
    pattern_length: float  # I, the mean
    items: int  # N
    patterns: int  # L


class _Pattern(NamedTuple):
    items: list[int]
    corruption: float  # the chance of losing one more item


def quest_baskets(model: Quest, seed: int) -> Iterator[list[int]]:
    """An endless stream of sorted baskets, none of them empty."""
    chance, lengths = random.Random(seed), np.random.default_rng(seed)
    pattern_lengths = 1 + lengths.poisson(model.pattern_length - 1, model.patterns)
    fragments = _fragments(_make_patterns(pattern_lengths.tolist(), model.items, chance), chance)
    fragment = next(fragments)
    while True:
        room = 1 + int(lengths.poisson(model.basket_length - 1))
        basket: set[int] = set()
        # A fragment that does not fit goes in anyway half the time, or else starts the next basket.
        while room > 0 and (len(fragment) <= room or not basket or chance.random() < 0.5):
            basket.update(fragment)
            room -= len(fragment)
            fragment = next(fragments)
        yield sorted(basket)


def _make_patterns(lengths: list[int], items: int, chance: random.Random) -> list[_Pattern]:
    patterns = []
    previous: list[int] = []
    for length in (min(length, items) for length in lengths):
        overlap = round(length * chance.expovariate(1 / _MEAN_OVERLAP))
        chosen = set(chance.sample(previous, min(overlap, length, len(previous))))
        while len(chosen) < length:
            chosen.add(chance.randrange(items))
        previous = sorted(chosen)
        corruption = min(chance.gauss(_MEAN_CORRUPTION, _CORRUPTION_SPREAD), 0.95)
        patterns.append(_Pattern(previous, corruption))
    return patterns


def _fragments(patterns: list[_Pattern], chance: random.Random) -> Iterator[list[int]]:
    weights = list(itertools.accumulate(chance.expovariate(1) for _ in patterns))
    while True:
        for items, corruption in chance.choices(patterns, cum_weights=weights, k=1000):
            kept = len(items)
            while kept and chance.random() < corruption:
                kept -= 1
            if kept:
                yield items if kept == len(items) else chance.sample(items, kept)
