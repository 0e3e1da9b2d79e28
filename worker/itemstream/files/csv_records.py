"""A CSV file's baskets, rows or orders as the JSON records that the settings would read."""

import logging
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from itemstream.errors import UsageError
from itemstream.files.baskets import read_baskets
from itemstream.files.layout import Layout
from itemstream.files.numerals import Kind
from itemstream.files.orders import read_orders
from itemstream.files.sheet import BATCH_BYTES, BATCH_ROWS, Sheet
from itemstream.files.source import Lines
from itemstream.files.table import Table
from itemstream.records.paths import place
from itemstream.settings import ALL_FIELDS, InputSettings, Settings
from itemstream.spelling import spell_if_decimal

Records = Iterator[tuple[int, Any]]
"""Each with its first line."""

_log = logging.getLogger(__name__)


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
    table = Table(sheet, layout, list(filter(None, [*layout.group_by, layout.item, label, *named])))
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
        # One column is one field, however many ways it is spelt. Bins come last, and so win.
        named = {table.column(path): path for path in paths if path != ALL_FIELDS}
        self._fields = {
            path: name for name, path in named.items() if name not in self._about.values()
        }
        self._list_column = table.column(layout.item) if layout.item else self._find_list()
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
        used |= {*self._fields.values(), *self._as_items, *self._group_by}
        self._batches = table.read([name for name in table.columns if name in used], self._kinds())

    def _find_list(self) -> str | None:
        """A column that is merely called items may be a count, unless there is a delimiter."""
        reading = self._settings.input
        is_named = reading.items not in ("", InputSettings().items)
        column = self._table.find(reading.items) if is_named or reading.delimiter else None
        if is_named and not column:
            _log.warning("%s has no column %r for input.items", self._table.name, reading.items)
        return column

    def _kinds(self) -> dict[str, Kind]:
        reading, classifier = self._settings.input, self._settings.classifier
        find = self._table.find
        kinds: dict[str | None, Kind] = dict.fromkeys(self._as_items, "name")
        kinds |= dict.fromkeys(self._fields.values(), "measured" if classifier.label else "name")
        as_typed = {*map(find, [reading.id, *classifier.nominal]), *self._group_by}
        kinds = {name: kind for name, kind in kinds.items() if name not in as_typed}
        kinds |= dict.fromkeys(map(find, [*reading.bins, *classifier.numeric]), "number")
        return {
            name: kinds[name] for name in (*self._fields.values(), *self._as_items) if name in kinds
        }

    def settings(self) -> Settings:
        reading, classifier = self._settings.input, self._settings.classifier
        has_items = self._as_items or self._list_column
        items = (reading.items or InputSettings().items) if has_items else ""
        if items in self._fields or items in self._about:
            raise UsageError(f"the column {items!r} is in the way; give --items another name")
        bins = {path: edges for path, edges in reading.bins.items() if path in self._fields}
        paths = {column: path for path, column in self._fields.items()}
        numeric, nominal = (
            tuple(paths.get(self._table.find(name) or name, name) for name in names)
            for names in (classifier.numeric, classifier.nominal)
        )
        return replace(
            self._settings,
            input=replace(reading, items=items, fields=tuple(self._fields), bins=bins),
            classifier=replace(classifier, numeric=numeric, nominal=nominal),
        )

    def rows(self) -> Records:
        items, own = self.settings().input.items, self._fields | self._about
        for numbers, columns in self._batches:
            values: dict[str, Iterable[Any]] = {path: columns[name] for path, name in own.items()}
            if self._list_column:
                cells = columns[self._list_column]
                values[items] = cells if self._settings.input.delimiter else [[c] for c in cells]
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
        has_warned = False
        for line, order in read_orders(
            self._table, self._batches, self._group_by, reading.max_items
        ):
            if not order[self._list_column] and not has_warned:
                has_warned = True
                _log.warning("%s, line %d: this order has no item", self._table.name, line)
            values = {path: order[column] for path, column in own.items()}
            record = {path: v[0] if len(v) == 1 else v or None for path, v in values.items()}
            yield line, self._with_label_spelt(record | {reading.items: order[self._list_column]})

    def _with_label_spelt(self, record: dict[str, Any]) -> dict[str, Any]:
        """1.0 and 1 are one label, as they are in JSON."""
        if (label := self._settings.classifier.label) and type(text := record[label]) is str:
            record[label] = spell_if_decimal(text)
        return record


def _batches(records: Records) -> Iterator[Lines]:
    numbers, values, size = [], [], 0
    for line, record in records:
        numbers.append(line)
        values.append(value := msgspec.json.encode(record))
        if (size := size + len(value)) >= BATCH_BYTES or len(values) == BATCH_ROWS:
            yield Lines(numbers, values)
            numbers, values, size = [], [], 0
    if values:
        yield Lines(numbers, values)
