"""Delete and Append: one walk over the nodes that a hop's transactions hold.

No other node can change. Each one visited has a mask of the leaving and entering transactions that
hold it. That gives its new count and tests its certificates; only when one of them fails does the
window have to be read.

The masks are the rows of `tree.hop.masks`. Row 0 marks the entering transactions, row 1 all of
them, and row d + 2 belongs to the current node at depth d.
"""

import numpy as np

from itemstream.kernels.bits import popcount, set_only
from itemstream.kernels.jit import OutOfRoomError, inline_kernel, kernel, widen
from itemstream.kernels.lanes import LANE, both, count_lane, load_lane, prefetch, store_lane
from itemstream.kernels.structs import Items
from itemstream.mining.budget import spend
from itemstream.mining.build import survey
from itemstream.mining.catalog import NO_ITEMSET, Catalog, inherit, settle
from itemstream.mining.interning import Batch
from itemstream.mining.projection import project, project_hop, release
from itemstream.mining.sequences import give_rank
from itemstream.mining.strays import forget_strays, strays_may_be_frequent
from itemstream.mining.tree import DORMANT, OPEN, Tree, report, retire
from itemstream.mining.window import UNRANKED, append, count_of, delete_excess, finish_hop

_SHARED_MEMBERS = 4096
"""A hop of up to this many transactions, leaving and entering, has one projection for all roots."""

_EXPIRED = -1  # before every transaction


def next_hop(tree: Tree, batch: Batch) -> int:
    """Move the window on by a batch of transactions, and return the number of changes."""
    if tree.in_hop:  # the last hop was cut short, and only a Build can put that right
        raise OutOfRoomError
    tree.in_hop = True
    window = tree.window
    window.steps = 0
    append(window, batch.stream[: batch.length])
    delete_excess(window)
    touched = window.touched[: window.touched_count]
    # A new rank is the rarest, so no node lacks the item as a child.
    for item in touched:
        if window.rank[item] == UNRANKED and count_of(window, item) >= tree.floor:
            give_rank(window, item)
        if window.rank[item] != UNRANKED:
            prefetch(tree.labels, tree.nodes[window.rank[item]].first)
    shared = _project_whole_hop(tree)
    for item in touched:
        if window.rank[item] != UNRANKED and _needs_walk(tree, item):
            if not shared:
                _project_item(tree, item)
            _walk(tree, window.rank[item])
    if not shared:
        release(tree.hop)
    return _finish(tree)


def first_hop(tree: Tree, old: Catalog, new_ids: Items, commonest_first: Items) -> int:
    """Finish, on an empty tree, the hop that `window.load` began. `old` has the old answer."""
    inherit(tree.catalog, old, new_ids, tree.scratch)
    for item in commonest_first:
        give_rank(tree.window, item)
    for item in commonest_first:
        _needs_walk(tree, item)
    if tree.window.old_stop:
        _project_whole_hop(tree)  # for the reasons
    return _finish(tree)


@kernel
def _finish(tree: Tree) -> int:
    changes = settle(tree.catalog, tree.window, tree.hop, tree.min_count)
    release(tree.hop)
    finish_hop(tree.window)
    tree.in_hop = False
    return changes


@inline_kernel
def _needs_walk(tree: Tree, item: int) -> bool:
    """A dormant root has nothing to walk, and is brought up to date here."""
    index = tree.window.rank[item]
    root = tree.nodes[index]
    tree.labels[index] = tree.path[0] = item
    if root.kind == OPEN and strays_may_be_frequent(tree, index):
        root.expiry = _EXPIRED
    if root.kind != DORMANT:
        return True
    root.count = count_of(tree.window, item)
    if root.count >= tree.min_count:
        _survey(tree, index, 0)
        release(tree.cover)
    return False


@kernel
def _project_whole_hop(tree: Tree) -> bool:
    window = tree.window
    leaving, entering = window.start - window.old_start, window.stop - window.old_stop
    if leaving + entering > _SHARED_MEMBERS or not project_hop(tree.hop, window):
        return False
    _start_masks(tree, leaving)
    return True


@kernel
def _project_item(tree: Tree, item: int) -> None:
    """Project the transactions of the hop that hold a root.

    Rarer items matter only as witnesses, so they get a column only if it takes no more words than
    it has bits set. A witness without one counts as a broken tie, which is safe.
    """
    window, hop, entry = tree.window, tree.hop, tree.window.lists[item]
    leaving, size = entry.leaving, entry.leaving + entry.entering
    for position in range(leaving):
        hop.members[position] = window.postings[entry.start - leaving + position]
    for position in range(leaving, size):
        hop.members[position] = window.postings[entry.stop - size + position]
    release(hop)
    if not project(hop, window, size, (size + 63) >> 6, window.rank[item] + 1):
        raise OutOfRoomError
    spend(tree.budget, window, 0)  # for what `project` has counted
    _start_masks(tree, leaving)


