"""Read a CSV table, a header and then rows, as people and spreadsheets save it."""

import codecs
import csv
import difflib
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from itemstream.errors import UsageError
from itemstream.records.cells import Numerals
from itemstream.records.files import STANDARD_INPUT

MISSING: tuple[str, ...] = (
    "NA",
    "N/A",
    "#N/A",
    "null",
    "NaN",
    "?",
    "\\N",
    "inf",
    "-inf",
    "#DIV/0!",
    "#NUM!",
    "#REF!",
    "#VALUE!",
)

_SEPARATORS = ",;\t|"
_TOP_LINES = 100
_BATCH_ROWS = 1000
_CHUNK_BYTES = 1 << 16
_LINE_CHARACTERS = 1 << 20
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")
_STATED_SEPARATOR = re.compile(r'"?sep=([^"\r\n])"?[,;\s]*', re.IGNORECASE)
_UNNAMED = re.compile(r"(Unnamed: \d+)?")


class Rows(NamedTuple):
    """Some of a table's rows without their missing cells, each with its first line from 1."""

    numbers: list[int]
    values: list[dict[str, str]]


class _Row(NamedTuple):
    line: int
    separator: str
    cells: list[str]

    @property
    def width(self) -> int:
        return max(place for place, cell in enumerate(self.cells, 1) if cell)

    @property
    def folded(self) -> list[str]:
        return [cell.casefold() for cell in self.cells[: self.width]]


class Table:
    """Gives a table's rows once, in batches and in constant memory."""

    def __init__(
        self, name: str, lines: Iterator[str], required: str, missing: Sequence[str]
    ) -> None:
        self.name = name
        top = list(itertools.islice(lines, _TOP_LINES))
        start = _find_header(name, top, required)
        rest = itertools.chain(top[start.line - 1 :], lines)
        self._rows = _read_rows(name, rest, start.separator, start.line)
        self._header = next(self._rows)
        self._places = _place_columns(name, self._header)
        self.columns = list(self._places)
        self.as_typed = {self.column(required)}  # columns whose cells are never read as numbers
        self._missing = {"", *(spelling.strip().casefold() for spelling in missing)}
        self._numerals = Numerals(start.separator, self._refuse_number)
        self._batch: list[_Row] = []

    def column(self, name: str) -> str | None:
        """The header's own spelling of a name."""
        if name in self._places:
            return name
        alike = [own for own in self.columns if own.casefold() == name.strip().casefold()]
        if len(alike) > 1:
            raise _error(self.name, self._header.line, f"{name!r} could be any of {alike}")
        return alike[0] if alike else None

    def __iter__(self) -> Iterator[Rows]:
        rows = self._data_rows()
        while batch := list(itertools.islice(rows, _BATCH_ROWS)):
            self._batch = batch
            yield Rows([row.line for row in batch], self._values())

    def _data_rows(self) -> Iterator[_Row]:
        width, header = self._header.width, self._header.folded
        names = set(header)
        for row in self._rows:
            if len(row.cells) < width or any(row.cells[width:]):
                count = len(row.cells) if len(row.cells) < width else row.width
                cause = f"the header (line {self._header.line}) has {width} cells but this row has"
                raise _error(self.name, row.line, f"{cause} {count}; check separators and quotes")
            if row.cells[0].casefold() not in names or set(row.folded) != names:
                yield row
            elif row.folded != header:
                raise _error(self.name, row.line, "the header is repeated in another order")

    def _values(self) -> list[dict[str, str]]:
        columns = list(zip(*(row.cells for row in self._batch), strict=False))
        values = [dict(zip(self._places, cells, strict=True)) for cells in self._named(columns)]
        present = {}
        for name, place in self._places.items():
            distinct = dict.fromkeys(columns[place])
            present[name] = [cell for cell in distinct if cell.casefold() not in self._missing]
            if absent := distinct.keys() - present[name]:
                for row in itertools.compress(values, map(absent.__contains__, columns[place])):
                    del row[name]
        features = {name: cells for name, cells in present.items() if name not in self.as_typed}
        for name, plain in self._numerals.rewrites(features).items():
            for row, cell in zip(values, columns[self._places[name]], strict=True):
                if cell in plain:
                    row[name] = plain[cell]
        return values

    def _named(self, columns: list[tuple[str, ...]]) -> Iterator[tuple[str, ...]]:
        return zip(*(columns[place] for place in self._places.values()), strict=True)

    def _refuse_number(self, column: str, cell: str, cause: str) -> UsageError:
        line = next(row.line for row in self._batch if row.cells[self._places[column]] == cell)
        fix = "save with commas between cells and numbers like 1234.5"
        return _error(self.name, line, f"{cell!r} under {column!r} {cause}; {fix}")


def read_table(
    name: str, stream: io.BufferedReader, required: str, missing: Sequence[str] = MISSING
) -> Table:
    """Read as far as the header, which is the line near the top that names the required column."""
    name = "standard input" if name == STANDARD_INPUT else name
    return Table(name, _read_lines(name, stream), required, missing)


def _error(name: str, line: int, cause: str) -> UsageError:
    return UsageError(f"{name}, line {line}: {cause}")


