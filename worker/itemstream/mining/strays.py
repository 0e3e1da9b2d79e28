"""A root's *strays*: the commoner items that are neither its children nor its ties.

Roots are touched often and cost the most to survey, so their bound does not just grow by one with
each transaction. Entering strays are counted in buckets, and a stray's count is at most the root's
bound plus the counter of its bucket.
"""

import numpy as np

from itemstream.kernels.jit import inline_kernel
from itemstream.mining.budget import spend
from itemstream.mining.projection import copy_transactions
from itemstream.mining.tree import STRAY_BUCKETS, Tree, mark

_LIMIT = np.iinfo(np.uint8).max


@inline_kernel
def strays_may_be_frequent(tree: Tree, root: int) -> bool:
    """Count the strays in the entering transactions of an open root."""
    window, node = tree.window, tree.nodes[root]
    entry = window.lists[tree.labels[root]]
    if not entry.entering:
        return False
    known = mark(tree, tree.labels[node.first - node.ties : node.first + node.children])
    buckets, highest = tree.strays[STRAY_BUCKETS * root :], 0
    entering = window.postings[entry.stop - entry.entering : entry.stop]
    for item in tree.hop.stream[: copy_transactions(tree.hop, window, entering)]:
        # Every item adds to a bucket, if only 0: a branch here would be a coin toss.
        bucket = item & (STRAY_BUCKETS - 1)
        count = buckets[bucket] + ((window.rank[item] < root) & (tree.marks[item] != known))
        buckets[bucket] = count
        highest = max(highest, count)  # so a counter that wraps round has been seen at its limit
    spend(tree.budget, window, 0)
    return bool(highest >= min(tree.min_count - node.bound, _LIMIT))


@inline_kernel
def forget_strays(tree: Tree, root: int) -> None:
    """Once a survey has given an open root a new bound."""
    node = tree.nodes[root]
    for bucket in range(STRAY_BUCKETS * root, STRAY_BUCKETS * (root + 1)):
        tree.strays[np.uint64(bucket)] = 0
    # A rarer item that is in at most `bound` transactions is missing from one of the newest
    # `bound` + 1, so expiry can account for it.
    newest = tree.window.lists[tree.labels[root]].stop - 1
    node.expiry = min(node.expiry, tree.window.postings[newest - node.bound])
