"""The hash table of closed itemsets, which nets what the tree reports into a hop's changes.

An itemset keeps its number and its items for as long as the catalog lasts, whichever node of the
tree stands for it and whether or not it is still closed. So a change is just a number and a count.
"""

from typing import Annotated

import numpy as np

from itemstream.kernels.jit import OutOfRoomError, inline_kernel, kernel, view_kernel, widen
from itemstream.kernels.lanes import LANE, both, count_lane, load_lane
from itemstream.kernels.structs import Array, Bytes, Ints, Items, Struct
from itemstream.mining.budget import Budget, charge
from itemstream.mining.projection import Projection
from itemstream.mining.sequences import ENTERING, LEAVING, support_in
from itemstream.mining.window import Window

NO_ITEMSET = 0
"""The number of the empty set, which is never reported."""

# What happened to an itemset in a hop.
CHANGED, FREQUENT, SPLIT, INFREQUENT, ABSORBED = range(5)

ITEMSET = np.dtype(
    [
        ("start", np.int64),  # its items are items[start : start + length], in no order
        ("length", np.int32),
        ("hash", np.uint32),
        ("next", np.int32),  # in the same bucket, or NO_ITEMSET
        ("reported", np.int32),  # its count if it was closed and frequent before this hop, else 0
        ("current", np.int32),  # the same, with what the tree has credited during the hop
        ("queued", np.int32),  # whether it is in Catalog.queue
    ]
)
CHANGE = np.dtype([("itemset", np.int32), ("count", np.int32), ("kind", np.int32)])
CREDIT = np.dtype([("itemset", np.uint32), ("amount", np.int32)])

_CREDITS = 512