def _read_lines(name: str, stream: io.BufferedReader) -> Iterator[str]:
    chunks = iter(lambda: stream.read1(_CHUNK_BYTES), b"")
    count, unfinished = 0, ""
    for text in codecs.iterdecode(chunks, "utf-8-sig", "surrogateescape"):
        # Files joined end to end have a byte order mark before each header.
        lines = io.StringIO(unfinished + text.replace("\ufeff", ""), newline="").readlines() or [""]
        if "\0" in text or (not text.isascii() and _NOT_TEXT.search(text)):
            bad = next(n for n, line in enumerate(lines, count + 1) if _NOT_TEXT.search(line))
            raise _error(name, bad, "has a NUL byte or is not UTF-8; save the file as UTF-8 CSV")
        # Only the first line can be longer than a chunk.
        if len(lines[0]) > _LINE_CHARACTERS:
            raise _error(name, count + 1, f"is over the limit of {_LINE_CHARACTERS:,} characters")
        unfinished = lines.pop()
        count += len(lines)
        yield from lines
    yield unfinished


def _read_rows(name: str, lines: Iterable[str], separator: str, line: int) -> Iterator[_Row]:
    # csv's strict mode refuses a space after a closing quote, so quotes are checked here.
    mark = re.escape(separator)
    cell = rf'(?: *+"(?:[^"]++|"")*+"[^\S{mark}]*+|(?![^\S{mark}]*+")[^{mark}]*+)'
    well_quoted = re.compile(f"{cell}(?:{mark}{cell})*+").fullmatch
    parsed, raw = itertools.tee(lines)
    reader = csv.reader(parsed, delimiter=separator, skipinitialspace=True)
    first = line
    try:
        for cells in reader:
            end = first + reader.line_num
            text = next(raw) if end == line + 1 else "".join(itertools.islice(raw, end - line))
            if '"' in text and not well_quoted(text):
                cause = 'a quote is unclosed or misplaced; write a quote inside quotes as ""'
                raise _error(name, line, cause)
            if any(stripped := list(map(str.strip, cells))):
                yield _Row(line, separator, stripped)
            line = end
    except csv.Error:
        limit = f"the limit of {csv.field_size_limit():,} characters"
        raise _error(name, line, f"a quote is unclosed, or a cell is over {limit}") from None


def _place_columns(name: str, header: _Row) -> dict[str, int]:
    places: dict[str, int] = {}
    for place, cell in enumerate(header.cells):
        if not _UNNAMED.fullmatch(cell) and places.setdefault(cell, place) != place:
            raise _error(name, header.line, f"two columns are named {cell!r}; rename one")
    return places


def _find_header(name: str, top: list[str], required: str) -> _Row:
    separators = _SEPARATORS
    if stated := _STATED_SEPARATOR.fullmatch(top[0]):
        separators, top = stated[1], ["", *top[1:]]
    readings = {separator: _skim(top, separator) for separator in separators}
    wanted = required.strip().casefold()
    found = {
        (rows[place].separator, place): _header_rank(rows, place)
        for rows in readings.values()
        for place in range(len(rows))
        if wanted and wanted in rows[place].folded and not _is_data(rows, place)
    }
    if not found:
        raise _no_header(name, list(readings.values()), required)
    separator, place = max(found, key=found.__getitem__)
    header, *below = readings[separator][place : place + 2]
    tied = found.get((separator, place + 1)) == found[separator, place]
    if tied and below[0].folded != header.folded:
        cause = f"this or line {below[0].line} could be the header"
        raise _error(name, header.line, f"{cause}; remove the title or rename {required!r}")
    return header


def _skim(top: list[str], separator: str) -> list[_Row]:
    """The top rows as far as they parse, since the separator may be the wrong one."""
    reader = csv.reader(top, delimiter=separator, skipinitialspace=True)
    rows, line = [], 1
    with suppress(csv.Error):
        for cells in reader:
            if any(stripped := list(map(str.strip, cells))):
                rows.append(_Row(line, separator, stripped))
            line = reader.line_num + 1
    return rows


def _is_data(rows: list[_Row], place: int) -> bool:
    """Whether a row lies under one of its shape and holds a number or a value that others hold."""
    row, width = rows[place], rows[place].width
    shaped = [other for other in rows if len(other.cells) == len(row.cells)]
    above = next(other for other in shaped if other.width >= width)
    folded = row.folded
    others = (other for other in shaped if other.line > above.line and other.folded != folded)
    pairs = (pair for other in others for pair in zip(row.cells, other.cells, strict=True))
    has_number = any(re.fullmatch(r"[-+]?\d[\d.,]*", cell) for cell in row.cells)
    return above is not row and (has_number or any(own and own == cell for own, cell in pairs))


def _header_rank(rows: list[_Row], place: int) -> tuple[bool, bool, bool, int]:
    row, below = rows[place], rows[min(place + 1, len(rows) - 1)]
    fits = below.width <= row.width <= len(below.cells)
    return row.width > 1, fits, not row.cells[0].startswith("#"), row.width


def _no_header(name: str, readings: list[list[_Row]], required: str) -> UsageError:
    ranked = [(_header_rank(rows, n), row) for rows in readings for n, row in enumerate(rows)]
    if not ranked:
        limits = f"within {_TOP_LINES} lines and {csv.field_size_limit():,} characters a cell"
        return UsageError(f"{name} is empty, or has no header {limits}")
    header = max(ranked, key=lambda pair: pair[0])[1]
    names = {cell.casefold(): repr(cell[:60]) for cell in header.cells if cell}
    nearest = difflib.get_close_matches(required.casefold(), names, 1, 0)[0]
    listed = ", ".join(list(names.values())[:40]) + (", ..." if len(names) > 40 else "")
    return UsageError(
        f"{name} has no column {required!r}; line {header.line} has {listed}; "
        f"the nearest is {names[nearest]}"
    )
