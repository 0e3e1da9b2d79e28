"""NewCET, the closed enumeration tree.

A node is the path of items that leads to it, rarest first, and stands for the closure of that path:
the items common to all the transactions that hold it. Every node's count is exact. A node is

- DORMANT: infrequent, and counted only because it is near the threshold;
- SHADOWED: its closure has a *witness*, an item rarer than its last that the parent's closure
  lacks. The closure is then another node's to report, and so is every superset of it;
- or OPEN: the one node that reports its closure. Its children add commoner items from outside it.

Three certificates tell whether a node that a hop touches is still what it was:

- Ties. Each entering transaction that holds the node must hold its *ties* too: the witness, or the
  items that an open node's closure has gained over its parent's. Else the closure has shrunk.
- Bound. An item that was too rare to be looked at closely is in at most `bound` of an open node's
  transactions. It can be neither a frequent child nor in the closure before that reaches the
  threshold. A root keeps track of those items in its own way: see `strays.py`.
- Expiry. Every other item outside the closure is missing from one of the node's transactions that
  is numbered `expiry` or later. The closure cannot gain it before that transaction leaves.

A node that falls below the threshold keeps its kind until a certificate fails, so flicker is cheap.
Its closure may then be out of date, but it reports nothing, and the bound fails if it comes back.
"""

import math
from typing import Annotated

import numpy as np

from itemstream.kernels.jit import OutOfRoomError, inline_kernel, kernel
from itemstream.kernels.structs import Array, Bytes, Items, Longs, Struct
from itemstream.mining.budget import Budget
from itemstream.mining.catalog import Catalog, credit
from itemstream.mining.projection import Projection
from itemstream.mining.window import Window

DORMANT, SHADOWED, OPEN = range(3)

NODE = np.dtype(
    [
        ("count", np.int32),
        ("kind", np.int32),
        ("itemset", np.uint32),  # the closure's number in the catalog
        ("first", np.uint32),  # its children are nodes[first : first + children]
        ("children", np.int32),
        ("ties", np.int32),  # its ties are labels[first - ties : first]
        ("expiry", np.int32),
        ("bound", np.int32),
    ]
)

VISIT = np.dtype([("node", np.uint32), ("depth", np.uint32)])

STRAY_BUCKETS = 256


class Tree(Struct):
    window: Window
    catalog: Catalog
    budget: Budget
    min_count: int
    in_hop: int  # still set between hops if only the window's log and the catalog can be used
    floor: int  # the count from which an item gets a rank, and an itemset a node

    nodes: Annotated[Array, NODE]  # the node of a single item, a *root*, is at the item's rank
    labels: Items  # by node: the last item of its path
    roots: int  # how many nodes are kept for them
    used: int  # nodes from here on are free; retired ones are not used again
    strays: Bytes  # by root: STRAY_BUCKETS counters that stand in for the growth of its bound

    hop: Projection  # on leaving transactions, then entering ones
    cover: Projection  # on the window's transactions that hold some node of the current path
    stack: Annotated[Array, VISIT]  # the nodes that a walk has yet to visit
    path: Items  # by depth: the labels down to the current node
    trail: Items  # and the nodes
    closure: Items  # of the node being built; starts with that of its parent
    inside: Bytes  # by item: whether it is in closure
    marks: Longs  # by item: the last call of `mark` that had it
    last_mark: int
    scratch: Items

    def __init__(self, window: Window, min_count: int, room: int, budget: Budget) -> None:
        """Make an empty tree with room for about `room` nodes below its roots."""
        super().__init__()
        items = len(window.lists)
        self.window, self.budget = window, budget
        self.catalog = Catalog(budget, itemsets=room // 2, items=4 * room)
        self.min_count = min_count
        self.floor = floor_for(min_count)
        # Each ranked item is in the log at least `floor` times.
        self.roots = self.used = roots = min(items, len(window.log) // self.floor + 1)
        self.hop = Projection(window, room)
        self.cover = Projection(window, room)
        self.allocate(nodes=roots + room, inside=items, marks=items)
        self.reserve(labels=roots + room, stack=roots + room + 1, strays=STRAY_BUCKETS * roots)
        self.reserve(path=items, trail=items, closure=items, scratch=items)

    def abandon(self) -> None:
        """Let go of the large arrays that a Build does not read, so that the two never coexist."""
        self.in_hop = True
        self.reserve(nodes=0, labels=0, stack=0, strays=0)
        self.window.reserve(postings=0, sequences=0)
        for projection in self.hop, self.cover:
            projection.reserve(words=0, masks=0, stream=0)

    def room_used(self) -> int:
        """The least `room` that would hold what the tree has now."""
        catalog = self.catalog
        return max(self.used - self.roots, 2 * catalog.itemset_count, catalog.items_used // 4)


def floor_for(min_count: int) -> int:
    """A lower floor means more dormant nodes to count; a higher one, bounds that fail sooner.

    Any floor from 1 to `min_count` is exact. A count wanders by about its square root.
    """
    return min_count - min(min_count // 2, 5 * math.isqrt(min_count))


@inline_kernel
def add_node(tree: Tree, label: int, count: int) -> None:
    """Add a dormant node after the last one added."""
    if tree.used == len(tree.nodes):
        raise OutOfRoomError
    tree.labels[tree.used] = label
    tree.nodes[tree.used].count = count
    tree.used += 1


@inline_kernel
def add_child(tree: Tree, index: int, label: int, count: int) -> None:
    node = tree.nodes[index]
    if node.first + node.children != tree.used:
        _move_table(tree, index)
    add_node(tree, label, count)
    node.children += 1


@kernel
def _move_table(tree: Tree, index: int) -> None:
    """Move a node's ties and children to the end, where they have room to grow."""
    node = tree.nodes[index]
    for old in range(node.first - node.ties, node.first + node.children):
        add_node(tree, tree.labels[old], 0)
        tree.nodes[tree.used - 1] = tree.nodes[old]
    node.first = tree.used - node.children


@inline_kernel
def report(tree: Tree, itemset: int, old_count: int, count: int) -> None:
    """Keep the catalog in step with an open node: its count if that is frequent, else 0."""
    least = tree.min_count
    credit(tree.catalog, itemset, count * (count >= least) - old_count * (old_count >= least))


@inline_kernel
def mark(tree: Tree, items: Items) -> int:
    """Returns what `tree.marks` has for these items and no others, until the next call."""
    value = tree.last_mark = tree.last_mark + 1
    for item in items:
        tree.marks[item] = value
    return value


@kernel
def retire(tree: Tree, index: int) -> None:
    """Make a node dormant, and take back what it and its descendants have reported."""
    node = tree.nodes[index]
    if node.kind == OPEN:
        report(tree, node.itemset, node.count, 0)
        for child in range(node.first, node.first + node.children):
            retire(tree, child)
    node.kind = DORMANT
    node.children = node.ties = 0
