"""Item names, and the small numbers that kernels know them by."""

from array import array
from collections.abc import Iterable

import numpy as np

from itemstream.mining.structs import Items
from itemstream.mining.window import END


class Vocabulary(dict[str, int]):
    """Ids by name. Looking up a new name gives it an id."""

    def __init__(self) -> None:
        self.names = [""] * (END + 1)
        self._free: list[int] = []

    def __missing__(self, name: str) -> int:
        _check_item(name)
        if self._free:
            item = self._free.pop()
            self.names[item] = name
        else:
            item = len(self.names)
            self.names.append(name)
        self[name] = item
        return item

    def encode(self, transactions: Iterable[Iterable[str]]) -> Items:
        """A stream of ids, with END after each transaction."""
        stream: list[int] = []
        id_of = self.__getitem__
        for transaction in transactions:
            if isinstance(transaction, str):
                raise _not_a_collection("a transaction", transaction)
            stream += map(id_of, transaction)
            stream.append(END)
        return np.frombuffer(array("I", stream), np.uint32)

    def decode(self, stream: Items) -> list[list[str]]:
        transactions: list[list[str]] = [[]]
        for item in stream.tolist():
            if item == END:
                transactions.append([])
            else:
                transactions[-1].append(self.names[item])
        return transactions[:-1]

    def find(self, itemset: Iterable[str]) -> Items | None:
        """The ids of an itemset, or None if one of its items has none."""
        if isinstance(itemset, str):
            raise _not_a_collection("an itemset", itemset)
        items = [self.get(_check_item(name)) for name in itemset]
        return None if None in items else np.array(items, np.uint32)

    def forget_all_but(self, *streams: Items) -> None:
        """Free the ids that are in none of the streams, if they are most of those in use."""
        live = np.zeros(len(self.names), np.bool_)
        for stream in streams:
            live[stream] = True
        if 2 * np.count_nonzero(live) > len(self):
            return
        live[END] = True
        # A new list, because deltas that are still unread look their names up in the old one.
        self.names = self.names.copy()
        self._free = np.flatnonzero(~live)[::-1].tolist()
        for item in self._free:
            if self.get(self.names[item]) == item:
                del self[self.names[item]]
            self.names[item] = ""


def _check_item(name: object) -> str:
    if not isinstance(name, str):
        raise TypeError(f"an item must be a string, not {name!r}; use str(item)")
    return name


def _not_a_collection(what: str, text: str) -> TypeError:
    return TypeError(f"{what} must be a collection of items, not the string {text!r}")
