"""Nothing that the miner keeps grows with the length of the stream."""

import gc
import itertools
import math
import random
import tracemalloc

import pytest

import streams
from itemstream import NewMoment
from itemstream.kernels import structs


@pytest.fixture(autouse=True)
def _arrays_that_tracemalloc_sees(monkeypatch):
    monkeypatch.setattr(structs, "_MAPPED_BYTES", math.inf)


def test_memory_is_flat_when_every_transaction_brings_a_new_item():
    stream = streams.changing_vocabulary(random.Random(0))
    miner = NewMoment(window=500, min_count=5)

    def peak_over(hops):
        tracemalloc.reset_peak()
        for _ in range(hops):
            miner.update(itertools.islice(stream, 50))
        return tracemalloc.get_traced_memory()[1]

    gc.disable()  # what is dropped must be freed at once, not when a collection happens to run
    tracemalloc.start()
    try:
        early, late = peak_over(200), peak_over(2000)
    finally:
        tracemalloc.stop()
        gc.enable()
    assert late < 1.2 * early


def test_memory_comes_back_after_a_burst_of_items_even_if_its_delta_is_kept():
    miner = NewMoment(window=100, min_count=5)
    tracemalloc.start()
    try:
        delta = miner.update([map(str, range(300_000))])
        assert not delta.added
        for _ in range(100):
            miner.update([["", "b"]] * 50)
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert held < 5_000_000
    assert miner.closed() == {frozenset(["", "b"]): 100}


def test_transaction_numbers_start_again_so_no_counter_can_overflow():
    """Every number that a kernel stores is bounded by the log, and so by the window."""
    miner = NewMoment(window=100, min_count=5)
    highest = 0
    for _ in range(5000):
        miner.update([["a", "b"], ["a"]] * 10)
        highest = max(highest, miner._tree.window.stop)
    assert highest < 2000
    assert miner.closed() == {frozenset("a"): 100, frozenset("ab"): 50}


def test_a_huge_window_costs_only_what_it_holds():
    NewMoment(window=1, min_count=1)  # compiled outside the measurement
    tracemalloc.start()
    try:
        NewMoment(window=100_000_000, min_count=1).update([["a"]])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 10_000_000


def test_slides_are_incremental():
    """Build runs once for each turnover of the window, not once a hop."""
    stream = streams.sparse(random.Random(0))
    miner = NewMoment(window=5000, min_count=50)
    miner.update(itertools.islice(stream, 5000))
    builds = 0
    for _ in range(1500):
        tree = miner._tree
        miner.update(itertools.islice(stream, 10))
        builds += miner._tree is not tree
    assert 1 <= builds <= 4
