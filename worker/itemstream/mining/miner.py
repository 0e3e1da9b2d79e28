"""The `NewMoment` class: checks arguments, sizes the kernels' arrays and presents their results."""

import threading
from collections import deque
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from bitarray import bitarray
from bitarray.util import zeros

from itemstream.kernels.jit import OutOfRoomError, native
from itemstream.kernels.structs import Items
from itemstream.mining.catalog import CHANGE
from itemstream.mining.delta import Delta, Spellings, by_items
from itemstream.mining.entry import Entry
from itemstream.mining.sequences import select_whole
from itemstream.mining.threshold import resolve_min_count
from itemstream.mining.tree import Tree
from itemstream.mining.vocabulary import Vocabulary
from itemstream.mining.walk import first_hop, next_hop
from itemstream.mining.window import END, Window, load

Packed = tuple[list[str], bytes]
"""Items' names, and transactions as 32-bit numbers: a name's place from 1, or 0 to end one."""

_SPARE = 1024
"""Room for this many more transactions and items, so that tiny windows seldom need a new log."""

_CHANGE_SIZE = CHANGE.itemsize
_NOTHING = np.zeros(0, np.uint32)


class NewMoment:
    """The exact closed frequent itemsets of the last `window` transactions.

    An itemset is frequent if at least `min_count` transactions in the window hold it, and closed if
    no superset has the same count. Give `min_count`, or `min_support` as a share of the window.

    >>> miner = NewMoment(window=4, min_count=2)
    >>> miner.update([["a", "b", "c"], ["b", "c", "d"]]).added
    [Entry(items=('b', 'c'), count=2, reason='frequent')]
    >>> miner.support(["a", "b"])
    1

    After Li, Ho and Lee, "Incremental updates of closed frequent itemsets over continuous data
    streams". The first miner on a machine compiles the kernels; later ones load them from disk.
    """

    _changes: memoryview  # the bytes of the catalog's changes
    _spellings: Spellings

    def __init__(
        self, window: int, *, min_support: float | None = None, min_count: int | None = None
    ) -> None:
        threshold = resolve_min_count(window, min_support, min_count)
        self._begin(int(window), threshold, ([], b""))

    def _begin(self, capacity: int, min_count: int, packed: Packed) -> None:
        names, stream = packed[0], np.frombuffer(packed[1], np.uint32)
        if len(ends := np.flatnonzero(stream == END)) > capacity:
            stream = stream[ends[-capacity - 1] + 1 :]
        self._capacity, self._min_count = capacity, min_count
        self._vocabulary = Vocabulary(names)
        self._lock = threading.Lock()  # kernels run without the GIL
        self._hop = native(next_hop)
        self._room = 0
        self._tree: Tree = Tree(Window(self._capacity, 0, 0, 0), self._min_count, _SPARE)
        self._rebuild(stream)

    @property
    def window(self) -> int:
        """The most transactions that the window holds."""
        return self._capacity

    @property
    def min_count(self) -> int:
        return self._min_count

    @property
    def size(self) -> int:
        """How many transactions the window holds now."""
        with self._lock:
            return self._tree.window.old_stop - self._tree.window.old_start

    def update(self, transactions: Iterable[Iterable[str]]) -> Delta:
        """Append any number of transactions, delete the oldest to fit, and return the net change.

        A transaction is a collection of strings. After a TypeError, the window is as it was.
        """
        if not isinstance(transactions, list):
            # Copied, because an iterator may reuse or invalidate what it has yielded.
            copies = (each if isinstance(each, str) else tuple(each) for each in transactions)
            transactions = deque(copies, maxlen=self._capacity)
        elif len(transactions) > self._capacity:
            transactions = transactions[-self._capacity :]
        with self._lock:
            entering = self._vocabulary.encode(transactions)
            try:
                changes = self._hop(self._tree, entering)
            except OutOfRoomError:
                changes = self._rebuild(entering)
            return Delta((self._changes[: changes * _CHANGE_SIZE].tobytes(), self._spellings))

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
                self._rebuild(_NOTHING)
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
    def unpack(cls, packed: Packed, window: int, min_count: int) -> Self:
        """A miner of these transactions, or of the newest if its window is smaller."""
        miner = cls.__new__(cls)
        miner._begin(window, resolve_min_count(window, None, min_count), packed)
        return miner

    def __reduce__(self) -> tuple[Any, tuple[Packed, int, int]]:
        return type(self).unpack, (self.pack(), self._capacity, self._min_count)

    def _rebuild(self, entering: Items) -> int:
        """Make a hop by Build, on new arrays. Returns the number of changes.

        This is how the miner gets more room, and all that it does to last for ever: it drops the
        transactions, items, nodes and itemsets that are out of use, numbers the transactions from
        0 again, and ranks the items afresh. There is then room for as many transactions again as
        the window holds, and for the tree to grow, so the cost is spread over many hops.
        """
        old = self._tree.window.stream()
        vocabulary, new_ids = self._vocabulary.pruned(old, entering)
        if vocabulary is not self._vocabulary:
            old, entering = new_ids[old], new_ids[entering]
        # Any guess is safe. This one leaves three parts in four for the nodes that hops will add.
        room = max(4 * self._room, (len(old) + len(entering)) // 8, 16 * _SPARE)
        while True:
            window = _load_window(self._capacity, len(vocabulary), old, entering)
            tree = Tree(window, self._min_count, room)
            try:
                changes = native(first_hop)(
                    tree, self._tree.catalog, new_ids, _commonest_first(tree)
                )
            except OutOfRoomError:
                room *= 4
            else:
                break
        # In one step, so that an interrupt cannot leave parts of two states.
        vars(self).update(
            _vocabulary=vocabulary,
            _tree=tree,
            _room=tree.room_used(),
            _changes=tree.catalog.changes.view(np.uint8).data,
            _spellings=Spellings(tree.catalog, vocabulary.names),
        )
        return int(changes)


def _load_window(capacity: int, items: int, old: Items, entering: Items) -> Window:
    """Start a log that holds both streams, and a window's worth of transactions beyond the new."""
    occurrences = len(old) + len(entering)
    transactions = occurrences - int(np.count_nonzero(old) + np.count_nonzero(entering))
    most = 2 * min(transactions, capacity) + _SPARE
    # Expect transactions a little longer than these, or of 8 items while there are few to go by.
    # If they are longer still, the log is merely full sooner.
    length = 1.125 * (occurrences + 8 * 128) / (transactions + 128)
    window = Window(capacity, most, max(occurrences, int(most * length)) + 1, 2 * items + _SPARE)
    native(load)(window, old, entering)
    return window


def _commonest_first(tree: Tree) -> Items:
    lists = tree.window.lists
    counts = lists["stop"] - lists["start"]
    items = np.flatnonzero(counts >= tree.floor)
    return items[np.argsort(-counts[items], kind="stable")].astype(np.uint32)
