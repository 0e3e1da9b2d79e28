"""Read a CSV table, a header and then rows, as people and spreadsheets save it."""

import itertools
import logging
import re
from collections.abc import Collection, Container, Iterator
from operator import itemgetter
from typing import NamedTuple

from itemstream.errors import UsageError
from itemstream.files.header import find_header, no_column
from itemstream.files.layout import Layout
from itemstream.files.numerals import Numerals
from itemstream.files.sheet import BATCH_ROWS, Row, Sheet

_UNNAMED = re.compile(r"(Unnamed: \d+)?")
_is_total = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE).fullmatch

_log = logging.getLogger(__name__)


class Rows(NamedTuple):
    """Some of a table's rows, each with its first line from 1."""

    numbers: list[int]
    columns: dict[str, list[str | None]]  # None for a missing value


class Table:
    """Gives a table's rows once, in batches and in constant memory."""

    def __init__(self, sheet: Sheet, layout: Layout, required: str | None) -> None:
        self.name, self.error, self._sheet = sheet.name, sheet.error, sheet
        self._rows = sheet.rows_from(find_header(sheet, layout, required))
        self._header = next(self._rows)
        self._places = self._place_columns()
        self.columns = list(self._places)
        self._missing = layout.missing_cells()
        self._numerals = Numerals(self._header.separator, self._refuse_number)
        self._batch: list[Row] = []

    def find(self, name: str) -> str | None:
        """The header's own spelling of a name."""
        if name in self._places:
            return name
        alike = [own for own in self.columns if own.casefold() == name.strip().casefold()]
        if len(alike) > 1:
            raise self.error(self._header.line, f"{name!r} could be any of {alike}")
        return alike[0] if alike else None

    def column(self, name: str) -> str:
        """The same for a column that must be there."""
        if not (column := self.find(name)):
            raise no_column(self._sheet, self._header, name)
        return column

    def read(self, columns: Collection[str], as_typed: Container[str]) -> Iterator[Rows]:
        """Numbers are given in plain form, except in the columns that stay `as_typed`."""
        rows = self._data_rows()
        while batch := list(itertools.islice(rows, BATCH_ROWS)):
            self._batch = batch
            numbers, _, cells = zip(*batch, strict=True)
            own = {name: list(map(itemgetter(self._places[name]), cells)) for name in columns}
            yield Rows(list(numbers), self._values(own, as_typed))

    def _data_rows(self) -> Iterator[Row]:
        width, header = self._header.width, self._header.folded
        names = set(header)
        for row in self._without_total():
            if len(row.cells) < width or any(row.cells[width:]):
                count = len(row.cells) if len(row.cells) < width else row.width
                cause = f"the header (line {self._header.line}) has {width} cells but this row has"
                raise self.error(row.line, f"{cause} {count}; check separators and quotes")
            if row.cells[0].casefold() not in names or set(row.folded) != names:
                yield row
            elif row.folded != header:
                raise self.error(row.line, "the header is repeated in another order")

    def _without_total(self) -> Iterator[Row]:
        """A last row that starts with Total is no data, unless others do too."""
        for row in self._rows:
            if not _is_total(row.cells[0]):
                yield row
            elif following := next(self._rows, None):
                yield from itertools.chain([row, following], self._rows)
            else:
                _log.warning("%s, line %d is left out, as a total", self.name, row.line)

    def _values(
        self, columns: dict[str, list[str]], as_typed: Container[str]
    ) -> dict[str, list[str | None]]:
        spellings = {
            name: {
                cell: cell for cell in dict.fromkeys(cells) if cell.casefold() not in self._missing
            }
            for name, cells in columns.items()
        }
        numeric = {name: list(cells) for name, cells in spellings.items() if name not in as_typed}
        for name, plain in self._numerals.rewrites(numeric).items():
            spellings[name] |= plain
        return {name: list(map(spellings[name].get, cells)) for name, cells in columns.items()}

    def _refuse_number(self, column: str, cell: str, cause: str) -> UsageError:
        line = next(row.line for row in self._batch if row.cells[self._places[column]] == cell)
        fix = "save with commas between cells and numbers like 1234.5"
        return self.error(line, f"{cell!r} under {column!r} {cause}; {fix}")

    def _place_columns(self) -> dict[str, int]:
        places: dict[str, int] = {}
        for place, cell in enumerate(self._header.cells):
            if not _UNNAMED.fullmatch(cell) and places.setdefault(cell, place) != place:
                raise self.error(self._header.line, f"two columns are named {cell!r}; rename one")
        if not places:
            raise self.error(self._header.line, "no column has a name")
        return places
