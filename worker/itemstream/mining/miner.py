"""The `NewMoment` class: checks arguments, runs the kernels and presents their results."""

import threading
from collections import deque
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from bitarray import bitarray
from bitarray.util import zeros

from itemstream.kernels.jit import OutOfRoomError, native
from itemstream.kernels.structs import Items
from itemstream.mining.backlog import Backlog
from itemstream.mining.budget import OverBudgetError
from itemstream.mining.catalog import CHANGE
from itemstream.mining.delta import Delta, Spellings, by_items
from itemstream.mining.entry import Entry
from itemstream.mining.rebuild import NOTHING, Contents, build, lowest_fitting, try_out
from itemstream.mining.sequences import select_whole
from itemstream.mining.threshold import (
    DEFAULT_MAX_ITEMSETS,
    check_max_itemsets,
    resolve_min_count,
)
from itemstream.mining.tree import Tree
from itemstream.mining.vocabulary import Vocabulary
from itemstream.mining.walk import next_hop
from itemstream.mining.window import END

Packed = tuple[list[str], bytes]
"""Items' names, and transactions as 32-bit numbers: a name's place from 1, or 0 to end one."""

EMPTY: Packed = [], b""

# Shares of the budget. The gaps between them keep a threshold from going up and down by turns.
_RAISED_SHARE = 1 / 4  # what the answer may take at a threshold that is chosen to fit
_RETURN_SHARE = 3 / 4  # and at the one that was asked for, to go back to it
_SLACK_SHARE = 1 / 32  # an answer below this is worth a look for a threshold between the two

_SHORT_HOP = 256
"""A longer hop that replaces over half the window is a Build: a walk would read more."""

_CHANGE_SIZE = CHANGE.itemsize


