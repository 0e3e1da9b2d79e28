"""After every hop, the answer, the delta and every reason are those of brute force."""

import functools
import itertools
import random
from collections import Counter

import pytest

import streams
from itemstream import NewMoment
from itemstream.mining import rebuild
from oracles import brute_force
from oracles.paper import PaperMiner

WINDOWS = [1, 2, 3, 10, 63, 64, 65, 127, 128, 129, 192]


def check_hops(chance, stream, size, min_count, hop_sizes, mine=brute_force.closed_itemsets):
    miner = NewMoment(size, min_count=min_count)
    window, answer, unread = [], {}, []
    for hop_size in hop_sizes:
        entering = list(itertools.islice(stream, hop_size))
        old_window, window = window, (window + entering)[-size:]
        old, answer = answer, mine(window, min_count)
        delta = miner.update(map(sorted, entering))  # sorted, or ranks would vary from run to run
        assert miner.closed() == answer
        unread.append((delta, brute_force.delta(old_window, old, window, answer, min_count)))
        if window:
            itemset = frozenset(sorted(chance.choice(window))[: chance.randint(0, 3)])
            assert miner.bit_sequence(itemset).tolist() == [itemset <= each for each in window]
            assert miner.support(itemset) == brute_force.support(itemset, window)
    # Read only now, since a delta must outlive whatever the miner has recycled in the meantime.
    for delta, expected in unread:
        lists = delta.added, delta.changed, delta.removed
        assert tuple([(e.items, e.count, e.reason) for e in each] for each in lists) == expected


def by_the_paper(size):
    return lambda window, min_count: PaperMiner(size, min_count, window).closed()


def random_threshold(chance, size):
    return chance.randint(1, max(1, size // chance.choice([1, 3, 10])))


def random_hops(chance, size, count):
    sizes = [0, 1, 1, 1, 1, 2, 5, 31, 32, 33, size]
    return [chance.choice([*sizes, chance.randint(0, 2 * size)]) for _ in range(count)]


@pytest.mark.parametrize("size", WINDOWS)
@pytest.mark.parametrize("kind", streams.SMALL)
def test_hops_of_any_size(kind, size):
    for seed in range(3):
        chance = random.Random(f"{kind.__name__} {size} {seed}")
        hops = random_hops(chance, size, 50)
        check_hops(chance, kind(chance), size, random_threshold(chance, size), hops)


@pytest.mark.parametrize("kind", streams.SMALL)
@pytest.mark.parametrize("seed", range(4))
def test_slide_by_slide(kind, seed):
    chance = random.Random(seed)
    size = chance.choice([7, 20, 45, 64])
    check_hops(chance, kind(chance), size, random_threshold(chance, size), [1] * 400)


@pytest.mark.parametrize("kind", streams.SMALL)
@pytest.mark.parametrize("seed", range(6))
def test_running_out_of_room_again_and_again(kind, seed, monkeypatch):
    monkeypatch.setattr(rebuild, "_SPARE", 8)
    chance = random.Random(seed)
    size = chance.choice(WINDOWS)
    hops = random_hops(chance, size, 60)
    check_hops(chance, kind(chance), size, random_threshold(chance, size), hops)


@pytest.mark.parametrize("kind", streams.SMALL)
def test_hops_too_long_for_one_projection(kind):
    chance = random.Random(0)
    hops = [7000, 2100, 3400, 1, 2048, 2049]
    check_hops(chance, kind(chance), 7000, chance.choice([30, 200]), hops, by_the_paper(7000))


@pytest.mark.parametrize(
    "array",
    [
        "hop.masks",
        "hop.words",
        "cover.masks",
        "cover.words",
        "nodes",
        "window.postings",
        "catalog.itemsets",
        "catalog.items",
    ],
)
def test_a_hop_that_fills_any_array_is_made_again_with_more_room(array):
    """The array is cut down to what is in use, and what lies beyond must not be written."""
    stream = streams.patterns(random.Random(1))
    window = [frozenset()] * 2000 + list(itertools.islice(stream, 40))
    miner = NewMoment(3000, min_count=3)
    miner.update(map(sorted, window))
    tree = miner._tree
    in_use = {
        "nodes": tree.used,
        "window.postings": tree.window.postings_used,
        "catalog.itemsets": tree.catalog.itemset_count,
        "catalog.items": tree.catalog.items_used,
    }.get(array, 4)
    *path, name = array.split(".")
    owner = functools.reduce(getattr, path, tree)
    whole = getattr(owner, name)
    setattr(owner, name, whole[:in_use])
    beyond = whole[in_use:].tobytes()
    entering = list(itertools.islice(stream, 100))
    miner.update(map(sorted, entering))
    assert whole[in_use:].tobytes() == beyond
    assert miner.closed() == brute_force.closed_itemsets(window + entering, 3)
    assert miner._tree is not tree or array == "cover.words"  # which the window can stand in for


@pytest.mark.parametrize(
    ("size", "min_count", "hops"),
    [
        (1000, 10, [{"z": 40, "b": 30, "az": 5, "abz": 4, "ab": 10, "": 500}, {"abz": 6}]),
        (1000, 10, [{"z": 40, "b": 30, "a": 5, "abz": 4, "ab": 10}, {"abz": 6}]),
        (1000, 10, [{"b": 30, "a": 20}, {"a": 64, "ab": 10}]),
        (10_000, 300, [{"b": 400, "a": 300, "": 5000}, *[{"ab": 1}] * 300]),
    ],
    ids=["measured bound", "inherited bound", "strays past one word", "strays past one byte"],
)
def test_an_itemset_without_a_node_is_noticed_as_it_becomes_frequent(size, min_count, hops):
    baskets = [frozenset(items) for hop in hops for items in Counter(hop).elements()]
    hop_sizes = [sum(hop.values()) for hop in hops]
    check_hops(random.Random(0), iter(baskets), size, min_count, hop_sizes)


@pytest.mark.parametrize("kind", [streams.many_bundles, streams.sparse, streams.patterns])
@pytest.mark.parametrize("seed", range(3))
def test_large_windows_against_the_papers_build(kind, seed):
    chance = random.Random(seed)
    size, min_count = chance.choice([1000, 1500]), chance.choice([4, 7, 12])
    hops = [size, *(chance.choice([1, 1, 8, 30, 200]) for _ in range(20))]
    check_hops(chance, kind(chance), size, min_count, hops, by_the_paper(size))


@pytest.mark.parametrize("kind", streams.SMALL)
@pytest.mark.parametrize("seed", range(3))
def test_the_papers_delete_and_append_agree_with_us_and_with_brute_force(kind, seed):
    chance = random.Random(seed)
    size = chance.choice([1, 5, 30, 100])
    min_count, stream = random_threshold(chance, size), kind(chance)
    window = list(itertools.islice(stream, size))
    paper, miner = PaperMiner(size, min_count, window), NewMoment(size, min_count=min_count)
    miner.update(map(sorted, window))
    for transaction in itertools.islice(stream, 150):
        paper.slide(transaction)
        miner.update([sorted(transaction)])
        window = [*window[1:], transaction]
        assert miner.closed() == paper.closed() == brute_force.closed_itemsets(window, min_count)
