"""Association rules, from every frequent itemset and each way of splitting it in two."""

import heapq
import itertools
from collections.abc import Iterator
from typing import NamedTuple

from itemstream.view.answer import Answer, Itemset, without
from itemstream.view.results import AssociationRule
from itemstream.view.scope import Bounds, Scope

MOST_STEPS = 10_000_000
"""Items in the itemsets that one query may look up: a few seconds' worth."""

_ALL_SIZES = range(2, 2**31)


class TooManyRulesError(ValueError):
    """The search would take too long. It would not with this `min_count`."""

    def __init__(self, min_count: int) -> None:
        super().__init__(min_count)
        self.min_count = min_count

    def __str__(self) -> str:
        return (
            f"too many rules to search; give min_count={self.min_count}, or a higher min_confidence"
        )


class RuleFilter(NamedTuple):
    containing: Itemset
    min_confidence: float
    min_lift: float
    min_count: int


class RuleSearch:
    """The most confident rules. Ties go to the higher count, and then to the one found first."""

    def __init__(self, scope: Scope, wanted: RuleFilter, limit: int) -> None:
        self._scope, self._wanted, self._limit = scope, wanted, limit
        self._best: list[tuple[float, int, int, AssociationRule]] = []  # a heap, the worst first
        self._order = itertools.count(0, -1)
        self._known: dict[Itemset, Bounds] = {}
        self._steps = self._count = 0

    def run(self) -> list[AssociationRule]:
        seen: set[Itemset] = set()
        for itemset in self._frequent_itemsets():
            if itemset not in seen and self._bounds(itemset)[0] >= self._wanted.min_count:
                seen.add(itemset)
                self._split(itemset)
            if self._is_unbeatable():
                break
        return [rule for *_, rule in sorted(self._best, reverse=True)]

    def _is_unbeatable(self) -> bool:
        """In one window, itemsets come commonest first."""
        return self._scope.is_exact and len(self._best) == self._limit and self._best[0][0] == 1

    def _frequent_itemsets(self) -> Iterator[Itemset]:
        answers = self._scope.answers
        for count, closed, number in heapq.merge(*map(self._closed, answers, itertools.count())):
            self._count = -count * len(answers)  # the most that any yet to come has in all windows
            if self._count < self._wanted.min_count:
                return
            yield from self._tied_to(answers[number], closed, -count)

    def _closed(self, answer: Answer, number: int) -> Iterator[tuple[int, Itemset, int]]:
        for itemset in answer.commonest(self._wanted.containing, _ALL_SIZES, len(answer) + 1):
            yield -answer.support(itemset), itemset, number

    def _tied_to(self, answer: Answer, closed: Itemset, count: int) -> Iterator[Itemset]:
        """The itemsets of two or more items whose closure this is, smallest first."""
        self._spend(len(closed) ** 2 // 16)
        spare = [item for item in answer.spare_items(closed) if item not in self._wanted.containing]
        needed = set(closed).difference(spare)
        for size in range(max(0, 2 - len(needed)), len(spare)):
            for extra in itertools.combinations(spare, size):
                self._spend(len(needed) + size)
                if answer.support(itemset := tuple(sorted(needed.union(extra)))) == count:
                    yield itemset
        yield closed

    def _split(self, itemset: Itemset) -> None:
        """Moving an item from the antecedent to the consequent never raises the confidence."""
        both = self._bounds(itemset)
        waiting = [(itemset, 0)]  # an antecedent, and the place of the first item that may move
        while waiting and not self._is_unbeatable():
            whole, first = waiting.pop()
            for place in range(first, len(whole) if len(whole) > 1 else 0):
                antecedent = without(whole, place)
                if self._is_promising(both[0], both[0] / self._bounds(antecedent)[1]):
                    self._offer(antecedent, itemset)
                    waiting.append((antecedent, place))

    def _is_promising(self, count: int, confidence: float) -> bool:
        is_full = len(self._best) == self._limit
        beats_worst = not is_full or (confidence, count) > self._best[0][:2]
        return beats_worst and confidence >= self._wanted.min_confidence

    def _offer(self, antecedent: Itemset, itemset: Itemset) -> None:
        consequent = tuple(sorted(set(itemset).difference(antecedent)))
        low, high = self._scope.strength(*map(self._bounds, (itemset, antecedent, consequent)))
        if low.lift >= self._wanted.min_lift:
            rule = AssociationRule(
                antecedent, consequent, low.count, low.confidence, low.lift, high
            )
            push = heapq.heappushpop if len(self._best) == self._limit else heapq.heappush
            push(self._best, (low.confidence, low.count, next(self._order), rule))

    def _bounds(self, itemset: Itemset) -> Bounds:
        self._spend(len(itemset))
        if not (bounds := self._known.get(itemset)):
            self._spend(len(itemset) * len(self._scope.answers))
            bounds = self._known[itemset] = self._scope.bounds(itemset)
        return bounds

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MOST_STEPS:
            raise TooManyRulesError(self._count + 1)
