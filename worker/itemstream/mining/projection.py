"""Projections: short bit-sequences over a chosen few transactions.

Whatever happens below a node of the tree happens within the transactions that hold it. Numbering
just those from 0 turns sequences as long as the window into columns of a word or two.
"""

from itemstream.kernels.bits import clear, set_bit
from itemstream.kernels.jit import inline_kernel, kernel, view_kernel
from itemstream.kernels.structs import Ints, Items, Struct, Words
from itemstream.mining.window import ITEM_STEPS, Window, items_of


class Projection(Struct):
    members: Ints  # bit b of a column stands for transaction members[b]; oldest first
    size: int  # 0 when nothing is projected
    width: int  # words in a column

    items: Items  # those with a column
    item_count: int
    ceiling: int  # no item without a column is in more of the members than this
    place: Ints  # by item: where its column starts in words, or 0
    words: Words

    masks: Words  # rows of `width` words, in which a walk keeps a mask for each depth
    tally: Ints  # by item; scratch, all 0 between calls

    def __init__(self, window: Window, room: int) -> None:
        super().__init__()
        items = len(window.lists)
        self.allocate(
            members=len(window.offsets),
            items=items + 1,
            place=items,
            words=min(len(window.log) // 4 + room // 2, 2**31 - 1),
            masks=32 * window.row_width + room // 2,  # deep enough for most; each walk checks
            tally=items,
        )


@view_kernel
def column_of(projection: Projection, item: int) -> Words:
    return projection.words[projection.place[item] :][: projection.width]


@kernel
def project(projection: Projection, window: Window, size: int, least: int, below: int) -> bool:
    """Make columns over the first `size` members. False, and no columns, if they do not fit.

    An item gets one if `least` members hold it, or if any does and its rank is below `below`.
    """
    projection.size, projection.width = size, (size + 63) >> 6
    _choose_items(projection, window, _tally_items(projection, window), least, below)
    # Column 0 takes the bits of all the other items, which spares the inner loop a branch.
    used = (projection.item_count + 1) * projection.width
    if used > len(projection.words):
        release(projection)
        return False
    for index in range(projection.item_count):
        projection.place[projection.items[index]] = (index + 1) * projection.width
    clear(projection.words[:used])
    for bit in range(size):
        for item in items_of(window, projection.members[bit]):
            set_bit(projection.words, 64 * projection.place[item] + bit)
    return True


@inline_kernel
def _tally_items(projection: Projection, window: Window) -> int:
    """Count the members' items, list the distinct ones, and return how many those are."""
    distinct = 0
    for transaction in projection.members[: projection.size]:
        window.steps += ITEM_STEPS * len(items_of(window, transaction))
        for item in items_of(window, transaction):
            projection.items[distinct] = item
            distinct += projection.tally[item] == 0
            projection.tally[item] += 1
    return distinct


@inline_kernel
def _choose_items(
    projection: Projection, window: Window, distinct: int, least: int, below: int
) -> None:
    chosen = ceiling = 0
    for item in projection.items[:distinct]:
        count = projection.tally[item]
        projection.tally[item] = 0
        wanted = (count >= least) | (window.rank[item] < below)
        projection.items[chosen] = item
        chosen += wanted
        ceiling = max(ceiling, 0 if wanted else count)
    projection.item_count, projection.ceiling = chosen, ceiling


@inline_kernel
def release(projection: Projection) -> None:
    for item in projection.items[: projection.item_count]:
        projection.place[item] = 0
    projection.size = projection.item_count = 0
