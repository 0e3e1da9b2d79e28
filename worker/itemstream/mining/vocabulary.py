"""Item names, and the small numbers that kernels know them by."""

import itertools
from array import array
from collections.abc import Iterable

import numpy as np

from itemstream.kernels.structs import Items
from itemstream.mining.window import END


class Vocabulary(dict[str, int]):
    """Ids by name. Looking up a new name gives it an id."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self.names = ["", *names]  # by id; the first stands for END
        self.lengths = memoryview(b"")  # by id: where new names' lengths go, as far as it reaches
        super().__init__(zip(self.names[1:], itertools.count(END + 1)))

    def __missing__(self, name: str) -> int:
        self.names.append(_check_item(name))
        item = self[name] = len(self.names) - 1
        if item < len(self.lengths):
            self.lengths[item] = len(name)
        return item

    def encode(self, transactions: Iterable[Iterable[str]]) -> Items:
        """A stream of ids, with END after each transaction. If it raises, no name is added."""
        stream: list[int] = []
        id_of, known = self.__getitem__, len(self.names)
        try:
            for transaction in transactions:
                if isinstance(transaction, str):
                    raise _not_a_collection("a transaction", transaction)
                stream += map(id_of, transaction)
                stream.append(END)
        except BaseException:
            while len(self.names) > known:
                self.pop(self.names.pop(), None)
            raise
        return np.frombuffer(array("I", stream), np.uint32)

    def find(self, itemset: Iterable[str]) -> Items | None:
        """The ids of an itemset, or None if one of its items has none."""
        if isinstance(itemset, str):
            raise _not_a_collection("an itemset", itemset)
        items = [self.get(_check_item(name)) for name in itemset]
        return None if None in items else np.array(items, np.uint32)

    def pruned(self, *streams: Items) -> tuple["Vocabulary", Items]:
        """A vocabulary of just the streams' items, and each id's new id.

        This one will do, with its ids, if at least half of its items are still in use.
        """
        live = np.zeros(len(self.names), np.bool_)
        for stream in streams:
            live[stream] = True
        live[END] = False
        if 2 * np.count_nonzero(live) >= len(self):
            return self, np.arange(len(live), dtype=np.uint32)
        names = itertools.compress(self.names, live.tolist())
        return Vocabulary(names), np.cumsum(live, dtype=np.uint32)


def _check_item(name: object) -> str:
    if not isinstance(name, str):
        raise TypeError(f"an item must be a string, not {name!r}; use str(item)")
    return name


def _not_a_collection(what: str, text: str) -> TypeError:
    return TypeError(f"{what} must be a collection of items, not the string {text!r}")
