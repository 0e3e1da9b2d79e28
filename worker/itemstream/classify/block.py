"""A finished block as bit-sequences, one for each condition."""

import numpy as np

from itemstream.classify.conditions import Index, mark
from itemstream.classify.features import Cells
from itemstream.kernels.bits import narrow, popcount
from itemstream.kernels.jit import inline_kernel, kernel, native
from itemstream.kernels.structs import Ints, IntTable, Longs, LongTable, Struct, Words, WordTable


class Block(Struct):
    """Each class has words of its own, so one pass over a bit-sequence counts every class.

    Records whose label has no class come last, under the id `classes`.
    """

    number: int  # from 1
    cells: Cells
    labels: Ints
    index: Index
    classes: int
    first_word: Ints  # by class
    word_class: Ints
    sequences: WordTable  # by condition
    cover: Words  # working space: the records that the rule in hand matches

    def __init__(self, number: int, cells: Cells, labels: Ints, classes: int, index: Index) -> None:
        super().__init__()
        self.number, self.cells, self.labels = number, cells, labels
        self.classes, self.index = classes, index
        widths = (np.bincount(labels, minlength=classes + 1) + 63) // 64
        self.first_word = np.append(0, widths.cumsum()).astype(np.int32)
        self.word_class = np.repeat(np.arange(classes + 1, dtype=np.int32), widths)
        by_word = np.zeros((len(self.word_class), index.size), np.uint64)
        native(_mark_all)(self, 64 * self.first_word.astype(np.int64), by_word)
        self.sequences = np.ascontiguousarray(by_word.T)
        self.allocate(cover=len(by_word))

    def tally(self, items: IntTable, counts: LongTable) -> Longs:
        """Add the records that each rule matches to its counts, and return how many there are."""
        matched = np.zeros(len(items), np.int64)
        native(_tally_all)(self, items, counts, matched)
        return matched


def _mark_all(block: Block, next_bit: Longs, by_word: WordTable) -> None:
    cell = 0
    for label in block.labels:
        bit = next_bit[label]
        cell = mark(block.index, block.cells, cell, by_word[bit >> 6], bit & 63) + 1
        next_bit[label] += 1


def _tally_all(block: Block, items: IntTable, counts: LongTable, matched: Longs) -> None:
    for rule in range(len(items)):
        select(block, items[rule, :-1])
        matched[rule] = count_classes(block, items[rule, -1], counts[rule])


@kernel
def select(block: Block, items: Ints) -> None:
    """Make `cover` the records that meet all of these conditions."""
    for word in range(len(block.cover)):
        block.cover[word] = ~np.uint64(0)
    for item in items:
        narrow(block.cover, block.sequences[item])


@inline_kernel
def count_classes(block: Block, item: int, counts: Longs) -> int:
    """Add to `counts` the records in `cover` that meet a condition, and return their number."""
    sequence, total = block.sequences[item], 0
    for word in range(len(sequence)):
        common = popcount(block.cover[word] & sequence[word])
        counts[np.uint32(block.word_class[word])] += common
        total += common
    return total
