"""The hash table of closed itemsets, which nets what the tree reports into a hop's changes.

An itemset keeps its number and its items for as long as the catalog lasts, whichever node of the
tree stands for it and whether or not it is still closed. So a change is just a number and a count.
"""

from typing import Annotated

import numpy as np

from itemstream.kernels.jit import OutOfRoomError, inline_kernel, kernel, view_kernel, widen
from itemstream.kernels.structs import Array, Bytes, Ints, Items, Struct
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


class Catalog(Struct):
    itemsets: Annotated[Array, ITEMSET]
    itemset_count: int
    items: Items
    items_used: int
    buckets: Ints  # a power of two of them

    queue: Ints  # the itemsets credited during this hop
    queue_length: int
    changes: Annotated[Array, CHANGE]

    def __init__(self, itemsets: int, items: int) -> None:
        super().__init__()
        self.itemset_count = NO_ITEMSET + 1
        self.allocate(
            itemsets=itemsets,
            items=items,
            buckets=1 << (itemsets // 4).bit_length(),
            queue=itemsets,
            changes=itemsets,
        )


@view_kernel
def itemset_of(catalog: Catalog, number: int) -> Items:
    return catalog.items[catalog.itemsets[number].start :][: catalog.itemsets[number].length]


@kernel
def find_or_add(catalog: Catalog, itemset: Items, inside: Bytes) -> int:
    """The number of an itemset. `inside` is set for its items and for no others."""
    code = _hash(itemset)
    number = catalog.buckets[code & (len(catalog.buckets) - 1)]
    while number != NO_ITEMSET:
        entry = catalog.itemsets[number]
        if entry.hash == code and entry.length == len(itemset):
            shared = 0
            for item in itemset_of(catalog, number):
                shared += inside[item]
            if shared == len(itemset):
                return int(number)
        number = entry.next
    return _add(catalog, itemset, code)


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
    entry = catalog.itemsets[number]
    entry.current += amount
    if not entry.queued:
        entry.queued = True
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
            credit(catalog, number, 0)


@kernel
def settle(catalog: Catalog, window: Window, min_count: int) -> int:
    """Write the hop's net changes to `catalog.changes`, and return how many there are."""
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
                entry.current - _gain(catalog, window, number) >= min_count
            )
            change.kind = SPLIT if was_frequent else FREQUENT
        elif not entry.current:
            change.count = entry.reported + _gain(catalog, window, number)
            change.kind = ABSORBED if change.count >= min_count else INFREQUENT
        entry.reported = entry.current
        count += 1
    catalog.queue_length = 0
    return count


@kernel
def _gain(catalog: Catalog, window: Window, number: int) -> int:
    """By how much this hop has raised an itemset's support."""
    itemset = itemset_of(catalog, number)
    return support_in(window, itemset, ENTERING) - support_in(window, itemset, LEAVING)
