"""Build: work out a frequent node from bit-sequences, and grow what is missing below it.

The bit-sequences are the columns of `tree.cover` while that holds a projection, and otherwise the
window's own.
"""

from itemstream.kernels.bits import (
    count_common,
    highest_bit,
    highest_bit_outside,
    intersect,
    list_bits,
    narrow,
    set_only,
)
from itemstream.kernels.jit import OutOfRoomError, inline_kernel, kernel, view_kernel, widen
from itemstream.kernels.structs import Items, Words
from itemstream.mining.budget import spend
from itemstream.mining.catalog import find_or_add, itemset_of
from itemstream.mining.projection import column_of, project
from itemstream.mining.sequences import WHOLE, select, sequence_of
from itemstream.mining.tree import OPEN, SHADOWED, Tree, add_child, add_node, mark, report, retire
from itemstream.mining.window import END, ITEM_STEPS, KEPT_SEQUENCES, Window, count_of, items_of

_DENSE = 16
"""A node held by one transaction in this many is not worth a projection."""

_WORDS_A_MEMBER = 320  # that can be read in the time that it takes to project one transaction
_OTHER_SEQUENCES = 32  # that a survey reads for the path and the closure, roughly


@kernel
def survey(tree: Tree, index: int, depth: int, parent_itemset: int) -> int:
    """Give the frequent node at `tree.path[: depth + 1]` new certificates, and children to match.

    Returns how many of its children, from the first, are old ones that the hop has yet to visit.
    If `tree.cover` was empty, it may be left holding this node's transactions.
    """
    window, cover, label = tree.window, tree.cover, tree.path[depth]
    if not depth and _has_twin(window, label):
        _shadow(tree, index, window.ranked[index + 1])
        return 0
    if not cover.size and _is_worth_projecting(tree, index):
        _project_cover(tree, depth)
    if cover.size:
        first, stop = 0, cover.size
        candidates, bound = cover.items[: cover.item_count], cover.ceiling
    else:
        first, stop = window.start & 63, window.stop - (window.start & ~63)
        candidates, bound = window.ranked[: window.rank[label]], tree.floor - 1
    cover.width = (stop + 63) >> 6
    if cover.width > len(cover.masks):
        raise OutOfRoomError
    set_only(cover.masks[: cover.width], first, stop)
    for item in tree.path[: depth + 1]:
        narrow(cover.masks[: cover.width], _column(tree, item))

    inherited = itemset_of(tree.catalog, parent_itemset)
    for position in range(len(inherited)):
        _include(tree, position, inherited[position])
    kept = _build(tree, index, cover.masks, len(inherited), candidates, bound)
    _exclude(tree, 0, len(inherited))
    return kept


@inline_kernel
def _is_worth_projecting(tree: Tree, index: int) -> bool:
    node, window = tree.nodes[index], tree.window
    rank, size = window.rank[tree.labels[index]], window.stop - window.start
    if rank >= KEPT_SEQUENCES:
        return True
    if node.kind == OPEN:  # it has its subtree, so it is read once for each commoner item
        return bool(node.count * _WORDS_A_MEMBER < (rank + _OTHER_SEQUENCES) * (size >> 6))
    return bool(node.count * _DENSE < size)


@inline_kernel
def _has_twin(window: Window, item: int) -> bool:
    """Whether the item of the next rank is in just the same transactions, and so is a witness.

    This spares each item of a large bundle a projection of all the others.
    """
    if window.rank[item] + 1 == window.ranked_count:
        return False
    own, other = window.lists[item], window.lists[window.ranked[window.rank[item] + 1]]
    if own.stop - own.start != other.stop - other.start:
        return False
    for position in range(own.stop - own.start):
        if window.postings[own.start + position] != window.postings[other.start + position]:
            return False
    return True


@kernel
def _project_cover(tree: Tree, depth: int) -> None:
    window, members = tree.window, tree.cover.members
    if depth:
        width = select(window, tree.path[: depth + 1], WHOLE)
        size = list_bits(window.mask[:width], window.start & ~63, members)
    else:
        start, size = window.lists[tree.path[0]].start, count_of(window, tree.path[0])
        for position in range(size):
            members[position] = window.postings[start + position]
    # If that does not fit, the cover stays empty and the window's own bit-sequences serve.
    project(tree.cover, window, size, tree.floor, 0)


@inline_kernel
def _has_column(tree: Tree, item: int) -> bool:
    """False only for items that the bound passed to `_build` accounts for."""
    if tree.cover.size:
        return bool(tree.cover.place[item])
    return count_of(tree.window, item) >= tree.floor


@view_kernel
def _column(tree: Tree, item: int) -> Words:
    return column_of(tree.cover, item) if tree.cover.size else sequence_of(tree.window, item, WHOLE)


@inline_kernel
def _transaction_at(tree: Tree, bit: int) -> int:
    return int(tree.cover.members[bit]) if tree.cover.size else (tree.window.start & ~63) + bit


@inline_kernel
def _include(tree: Tree, position: int, item: int) -> None:
    tree.closure[position] = item
    tree.inside[item] = True


