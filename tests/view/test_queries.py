"""Every query against brute force, on one partition and on several."""

import itertools
import random
from fractions import Fraction

import pytest

import streams
from itemstream import Reader, TooManyRulesError
from itemstream.view import rules as rules_module
from itemstream.view.results import Support
from oracles.brute_force import closed_itemsets, support
from views import Feed

KINDS = [streams.runs, streams.dense, streams.drifting, streams.patterns]


class Case:
    def __init__(self, kind, partitions, seed):
        chance = self.chance = random.Random(f"{kind.__name__} {partitions} {seed}")
        self.reader, self.windows = Reader(), []
        for number in range(partitions):
            stream, min_count = (
                (each & set("abcdefg") for each in kind(chance)),
                chance.randint(1, 8),
            )
            feed = Feed(30, min_count, self.reader, number)
            for _ in range(4):  # so that slots have been freed and used again
                feed.send(itertools.islice(stream, chance.randint(1, 25)))
            self.windows.append((feed.window, min_count))
        self.all = [basket for window, _ in self.windows for basket in window]
        self.bounds = {each: self._bounds(frozenset(each)) for each in subsets("abcdefgz")}

    def _bounds(self, itemset):
        pairs = [(support(itemset, window), least, len(window)) for window, least in self.windows]
        known = sum(count for count, least, _ in pairs if count >= least)
        return known, known + sum(
            min(least - 1, size) for count, least, size in pairs if count < least
        )

    def some_items(self, most):
        return tuple(sorted(self.chance.sample("abcdefgz", self.chance.randint(0, most))))

    def true_rule(self, antecedent, consequent):
        both, left, right = (
            support(set(each), self.all)
            for each in (antecedent + consequent, antecedent, consequent)
        )
        return both, both / left, both * len(self.all) / (left * right)

    def rules(self):
        """With their lower bounds."""
        for itemset, (count, _) in self.bounds.items():
            for antecedent in subsets(itemset)[:-1] if count else ():
                consequent = tuple(item for item in itemset if item not in antecedent)
                confidence = Fraction(count, self.bounds[antecedent][1])
                lift = confidence * len(self.all) / self.bounds[consequent][1]
                yield antecedent, consequent, count, float(confidence), float(lift)


def subsets(items):
    return [each for size in range(len(items)) for each in itertools.combinations(items, size + 1)]


def within_bounds(found, truth):
    low, high = found, found.at_most or found
    ranges = (low.count, high.count), (low.confidence, high.confidence), (low.lift, high.lift)
    return all(a - 1e-9 <= value <= b + 1e-9 for (a, b), value in zip(ranges, truth, strict=True))


@pytest.fixture(params=itertools.product(KINDS, [1, 3]), ids=lambda p: f"{p[0].__name__}-{p[1]}")
def cases(request):
    return [Case(*request.param, seed) for seed in range(6)]


def test_supports(cases):
    for case in cases:
        assert case.reader.support([]) == Support(len(case.all), len(case.all))
        for itemset, (low, high) in case.bounds.items():
            assert case.reader.support(reversed(itemset * 2)) == Support(low, high)
            assert low <= support(set(itemset), case.all) <= high


def test_itemsets(cases):
    for case in cases * 20:
        chance, items = case.chance, case.some_items(1)
        closed = {tuple(sorted(each)) for pair in case.windows for each in closed_itemsets(*pair)}
        low, high, maximal = (
            chance.randint(0, 3),
            chance.choice([1, 2, 3, 9]),
            chance.random() < 0.3,
        )
        expected = sorted(
            (-case.bounds[each][0], each, case.bounds[each][1])
            for each in closed
            if set(items) <= set(each) and low <= len(each) <= high
            if not (maximal and any(set(each) < set(other) for other in closed))
        )
        limit = chance.choice([1, 2, 5, 1000])
        found = case.reader.itemsets(
            items, min_size=low, max_size=high, maximal=maximal, limit=limit
        )
        assert [(-e.count, e.items, e.at_most or e.count) for e in found] == expected[:limit]


