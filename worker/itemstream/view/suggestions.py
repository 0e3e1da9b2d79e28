"""What goes with a basket.

The most confident rule for an item comes from a closed itemset that holds it, with all that the
itemset shares with the basket as the antecedent. A smaller antecedent with that closure has the
same count, but is at least as common. So only the closed itemsets that meet the basket matter.
"""

import heapq
from collections.abc import Iterator
from operator import itemgetter

import numpy as np

from itemstream.view.answer import Answer, Itemset, Numbers, without
from itemstream.view.results import Suggestion
from itemstream.view.scope import Scope

Rank = tuple[float, int]
"""A confidence and a count."""

_GROWTH = 8
_MOST_STEPS = 300_000  # items in the smaller antecedents that are looked up


class SuggestionSearch:
    """The most confident first. Ties go to the higher count, and then by item.

    Over several windows, a rule is never more confident than in the best of them. So each window's
    rules are read best first, until the rest cannot beat what is found.
    """

    def __init__(self, scope: Scope, min_confidence: float, min_lift: float, limit: int) -> None:
        self._scope, self._min_lift, self._limit = scope, min_lift, limit
        self._best: dict[str, Suggestion] = {}
        self._floor: Rank = min_confidence, 0  # what it takes to be among the results
        self._steps = 0

    def run(self, basket: Itemset) -> list[Suggestion]:
        answers = self._scope.answers
        lists = (_candidates(each, basket, self._floor[0], self._limit) for each in answers)
        for (confidence, count), because, item, answer in heapq.merge(
            *lists, key=itemgetter(0), reverse=True
        ):
            if (rank := (confidence, count * len(answers))) < self._floor:
                break
            if self._could_improve(item, rank):
                self._offer(because, item)
                if len(answers) > 1:
                    self._offer_smaller(answer, because, item, count)
        return heapq.nsmallest(self._limit, self._best.values(), key=_order)

    def _could_improve(self, item: str, rank: Rank) -> bool:
        best = self._best.get(item)
        return rank >= self._floor and (not best or rank > (best.confidence, best.count))

    def _offer_smaller(self, answer: Answer, because: Itemset, item: str, count: int) -> None:
        """One with the same count here may do better in the other windows."""
        waiting = [(because, 0)]  # with the place of the first item that may go
        while waiting and self._steps < _MOST_STEPS:
            whole, first = waiting.pop()
            for place in range(first, len(whole) if len(whole) > 1 else 0):
                self._steps += len(smaller := without(whole, place))
                if answer.support(_with(smaller, item)) != count:
                    continue
                rank = count / answer.support(smaller), count * len(self._scope.answers)
                if self._could_improve(item, rank):
                    self._offer(smaller, item)
                    waiting.append((smaller, place))

    def _offer(self, because: Itemset, item: str) -> None:
        low, high = self._scope.strength(
            *map(self._scope.bounds, (_with(because, item), because, (item,)))
        )
        if low.lift >= self._min_lift and self._could_improve(item, (low.confidence, low.count)):
            self._best[item] = Suggestion(item, low.confidence, low.lift, because, low.count, high)
            if len(self._best) > self._limit:
                del self._best[max(self._best.values(), key=_order).item]
            if len(self._best) == self._limit:
                self._floor = min((each.confidence, each.count) for each in self._best.values())


def _with(itemset: Itemset, item: str) -> Itemset:
    return tuple(sorted([*itemset, item]))


def _order(each: Suggestion) -> tuple[float, int, str]:
    return -each.confidence, -each.count, each.item


def _candidates(
    answer: Answer, basket: Itemset, least: float, limit: int
) -> Iterator[tuple[Rank, Itemset, str, Answer]]:
    """Rules of one window, best first: their rank, antecedent and item."""
    slots, groups, shared = _group_by_shared(answer, basket)
    supports = np.ones(len(shared))
    for group in np.flatnonzero(np.bincount(groups)).tolist():
        supports[group] = answer.support(shared[group])
    counts = answer.counts.take(slots)
    confidences = counts / supports.take(groups)
    # Most are never asked for, so they are sorted a few at a time.
    above, count = np.inf, _GROWTH * limit + len(shared)
    while above > least:
        rest = np.flatnonzero(confidences < above) if above < np.inf else np.arange(len(slots))
        values = confidences.take(rest)
        above = max(least, np.partition(values, -count)[-count]) if len(rest) > count else least
        chosen = rest[values >= above]
        for place in chosen[np.lexsort((-counts[chosen], -confidences[chosen]))].tolist():
            because, rank = (
                shared[groups.item(place)],
                (confidences.item(place), counts.item(place)),
            )
            for item in answer.itemsets[slots.item(place)]:
                if item not in because:
                    yield rank, because, item, answer
        count *= _GROWTH


def _group_by_shared(answer: Answer, basket: Itemset) -> tuple[Numbers, Numbers, list[Itemset]]:
    """The slots that meet the basket, each one's group, and the items that each group shares."""
    group_of = np.zeros(len(answer.counts), np.int32)
    shared: list[Itemset] = [()]
    for item in basket:
        if len(slots := answer.holding((item,)).astype(np.intp)):
            old = group_of.take(slots)
            parents = np.flatnonzero(np.bincount(old))
            new = np.zeros(len(shared), np.int32)
            new[parents] = np.arange(len(shared), len(shared) + len(parents))
            group_of[slots] = new.take(old)
            shared += [(*shared[parent], item) for parent in parents.tolist()]
    met = np.flatnonzero(group_of != 0)
    return met.astype(np.int32), group_of.take(met), shared
