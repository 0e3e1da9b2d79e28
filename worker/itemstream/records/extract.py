"""Take a transaction's items out of a parsed record, and what a classifier needs of it."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import msgspec
from msgspec import UNSET

from itemstream.classify.options import BASKET, MAX_LABEL_LENGTH
from itemstream.classify.row import Row
from itemstream.records import limits
from itemstream.records.bins import Bins
from itemstream.records.delimited import split, splitter
from itemstream.records.paths import EACH, finder, finder_of_all, first_keys, leaves
from itemstream.records.rejection import RecordError
from itemstream.records.sieve import Sieve, longer_than
from itemstream.records.values import spell_all, spell_optional
from itemstream.settings import ALL_FIELDS, InputSettings

Features = dict[str, str | int | list[str]]

_PLAIN = frozenset([str, int])  # the kinds of value that are their own text
_KEPT_ITEMS, _KEPT_LENGTH = 5000, 200  # for all fields together; and for each item


class Example(msgspec.Struct, gc=False):
    features: Features | Row
    label: str | None
    id: str | None


Decoded = tuple[list[str], Example | None]


class _Items(dict[str | int, str]):
    """A field's items by their plain values. Recent ones are kept, and so are made only once."""

    def __init__(self, path: str, most: int) -> None:
        self._path, self._most = path, most

    def __missing__(self, value: str | int) -> str:
        item = "" if value == "" else f"{self._path}={value}"
        if len(self) > self._most:
            self.clear()
        if len(item) <= _KEPT_LENGTH:
            self[value] = item
        return item


