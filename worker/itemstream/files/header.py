"""Find a table's header among its top rows, and so its separator. When in doubt, ask."""

import difflib
import itertools
import logging
import re
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from itemstream.errors import UsageError
from itemstream.files.layout import Layout
from itemstream.files.sheet import TOP_LINES, Row, Sheet, first_after_gap

_is_number = re.compile(r"[-+]?\d[\d.,]*").fullmatch
_SURE_ROWS = 5  # with numbers in a column, after which text there is not taken for data

_log = logging.getLogger(__name__)


class _Rank(NamedTuple):
    """How much a row looks like the header, the weightiest sign first."""

    names: int  # of those that the user gave
    has_columns: bool
    fits_next_row: bool
    is_no_comment: bool
    width: int


def find_header(sheet: Sheet, layout: Layout, names: Sequence[str]) -> Row:
    """The row that has the named columns or, without any, the first that spans the table."""
    if not any(sheet.readings.values()):
        raise UsageError(f"{sheet.name} is empty, or has no header within {TOP_LINES} lines")
    if layout.skip is not None:
        return _most_regular(sheet)[0]
    header = _header_naming(sheet, names) if names else _first_spanning(sheet, layout)
    if header is not sheet.readings[header.separator][0]:
        _log.info(
            "%s: line %d is the header, and what is above it is left out", sheet.name, header.line
        )
    return header


def no_column(sheet: Sheet, header: Row, wanted: str) -> UsageError:
    names = {cell.casefold(): repr(cell[:60]) for cell in header.cells if cell}
    nearest = difflib.get_close_matches(wanted.casefold(), names, 1, 0)[0]
    listed = ", ".join(list(names.values())[:40]) + (", ..." if len(names) > 40 else "")
    return UsageError(
        f"{sheet.name} has no column {wanted!r}; line {header.line} has {listed}; "
        f"the nearest is {names[nearest]}"
    )


def _header_naming(sheet: Sheet, names: Sequence[str]) -> Row:
    wanted = {name.strip().casefold() for name in names}
    ranked = [
        (_rank(rows, place, wanted), rows[place:])
        for rows in sheet.readings.values()
        for place in range(len(rows))
    ]
    best, (header, *below) = max(ranked, key=lambda pair: pair[0])
    if not best.names:
        raise no_column(sheet, header, names[0])
    rows = sheet.readings[header.separator]
    for rival in filter(None, [*below[:1], first_after_gap([header, *below])]):
        if _rank(rows, rows.index(rival), wanted) == best and rival.folded != header.folded:
            raise _in_doubt(sheet, header, rival)
    return header


def _rank(rows: list[Row], place: int, wanted: set[str]) -> _Rank:
    row, below = rows[place], rows[min(place + 1, len(rows) - 1)]
    names = len(wanted.intersection(row.folded))
    return _Rank(
        names=0 if names and _is_data(rows, row) else names,
        has_columns=row.width > 1,
        fits_next_row=below.width <= row.width <= len(below.cells),
        is_no_comment=not row.cells[0].startswith("#"),
        width=row.width,
    )


def _is_data(rows: list[Row], row: Row) -> bool:
    """Whether a row lies under one of its shape and holds a number or a value that others hold."""
    shaped, width = [other for other in rows if len(other.cells) == len(row.cells)], row.width
    above = next(other for other in shaped if other.width >= width)
    return above is not row and not _reads_as_names(row, [r for r in shaped if r.line > above.line])


def _most_regular(sheet: Sheet) -> list[Row]:
    """The reading in which the most rows have one number of cells, above 1 if that can be."""

    def regularity(rows: list[Row]) -> tuple[bool, bool, int]:
        lengths = [len(row.cells) for row in rows]
        usual = lengths.count(length := _usual_length(rows))
        return length > 1, sheet.is_well_quoted(rows[0].separator), usual

    best, *others = sorted(filter(None, sheet.readings.values()), key=regularity, reverse=True)
    if others and _usual_length(best) > 1 and regularity(others[0]) == regularity(best):
        marks = f"{best[0].separator!r} or {others[0][0].separator!r}"
        raise sheet.error(best[0].line, f"cells could be separated by {marks}; give --separator")
    return best


def _first_spanning(sheet: Sheet, layout: Layout) -> Row:
    rows, missing = _most_regular(sheet), layout.missing_cells()
    length, width = _usual_length(rows), statistics.median_low(row.width for row in rows)
    header = next((row for row in rows if not _is_title(row, width, length)), rows[0])
    above, below = rows[: rows.index(header)], rows[rows.index(header) + 1 :]
    if _has_number(header) or 2 * _recurring_cells(header, below) > header.width:
        remedy = "give --skip with the number of lines above it, and --separator if need be"
        raise sheet.error(
            header.line, f"this looks like data, but a table needs a header; {remedy}"
        )
    # The line just above could be a header that does not fit its rows.
    is_under_cells = above and above[-1].line == header.line - 1 and above[-1].filled > 1
    if is_under_cells and not _heads_numbers(header, below, missing, least=2):
        raise _in_doubt(sheet, above[-1], header)
    if rival := _lower_header(header, below, missing):
        raise _in_doubt(sheet, header, rival)
    return header


def _is_title(row: Row, width: int, length: int) -> bool:
    """`width` and `length` are a usual row's, without and with the empty cells at its end."""
    is_sparse = 2 * row.filled <= row.width or (row.filled == 1 and length > 1)
    return not width <= row.width <= length or is_sparse or row.cells[0].startswith("# ")


def _lower_header(header: Row, below: list[Row], missing: set[str]) -> Row | None:
    """A row that would be the header, if this one were a title as wide as the table."""
    after_gap = first_after_gap([header, *below])
    if after_gap and _reads_as_names(after_gap, below):
        return after_gap
    if not below or _has_number(first := below[0]):
        return None
    fills_a_gap = "" in header.cells[1 : header.width] and all(first.folded[1:])
    if fills_a_gap and _reads_as_names(first, below):
        return first
    return first if _heads_numbers(first, below[1:], missing, _SURE_ROWS) else None


def _heads_numbers(row: Row, below: list[Row], missing: set[str], least: int) -> bool:
    """Whether the row has text over a column of at least so many numbers, and of nothing else."""
    columns = itertools.zip_longest(*(each.folded for each in [row, *below]), fillvalue="")
    for name, *cells in columns:
        values = [cell for cell in cells if cell not in missing]
        if name not in missing and len(values) >= least and all(map(_is_number, values)):
            return True
    return False


def _reads_as_names(row: Row, others: list[Row]) -> bool:
    return not _has_number(row) and not _recurring_cells(row, others)


def _usual_length(rows: list[Row]) -> int:
    return max(statistics.multimode(len(row.cells) for row in rows))


def _has_number(row: Row) -> bool:
    return any(map(_is_number, row.cells))


def _recurring_cells(row: Row, others: list[Row]) -> int:
    """How many of a row's cells are also in the same column of a different row."""
    folded = row.folded
    columns = zip(*(other.cells for other in others if other.folded != folded), strict=False)
    pairs = zip(row.cells, columns, strict=False)
    return sum(bool(cell) and cell in column for cell, column in pairs)


def _in_doubt(sheet: Sheet, upper: Row, lower: Row) -> UsageError:
    remedy = f"give --skip {upper.line - 1} or --skip {lower.line - 1}"
    return sheet.error(upper.line, f"this or line {lower.line} could be the header; {remedy}")
