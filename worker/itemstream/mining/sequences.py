"""Bit-sequences: bit t of an item's sequence says whether transaction t holds the item.

Only the commonest items keep theirs. Any other is so sparse that making it from the item's postings
costs about as much as reading it would, so memory does not grow with items times window.
"""

from itemstream.kernels.bits import clear, count_common, narrow, set_bit, set_only
from itemstream.kernels.jit import inline_kernel, kernel, view_kernel
from itemstream.kernels.structs import Items, Words
from itemstream.mining.window import ITEM_STEPS, KEPT_SEQUENCES, Window

# The runs of transactions over which a bit-sequence can be read.
WHOLE, ENTERING, LEAVING = range(3)


@inline_kernel
def _transactions(window: Window, span: int) -> tuple[int, int]:
    if span == LEAVING:
        return window.old_start, window.start
    return window.start if span == WHOLE else window.old_stop, window.stop


@inline_kernel
def _postings(window: Window, item: int, span: int) -> tuple[int, int]:
    entry = window.lists[item]
    if span == LEAVING:
        return entry.start - entry.leaving, entry.start
    return entry.start if span == WHOLE else entry.stop - entry.entering, entry.stop


@inline_kernel
def _locate(window: Window, item: int, span: int) -> tuple[int, int]:
    """Where the words of an item's bit-sequence over a span are, in `window.sequences`."""
    start, stop = _transactions(window, span)
    row = min(window.rank[item], KEPT_SEQUENCES) * window.row_width
    first, last = row + (start >> 6), row + ((stop + 63) >> 6)
    if window.rank[item] >= KEPT_SEQUENCES:
        _make_sequence(window, item, span, window.sequences[first:last])
    return first, last


@kernel
def _make_sequence(window: Window, item: int, span: int, spare: Words) -> None:
    clear(spare)
    start, stop = _postings(window, item, span)
    _write_bits(window, KEPT_SEQUENCES * window.row_width, start, stop)
    window.steps += len(spare) + ITEM_STEPS * (stop - start)


@inline_kernel
def _write_bits(window: Window, row: int, start: int, stop: int) -> None:
    for transaction in window.postings[start:stop]:
        set_bit(window.sequences, 64 * row + transaction)


@view_kernel
def sequence_of(window: Window, item: int, span: int) -> Words:
    """The words of an item's bit-sequence that overlap a span. Valid until the next call."""
    first, last = _locate(window, item, span)
    return window.sequences[first:last]


@kernel
def give_rank(window: Window, item: int) -> None:
    """Rank an item as rarer than all that are ranked so far."""
    rank = window.ranked_count
    window.rank[item] = rank
    window.ranked[rank] = item
    window.ranked_count += 1
    if rank < KEPT_SEQUENCES:
        entry = window.lists[item]
        _write_bits(window, rank * window.row_width, entry.start - entry.leaving, entry.stop)


@kernel
def select(window: Window, itemset: Items, span: int) -> int:
    """Put an itemset's bit-sequence over a span in `window.mask`, and return its width in words.

    It starts at the word in which the span starts. Bits outside the span are clear.
    """
    start, stop = _transactions(window, span)
    mask = window.mask[: ((stop + 63) >> 6) - (start >> 6)]
    set_only(mask, start & 63, stop)
    for item in itemset:
        narrow(mask, sequence_of(window, item, span))
    return len(mask)


@inline_kernel
def support_in(window: Window, itemset: Items, span: int) -> int:
    mask = window.mask[: select(window, itemset, span)]
    return count_common(mask, mask)


def select_whole(window: Window, itemset: Items) -> int:
    return select(window, itemset, WHOLE)