class Extractor:
    def __init__(self, settings: InputSettings, label: str | None) -> None:
        """It gives examples too, if there is a path to a `label`."""
        self._settings, self._max_items = settings, settings.max_items
        self._delimiter = settings.delimiter
        fields = settings.fields_beside(label)
        about = [label, settings.id] if label else []
        paths = [path for path in (settings.items, *fields) if path]
        self._missing = f"the record has no {' or '.join(map(repr, paths))}"
        self._find_items = finder(settings.items) if settings.items else lambda _: UNSET
        self._items_place, self._label_place = repr(settings.items), repr(label)
        self._takes_bare_lists = not any(path.startswith(EACH) for path in paths)
        self._fields = tuple(path for path in fields if path != ALL_FIELDS)
        self._find_fields = finder_of_all(self._fields)
        self._field_items = [_Items(path, _KEPT_ITEMS // len(fields)) for path in self._fields]
        self._takes_all = ALL_FIELDS in fields
        self._spoken_for = {path.removesuffix(EACH) for path in (*paths, *about)}
        self._has_fields, self._about = bool(fields), list(map(finder, about))
        self._bins = {path: Bins(path, edges) for path, edges in settings.bins.items()}
        self._excluded = settings.excluded()
        self._are_fields_plain = not (self._bins or self._excluded)
        self._may_be_row = (
            self._are_fields_plain
            and not self._takes_all
            and len(fields) <= settings.max_items
            and "=" not in "".join(fields)
        )

        # The keys at the top of a record that matter, unless all do.
        self.keys = None if self._takes_all else set().union(*map(first_keys, paths + about))
        # The most characters that a field's name can add to an item.
        bins = (item for each in self._bins.values() for item in each.items)
        self.longest_name = 1 + max(map(len, (*fields, *bins)), default=0)

    def extract(self, record: Any) -> Decoded:
        listed: Any
        if type(record) is list and self._takes_bare_lists:
            listed, record, place = record, None, "the record"
        else:
            listed, place = self._find_items(record), self._items_place
        values = listed if type(listed) is list else self._as_list(listed)
        if len(values) > self._max_items:
            raise limits.too_many_items(self._settings)
        basket = spell_all(values, place) if values else values
        if self._excluded:
            basket = self._kept(basket)
        if not self._has_fields and not self._about and listed is not UNSET:
            return basket, None
        found = self._find_fields(record)
        features: Features | Row
        if not basket and (items := self._plain_items(found)):
            features = Row(items)
        else:
            features, items = self._read_fields(record, found, self._max_items - len(basket))
            if listed is UNSET and not features:
                raise RecordError("missing-path", self._missing)
            if basket:
                features[BASKET], items = basket, basket + items
        return items, self._example(record, features) if self._about else None

    def extract_texts(self, sieve: Sieve, texts: list[str]) -> list[list[str]]:
        baskets = sieve.map(splitter(self._delimiter), texts, [])
        for position in longer_than(self._max_items, baskets):
            sieve.reject(position, limits.too_many_items(self._settings))
        return list(map(self._kept, baskets)) if self._excluded else baskets

    def _kept(self, items: list[str]) -> list[str]:
        return [item for item in items if item not in self._excluded]

    def _as_list(self, value: object) -> list[str]:
        if value is UNSET or value in (None, ""):
            return []
        if self._delimiter:
            return split(spell_optional(value, self._items_place) or "", self._delimiter)
        hint = "; to split a string, set input.delimiter" if type(value) is str else ""
        raise RecordError("bad-item", f"{self._items_place} is not a list{hint}")

    def _plain_items(self, values: Sequence[Any]) -> list[str]:
        """The fields' items if each has exactly one, and otherwise none."""
        if self._may_be_row and _PLAIN.issuperset(map(type, values)):
            items = list(map(dict.__getitem__, self._field_items, values))
            return items if all(items) else []
        return []

    def _read_fields(
        self, record: Any, values: Sequence[Any], room: int
    ) -> tuple[Features, list[str]]:
        """Every field that is there has a feature, if only an empty list. `room` is in items."""
        features: Features = {}
        items: list[str] = []
        others = self._other_fields(record) if self._takes_all else []
        for path, value in chain(zip(self._fields, values, strict=True), others):
            if (kind := type(value)) in _PLAIN and value != "" and self._are_fields_plain:
                text = features[path] = f"{value}"
                items.append(f"{path}={text}")
            elif value is not UNSET:
                if kind is list and len(items) + len(value) > room:
                    raise limits.too_many_items(self._settings)
                kept = self._items_by_value(path, value if kind is list else [value])
                features[path] = next(iter(kept)) if kept and kind is not list else list(kept)
                items += kept.values()
        if len(items) > room:
            raise limits.too_many_items(self._settings)
        return features, items

    def _items_by_value(self, path: str, values: list[Any]) -> dict[str, str]:
        name = self._bins[path].item if path in self._bins else f"{path}=".__add__
        texts = spell_all(values, repr(path))
        return {text: item for text in texts if (item := name(text)) not in self._excluded}

    def _other_fields(self, record: Any) -> list[tuple[str, Any]]:
        """The plain values at all the paths that the settings do not name."""
        found: dict[str, list[Any]] = {}
        for count, (path, value) in enumerate(leaves(record)):
            if count > self._max_items + len(self._spoken_for):
                raise limits.too_many_items(self._settings)
            if len(path) > self._settings.max_item_length:
                raise limits.item_too_long(self._settings)
            if path and path not in self._spoken_for:
                found.setdefault(path, []).append(value)
        return [(path, each if len(each) > 1 else each[0]) for path, each in found.items()]

    def _example(self, record: Any, features: Features | Row) -> Example:
        """An id is only copied, so one that is not a plain value does not spoil its record."""
        find_label, find_id = self._about
        try:
            label = spell_optional(find_label(record), self._label_place)
        except RecordError as error:
            raise RecordError("bad-label", str(error)) from None
        if label and len(label) > MAX_LABEL_LENGTH:
            detail = f"{self._label_place} has over {MAX_LABEL_LENGTH} characters"
            raise RecordError("bad-label", detail)
        try:
            return Example(features, label, spell_optional(find_id(record), "the id"))
        except RecordError:
            return Example(features, label, None)
