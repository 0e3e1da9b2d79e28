"""A CSV file in which each row is a list of items."""

import itertools
import logging
import re
from collections.abc import Iterator

from itemstream.files.layout import Layout
from itemstream.files.sheet import Row, Sheet

_numbered = re.compile(r"(.*?)(\d{1,5})").fullmatch
_MOST_LEADING_COLUMNS = 2  # such as a row's number and its id
_TITLE_ROWS = 5

_log = logging.getLogger(__name__)


def read_baskets(sheet: Sheet, layout: Layout) -> Iterator[tuple[int, list[str]]]:
    """Each row's line and items."""
    rows = _reading(sheet)
    header = _header(rows) if layout.skip is None else None
    if not header and layout.skip is None:
        _check_for_title(sheet, rows)
    start = header or (rows[0] if rows else Row(sheet.source.first_number, ",", []))
    baskets = itertools.islice(sheet.rows_from(start), bool(header), None)
    first, missing = _leading_columns(header) if header else 0, layout.missing_cells()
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
    """A row such as Item1, Item2, Item3, with no item of that form below it."""
    for place, row in enumerate(rows[:_TITLE_ROWS]):
        if stems := _stems(row.cells[_leading_columns(row) : row.width]):
            below = [other for other in rows[place + 1 :] if other.cells != row.cells]
            cells = (cell for other in below for cell in other.cells[_leading_columns(row) :])
            is_unique = not any((m := _numbered(cell)) and m[1] in stems for cell in cells)
            return row if below and is_unique else None
        if sum(map(bool, row.cells)) > 1:
            break
    return None


def _leading_columns(header: Row) -> int:
    names = header.cells[:_MOST_LEADING_COLUMNS]
    return len(list(itertools.takewhile(lambda name: not _numbered(name), names)))


def _stems(cells: list[str]) -> set[str]:
    """The one stem of cells that are numbered in order from 0 or 1, or none."""
    matches = list(filter(None, map(_numbered, cells)))
    numbers, stems = [int(match[2]) for match in matches], {match[1] for match in matches}
    in_order = numbers in (list(range(len(cells))), list(range(1, len(cells) + 1)))
    return stems if in_order and len(cells) > 1 and len(stems) == 1 else set()


def _check_for_title(sheet: Sheet, rows: list[Row]) -> None:
    """A title is much like a basket of one item, so only the user can tell."""
    if len(rows) < 2 or any(rows[0].cells[0] in row.cells for row in rows[1:]):
        return
    gaps = [b.line for a, b in itertools.pairwise(rows) if b.line > a.line + 1]
    top, words = rows[0], len(rows[0].cells[0].split())
    is_set_apart = len(gaps) == 1 and gaps[0] <= top.line + _TITLE_ROWS < rows[-1].line
    if is_set_apart or top.cells[0].startswith("# "):
        skip = (gaps[0] if is_set_apart else rows[1].line) - 1
        remedy = f"give --skip {skip} to leave it out, or --skip 0 to keep it"
        raise sheet.error(top.line, f"this could be a title or a basket; {remedy}")
    if top.width == 1 and words > 2:
        _log.warning(
            "%s, line %d is read as a basket; if it is a title, give --skip", sheet.name, top.line
        )
