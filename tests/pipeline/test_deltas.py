"""From records to messages and back, without a broker."""

import itertools
import json
import random

import pytest

import streams
from itemstream.partition import Partition
from itemstream.settings import Settings, WindowSettings
from oracles import brute_force
from oracles.fold import fold


def partition(size, min_count):
    return Partition(Settings(window=WindowSettings(size, min_count=min_count)), "transactions", 0)


def encode(transactions):
    return [json.dumps({"items": sorted(each)}).encode() for each in transactions]


def messages_of(seed, max_bytes):
    """The parts of each delta, and the answer that it should lead to."""
    chance = random.Random(seed)
    source, stream, seen = partition(40, 3), streams.drifting(chance), []
    for _ in range(30):
        entering = list(itertools.islice(stream, chance.randint(1, 50)))
        source.accept(encode(entering), range(len(seen), len(seen) + len(entering)), None)
        seen += entering
        parts = source.next_delta().encode_parts(max_bytes)
        yield parts, brute_force.closed_itemsets(seen[-40:], 3)


@pytest.mark.parametrize("max_bytes", [300, 401, 1000, 10**6])
def test_parts_fit_and_fold_to_the_exact_answer(max_bytes):
    deltas, answers = zip(*messages_of(max_bytes, max_bytes), strict=True)
    parts = list(itertools.chain(*deltas))
    assert max(map(len, parts)) <= max_bytes
    assert (len(parts) > len(deltas)) == (max_bytes < 10**6)
    assert tuple(answer for _, answer in fold(map(json.loads, parts))) == answers


def test_rejected_records_take_no_place_and_offsets_may_pass_32_bits():
    source, base = partition(2, 2), 2**40
    values = [b'["a"]', b"oops", b'["a"]', b"{}"]
    rejections = source.accept(values, [base, base + 2, base + 5, base + 6], lambda at: 10 + at)[0]
    assert [(each.position, each.error.cause) for each in rejections] == [
        (1, "malformed"),
        (3, "missing-path"),
    ]
    delta = json.loads(source.next_delta().encode())
    assert (delta["offset"], delta["timestamp"], delta["size"]) == (base + 5, 12, 2)
    assert delta["added"] == [{"items": ["a"], "count": 2}]
