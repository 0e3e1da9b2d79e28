"""Delete and Append: one walk over the nodes that a hop's transactions hold.

No other node can change. Each one visited has a mask of the leaving and entering transactions that
hold it. That gives its new count and tests its certificates; only when one of them fails does the
window have to be read.

The masks are the rows of `tree.hop.masks`. Row 0 marks the entering transactions, and row d + 1
belongs to the current node at depth d.
"""

import numpy as np

from itemstream.kernels.bits import popcount, set_only
from itemstream.kernels.jit import OutOfRoomError, inline_kernel, kernel, widen
from itemstream.kernels.structs import Items
from itemstream.mining.budget import spend
from itemstream.mining.build import survey
from itemstream.mining.catalog import NO_ITEMSET, Catalog, inherit, settle
from itemstream.mining.projection import column_of, project, release
from itemstream.mining.sequences import give_rank
from itemstream.mining.tree import DORMANT, OPEN, STRAY_BUCKETS, Tree, report, retire
from itemstream.mining.window import UNRANKED, append, count_of, delete_excess, finish_hop

_STRAY_LIMIT = np.iinfo(np.uint8).max
_EXPIRED = -1  # before every transaction


def next_hop(tree: Tree, stream: Items) -> int:
    """Move the window on by a stream of transactions, and return the number of changes."""
    if tree.in_hop:  # the last hop was cut short, and only a Build can put that right
        raise OutOfRoomError
    tree.in_hop = True
    append(tree.window, stream)
    delete_excess(tree.window)
    return _update(tree, tree.window.touched[: tree.window.touched_count])


def first_hop(tree: Tree, old: Catalog, new_ids: Items, commonest_first: Items) -> int:
    """Finish, on an empty tree, the hop that `window.load` began. `old` has the old answer."""
    inherit(tree.catalog, old, new_ids, tree.scratch)
    return _update(tree, commonest_first)


@kernel
def _update(tree: Tree, items: Items) -> int:
    window = tree.window
    window.steps = 0
    # A new rank is the rarest, so no node lacks the item as a child.
    for item in items:
        if window.rank[item] == UNRANKED and count_of(window, item) >= tree.floor:
            give_rank(window, item)
    shared = window.start - window.old_start + window.stop - window.old_stop <= 64
    if shared:
        _project_whole_hop(tree)
    for item in items:
        if window.rank[item] != UNRANKED:
            _visit_root(tree, item)
            if not shared:
                release(tree.hop)
    release(tree.hop)
    changes = settle(tree.catalog, window, tree.min_count)
    finish_hop(window)
    tree.in_hop = False
    return changes


@inline_kernel
def _project_whole_hop(tree: Tree) -> None:
    """A hop that fits in one word needs only one projection, for all the roots."""
    window = tree.window
    leaving, entering = window.start - window.old_start, window.stop - window.old_stop
    for position in range(leaving):
        tree.hop.members[position] = window.old_start + position
    for position in range(entering):
        tree.hop.members[leaving + position] = window.old_stop + position
    _project_hop(tree, leaving, entering, 0)


@inline_kernel
def _project_item(tree: Tree, item: int) -> None:
    window, entry = tree.window, tree.window.lists[item]
    leaving, entering = entry.leaving, entry.entering
    for position in range(leaving):
        tree.hop.members[position] = window.postings[entry.start - leaving + position]
    for position in range(entering):
        tree.hop.members[leaving + position] = window.postings[entry.stop - entering + position]
    _project_hop(tree, leaving, entering, window.rank[item])


@kernel
def _project_hop(tree: Tree, leaving: int, entering: int, rank: int) -> None:
    """Project the members, and mark the entering ones in the first of the masks.

    Items rarer than `rank` matter only as witnesses, so they get a column only if it takes no more
    words than it has bits set. A witness without one counts as a broken tie, which is safe.
    """
    size = leaving + entering
    if not project(tree.hop, tree.window, size, (size + 63) >> 6, rank):
        raise OutOfRoomError
    spend(tree.budget, tree.window, 0)  # for what `project` has counted
    set_only(tree.hop.masks[: tree.hop.width], leaving, size)


@inline_kernel
def _visit_root(tree: Tree, item: int) -> None:
    window, hop = tree.window, tree.hop
    index, entry = window.rank[item], window.lists[item]
    node, count = tree.nodes[index], count_of(window, item)
    tree.labels[index] = tree.path[0] = item
    if node.kind == DORMANT:
        node.count = count
        if count >= tree.min_count:
            _survey(tree, index, 0, NO_ITEMSET)
            release(tree.cover)
        return
    if not hop.size:
        _project_item(tree, item)
    if 3 * hop.width > len(hop.masks):
        raise OutOfRoomError
    column = column_of(hop, item)
    for word in range(hop.width):
        hop.masks[hop.width + word] = column[word]
    if node.kind == OPEN and entry.entering and _strays_may_be_frequent(tree, index):
        node.expiry = _EXPIRED
    _visit(tree, index, 0, NO_ITEMSET, entry.entering, entry.leaving)


