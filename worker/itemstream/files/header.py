"""Find a table's header among its top rows, and so its separator."""

import difflib
import re
import statistics

from itemstream.errors import UsageError
from itemstream.files.layout import Layout
from itemstream.files.sheet import TOP_LINES, Row, Sheet

_is_number = re.compile(r"[-+]?\d[\d.,]*").fullmatch
_SURE_ROWS = 5  # with numbers in a column, after which text there is not taken for data


def find_header(sheet: Sheet, layout: Layout, required: str | None) -> Row:
    """The row that names the required column or, without one, the first that spans the table."""
    if not any(sheet.readings.values()):
        raise UsageError(f"{sheet.name} is empty, or has no header within {TOP_LINES} lines")
    if required and layout.skip is None:
        return _header_naming(sheet, required)
    rows = _most_regular(sheet)
    return _first_spanning(sheet, rows, layout) if layout.skip is None else rows[0]


def no_column(sheet: Sheet, header: Row, wanted: str) -> UsageError:
    names = {cell.casefold(): repr(cell[:60]) for cell in header.cells if cell}
    nearest = difflib.get_close_matches(wanted.casefold(), names, 1, 0)[0]
    listed = ", ".join(list(names.values())[:40]) + (", ..." if len(names) > 40 else "")
    return UsageError(
        f"{sheet.name} has no column {wanted!r}; line {header.line} has {listed}; "
        f"the nearest is {names[nearest]}"
    )


def _header_naming(sheet: Sheet, required: str) -> Row:
    readings, wanted = sheet.readings, required.strip().casefold()
    ranks = {
        (separator, place): _rank(rows, place)
        for separator, rows in readings.items()
        for place in range(len(rows))
    }
    found = {
        (separator, place): rank
        for (separator, place), rank in ranks.items()
        if wanted in readings[separator][place].folded and not _is_data(readings[separator], place)
    }
    separator, place = max(found or ranks, key=ranks.__getitem__)
    header, *below = readings[separator][place : place + 2]
    if not found:
        raise no_column(sheet, header, required)
    if (
        found.get((separator, place + 1)) == found[separator, place]
        and below[0].folded != header.folded
    ):
        raise _in_doubt(sheet, header, below[0])
    return header


def _is_data(rows: list[Row], place: int) -> bool:
    """Whether a row lies under one of its shape and holds a number or a value that others hold."""
    row, width = rows[place], rows[place].width
    shaped = [other for other in rows if len(other.cells) == len(row.cells)]
    above = next(other for other in shaped if other.width >= width)
    others = [other for other in shaped if other.line > above.line]
    return above is not row and (_has_number(row) or _recurring_cells(row, others) > 0)


def _rank(rows: list[Row], place: int) -> tuple[bool, bool, bool, int]:
    row, below = rows[place], rows[min(place + 1, len(rows) - 1)]
    fits = below.width <= row.width <= len(below.cells)
    return row.width > 1, fits, not row.cells[0].startswith("#"), row.width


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


def _first_spanning(sheet: Sheet, rows: list[Row], layout: Layout) -> Row:
    """A title is narrower or wider than the table, or mostly empty, or starts with #."""
    length, width = _usual_length(rows), statistics.median_low(row.width for row in rows)
    spanning = [
        row
        for row in rows
        if width <= row.width <= length
        and 2 * sum(map(bool, row.cells)) >= row.width + (length > 2)
    ]
    header, *below = [row for row in spanning if not row.cells[0].startswith("# ")] or rows
    if _has_number(header) or 2 * _recurring_cells(header, below) > header.width:
        remedy = f"if it is the header, give --skip {header.line - 1}"
        raise sheet.error(
            header.line, f"this looks like data, but a table needs a header; {remedy}"
        )
    if below and _may_be_header(below, header, layout.missing_cells()):
        raise _in_doubt(sheet, header, below[0])
    return header


def _may_be_header(rows: list[Row], above: Row, missing: set[str]) -> bool:
    """Whether the first row names a column that the one above does not, or a column of numbers."""
    if _has_number(rows[0]):
        return False
    if "" in above.cells[1 : above.width] and all(rows[0].folded[1:]):
        return not _recurring_cells(rows[0], rows[1:])
    columns = zip(*(map(str.casefold, row.cells) for row in rows), strict=False)
    filled = (
        [cell for cell in rest if cell not in missing]
        for top, *rest in columns
        if top not in missing
    )
    return any(len(cells) >= _SURE_ROWS and all(map(_is_number, cells)) for cells in filled)


def _usual_length(rows: list[Row]) -> int:
    return max(statistics.multimode(len(row.cells) for row in rows))


def _has_number(row: Row) -> bool:
    return any(map(_is_number, row.cells))


def _recurring_cells(row: Row, others: list[Row]) -> int:
    """How many of a row's cells are also in the same column of a different row."""
    folded = row.folded
    columns = zip(*(other.cells for other in others if other.folded != folded), strict=False)
    return sum(
        bool(cell) and cell in column for cell, column in zip(row.cells, columns, strict=False)
    )


def _in_doubt(sheet: Sheet, upper: Row, lower: Row) -> UsageError:
    remedy = f"give --skip {upper.line - 1} or --skip {lower.line - 1}"
    return sheet.error(upper.line, f"this or line {lower.line} could be the header; {remedy}")
