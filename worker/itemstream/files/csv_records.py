"""A CSV file's baskets, rows or orders as the JSON records that the settings would read."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from itemstream.errors import UsageError
from itemstream.files.baskets import read_baskets
from itemstream.files.layout import Layout
from itemstream.files.orders import read_orders
from itemstream.files.sheet import BATCH_ROWS, Sheet
from itemstream.files.source import Lines
from itemstream.files.table import Table
from itemstream.records.paths import place
from itemstream.settings import ALL_FIELDS, InputSettings, Settings
from itemstream.spelling import spell_if_decimal

Records = Iterator[tuple[int, Any]]
"""Each with its first line."""


def csv_records(
    sheet: Sheet, layout: Layout, settings: Settings
) -> tuple[Settings, Iterator[Lines]]:
    """The records, and the settings with what they say of columns made exact."""
    if layout.meaning == "baskets":
        path = settings.input.items
        baskets = ((line, place(path, items)) for line, items in read_baskets(sheet, layout))
        return settings, _batches(baskets)
    reading, label = settings.input, settings.classifier.label
    named = [name for name in reading.fields_beside(label) if name != ALL_FIELDS]
    table = Table(sheet, layout, next(filter(None, [*layout.group_by, label, *named]), None))
    columns = _Columns(table, layout, settings)
    records = columns.orders() if layout.group_by else columns.rows()
    return columns.settings(), _batches(records)


class _Columns:
    """Columns that the settings name get keys of their own. If none is a field, all are items."""

    def __init__(self, table: Table, layout: Layout, settings: Settings) -> None:
        self._table, self._settings = table, settings
        reading, label = settings.input, settings.classifier.label
        self._about = {label: table.column(label)} if label else {}
        if label and (table.find(reading.id) or reading.id not in ("", InputSettings().id)):
            self._about[reading.id] = table.column(reading.id)
        paths = reading.fields_beside(label)
        self._fields = {path: table.column(path) for path in paths if path != ALL_FIELDS}
        self._list_column = table.find(reading.items) if reading.delimiter else None
        if layout.item:
            self._list_column = table.column(layout.item)
        used = {*self._about.values(), *self._fields.values(), self._list_column}
        others = [column for column in table.columns if column not in used]
        self._as_items: list[str] = []
        takes_all = not reading.fields and not self._list_column
        if ALL_FIELDS in paths or (takes_all and layout.labelled):
            self._fields |= {column: column for column in others}
        elif takes_all:
            self._as_items = others
        if not (self._fields or self._as_items or self._list_column):
            raise UsageError(f"{table.name} has no column to predict {label!r} from")
        self._group_by = list(map(table.column, layout.group_by))
        nominal = set(map(table.find, settings.classifier.nominal))
        numbers = {*self._fields.values(), *self._as_items} - nominal - set(self._group_by)
        used |= {*self._fields.values(), *self._as_items, *self._group_by}
        wanted = [column for column in table.columns if column in used]
        self._batches = table.read(wanted, as_typed=set(wanted) - numbers)

    def settings(self) -> Settings:
        reading, classifier = self._settings.input, self._settings.classifier
        has_items = self._as_items or self._list_column
        items = (reading.items or InputSettings().items) if has_items else ""
        if items in self._fields or items in self._about:
            raise UsageError(f"the column {items!r} is in the way; give --items another name")
        paths = {column: path for path, column in self._fields.items()}
        numeric, nominal = (
            tuple(paths.get(self._table.find(name) or name, name) for name in names)
            for names in (classifier.numeric, classifier.nominal)
        )
        return replace(
            self._settings,
            input=replace(reading, items=items, fields=tuple(self._fields)),
            classifier=replace(classifier, numeric=numeric, nominal=nominal),
        )

    def rows(self) -> Records:
        items, own = self.settings().input.items, self._fields | self._about
        for numbers, columns in self._batches:
            values: dict[str, Iterable[Any]] = {path: columns[name] for path, name in own.items()}
            if self._list_column:
                values[items] = columns[self._list_column]
            elif self._as_items:
                named = (
                    [cell and f"{name}={cell}" for cell in columns[name]] for name in self._as_items
                )
                values[items] = [list(filter(None, row)) for row in zip(*named, strict=True)]
            for line, *row in zip(numbers, *values.values(), strict=True):
                yield line, self._with_label_spelt(dict(zip(values, row, strict=True)))

    def orders(self) -> Records:
        assert self._list_column
        reading, own = self.settings().input, self._fields | self._about
        for line, order in read_orders(
            self._table, self._batches, self._group_by, reading.max_items
        ):
            values = {path: order[column] for path, column in own.items()}
            record = {path: v[0] if len(v) == 1 else v or None for path, v in values.items()}
            yield line, self._with_label_spelt(record | {reading.items: order[self._list_column]})

    def _with_label_spelt(self, record: dict[str, Any]) -> dict[str, Any]:
        """1.0 and 1 are one label, as they are in JSON."""
        if (label := self._settings.classifier.label) and type(text := record[label]) is str:
            record[label] = spell_if_decimal(text)
        return record


def _batches(records: Records) -> Iterator[Lines]:
    while batch := list(itertools.islice(records, BATCH_ROWS)):
        yield Lines([line for line, _ in batch], [msgspec.json.encode(each) for _, each in batch])