def test_rules(cases):
    for case in cases:
        every = list(case.rules())
        for limit in 1, 7, 10**6, 10**6:
            items, pick = case.some_items(1), case.chance.choice
            least = {
                "min_count": pick([0, 0, 9]),
                "min_confidence": pick([0, 0.5]),
                "min_lift": pick([0, 1]),
            }
            expected = [
                rule
                for rule in every
                if set(items) <= {*rule[0], *rule[1]}
                if all(
                    value >= bound for value, bound in zip(rule[2:], least.values(), strict=True)
                )
            ]
            found = case.reader.rules(items, limit=limit, **least)
            plain = [(r.antecedent, r.consequent, r.count, r.confidence, r.lift) for r in found]
            assert len(set(plain)) == len(plain)
            assert set(plain) <= set(expected)
            ranks = sorted(((rule[3], rule[2]) for rule in expected), reverse=True)
            assert [(rule.confidence, rule.count) for rule in found] == ranks[:limit]
            assert all(
                within_bounds(r, case.true_rule(r.antecedent, r.consequent)) for r in found[:50]
            )


def test_suggestions(cases):
    for case in cases:
        every = [rule for rule in case.rules() if len(rule[1]) == 1]
        for _ in range(15):
            basket, pick = case.some_items(5), case.chance.choice
            least, lift, limit = pick([0, 0.5]), pick([0, 1]), pick([1, 2, 10])
            best = {}
            for antecedent, (item,), count, confidence, own_lift in every:
                is_strong = confidence >= least and own_lift >= lift
                if is_strong and set(antecedent) <= set(basket) and item not in basket:
                    best[item] = max(best.get(item, ()), (confidence, count))
            found = case.reader.suggest(basket, min_confidence=least, min_lift=lift, limit=limit)
            assert len({each.item for each in found}) == len(found)
            for each in found:
                assert (each.because, (each.item,), each.count, each.confidence, each.lift) in every
                assert set(each.because) <= set(basket)
                assert each.item in best
                assert within_bounds(each, case.true_rule(each.because, (each.item,)))
            ranked = sorted(best, key=lambda item: (-best[item][0], -best[item][1], item))[:limit]
            assert [(e.item, e.confidence, e.count) for e in found] == [
                (i, *best[i]) for i in ranked
            ]


def test_one_partition_can_be_chosen():
    reader = Feed(5, 1).send(["ab"]).reader
    Feed(5, 2, reader, 1).send(["a", "ac"])
    assert (reader.support(["c"]), reader.support(["c"], partition=0)) == (
        Support(0, 1),
        Support(0, 0),
    )
    assert reader.closed("orders", 1) == {frozenset("a"): 2}
    assert [each.items for each in reader.search("A")] == [("a",)]
    with pytest.raises(ValueError, match="several partitions"):
        reader.closed()
    with pytest.raises(LookupError, match="bad topic"):
        reader.rules(topic="order")
    with pytest.raises(TypeError, match="not the string"):
        reader.suggest("ab")


@pytest.mark.parametrize("baskets", [None, [], [[]]])
def test_an_empty_window_gives_empty_answers(baskets):
    reader = Reader() if baskets is None else Feed(5, 2).send(baskets).reader
    assert reader.itemsets() == reader.rules() == reader.suggest(["a"]) == reader.search("") == []
    assert reader.trending().rising == reader.trending().falling == reader.predictions() == []
    assert reader.support(["a"]).at_least == 0


def test_a_bundle_of_500_gives_its_simplest_rules_at_once(monkeypatch):
    bundle = [f"{number:03}" for number in range(500)]
    reader = Feed(10, 2).send([bundle, bundle, []]).reader
    assert {(len(r.antecedent), len(r.consequent), r.lift) for r in reader.rules()} == {(1, 1, 1.5)}
    assert [each.item for each in reader.suggest(bundle[2:])] == bundle[:2]
    monkeypatch.setattr(rules_module, "MOST_STEPS", 100_000)
    with pytest.raises(TooManyRulesError, match="min_count=3"):
        reader.rules(min_lift=2)


def test_a_search_that_takes_too_long_names_a_count_that_does_not(monkeypatch):
    chance = random.Random(0)
    reader = Feed(200, 2).send(chance.sample("abcdefghij", 5) for _ in range(200)).reader
    monkeypatch.setattr(rules_module, "MOST_STEPS", 3000)
    with pytest.raises(TooManyRulesError) as caught:
        reader.rules()
    assert reader.rules(min_count=caught.value.min_count)