@inline_kernel
def _start_masks(tree: Tree, leaving: int) -> None:
    hop = tree.hop
    if 3 * hop.width > len(hop.masks):
        raise OutOfRoomError
    set_only(hop.masks[: hop.width], leaving, hop.size)
    set_only(hop.masks[hop.width : 2 * hop.width], 0, hop.size)


@inline_kernel
def _walk(tree: Tree, root: int) -> None:
    """Depth first, so the masks and the path above a node are still its ancestors' at its turn."""
    stack, waiting = tree.stack, 1
    stack[0].node, stack[0].depth = root, 0
    cover_depth = -1  # of the node that `tree.cover` was projected for, if any
    while waiting:
        waiting -= 1
        index, depth = widen(stack[waiting].node), widen(stack[waiting].depth)
        if depth <= cover_depth:
            release(tree.cover)
            cover_depth = -1
        children = _visit(tree, index, depth)
        if tree.cover.size and cover_depth < 0:
            cover_depth = depth
        if children:
            waiting = _push_children(tree, index, depth, children, waiting)
    release(tree.cover)


@inline_kernel
def _visit(tree: Tree, index: int, depth: int) -> int:
    """Update a node. Returns how many of its children, from the first, the hop may yet change."""
    node, label = tree.nodes[index], tree.labels[index]
    held, entering = _descend(tree, depth, widen(tree.hop.place[label]))
    if not held:
        return 0
    old_count = node.count
    count = node.count = old_count + 2 * entering - held
    if node.kind == OPEN:
        report(tree, widen(node.itemset), old_count, count)
        if depth:
            node.bound = min(node.bound + entering, count)
    tree.path[depth], tree.trail[depth] = label, index
    if _certified(tree, index, depth, entering):
        return widen(node.children)
    if count >= tree.min_count:
        return _survey(tree, index, depth)
    retire(tree, index)
    return 0


@inline_kernel
def _push_children(tree: Tree, index: int, depth: int, children: int, waiting: int) -> int:
    """Stack those that one word does not rule out, and return the stack's new height."""
    hop, first = tree.hop, tree.nodes[index].first
    if (depth + 4) * hop.width > len(hop.masks):
        raise OutOfRoomError
    mask = hop.masks[np.uint64(depth + 2)]
    for child in range(first, first + children):
        # Always written: a branch here would be a coin toss.
        place, entry = hop.place[tree.labels[child]], tree.stack[np.uint64(waiting)]
        entry.node, entry.depth = child, depth + 1
        held = (mask & hop.words[place] if hop.width == 1 else np.uint64(place)) != 0
        prefetch(tree.nodes, child if held else first)
        waiting += held
    return waiting


@kernel
def _survey(tree: Tree, index: int, depth: int) -> int:
    parent = tree.nodes[tree.trail[depth - 1]].itemset if depth else NO_ITEMSET
    kept = survey(tree, index, depth, parent)
    if depth == 0 and tree.nodes[index].kind == OPEN:
        forget_strays(tree, index)
    return kept


@inline_kernel
def _certified(tree: Tree, index: int, depth: int, entering: int) -> bool:
    """Whether a node with its new count is certainly still of its kind, with the same closure."""
    node, hop = tree.nodes[index], tree.hop
    if node.kind == DORMANT:
        return bool(node.count < tree.min_count)
    if node.kind == OPEN and (node.expiry < tree.window.start or node.bound >= tree.min_count):
        return False
    if entering:
        mask = (depth + 2) * hop.width
        for tie in range(node.first - node.ties, node.first):
            place = hop.place[tree.labels[tie]]
            for word in range(hop.width):
                if hop.masks[word] & hop.masks[mask + word] & ~hop.words[place + word]:
                    return False
    return True


@inline_kernel
def _descend(tree: Tree, depth: int, place: int) -> tuple[int, int]:
    """Make a node's mask from its column. Returns how many members hold it, and how many enter."""
    hop, width = tree.hop, tree.hop.width
    if width == 1:
        word = hop.masks[depth + 2] = hop.masks[depth + 1] & hop.words[place]
        return popcount(word), popcount(word & hop.masks[0])
    held = entering = 0
    for start in range(0, width, LANE):
        rest, above = width - start, (depth + 1) * width + start
        lane = both(load_lane(hop.masks, above, rest), load_lane(hop.words, place + start, rest))
        store_lane(hop.masks, above + width, rest, lane)
        held += count_lane(lane)
        entering += count_lane(both(lane, load_lane(hop.masks, start, rest)))
    return held, entering
