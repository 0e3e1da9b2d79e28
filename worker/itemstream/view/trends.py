"""What has grown or shrunk against an earlier window. See docs/queries.md.

One pattern that spikes moves many itemsets with it: its parts, itself with any common item, and its
parts with one. The work here is to report the pattern once.
"""

import bisect
import functools
import heapq
import math
from collections.abc import Iterator

from itemstream.view.answer import Itemset
from itemstream.view.results import Support, Trend, Trends
from itemstream.view.scope import Scope

_CANDIDATES = 500
_TIED_SCORE, _TIED_ODDS = 3, 2  # from which items count as occurring together


def trends(before: Scope, now: Scope, min_score: float, limit: int) -> Trends:
    def describe(found: list[tuple[Itemset, float]]) -> list[Trend]:
        return [
            Trend(items, Support(*before.bounds(items)), Support(*now.bounds(items)), score)
            for items, score in found[:limit]
        ]

    if not (before.size and now.size):
        return Trends([], [], 0, 0)
    rising, falling = _Rise(before, now, min_score), _Rise(now, before, min_score)
    return Trends(describe(rising.patterns()), describe(falling.patterns()), before.size, now.size)


class _Rise:
    """From the windows `low` to `high`. Every bound is taken the way that makes a rise smaller."""

    def __init__(self, low: Scope, high: Scope, min_score: float) -> None:
        self._low, self._high, self._min_score = low, high, min_score
        self._in_high = functools.cache(high.bounds)

    def patterns(self) -> list[tuple[Itemset, float]]:
        """Itemsets with their scores, the highest first."""
        scored = (
            (self._score(count, self._low.bounds(each)[1]), len(each), each)
            for each, count in self._worth_a_look()
        )
        best = heapq.nlargest(_CANDIDATES, (each for each in scored if each[0] >= self._min_score))
        scores = {frozenset(itemset): score for score, _, itemset in best}
        kept: list[frozenset[str]] = []
        for items in sorted(scores, key=len, reverse=True):
            if any(self._is_padding(part, items - part) for part in scores if part < items):
                continue
            rivals = [each for each in kept if each > items or scores[each] >= scores[items]]
            if not self._is_explained(items, [each for each in rivals if each & items]):
                kept.append(items)
        return [(_sorted(each), scores[each]) for each in scores if each in kept]

    def _worth_a_look(self) -> Iterator[tuple[Itemset, int]]:
        """Most closed itemsets are too near the threshold to have risen from under it."""
        high, unknown = self._high, self._low.unknown
        counts = range(high.size + 1)
        least = bisect.bisect_left(counts, self._min_score, key=lambda n: self._score(n, unknown))
        for itemset in set().union(*(answer.slots for answer in high.answers)):
            if (count := high.bounds(itemset)[0]) >= least:
                yield itemset, count

    def _score(self, high: float, low: float) -> float:
        """The two-proportion z-score, which a few records cannot make large."""
        high_size, low_size = self._high.size, self._low.size
        share = min(1, (high + low) / (high_size + low_size))
        error = math.sqrt(max(0, share) * (1 - share) * (1 / high_size + 1 / low_size))
        return (high / high_size - low / low_size) / error if error else 0

    def _is_padding(self, core: frozenset[str], extra: frozenset[str]) -> bool:
        """Whether the extra items are hardly commoner beside the core than they are without it."""
        count = self._in_high(_sorted(core))[0]
        beside = self._in_high(_sorted(core | extra))[1] / count
        anywhere = self._in_high(_sorted(extra))[0] / self._high.size
        if beside >= 1 and self._high.is_exact:
            return False
        error = math.sqrt(anywhere * (1 - anywhere) / count)
        apart = max(0, anywhere * self._high.size - beside * count) / max(
            1, self._high.size - count
        )
        has_better_odds = beside * (1 - apart) >= _TIED_ODDS * apart * (1 - beside)
        return not (has_better_odds and beside - anywhere >= _TIED_SCORE * error)

    def _is_explained(self, items: frozenset[str], others: list[frozenset[str]]) -> bool:
        """Whether transactions with these items, but none of the others, have not risen."""
        if not others:
            return False
        own, joint = _sorted(items), [_sorted(items | other) for other in others]
        high = self._in_high(own)[0] - sum(self._in_high(each)[1] for each in joint)
        low = self._low.bounds(own)[1] - sum(self._low.bounds(each)[0] for each in joint)
        return self._score(max(0, high), max(0, low)) < self._min_score


def _sorted(items: frozenset[str]) -> Itemset:
    return tuple(sorted(items))
