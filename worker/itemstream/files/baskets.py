"""A CSV file in which each row is a list of items."""

import itertools
import logging
import re
from collections.abc import Iterator

from itemstream.files.layout import Layout
from itemstream.files.sheet import Row, Sheet, first_after_gap

_numbered = re.compile(r"(.*?)[ _.#-]*(\d{1,5})").fullmatch
_HEADER_STEMS = {
    "",
    "article",
    "col",
    "column",
    "field",
    "item",
    "items",
    "product",
    "sku",
    "v",
    "x",
}
_MOST_LEADING_COLUMNS = 2  # such as a row's number and its id
_TITLE_ROWS = 5

_log = logging.getLogger(__name__)


def read_baskets(sheet: Sheet, layout: Layout) -> Iterator[tuple[int, list[str]]]:
    """Each row's line and items."""
    rows = _reading(sheet)
    header = _header(rows) if layout.skip != 0 else None
    first = _leading_columns(header) if header else 0
    if header:
        columns = f", and so are the first {first} column(s)" if first else ""
        _log.info("%s: line %d is left out as a header%s", sheet.name, header.line, columns)
    elif layout.skip is None:
        _check_for_title(sheet, rows)
    start = header or (rows[0] if rows else Row(sheet.source.first_number, ",", []))
    baskets = itertools.islice(sheet.rows_from(start), bool(header), None)
    missing = layout.missing_cells()
    # Until a row has two cells, the separator is only a guess.
    rivals = "" if any(len(row.cells) > 1 for row in rows) else "".join(sheet.readings)
    for line, separator, cells in baskets:
        if rivals and len(cells) > 1:
            rivals = ""
        elif rivals and (rival := set(rivals).intersection(cells[0]) - {separator}):
            raise sheet.error(line, f"{min(rival)!r} could be the separator; give --separator")
        if not header or cells != header.cells:
            yield line, [cell for cell in cells[first:] if cell.casefold() not in missing]


def _reading(sheet: Sheet) -> list[Row]:
    """Rows differ in length, so the separator is the one that splits by far the most of them."""

    def evidence(rows: list[Row]) -> int:
        split = sum(len(row.cells) > 1 for row in rows)
        is_padded = len({len(row.cells) for row in rows}) == 1 and not all(
            r.cells[-1] for r in rows
        )
        return split * (3 if is_padded else 1)

    fitting = [rows for mark, rows in sheet.readings.items() if sheet.is_well_quoted(mark)]
    best, *others = sorted(fitting or sheet.readings.values(), key=evidence, reverse=True)
    if others and evidence(best) and 2 * evidence(others[0]) >= evidence(best):
        line = next(row.line for row in others[0] if len(row.cells) > 1)
        marks = f"{best[0].separator!r} or {others[0][0].separator!r}"
        raise sheet.error(line, f"items could be separated by {marks}; give --separator")
    return best


def _header(rows: list[Row]) -> Row | None:
    """A row such as Item1, Item2, Item3 that spans the rows below, whose items are unlike it."""
    titles = itertools.takewhile(lambda row: row.filled == 1, rows[:_TITLE_ROWS])
    if len(rows := rows[len(list(titles)) :]) < 2:
        return None
    header, first = rows[0], _leading_columns(rows[0])
    if (stem := _stem(header.cells[first : header.width])) not in _HEADER_STEMS:
        return None
    below = [row for row in rows if row.cells != header.cells]
    cells = [cell for row in below for cell in row.cells[first:] if cell]
    alike = [cell for cell in cells if (match := _numbered(cell)) and match[1].casefold() == stem]
    has_ids = len({tuple(row.cells[:first]) for row in below}) == len(below) or not first
    spans = all(row.width <= header.width for row in below)
    return header if spans and has_ids and 4 * len(alike) < len(cells) else None


def _leading_columns(header: Row) -> int:
    names = header.cells[:_MOST_LEADING_COLUMNS]
    return len(list(itertools.takewhile(lambda name: not _numbered(name), names)))


def _stem(cells: list[str]) -> str | None:
    """The one stem of cells that are numbered in order from 0 or 1."""
    matches = list(filter(None, map(_numbered, cells)))
    numbers, stems = [int(each[2]) for each in matches], {each[1].casefold() for each in matches}
    in_order = numbers in (list(range(len(cells))), list(range(1, len(cells) + 1)))
    return stems.pop() if in_order and len(cells) > 1 and len(stems) == 1 else None


def _check_for_title(sheet: Sheet, rows: list[Row]) -> None:
    """A title is much like a basket of one item, so only the user can tell."""
    if len(rows) < 2 or any(rows[0].cells[0] in row.cells for row in rows[1:]):
        return
    top, after_gap = rows[0], first_after_gap(rows)
    if after_gap or top.cells[0].startswith("# "):
        remedy = f"give --skip {(after_gap or rows[1]).line - 1} to leave it out, or --skip 0"
        raise sheet.error(top.line, f"this could be a title or a basket; {remedy}")
    if top.width == 1 and len(top.cells[0].split()) > 2:
        _log.warning(
            "%s, line %d is read as a basket; if it is a title, give --skip", sheet.name, top.line
        )
