"""Kernels on runs of 64-bit words. Bit b is bit b % 64 of word b // 64."""

from typing import Any

import numpy as np
from numba import types
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros
from numba.extending import intrinsic

from itemstream.kernels.jit import inline_kernel, kernel, widen
from itemstream.kernels.lanes import LANE, both, count_lane, is_within, load_lane, store_lane
from itemstream.kernels.structs import Items, Words

_ONE = np.uint64(1)
_ALL = ~np.uint64(0)


def _popcount(_typing_context: Any, _word: Any) -> Any:
    return types.int64(types.uint64), lambda _context, builder, _sig, args: builder.ctpop(args[0])


popcount = intrinsic(_popcount)


@inline_kernel
def set_bit(words: Words, bit: int) -> None:
    words[np.uint64(bit >> 6)] |= _ONE << np.uint64(bit & 63)


@inline_kernel
def clear(words: Words) -> None:
    for index in range(len(words)):
        words[index] = 0


@kernel
def set_only(words: Words, start: int, stop: int) -> None:
    """Set the bits from `start` up to `stop`, which lies in the last word, and clear the rest."""
    for index in range(len(words)):
        words[index] = _ALL if index >= start >> 6 else np.uint64(0)
    if start >> 6 < len(words):
        words[start >> 6] <<= np.uint64(start & 63)
    if stop & 63:
        words[-1] &= (_ONE << np.uint64(stop & 63)) - _ONE


@inline_kernel
def intersect(result: Words, left: Words, right: Words) -> None:
    for start in range(0, len(result), LANE):
        rest = len(result) - start
        lane = both(load_lane(left, start, rest), load_lane(right, start, rest))
        store_lane(result, start, rest, lane)


@inline_kernel
def narrow(words: Words, other: Words) -> None:
    intersect(words, words, other)


@inline_kernel
def count_common(left: Words, right: Words) -> int:
    if len(left) == 1:  # the usual width
        return int(popcount(left[0] & right[0]))
    count = 0
    for start in range(0, len(left), LANE):
        rest = len(left) - start
        count += count_lane(both(load_lane(left, start, rest), load_lane(right, start, rest)))
    return count


@inline_kernel
def lowest_bit(word: int) -> int:
    return widen(trailing_zeros(word))


@inline_kernel
def highest_bit(words: Words) -> int:
    """The highest bit that is set, or -1."""
    for index in range(len(words) - 1, -1, -1):
        if words[index]:
            return 64 * index + 63 - widen(leading_zeros(words[index]))
    return -1


@inline_kernel
def highest_bit_outside(words: Words, other: Words) -> int:
    """The highest bit that is set in `words` but not in `other`, or -1."""
    stop = len(words)
    while stop:
        stop -= 1
        outside = words[np.uint64(stop)] & ~other[np.uint64(stop)]
        if outside:
            return 64 * stop + 63 - widen(leading_zeros(outside))
        while stop >= LANE and is_within(
            load_lane(words, stop - LANE, LANE), load_lane(other, stop - LANE, LANE)
        ):
            stop -= LANE
    return -1


@kernel
def list_bits(words: Words, base: int, result: Items) -> int:
    """Write `base` plus the number of each set bit, in order, and return how many there are."""
    count = 0
    for first in range(0, len(words), 64):
        # Most words are 0, and a branch on each would be mispredicted at every other.
        filled, part = 0, words[first : first + 64]
        for index in range(len(part)):
            filled |= widen(part[index] != 0) << index
        while filled:
            index = first + lowest_bit(filled)
            word, filled = widen(words[index]), filled & (filled - 1)
            while word:
                result[count] = base + 64 * index + lowest_bit(word)
                count, word = count + 1, word & (word - 1)
    return count
