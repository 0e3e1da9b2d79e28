"""What a hop changed, as Python objects that are made when they are first read."""

import struct
from operator import attrgetter

from itemstream.mining.catalog import ABSORBED, CHANGED, FREQUENT, INFREQUENT, SPLIT, Catalog
from itemstream.mining.entry import Entry, Reason

_ADDED: dict[int, Reason | None] = {FREQUENT: "frequent", SPLIT: "split"}
_CHANGED: dict[int, Reason | None] = {CHANGED: None}
_REMOVED: dict[int, Reason | None] = {INFREQUENT: "infrequent", ABSORBED: "absorbed"}


class Spellings(dict[int, tuple[str, ...]]):
    """The sorted item names of a catalog's itemsets, by number."""

    def __init__(self, catalog: Catalog, names: list[str]) -> None:
        self._starts = catalog.itemsets["start"]
        self._lengths = catalog.itemsets["length"]
        self._items = catalog.items.data
        self._name_of = names.__getitem__

    def __missing__(self, number: int) -> tuple[str, ...]:
        start = self._starts.item(number)
        items = self._items[start : start + self._lengths.item(number)]
        spelling = self[number] = tuple(sorted(map(self._name_of, items)))
        return spelling


class Delta:
    """The net change in the closed frequent itemsets. Each list is sorted by items.

    An itemset is added when it becomes `frequent`, or is `split` from a superset that had the same
    count. It is removed when it becomes `infrequent`, or is `absorbed` by such a superset.
    """

    __slots__ = ("_changes", "_entries", "_spellings")

    def __init__(self, changes: bytes, spellings: Spellings) -> None:
        self._changes = changes
        self._spellings = spellings
        self._entries: tuple[list[Entry], ...] = ()

    @property
    def added(self) -> list[Entry]:
        return self._read()[0]

    @property
    def changed(self) -> list[Entry]:
        return self._read()[1]

    @property
    def removed(self) -> list[Entry]:
        return self._read()[2]

    def __bool__(self) -> bool:
        return bool(self._changes)

    def __repr__(self) -> str:
        return f"Delta(added={self.added}, changed={self.changed}, removed={self.removed})"

    def _read(self) -> tuple[list[Entry], ...]:
        if not self._entries:
            self._entries = tuple(map(self._select, (_ADDED, _CHANGED, _REMOVED)))
        return self._entries

    def _select(self, reasons: dict[int, Reason | None]) -> list[Entry]:
        spellings = self._spellings
        entries = [
            Entry(spellings[number], count, reasons[kind])
            for number, count, kind in struct.iter_unpack("3i", self._changes)
            if kind in reasons
        ]
        return in_order(entries)


def in_order(entries: list[Entry]) -> list[Entry]:
    entries.sort(key=attrgetter("items"))
    return entries
