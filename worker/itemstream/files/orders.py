"""Gather a table's rows into orders, wherever in the file each order's rows are.

They go through a temporary database on disk, so memory stays constant.
"""

import itertools
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from operator import itemgetter

import msgspec

from itemstream.errors import RunError
from itemstream.files.table import Rows, Table

Order = dict[str, list[str]]
"""Each column's different values."""

_IN_ORDER = (
    "SELECT min(line) OVER (PARTITION BY name) AS first, cells FROM runs ORDER BY first, line"
)


def read_orders(
    table: Table, batches: Iterable[Rows], group_by: Sequence[str], most: int
) -> Iterator[tuple[int, Order]]:
    """Each order with its first line, in that order. Past `most` values, a column is cut short."""
    try:
        with closing(sqlite3.connect("")) as database:
            database.execute("CREATE TABLE runs (name, line, cells)")
            for rows in batches:
                database.executemany(
                    "INSERT INTO runs VALUES (?, ?, ?)", _runs(table, rows, group_by)
                )
            for line, runs in itertools.groupby(database.execute(_IN_ORDER), itemgetter(0)):
                yield line, _joined((cells for _, cells in runs), most)
    except sqlite3.Error as error:
        raise RunError(f"cannot group {table.name} in a temporary file: {error}") from None


def _runs(table: Table, rows: Rows, group_by: Sequence[str]) -> Iterator[tuple[bytes, int, bytes]]:
    """Neighbouring rows of one order: its name, their first line, and their cells by column."""
    start = 0
    for name, run in itertools.groupby(zip(*map(rows.columns.__getitem__, group_by), strict=True)):
        if None in name:
            cause = f"{group_by[name.index(None)]!r} has no value, so the row is in no order"
            raise table.error(rows.numbers[start], f"{cause}; fill it in, or remove the row")
        stop = start + len(list(run))
        cells = {column: values[start:stop] for column, values in rows.columns.items()}
        yield msgspec.json.encode(name), rows.numbers[start], msgspec.json.encode(cells)
        start = stop


def _joined(runs: Iterable[bytes], most: int) -> Order:
    order: dict[str, dict[str, None]] = {}
    for run in runs:
        for column, cells in msgspec.json.decode(run).items():
            if len(values := order.setdefault(column, {})) <= most:
                values |= dict.fromkeys(filter(None, cells))
    return {column: list(values) for column, values in order.items()}
