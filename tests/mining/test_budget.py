"""Past its budget, the miner refuses, names a threshold that fits, and is as it was."""

import itertools
import pickle
import random

import pytest

import streams
from itemstream import NewMoment, OverBudgetError
from oracles import brute_force


def each_lacking_one(count, width=1):
    items = [f"{number:0{width}}" for number in range(count)]
    return [items[:place] + items[place + 1 :] for place in range(count)]


@pytest.mark.parametrize("kind", streams.SMALL)
@pytest.mark.parametrize("seed", range(4))
def test_a_hop_is_refused_exactly_when_its_answer_is_over_the_budget(kind, seed):
    chance = random.Random(seed)
    stream, size, min_count = kind(chance), chance.choice([10, 40, 70]), chance.randint(1, 3)
    window = list(itertools.islice(stream, size))
    budget = max(1, len(brute_force.closed_itemsets(window, min_count)) * 9 // 10)
    miner, window, answer = NewMoment(size, min_count=min_count, max_itemsets=budget), [], {}
    for _ in range(100):
        entering = list(itertools.islice(stream, chance.choice([1, 1, 2, 5, size])))
        after = (window + entering)[-size:]
        new = brute_force.closed_itemsets(after, min_count)
        if len(new) > budget:
            with pytest.raises(OverBudgetError) as caught:
                miner.update(map(sorted, entering))
            assert len(brute_force.closed_itemsets(after, caught.value.min_count)) <= budget
        else:
            delta = miner.update(map(sorted, entering))
            lists = delta.added, delta.changed, delta.removed
            found = tuple([(e.items, e.count, e.reason) for e in each] for each in lists)
            assert found == brute_force.delta(window, answer, after, new, min_count)
            window, answer = after, new
        assert (miner.size, miner.closed()) == (len(window), answer)
        if chance.random() < 0.3:
            item = min(entering[0], default="a")
            assert miner.bit_sequence([item]).tolist() == [item in each for each in window]


def test_a_trillion_closed_sets_are_refused_with_the_default_budget():
    miner, baskets = NewMoment(40, min_count=1), each_lacking_one(40)
    with pytest.raises(
        OverBudgetError, match=r"max_itemsets=1000000; min_count=\d+ fits"
    ) as caught:
        miner.update(baskets)
    assert (miner.size, miner.closed()) == (0, {})
    error = pickle.loads(pickle.dumps(caught.value))
    assert (str(error), error.min_count) == (str(caught.value), caught.value.min_count)
    assert NewMoment(40, min_count=error.min_count).update(baskets)


@pytest.mark.parametrize(("count", "length"), [(1000, 500), (100, 10_000)])
def test_identical_baskets_are_one_itemset(count, length):
    basket = list(map(str, range(length)))
    miner = NewMoment(count, min_count=1)
    miner.update([basket] * count)
    miner.update([basket[1:]])
    assert miner.closed() == {frozenset(basket): count - 1, frozenset(basket[1:]): count}


@pytest.mark.parametrize("hop", [1, 8])
def test_long_items_count_for_more(hop):
    """254 itemsets of 4 items on average, which take 100 characters each."""

    def mine(budget):
        miner, baskets = NewMoment(8, min_count=1, max_itemsets=budget), each_lacking_one(8, 97)
        for start in range(0, 8, hop):
            miner.update(baskets[start : start + hop])
        return miner.closed()

    assert len(mine(254 * 4)) == 254
    with pytest.raises(OverBudgetError):
        mine(254 * 4 - 1)


@pytest.mark.parametrize(
    ("items", "length", "count", "min_count"),
    [(8000, 200, 300, 4), (3000, 1500, 100, 45)],
    ids=["room", "steps"],
)
def test_a_small_answer_that_takes_too_much_to_find_is_refused(items, length, count, min_count):
    chance, names = random.Random(0), list(map(str, range(items)))
    baskets = [chance.sample(names, length) for _ in range(count)]
    generous = NewMoment(len(baskets), min_count=min_count)
    generous.update(baskets)
    miner = NewMoment(len(baskets), min_count=min_count, max_itemsets=2 * len(generous.closed()))
    with pytest.raises(OverBudgetError):
        miner.update(baskets)


def test_a_window_may_fit_at_no_threshold():
    with pytest.raises(OverBudgetError, match="no threshold fits") as caught:
        NewMoment(2, min_count=1, max_itemsets=1).update([["x" * 200]] * 2)
    assert caught.value.min_count == 3


def test_a_copy_keeps_the_budget():
    assert pickle.loads(pickle.dumps(NewMoment(5, min_count=1, max_itemsets=7))).max_itemsets == 7