class NewMoment:
    """The exact closed frequent itemsets of the last `window` transactions.

    An itemset is frequent if at least `min_count` transactions in the window hold it, and closed if
    no superset has the same count. Give `min_count`, or `min_support` as a share of the window.
    There may be up to `max_itemsets` of them.

    >>> miner = NewMoment(window=4, min_count=2)
    >>> miner.update([["a", "b", "c"], ["b", "c", "d"]]).added
    [Entry(items=('b', 'c'), count=2, reason='frequent')]
    >>> miner.support(["a", "b"])
    1

    After Li, Ho and Lee, "Incremental updates of closed frequent itemsets over continuous data
    streams". The first miner on a machine compiles the kernels; later ones load them from disk.
    """

    _tree: Tree
    _vocabulary: Vocabulary
    _room: int  # that the tree used when it was built
    _changes: memoryview  # the bytes of the catalog's changes
    _spellings: Spellings

    def __init__(
        self,
        window: int,
        *,
        min_support: float | None = None,
        min_count: int | None = None,
        max_itemsets: int = DEFAULT_MAX_ITEMSETS,
    ) -> None:
        threshold = resolve_min_count(window, min_support, min_count)
        self._begin(int(window), threshold, check_max_itemsets(max_itemsets))

    def _begin(
        self,
        capacity: int,
        min_count: int,
        max_itemsets: int,
        packed: Packed = EMPTY,
        backlog: Backlog | None = None,
    ) -> None:
        self._capacity, self._min_count, self._max_itemsets = capacity, min_count, max_itemsets
        self._longest_walk = max(_SHORT_HOP, capacity // 2)
        self._lock = threading.Lock()  # kernels run without the GIL
        self._hop = native(next_hop)
        vocabulary = Vocabulary(packed[0])
        if backlog:
            backlog.encode_by(vocabulary)
        streams = np.frombuffer(packed[1], np.uint32), vocabulary.take_stream()
        contents = Contents(capacity, vocabulary.names, *streams).after()
        while (built := build(contents, self._min_count, max_itemsets)).changes is None:
            del built  # its arrays are large
            self._min_count = self._fitting(contents)
        self._adopt(built.tree, vocabulary)

    @property
    def window(self) -> int:
        """The most transactions that the window holds."""
        return self._capacity

    @property
    def min_count(self) -> int:
        return self._min_count

    @property
    def max_itemsets(self) -> int:
        return self._max_itemsets

    @property
    def size(self) -> int:
        """How many transactions the window holds now."""
        with self._lock:
            return self._tree.window.old_stop - self._tree.window.old_start

    @property
    def itemset_count(self) -> int:
        """How many closed frequent itemsets there are."""
        with self._lock:
            catalog = self._tree.catalog
            return int(np.count_nonzero(catalog.itemsets["reported"][: catalog.itemset_count]))

    def update(self, transactions: Iterable[Iterable[str]]) -> Delta:
        """Append any number of transactions, delete the oldest to fit, and return the net change.

        A transaction is a collection of strings. After a TypeError or an OverBudgetError, the
        miner is as it was.
        """
        if type(transactions) is not list:
            # Copied, because an iterator may reuse or invalidate what it has yielded.
            copies = (each if isinstance(each, str) else tuple(each) for each in transactions)
            transactions = list(deque(copies, maxlen=self._capacity))
        elif len(transactions) > self._capacity:
            transactions = transactions[-self._capacity :]
        with self._lock:
            self._vocabulary.encode(transactions)
            return self._advance(len(transactions))

    def absorb(self, backlog: Backlog) -> Delta:
        """The same for a backlog of this window's size."""
        with self._lock:
            backlog.encode_by(self._vocabulary)
            return self._advance(len(backlog))

    def closed(self) -> dict[frozenset[str], int]:
        """The closed frequent itemsets of the window, with their counts."""
        return {frozenset(entry.items): entry.count for entry in self.entries()}

    def entries(self) -> list[Entry]:
        """The same as `closed`, as entries without reasons, sorted by items."""
        with self._lock:
            catalog = self._tree.catalog
            counts = catalog.itemsets["reported"][: catalog.itemset_count]
            numbers = np.flatnonzero(counts)
            spellings = map(self._spellings.__getitem__, numbers.tolist())
            return sorted(map(Entry, spellings, counts[numbers].tolist()), key=by_items)

    def support(self, itemset: Iterable[str]) -> int:
        """How many transactions in the window hold an itemset, frequent or not."""
        return self.bit_sequence(itemset).count()

    def bit_sequence(self, itemset: Iterable[str]) -> bitarray:
        """For each transaction in the window, oldest first, whether it holds an itemset."""
        with self._lock:
            if self._tree.in_hop:
                self._rebuild(NOTHING)
            window, items = self._tree.window, self._vocabulary.find(itemset)
            size, first = window.stop - window.start, window.start % 64
            if items is None or items.max(initial=END) >= len(window.lists):
                return zeros(size)
            words = window.mask[: native(select_whole)(window, items)]
            return bitarray(bitarray(buffer=words, endian="little")[first : first + size], "big")

    def pack(self) -> Packed:
        """The window's transactions, from which Build makes all the rest."""
        with self._lock:
            stream = self._tree.window.stream()
            vocabulary, new_ids = self._vocabulary.pruned(stream)
            return vocabulary.names[1:], new_ids[stream].tobytes()

    @classmethod
    def unpack(
        cls,
        packed: Packed,
        window: int,
        min_count: int,
        max_itemsets: int,
        backlog: Backlog | None = None,
    ) -> Self:
        """A miner of the packed transactions and the backlog, or of the newest that it holds.

        If they are over the budget, its `min_count` is higher than this one.
        """
        miner = cls.__new__(cls)
        miner._begin(window, min_count, max_itemsets, packed, backlog)
        return miner

    def lower_count(self, least: int) -> int | None:
        """A threshold from `least` up that fits with room to spare, if one is worth a change."""
        with self._lock:
            stream, budget = self._tree.window.stream(), self._tree.budget
            contents = Contents(self._capacity, self._vocabulary.names, NOTHING, stream)
            if try_out(contents, least, _RETURN_SHARE * self._max_itemsets).fits:
                return least
            if budget.size >= _SLACK_SHARE * budget.max_size:
                return None
            itemsets = _RAISED_SHARE * self._max_itemsets
            lower = lowest_fitting(contents, least, self._min_count, itemsets)
            return lower if lower <= 0.9 * self._min_count else None

    def __reduce__(self) -> tuple[Any, tuple[Packed, int, int, int]]:
        return type(self).unpack, (self.pack(), self._capacity, self._min_count, self._max_itemsets)

    def _advance(self, count: int) -> Delta:
        """Make a hop over the `count` transactions of the vocabulary's batch."""
        try:
            is_walk = count <= self._longest_walk
            changes = self._hop(self._tree, self._vocabulary.batch) if is_walk else None
        except OutOfRoomError:
            changes = None
        if changes is None:
            changes = self._rebuild(self._vocabulary.take_stream())
        return Delta((self._changes[: changes * _CHANGE_SIZE].tobytes(), self._spellings))

    def _rebuild(self, entering: Items) -> int:
        """Make a hop by Build, on new arrays. Returns the number of changes.

        This is how the miner gets more room, and all that it does to last for ever: it drops the
        transactions, items, nodes and itemsets that are out of use, numbers the transactions from
        0 again, and ranks the items afresh. There is then room for as many transactions again as
        the window holds, and for the tree to grow, so the cost is spread over many hops.
        """
        self._tree.abandon()
        old = self._tree.window.stream()
        vocabulary, new_ids = self._vocabulary.pruned(old, entering)
        if vocabulary is not self._vocabulary:
            old, entering = new_ids[old], new_ids[entering]
        contents = Contents(self._capacity, vocabulary.names, old, entering)
        built = build(
            contents,
            self._min_count,
            self._max_itemsets,
            # A window that walks have reached must not be refused for the effort of one Build.
            effort=None if len(entering) else 4 * self._max_itemsets,
            room=4 * self._room,  # three parts in four are for the nodes that hops will add
            before=(self._tree.catalog, new_ids),
        )
        if built.changes is None:
            del built  # its arrays are large
            raise self._refusal(self._fitting(contents.after()))
        self._adopt(built.tree, vocabulary)
        return built.changes

    def _adopt(self, tree: Tree, vocabulary: Vocabulary) -> None:
        vocabulary.batch.lengths = tree.budget.lengths
        # In one step, so that an interrupt cannot leave parts of two states.
        vars(self).update(
            _vocabulary=vocabulary,
            _tree=tree,
            _room=tree.room_used(),
            _changes=tree.catalog.changes.view(np.uint8).data,
            _spellings=Spellings(tree.catalog, vocabulary.names),
        )

    def _fitting(self, contents: Contents) -> int:
        """A higher threshold for a window that is over the budget. Above its size, any fits."""
        above_size = 1 + int(np.count_nonzero(contents.entering == END))
        enough = max(above_size, self._min_count + 1)
        return lowest_fitting(contents, self._min_count, enough, _RAISED_SHARE * self._max_itemsets)

    def _refusal(self, fitting: int) -> OverBudgetError:
        remedy = f"min_count={fitting} fits" if fitting <= self._capacity else "no threshold fits"
        return OverBudgetError(
            f"at min_count={self._min_count} the window takes more than the budget of "
            f"max_itemsets={self._max_itemsets}; {remedy}",
            fitting,
        )


def compile_miner() -> None:
    """Compile every kernel now, or load it, so that no later call waits for that."""
    miner = NewMoment(1, min_count=1)
    miner.update([["a"]])
    miner.support(["a"])
    miner.pack()
