"""Projections: short bit-sequences over a chosen few transactions.

Whatever happens below a node of the tree happens within the transactions that hold it. Numbering
just those from 0 turns sequences as long as the window into columns of a word or two.

Most of a Build's time goes here. The members' items are first copied end to end, so that each later
loop runs over all of them with no branch to mispredict at the end of a transaction.
"""

import numpy as np

from itemstream.kernels.bits import clear, set_only
from itemstream.kernels.jit import inline_kernel, kernel, view_kernel, widen
from itemstream.kernels.lanes import BLOCK, copy_block, prefetch
from itemstream.kernels.structs import Items, Struct, Words
from itemstream.mining.window import END, ITEM_STEPS, UNRANKED, Window

_AHEAD = 16  # members between the one that is copied and the one that is sent for


class Projection(Struct):
    members: Items  # bit b of a column stands for transaction members[b]; oldest first
    size: int  # 0 when nothing is projected
    width: int  # words in a column

    items: Items  # those with a column
    item_count: int
    ceiling: int  # no item without a column is in more of the members than this
    place: Items  # by item: where its column starts in words; or 0, where a column is all clear
    words: Words

    masks: Words  # rows of `width` words, in which a walk keeps a mask for each depth

    # Scratch.
    stream: Items  # the members, each with its END
    tally: Items  # by item; all 0 between calls
    row: Words  # by item: which of 64 members hold it

    def __init__(self, window: Window, room: int) -> None:
        super().__init__()
        items = len(window.lists)
        self.allocate(place=items, tally=items)
        self.reserve(
            members=len(window.offsets),
            items=items,
            words=min(len(window.log) // 2 + room // 2, 2**31 - 1),
            masks=32 * window.row_width + room // 2,  # deep enough for most; each walk checks
            stream=len(window.log),
            row=items,
        )


@view_kernel
def column_of(projection: Projection, item: int) -> Words:
    return projection.words[projection.place[item] :][: projection.width]


@kernel
def project(projection: Projection, window: Window, size: int, least: int, below: int) -> bool:
    """Make columns over the first `size` members. False, and no columns, if they do not fit.

    An item gets one if `least` members hold it, or if any does and its rank is below `below`.
    """
    projection.size = size
    stream = projection.stream[: copy_transactions(projection, window, projection.members[:size])]
    _choose_items(projection, window, stream, least, below)
    if not _place_columns(projection):
        return False
    if projection.item_count == 1 and not below:  # it is the one that the members were chosen by
        set_only(column_of(projection, projection.items[0]), 0, size)
    else:
        _fill_columns(projection, stream)
    return True


@inline_kernel
def project_hop(projection: Projection, window: Window) -> bool:
    """The same for every ranked item, over the leaving and then the entering transactions."""
    projection.size = window.start - window.old_start + window.stop - window.old_stop
    length = _copy_run(projection, 0, window, window.old_start, window.start)
    length = _copy_run(projection, length, window, window.old_stop, window.stop)
    chosen = 0
    for item in window.touched[: window.touched_count]:
        projection.items[chosen] = item
        chosen += window.rank[item] != UNRANKED
    projection.item_count = chosen
    if not _place_columns(projection):
        return False
    _fill_columns(projection, projection.stream[:length])
    return True


@inline_kernel
def _place_columns(projection: Projection) -> bool:
    width = projection.width = (projection.size + 63) >> 6
    if (projection.item_count + 1) * width > len(projection.words):
        release(projection)
        return False
    clear(projection.words[:width])
    for index in range(projection.item_count):
        projection.place[projection.items[index]] = (index + 1) * width
    return True


@inline_kernel
def copy_transactions(projection: Projection, window: Window, members: Items) -> int:
    """Make them the projection's stream, and return its length."""
    length = 0
    for index in range(len(members)):
        prefetch(window.log, window.offsets[members[min(index + _AHEAD, len(members) - 1)]])
        length = _copy_run(projection, length, window, members[index], members[index] + 1)
    window.steps += ITEM_STEPS * length
    return length


@inline_kernel
def _copy_run(projection: Projection, length: int, window: Window, first: int, stop: int) -> int:
    """Add transactions to the stream, and return its length. The next overwrite any excess."""
    start = window.offsets[first]
    size, copied = window.offsets[stop] - start, 0
    while copied < size:
        copy_block(projection.stream, length + copied, window.log, start + copied)
        copied += BLOCK
    return widen(length + size)


@inline_kernel
def _choose_items(
    projection: Projection, window: Window, stream: Items, least: int, below: int
) -> None:
    tally = projection.tally
    for item in stream:
        tally[item] += 1
    tally[END] = chosen = ceiling = 0
    # Either has every item that was tallied. One that comes again finds its tally cleared.
    for item in stream if len(stream) < window.item_limit else window.ids[: window.item_limit]:
        count = tally[item]
        tally[item] = 0
        if count >= least or (below and count and window.rank[item] < below):
            projection.items[chosen] = item
            chosen += 1
        else:
            ceiling = max(ceiling, count)
    projection.item_count, projection.ceiling = chosen, ceiling


@inline_kernel
def _fill_columns(projection: Projection, stream: Items) -> None:
    """A word of each column at a time. Every item gets its bits, which is quicker than asking."""
    row, width, items = projection.row, projection.width, projection.items[: projection.item_count]
    position = 0
    for word in range(width):
        for item in items:
            row[item] = 0
        bit = np.uint64(1)
        while bit and position < len(stream):
            item = stream[position]
            row[item] |= bit
            bit <<= np.uint64(item == END)
            position += 1
        for index in range(len(items)):
            projection.words[np.uint64((index + 1) * width + word)] = row[items[index]]


@inline_kernel
def release(projection: Projection) -> None:
    for item in projection.items[: projection.item_count]:
        projection.place[item] = 0
    projection.size = projection.item_count = 0