@inline_kernel
def _exclude(tree: Tree, start: int, stop: int) -> None:
    for item in tree.closure[start:stop]:
        tree.inside[item] = False


@kernel
def _build(
    tree: Tree, index: int, masks: Words, inherited: int, candidates: Items, bound: int
) -> int:
    """Build a node whose bit-sequence starts `masks`, and return how many old children it keeps.

    Its parent's closure is `tree.closure[:inherited]`. An item that could be a child but is not
    among `candidates` is in at most `bound` of the node's transactions.
    """
    node, width = tree.nodes[index], tree.cover.width
    length, witness = _close(tree, index, masks[:width], inherited)
    spend(tree.budget, tree.window, (length - inherited) * width)
    kept = 0
    if witness != END:
        _shadow(tree, index, witness)
    else:
        kept = _open(tree, index, inherited, length)
        _add_children(tree, index, masks[:width], candidates, bound)
        if len(masks) < 2 * width:
            raise OutOfRoomError
        siblings = tree.labels[node.first : node.first + node.children]
        for child in range(node.first + kept, node.first + node.children):
            if tree.nodes[child].count >= tree.min_count:
                intersect(masks[width : 2 * width], masks, _column(tree, tree.labels[child]))
                _build(tree, child, masks[width:], length, siblings, widen(node.bound))
    _exclude(tree, inherited, length)
    return kept


@inline_kernel
def _close(tree: Tree, index: int, mask: Words, inherited: int) -> tuple[int, int]:
    """Extend `tree.closure` to a node's own, and set its expiry.

    Returns the closure's length and END, or stops early with the length so far and a witness.
    Only items of the node's newest transaction can be in the closure, now or until that one leaves.
    """
    rank, label = tree.window.rank, tree.labels[index]
    _include(tree, inherited, label)
    length = inherited + 1
    newest = expiry = highest_bit(mask)
    mask = mask[: (newest >> 6) + 1]
    items = items_of(tree.window, _transaction_at(tree, newest))
    tree.window.steps += ITEM_STEPS * len(items)
    for item in items:
        if tree.inside[item] or not _has_column(tree, item):
            continue
        newest_without = highest_bit_outside(mask, _column(tree, item))
        if newest_without >= 0:
            expiry = min(expiry, newest_without)
        elif rank[item] > rank[label]:
            return length, widen(item)
        else:
            _include(tree, length, item)
            length += 1
    tree.nodes[index].expiry = _transaction_at(tree, expiry)
    return length, END


@inline_kernel
def _shadow(tree: Tree, index: int, witness: int) -> None:
    retire(tree, index)
    add_node(tree, witness, 0)
    node = tree.nodes[index]
    node.kind, node.first, node.ties = SHADOWED, tree.used, 1


@inline_kernel
def _open(tree: Tree, index: int, inherited: int, length: int) -> int:
    """Make a node report `tree.closure[:length]`, and return how many old children it keeps.

    If that was its closure already, those that are worth keeping stay, with their subtrees.
    """
    node = tree.nodes[index]
    itemset = find_or_add(tree.catalog, tree.closure[:length], tree.inside, node.itemset)
    if node.kind != OPEN or node.itemset != itemset:
        retire(tree, index)
        for item in tree.closure[inherited + 1 : length]:
            add_node(tree, item, 0)
        node.kind, node.itemset = OPEN, itemset
        node.first, node.ties = tree.used, length - inherited - 1
        report(tree, itemset, 0, node.count)
    kept = 0
    for child in range(node.first, node.first + node.children):
        if _worth_keeping(tree, child):
            tree.labels[node.first + kept] = tree.labels[child]
            tree.nodes[node.first + kept] = tree.nodes[child]
            kept += 1
        else:
            retire(tree, child)
    node.children = kept
    return kept


@inline_kernel
def _worth_keeping(tree: Tree, child: int) -> bool:
    """A child whose bound is half spent is cheaper to build now than from its own projection."""
    node = tree.nodes[child]
    ageing = node.kind == OPEN and 2 * node.bound > tree.floor + tree.min_count
    return bool(node.count >= tree.floor and not (ageing and tree.cover.size))


@inline_kernel
def _add_children(tree: Tree, index: int, mask: Words, candidates: Items, bound: int) -> None:
    """Add the children that `_open` has not kept, and set the node's bound."""
    node, rank = tree.nodes[index], tree.window.rank
    own_rank = rank[tree.labels[index]]
    kept = mark(tree, tree.labels[node.first : node.first + node.children])
    counted = 0
    for item in candidates:
        if rank[item] >= own_rank or tree.inside[item] or tree.marks[item] == kept:
            continue
        counted += 1
        count = count_common(mask, _column(tree, item)) if _has_column(tree, item) else 0
        if count >= tree.floor:
            add_child(tree, index, item, count)
        else:
            bound = max(bound, count)
    node.bound = bound
    spend(tree.budget, tree.window, ITEM_STEPS * len(candidates) + counted * len(mask))
