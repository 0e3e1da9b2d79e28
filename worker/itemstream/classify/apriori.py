"""AC-DS's Gen: from the frequent itemsets of one size to the new ones of the next."""

import numpy as np

from itemstream.classify.block import Block, count_classes, select
from itemstream.classify.standard import INFREQUENT, Standard, own_class, strength
from itemstream.kernels.jit import inline_kernel, kernel, native
from itemstream.kernels.structs import Array, Doubles, Ints, IntTable, Longs, Struct


class Parents(Struct):
    """The paper's A_m."""

    items: IntTable  # sorted
    covers: Longs  # how many of the block's records each matches

    def __init__(self, items: IntTable, covers: Longs) -> None:
        super().__init__()
        self.items, self.covers = items, covers

    def pairs(self) -> int:
        """How many candidates the join makes."""
        return int(native(_count_pairs)(self.items))


class _Join(Struct):
    block: Block
    standard: Standard
    parents: Parents
    known: IntTable
    floors: Doubles
    found: IntTable  # rows of a parent, the item to add, and the place in `known`
    candidate: Ints
    subset: Ints
    counts: Longs


def generate(
    block: Block, standard: Standard, parents: Parents, known: IntTable, floors: Doubles
) -> tuple[IntTable, Array]:
    """The frequent candidates that sorted `known` lacks, in order, and their places in it.

    One whose strength is under its class's floor would not be kept, and is left out.
    """
    join, size = _Join(), parents.items.shape[1]
    join.block, join.standard, join.parents = block, standard, parents
    join.known, join.floors = known, floors
    join.found = np.empty((parents.pairs(), 3), np.int32)
    join.allocate(candidate=size + 1, subset=size, counts=block.classes + 1)
    found = join.found[: native(_join_all)(join)]
    return np.column_stack([parents.items.take(found[:, 0], axis=0), found[:, 1]]), found[:, 2]


def _count_pairs(parents: IntTable) -> int:
    pairs = stop = 0
    for left in range(len(parents)):
        stop = _end_of_family(parents, left, stop)
        pairs += stop - left - 1
    return pairs


def _join_all(join: _Join) -> int:
    parents, candidate, known = join.parents.items, join.candidate, join.known
    found = place = stop = 0
    for left in range(len(parents)):
        stop = _end_of_family(parents, left, stop)
        for column in range(parents.shape[1]):
            candidate[column] = parents[left, column]
        select(join.block, parents[left])
        for right in range(left + 1, stop):
            candidate[-1] = parents[right, -1]
            least = _least_cover(join, left, right)
            if not least:
                continue
            # Candidates come in order, so the search goes on from where it stopped.
            while place < len(known) and _compare(known[place], candidate) < 0:
                place += 1
            is_new = place == len(known) or _compare(known[place], candidate) != 0
            if is_new and _other_subsets_cover(join, least):
                join.found[found, 0], join.found[found, 1] = left, candidate[-1]
                join.found[found, 2] = place
                found += 1
    return found


@kernel
def _end_of_family(parents: IntTable, left: int, stop: int) -> int:
    """The first parent from `stop` on that differs from `left` in more than its last item."""
    while stop < len(parents) and not _compare(parents[stop, :-1], parents[left, :-1]):
        stop += 1
    return stop


@inline_kernel
def _least_cover(join: _Join, left: int, right: int) -> int:
    """Count the candidate. Returns what each of its subsets must cover, or 0 to drop it."""
    counts, covers = join.counts, join.parents.covers
    for label in range(len(counts)):
        counts[label] = 0
    cover = count_classes(join.block, join.candidate[-1], counts)
    # A generator matches fewer records than each of its subsets.
    least = cover + join.standard.by_class
    if cover < join.standard.least_count or min(covers[left], covers[right]) < least:
        return 0
    own = own_class(join.standard, counts, cover, 1)
    if own == INFREQUENT or strength(join.standard, own, counts[own], cover) < join.floors[own]:
        return 0
    return least


@kernel
def _other_subsets_cover(join: _Join, least: int) -> bool:
    """Gen's second step: the subsets that were not joined must be parents too."""
    for dropped in range(len(join.subset) - 1):
        for column in range(len(join.subset)):
            join.subset[column] = join.candidate[column + (column >= dropped)]
        parent = _find(join.parents.items, join.subset)
        if parent < 0 or join.parents.covers[parent] < least:
            return False
    return True


@inline_kernel
def _find(rows: IntTable, row: Ints) -> int:
    low, high = 0, len(rows)
    while low < high:
        middle = (low + high) >> 1
        if _compare(rows[middle], row) < 0:
            low = middle + 1
        else:
            high = middle
    return low if low < len(rows) and _compare(rows[low], row) == 0 else -1


@inline_kernel
def _compare(left: Ints, right: Ints) -> int:
    for column in range(len(left)):
        if left[column] != right[column]:
            return -1 if left[column] < right[column] else 1
    return 0
