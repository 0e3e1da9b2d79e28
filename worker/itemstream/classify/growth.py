"""Grow new weighted rules from the records whose labels came as a surprise."""

import math

import numpy as np

from itemstream.classify.block import Block, select
from itemstream.classify.conditions import ALWAYS, Index, implies, meets, places_of
from itemstream.classify.features import END
from itemstream.kernels.bits import count_common
from itemstream.kernels.jit import inline_kernel, kernel, native
from itemstream.kernels.structs import Bytes, Doubles, Ints, IntTable, Struct

LEAST_COUNT = 2

_TRIES = 2  # for each record
_DRAWN = 0.2  # the share of a record's features that each step may choose among


class _Growth(Struct):
    block: Block
    prior: Doubles  # by class
    found: IntTable
    filled: int
    # The seed record, and how many records of its class and of any the rule in hand matches.
    start: int
    label: int
    hits: int
    matched: int


def grow(block: Block, prior: Doubles, doubted: Bytes, max_items: int) -> IntTable:
    """Rows of items, with repeats. Each step on the way to a rule is a rule too."""
    growth = _Growth()
    growth.block, growth.prior = block, prior
    growth.allocate(found=(int(doubted.sum()) * _TRIES * max_items, max_items))
    native(_grow_all)(growth, doubted)
    return growth.found[: growth.filled]


def _grow_all(growth: _Growth, doubted: Bytes) -> None:
    block = growth.block
    for record in range(len(block.labels)):
        growth.label = block.labels[record]
        if doubted[record] and growth.label < block.classes:
            for attempt in range(_TRIES):
                _grow_one(growth, _mix(_mix(block.number, record), attempt))
        while block.cells[growth.start]["feature"] != END:
            growth.start += 1
        growth.start += 1


@kernel
def _grow_one(growth: _Growth, luck: int) -> None:
    """Add one of the record's own items at a time, until the rule is pure or nothing helps."""
    block, found = growth.block, growth.found
    select(block, found[growth.filled, :1])  # ALWAYS, as the row is still unused
    growth.hits = _hits(growth, ALWAYS)
    # A class can fill a whole block, so the share to beat is at most its share of the stream.
    growth.matched = max(len(block.labels), int(growth.hits / growth.prior[growth.label]))
    for size in range(found.shape[1]):
        luck = _mix(luck, size)
        item = _best_item(growth, luck, 1) or _best_item(growth, luck, 0)
        if item == ALWAYS:
            return
        row = found[growth.filled]
        _extend(block.index, found[growth.filled - 1, :size], item, row)
        growth.filled += 1
        select(block, row)
        growth.hits, growth.matched = _hits(growth, ALWAYS), count_common(block.cover, block.cover)
        if growth.hits == growth.matched:
            return


@kernel
def _best_item(growth: _Growth, luck: int, drawn: int) -> int:
    """The item with the highest FOIL gain, among the features that are drawn or else the others.

    The draw and the ties go by ids of conditions, so the order of a record's fields is no matter.
    """
    block, index = growth.block, growth.block.index
    ceiling = math.log(growth.matched / growth.hits) + 1e-9  # the most that one hit can gain
    best, most, cell = ALWAYS, 0.0, growth.start
    while block.cells[cell]["feature"] != END:
        start, stop = places_of(index, block.cells[cell]["feature"])
        if start < stop and _is_drawn(_mix(luck, index.condition[start])) == drawn:
            for place in range(start, stop):
                if meets(index, place, block.cells[cell]["number"]):
                    item = index.condition[place]
                    gain = _gain(growth, item, most / ceiling)
                    if gain > most or (gain == most and item < best):
                        best, most = item, gain
        cell += 1
    return best


@inline_kernel
def _gain(growth: _Growth, item: int, least_hits: float) -> float:
    hits = _hits(growth, item)
    if hits < max(LEAST_COUNT, least_hits):
        return 0.0
    matched = count_common(growth.block.cover, growth.block.sequences[item])
    if hits * growth.matched <= growth.hits * matched:
        return 0.0
    return hits * math.log(hits * growth.matched / (growth.hits * matched))


@inline_kernel
def _hits(growth: _Growth, item: int) -> int:
    """How many records in `cover` meet a condition and have the seed's class."""
    block = growth.block
    start, stop = block.first_word[growth.label], block.first_word[growth.label + 1]
    return count_common(block.cover[start:stop], block.sequences[item, start:stop])


@kernel
def _extend(index: Index, rule: Ints, item: int, row: Ints) -> None:
    """Write a rule with one more item, in order, and without any wider range that it implies."""
    size = smaller = 0
    for other in rule:
        if other != ALWAYS and not implies(index, item, other):
            row[size + (other > item)] = other
            size += 1
            smaller += other < item
    row[smaller] = item


@inline_kernel
def _is_drawn(luck: int) -> bool:
    return luck & 0xFFFF < _DRAWN * 0x10000


@inline_kernel
def _mix(luck: int, number: int) -> int:
    """A hash. Luck that follows from a record's place in the stream has no state to be saved."""
    word = (np.uint64(luck) + np.uint64(number) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    return int(np.int64(word ^ (word >> np.uint64(32))))
