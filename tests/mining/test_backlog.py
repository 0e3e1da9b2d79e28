"""A miner that absorbs backlogs agrees with one that is given the same transactions directly."""

import itertools
import random

import pytest

import streams
from itemstream import NewMoment
from itemstream.mining.backlog import Backlog


def entries(delta):
    return [set(each) for each in (delta.added, delta.changed, delta.removed)]


@pytest.mark.parametrize("kind", [streams.sparse, streams.changing_vocabulary, streams.runs])
@pytest.mark.parametrize("size", [1, 150, 700, 5000])
def test_a_backlog_makes_the_same_hop(kind, size):
    chance = random.Random(size)
    stream = map(list, kind(chance))
    direct, absorbing = (NewMoment(size, min_count=1 + size // 50) for _ in range(2))
    for length in 0, 1, 200, 201, 450, size, 3, 12_000, size + 1, 700:
        transactions, backlog, start = list(itertools.islice(stream, length)), Backlog(size), 0
        while start < length:
            backlog.extend(transactions[start : (start := start + chance.choice([1, 90, 256]))])
        assert len(backlog) == min(length, size)
        assert entries(absorbing.absorb(backlog)) == entries(direct.update(transactions))
        assert absorbing.closed() == direct.closed()


def test_a_long_backlog_forgets_the_names_that_have_left():
    backlog = Backlog(300)
    for start in range(0, 100_000, 250):
        backlog.extend([[f"own{number}"] for number in range(start, start + 250)])
    assert len(backlog._vocabulary.names) < 12_000
    (miner := NewMoment(300, min_count=1)).absorb(backlog)
    assert set(miner.closed()) == {frozenset([f"own{n}"]) for n in range(99_700, 100_000)}
