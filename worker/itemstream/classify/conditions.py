"""The items that rules are made of, and which records hold them."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from itemstream.classify.features import END, Cells, Feature
from itemstream.classify.options import BASKET
from itemstream.kernels.jit import inline_kernel, kernel, widen
from itemstream.kernels.structs import Doubles, Ints, IntTable, Struct, Words
from itemstream.spelling import spell

ALWAYS = 0
"""The id of the condition that every record meets. It pads a short rule's row."""


class Condition(NamedTuple):
    """A record meets it if it has the feature, with a number above `low` and at most `high`."""

    text: str
    feature: Feature
    low: float = -math.inf
    high: float = math.inf


_ALWAYS = Condition("", Feature(BASKET, ""))


def having(feature: Feature) -> Condition:
    field, value = feature
    return Condition(value if field == BASKET else f"{field}={value}", feature)


def equal_to(field: str, number: float) -> Condition:
    low = math.nextafter(number, -math.inf)
    return Condition(f"{field}={spell(number)}", Feature(field, ""), low, number)


def intervals(field: str, cuts: Sequence[float]) -> list[Condition]:
    bounds = [-math.inf, *cuts, math.inf] if cuts else []
    return [between(field, *pair) for pair in itertools.pairwise(bounds)]


def between(field: str, low: float, high: float) -> Condition:
    if high == math.inf:
        text = f"{field}>{spell(low)}"
    elif low == -math.inf:
        text = f"{field}<={spell(high)}"
    else:
        text = f"{spell(low)}<{field}<={spell(high)}"
    return Condition(text, Feature(field, ""), low, high)


def in_order(conditions: Iterable[Condition]) -> list[Condition]:
    """Conditions by id. Ids follow the items' text, so ties never depend on the order of fields."""
    return sorted({_ALWAYS, *conditions})


class Index(Struct):
    """The conditions on feature f are those at `first[f]` up to `first[f + 1]`, in order of id."""

    size: int  # with ALWAYS
    first: Ints
    condition: Ints
    low: Doubles
    high: Doubles
    # By condition, but for ALWAYS.
    place: Ints
    feature: Ints

    def __init__(self, conditions: list[Condition], ids: Mapping[Feature, int]) -> None:
        super().__init__()
        self.size = len(conditions)
        features = np.array([ids[each.feature] for each in conditions[1:]], np.int64)
        order = np.argsort(features, kind="stable") + 1
        self.first = np.append(0, np.bincount(features).cumsum()).astype(np.int32)
        self.condition = order.astype(np.int32)
        self.low = np.array([each.low for each in conditions])[order]
        self.high = np.array([each.high for each in conditions])[order]
        self.place = np.append(0, np.argsort(order)).astype(np.int32)
        self.feature = np.append(END, features).astype(np.int32)


@inline_kernel
def places_of(index: Index, feature: int) -> tuple[int, int]:
    """Where a feature's conditions start and stop. One that is newer than the index has none."""
    if feature + 1 >= len(index.first):
        return 0, 0
    return widen(index.first[feature]), widen(index.first[feature + 1])


@inline_kernel
def meets(index: Index, place: int, number: float) -> bool:
    at = np.uint64(place)
    return bool((index.low[at] < number) & (number <= index.high[at]))


@inline_kernel
def implies(index: Index, condition: int, other: int) -> bool:
    inner, outer = index.place[condition], index.place[other]
    within = index.low[outer] <= index.low[inner] and index.high[inner] <= index.high[outer]
    return bool(within and index.feature[condition] == index.feature[other])


@kernel
def mark(index: Index, cells: Cells, cell: int, words: Words, bit: int) -> int:
    """Set a bit in the word of each condition that the record at `cell` meets.

    Returns the record's END cell.
    """
    words[ALWAYS] |= np.uint64(1) << np.uint64(bit)
    while cells[cell]["feature"] != END:
        start, stop = places_of(index, cells[cell]["feature"])
        for place in range(start, stop):
            met = np.uint64(meets(index, place, cells[cell]["number"]))
            words[np.uint32(index.condition[np.uint64(place)])] |= met << np.uint64(bit)
        cell += 1
    return cell


@inline_kernel
def matching(items: IntTable, rule: int, words: Words) -> int:
    """Which of the records marked in `words` meet all of a rule's conditions."""
    common = words[ALWAYS]
    for column in range(items.shape[1]):
        common &= words[np.uint32(items[np.uint64(rule), column])]
    return widen(common)
