"""The transaction-sensitive window: its transactions, and for each item the ones that hold it.

Transactions are appended to a log and numbered from 0. The window is a range of those numbers, and
leaving it erases nothing, so a hop can read the old window beside the new one. When the log is
full, a new one starts with just the window, so no number grows with the length of the stream.
"""

from typing import Annotated

import numpy as np

from itemstream.kernels.bits import set_bit
from itemstream.kernels.jit import OutOfRoomError, inline_kernel, kernel, view_kernel
from itemstream.kernels.lanes import BLOCK
from itemstream.kernels.structs import Array, Ints, Items, Longs, Struct, Words

END = 0
"""Ends each transaction in a stream of item ids. No item has this id."""

UNRANKED = np.iinfo(np.int32).max

KEPT_SEQUENCES = 256
"""Items of a rank below this have a bit-sequence at all times."""

ITEM_STEPS = 8
"""What reading one item of one transaction costs, where an operation on a word costs 1."""

POSTINGS = np.dtype(
    [
        ("start", np.int64),  # postings[start:stop] are the window's transactions with the item
        ("stop", np.int64),
        ("limit", np.int64),  # where the item's part of postings ends
        ("leaving", np.int32),  # during a hop, how many just before start have left the window
        ("entering", np.int32),  # during a hop, how many just before stop are new
    ]
)


class Window(Struct):
    capacity: int
    start: int  # the window is the transactions from start up to stop
    stop: int
    old_start: int  # the same before the current hop
    old_stop: int
    steps: int  # spent on reading it since the hop began

    log: Items  # each transaction's distinct items, then END
    offsets: Longs  # by transaction: where it starts in the log

    ids: Items  # every id that there is room for, in order
    item_limit: int  # above all that are in the log
    lists: Annotated[Array, POSTINGS]  # by item: where its postings are
    postings: Items  # for each item, the transactions that hold it, oldest first
    postings_used: int
    touched: Items  # the items of the current hop
    touched_count: int

    rank: Ints  # by item; 0 is the commonest. An item keeps its rank for as long as this log lasts.
    ranked: Items  # by rank
    ranked_count: int

    sequences: Words  # a row for each rank below KEPT_SEQUENCES, then a spare row
    row_width: int
    mask: Words  # scratch, one row wide

    def __init__(self, capacity: int, transactions: int, occurrences: int, items: int) -> None:
        """Make an empty window, on a log with room for the given totals."""
        super().__init__()
        self.capacity = capacity
        self.row_width = transactions // 64 + 1
        self.allocate(
            offsets=transactions + 1, lists=items, sequences=(KEPT_SEQUENCES + 1) * self.row_width
        )
        self.reserve(
            log=occurrences + BLOCK,  # so that a block can be read from anywhere in it
            postings=2 * occurrences + 4 * items,  # `load` takes half; the rest is for moves
            touched=items,
            ranked=items,
            mask=self.row_width,
        )
        self.ids = np.arange(items, dtype=np.uint32)
        self.rank = np.full(items, UNRANKED, np.int32)

    def stream(self) -> Items:
        """The window's transactions as of the last finished hop."""
        return self.log[self.offsets[self.old_start] : self.offsets[self.old_stop]]


@view_kernel
def items_of(window: Window, transaction: int) -> Items:
    return window.log[window.offsets[transaction] : window.offsets[transaction + 1] - 1]


@inline_kernel
def count_of(window: Window, item: int) -> int:
    return int(window.lists[item].stop - window.lists[item].start)


@kernel
def append(window: Window, stream: Items) -> None:
    """Add a stream of transactions: at most `capacity` of them in one hop."""
    transaction, position = window.stop, window.offsets[window.stop]
    if position + len(stream) + BLOCK > len(window.log):
        raise OutOfRoomError
    for item in stream:
        window.log[np.uint64(position)] = item
        if item != END:
            position += _post(window, item, transaction)
            continue
        if transaction + 1 == len(window.offsets):
            raise OutOfRoomError
        transaction, position = transaction + 1, position + 1
        window.offsets[transaction] = position
    window.stop = transaction


@inline_kernel
def _post(window: Window, item: int, transaction: int) -> bool:
    """Record that the transaction being appended holds an item. False if it is a repeat."""
    if item >= len(window.lists):
        raise OutOfRoomError
    entry = window.lists[np.uint64(item)]
    if not entry.entering:
        window.touched[window.touched_count] = item
        window.touched_count += 1
        window.item_limit = max(window.item_limit, item + 1)
    elif window.postings[np.uint64(entry.stop - 1)] == transaction:
        return False
    if entry.stop == entry.limit:
        _move_postings(window, item)
    window.postings[np.uint64(entry.stop)] = transaction
    entry.stop += 1
    entry.entering += 1
    if window.rank[item] < KEPT_SEQUENCES:
        set_bit(window.sequences, 64 * window.rank[item] * window.row_width + transaction)
    return True


@kernel
def _move_postings(window: Window, item: int) -> None:
    """Move an item's full list to a place twice its size."""
    entry = window.lists[item]
    count = count_of(window, item)
    start, limit = window.postings_used, window.postings_used + 2 * count + 2
    if limit > len(window.postings):
        raise OutOfRoomError
    for index in range(count):
        window.postings[start + index] = window.postings[entry.start + index]
    entry.start, entry.stop, entry.limit = start, start + count, limit
    window.postings_used = limit


@kernel
def delete_excess(window: Window) -> None:
    """Let the oldest transactions leave, after `append`, until the window is within capacity."""
    window.start = max(window.start, window.stop - window.capacity)
    for item in window.log[window.offsets[window.old_start] : window.offsets[window.start]]:
        if item != END:
            entry = window.lists[item]
            if not entry.entering and not entry.leaving:
                window.touched[window.touched_count] = item
                window.touched_count += 1
            entry.start += 1
            entry.leaving += 1


@kernel
def finish_hop(window: Window) -> None:
    for item in window.touched[: window.touched_count]:
        window.lists[item].entering = window.lists[item].leaving = 0
    window.touched_count = 0
    window.old_start, window.old_stop = window.start, window.stop


def load(window: Window, old: Items, entering: Items) -> None:
    """Fill a new log with an old window, and start a hop from there."""
    # Give each item room for its share of the log, so that few lists ever have to move.
    for stream in (old, entering):
        for item in stream:
            window.lists[item].limit += 1
    growth = (len(window.log) - BLOCK) / max(1, len(old) + len(entering))
    for item in range(END + 1, len(window.lists)):
        entry = window.lists[item]
        entry.start = entry.stop = window.postings_used
        window.postings_used += int(entry.limit * growth)
        entry.limit = window.postings_used
    append(window, old)
    finish_hop(window)
    append(window, entering)
    delete_excess(window)