class Catalog(Struct):
    budget: Budget
    itemsets: Annotated[Array, ITEMSET]
    itemset_count: int
    items: Items
    items_used: int
    buckets: Ints  # a power of two of them

    credits: Annotated[Array, CREDIT]  # those that have yet to be booked
    credit_count: int
    queue: Items  # the itemsets credited during this hop
    queue_length: int
    changes: Annotated[Array, CHANGE]

    def __init__(self, budget: Budget, itemsets: int, items: int) -> None:
        super().__init__()
        self.budget, self.itemset_count = budget, NO_ITEMSET + 1
        self.allocate(itemsets=itemsets, buckets=1 << (itemsets // 2).bit_length())
        self.reserve(items=items, credits=_CREDITS, queue=itemsets, changes=itemsets)


@view_kernel
def itemset_of(catalog: Catalog, number: int) -> Items:
    return catalog.items[catalog.itemsets[number].start :][: catalog.itemsets[number].length]


@kernel
def find_or_add(catalog: Catalog, itemset: Items, inside: Bytes, guess: int) -> int:
    """The number of an itemset. `inside` is set for its items and for no others."""
    if _is_itemset(catalog, guess, len(itemset), inside):
        return guess
    code = _hash(itemset)
    number = widen(catalog.buckets[code & (len(catalog.buckets) - 1)])
    while number != NO_ITEMSET:
        entry = catalog.itemsets[number]
        if entry.hash == code and _is_itemset(catalog, number, len(itemset), inside):
            return number
        number = widen(entry.next)
    return _add(catalog, itemset, code)


@inline_kernel
def _is_itemset(catalog: Catalog, number: int, length: int, inside: Bytes) -> bool:
    if catalog.itemsets[number].length != length:
        return False
    shared = 0
    for item in itemset_of(catalog, number):
        shared += inside[item]
    return shared == length


@inline_kernel
def _hash(itemset: Items) -> int:
    """A sum, so that the order of the items does not matter."""
    total = np.uint64(0)
    for item in itemset:
        mixed = np.uint64(item) * np.uint64(0x9E3779B97F4A7C15)
        total += (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    return widen(total >> np.uint64(32))


@kernel
def _add(catalog: Catalog, itemset: Items, code: int) -> int:
    number, start = catalog.itemset_count, catalog.items_used
    if number == len(catalog.itemsets) or start + len(itemset) > len(catalog.items):
        raise OutOfRoomError
    for index in range(len(itemset)):
        catalog.items[start + index] = itemset[index]
    catalog.itemset_count += 1
    catalog.items_used += len(itemset)
    entry, bucket = catalog.itemsets[number], code & (len(catalog.buckets) - 1)
    entry.start, entry.length, entry.hash = start, len(itemset), code
    entry.next = catalog.buckets[bucket]
    catalog.buckets[bucket] = number
    return number


@inline_kernel
def credit(catalog: Catalog, number: int, amount: int) -> None:
    """Add to an itemset's count. Sums commute, so it may pass between nodes in any order."""
    # Booked in bulk, so that the waits for the entries' memory overlap.
    noted = catalog.credits[np.uint64(catalog.credit_count)]
    noted.itemset, noted.amount = number, amount
    catalog.credit_count += amount != 0
    if catalog.credit_count == _CREDITS:
        _book_credits(catalog)


@kernel
def _book_credits(catalog: Catalog) -> None:
    for index in range(catalog.credit_count):
        number = catalog.credits[index].itemset
        entry = catalog.itemsets[number]
        old = entry.current
        entry.current += catalog.credits[index].amount
        _enqueue(catalog, number)
        if not (old and entry.current):
            charge(catalog.budget, itemset_of(catalog, number), -1 if old else 1)
    catalog.credit_count = 0


@inline_kernel
def _enqueue(catalog: Catalog, number: int) -> None:
    if not catalog.itemsets[number].queued:
        catalog.itemsets[number].queued = True
        catalog.queue[catalog.queue_length] = number
        catalog.queue_length += 1


@kernel
def inherit(catalog: Catalog, old: Catalog, new_ids: Items, scratch: Items) -> None:
    """Take over the answer of an old catalog, as itemsets that no node has credited yet."""
    for old_number in range(old.itemset_count):
        entry = old.itemsets[old_number]
        if entry.reported:
            itemset = scratch[: entry.length]
            for index, item in enumerate(itemset_of(old, old_number)):
                itemset[index] = new_ids[item]
            number = _add(catalog, itemset, _hash(itemset))
            catalog.itemsets[number].reported = entry.reported
            _enqueue(catalog, number)


@kernel
def settle(catalog: Catalog, window: Window, hop: Projection, min_count: int) -> int:
    """Write the hop's net changes to `catalog.changes`, and return how many there are."""
    _book_credits(catalog)
    count = 0
    for number in catalog.queue[: catalog.queue_length]:
        entry = catalog.itemsets[number]
        entry.queued = False
        if entry.current == entry.reported:
            continue
        change = catalog.changes[count]
        change.itemset, change.count, change.kind = number, entry.current, CHANGED
        if not entry.reported:
            was_frequent = window.old_stop - window.old_start >= min_count and (
                entry.current - _gain(catalog, window, hop, number) >= min_count
            )
            change.kind = SPLIT if was_frequent else FREQUENT
        elif not entry.current:
            change.count = entry.reported + _gain(catalog, window, hop, number)
            change.kind = ABSORBED if change.count >= min_count else INFREQUENT
        entry.reported = entry.current
        count += 1
    catalog.queue_length = 0
    return count


@kernel
def _gain(catalog: Catalog, window: Window, hop: Projection, number: int) -> int:
    """By how much this hop has raised an itemset's support. `hop` may be empty."""
    itemset = itemset_of(catalog, number)
    if not hop.size:
        return support_in(window, itemset, ENTERING) - support_in(window, itemset, LEAVING)
    gain = 0
    for start in range(0, hop.width, LANE):
        rest = hop.width - start
        lane = load_lane(hop.words, hop.place[itemset[0]] + start, rest)
        for item in itemset[1:]:
            lane = both(lane, load_lane(hop.words, hop.place[item] + start, rest))
        gain += 2 * count_lane(both(lane, load_lane(hop.masks, start, rest))) - count_lane(lane)
    return gain