@inline_kernel
def _strays_may_be_frequent(tree: Tree, index: int) -> bool:
    """Count the entering *strays* of a root: commoner items that are not its children or ties.

    Roots are touched often and cost the most to survey, so their bound does not just grow by one
    with each transaction. A stray's count is at most the bound plus the counter of its bucket.
    """
    highest = 0
    for item in tree.scratch[: _list_strays(tree, index)]:
        bucket = STRAY_BUCKETS * index + (tree.window.rank[item] & (STRAY_BUCKETS - 1))
        _, entering = _descend(tree, 0, tree.hop.place[item])
        count = tree.strays[bucket] + entering
        tree.strays[bucket] = min(count, _STRAY_LIMIT)
        highest = max(highest, count)
    return bool(highest >= min(tree.min_count - tree.nodes[index].bound, _STRAY_LIMIT))


@inline_kernel
def _list_strays(tree: Tree, index: int) -> int:
    node = tree.nodes[index]
    known = tree.labels[node.first - node.ties : node.first + node.children]
    for item in known:
        tree.listed[item] = True
    count = 0
    for item in tree.hop.items[: tree.hop.item_count]:
        tree.scratch[count] = item  # always written: a branch here would be a coin toss
        count += (tree.window.rank[item] < index) & (tree.listed[item] == 0)
    for item in known:
        tree.listed[item] = False
    return count


@kernel
def _survey(tree: Tree, index: int, depth: int, parent_itemset: int) -> int:
    kept = survey(tree, index, depth, parent_itemset)
    node = tree.nodes[index]
    if depth == 0 and node.kind == OPEN:
        for bucket in range(STRAY_BUCKETS * index, STRAY_BUCKETS * (index + 1)):
            tree.strays[bucket] = 0
        # Strays are only the commoner items. A rarer one that is in at most `bound` transactions
        # is missing from one of the newest `bound` + 1, so expiry can account for it.
        newest = tree.window.lists[tree.path[0]].stop - 1
        node.expiry = min(node.expiry, tree.window.postings[newest - node.bound])
    return kept


@kernel
def _visit(
    tree: Tree, index: int, depth: int, parent_itemset: int, entering: int, leaving: int
) -> None:
    """Update a node that `entering` and `leaving` transactions hold, and then its subtree."""
    node, hop = tree.nodes[index], tree.hop
    count = node.count + entering - leaving
    if node.kind == OPEN:
        report(tree, node.itemset, node.count, count)
        if depth:
            node.bound = min(node.bound + entering, count)
    node.count = count

    tree.path[depth] = tree.labels[index]
    projected_above = tree.cover.size
    children = node.children
    if not _certified(tree, index, depth, entering):
        if count < tree.min_count:
            retire(tree, index)
            return
        children = _survey(tree, index, depth, parent_itemset)
    if children and (depth + 3) * hop.width > len(hop.masks):
        raise OutOfRoomError
    for child in range(node.first, node.first + children):
        place = hop.place[tree.labels[child]]
        if place:
            held, new = _descend(tree, depth, place)
            if held:
                _visit(tree, child, depth + 1, widen(node.itemset), new, held - new)
    if tree.cover.size and not projected_above:
        release(tree.cover)


@inline_kernel
def _certified(tree: Tree, index: int, depth: int, entering: int) -> bool:
    """Whether a node with its new count is certainly still of its kind, with the same closure."""
    node, hop = tree.nodes[index], tree.hop
    if node.kind == DORMANT:
        return bool(node.count < tree.min_count)
    if node.kind == OPEN and (node.expiry < tree.window.start or node.bound >= tree.min_count):
        return False
    if entering:
        mask = (depth + 1) * hop.width
        for tie in range(node.first - node.ties, node.first):
            place = hop.place[tree.labels[tie]]
            if not place:
                return False
            for word in range(hop.width):
                if hop.masks[word] & hop.masks[mask + word] & ~hop.words[place + word]:
                    return False
    return True


@inline_kernel
def _descend(tree: Tree, depth: int, place: int) -> tuple[int, int]:
    """Make a child's mask from its column. Returns how many members hold it, and how many enter."""
    hop, width = tree.hop, tree.hop.width
    if width == 1:
        word = hop.masks[depth + 1] & hop.words[place]
        hop.masks[depth + 2] = word
        return popcount(word), popcount(word & hop.masks[0])
    parent, mask = hop.masks[(depth + 1) * width :], hop.masks[(depth + 2) * width :]
    column = hop.words[place:]
    held = new = 0
    for index in range(width):
        word = parent[index] & column[index]
        mask[index] = word
        held += popcount(word)
        new += popcount(word & hop.masks[index])
    return held, new
