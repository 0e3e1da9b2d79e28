"""Read a CSV table, a header and then rows, as people and spreadsheets save it."""

import itertools
import logging
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import NamedTuple

from itemstream.errors import UsageError
from itemstream.files.header import find_header, no_column
from itemstream.files.layout import Layout
from itemstream.files.numerals import Kind, Numerals
from itemstream.files.sheet import BATCH_ROWS, Row, Sheet

_UNNAMED = re.compile(r"(Unnamed: \d+)?")
_MOST_NOTES = 3  # rows of one cell, below a total
_is_total = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE).fullmatch

_log = logging.getLogger(__name__)


class Rows(NamedTuple):
    """Some of a table's rows, each with its first line from 1."""

    numbers: list[int]
    columns: dict[str, list[str | None]]  # None for a missing value


class Table:
    """Gives a table's rows once, in batches and in constant memory."""

    def __init__(self, sheet: Sheet, layout: Layout, names: Sequence[str]) -> None:
        self.name, self.error, self._sheet = sheet.name, sheet.error, sheet
        self._rows = sheet.rows_from(find_header(sheet, layout, names))
        self._header = next(self._rows)
        self._places = self._place_columns()
        self.columns = list(self._places)
        self._missing = layout.missing_cells()
        self._decimal = layout.decimal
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

    def read(self, columns: Collection[str], kinds: Mapping[str, Kind]) -> Iterator[Rows]:
        """Numbers are given in plain form, in the columns that have a kind."""
        rows = self._data_rows()
        numerals = Numerals(self._header.separator, self._decimal, kinds, self._refuse_number)
        while batch := self._sheet.take(rows, BATCH_ROWS):
            self._batch = batch
            numbers, _, cells = zip(*batch, strict=True)
            own = {name: list(map(itemgetter(self._places[name]), cells)) for name in columns}
            yield Rows(list(numbers), self._values(own, numerals))

    def _data_rows(self) -> Iterator[Row]:
        width, header = self._header.width, self._header.folded
        names = set(header)
        for row in self._without_total():
            if len(row.cells) < width or any(row.cells[width:]):
                count = len(row.cells) if len(row.cells) < width else row.width
                cause = f"the header (line {self._header.line}) has {width} cells but this row has"
                raise self.error(row.line, f"{cause} {count}; check separators, quotes and --skip")
            if row.cells[0].casefold() not in names or set(row.folded) != names:
                yield row
            elif row.folded != header:
                raise self.error(row.line, "the header is repeated in another order")

    def _without_total(self) -> Iterator[Row]:
        """A row near the end that starts with Total is no data, unless others do too."""
        for row in self._rows:
            if not _is_total(row.cells[0]):
                yield row
                continue
            notes = list(itertools.islice(self._rows, _MOST_NOTES + 1))
            if len(notes) > _MOST_NOTES or any(note.width > 1 for note in notes):
                yield from itertools.chain([row], notes, self._rows)
            else:
                _log.warning("%s is left out from line %d on, as a total", self.name, row.line)

    def _values(
        self, columns: dict[str, list[str]], numerals: Numerals
    ) -> dict[str, list[str | None]]:
        spellings = {
            name: {
                cell: cell for cell in dict.fromkeys(cells) if cell.casefold() not in self._missing
            }
            for name, cells in columns.items()
        }
        for name, plain in numerals.rewrites(spellings).items():
            spellings[name] |= plain
        return {name: list(map(spellings[name].get, cells)) for name, cells in columns.items()}

    def _refuse_number(self, column: str, cell: str, cause: str) -> UsageError:
        line = next(row.line for row in self._batch if row.cells[self._places[column]] == cell)
        return self.error(line, f"{cell!r} under {column!r} {cause}")

    def _place_columns(self) -> dict[str, int]:
        places: dict[str, int] = {}
        for place, cell in enumerate(self._header.cells):
            if not _UNNAMED.fullmatch(cell) and places.setdefault(cell, place) != place:
                raise self.error(self._header.line, f"two columns are named {cell!r}; rename one")
        if not places:
            raise self.error(self._header.line, "no column has a name")
        return places
