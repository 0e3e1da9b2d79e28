"""After every hop, the answer, the delta and every reason are those of brute force."""

import itertools
import random

import pytest

import streams
from itemstream import NewMoment
from itemstream.mining import miner as miner_module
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
        delta = miner.update(entering)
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
    monkeypatch.setattr(miner_module, "_SPARE", 8)
    chance = random.Random(seed)
    size = chance.choice(WINDOWS)
    hops = random_hops(chance, size, 60)
    check_hops(chance, kind(chance), size, random_threshold(chance, size), hops)


@pytest.mark.parametrize("kind", [streams.many_bundles, streams.sparse, streams.patterns])
@pytest.mark.parametrize("seed", range(3))
def test_large_windows_against_the_papers_build(kind, seed):
    chance = random.Random(seed)
    size, min_count = chance.choice([1000, 1500]), chance.choice([4, 7, 12])
    hops = [size, *(chance.choice([1, 1, 8, 30, 200]) for _ in range(20))]

    def mine(window, min_count):
        return PaperMiner(size, min_count, window).closed()

    check_hops(chance, kind(chance), size, min_count, hops, mine)


@pytest.mark.parametrize("kind", streams.SMALL)
@pytest.mark.parametrize("seed", range(3))
def test_the_papers_delete_and_append_agree_with_us_and_with_brute_force(kind, seed):
    chance = random.Random(seed)
    size = chance.choice([1, 5, 30, 100])
    min_count, stream = random_threshold(chance, size), kind(chance)
    window = list(itertools.islice(stream, size))
    paper, miner = PaperMiner(size, min_count, window), NewMoment(size, min_count=min_count)
    miner.update(window)
    for transaction in itertools.islice(stream, 150):
        paper.slide(transaction)
        miner.update([transaction])
        window = [*window[1:], transaction]
        assert miner.closed() == paper.closed() == brute_force.closed_itemsets(window, min_count)
