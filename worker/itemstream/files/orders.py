"""Gather a table's rows into orders, wherever in the file each order's rows are.

They go through a temporary database on disk, so memory stays constant.
"""

import itertools
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from operator import itemgetter

import msgspec

from itemstream.errors import RunError
from itemstream.files.table import Table

Order = dict[str, list[str]]
"""Each column's different values."""

_IN_ORDER = """
    SELECT min(line) OVER (PARTITION BY name) AS first, cells FROM runs ORDER BY first, line
"""


def read_orders(
    table: Table, group_by: Sequence[str], columns: Sequence[str], most: int
) -> Iterator[tuple[int, Order]]:
    """Each order with its first line, in that order. Past `most` values, a column is cut short."""
    try:
        with closing(sqlite3.connect("")) as database:
            database.execute("CREATE TABLE runs (name, line, cells)")
            database.executemany(
                "INSERT INTO runs VALUES (?, ?, ?)", _runs(table, group_by, columns)
            )
            for line, runs in itertools.groupby(database.execute(_IN_ORDER), itemgetter(0)):
                order: dict[str, dict[str, None]] = {column: {} for column in columns}
                for _, cells in runs:
                    for values, more in zip(
                        order.values(), msgspec.json.decode(cells), strict=True
                    ):
                        if len(values) <= most:
                            values |= dict.fromkeys(filter(None, more))
                yield line, {column: list(values) for column, values in order.items()}
    except sqlite3.Error as error:
        raise RunError(f"cannot group {table.name} in a temporary file: {error}") from None


def _runs(
    table: Table, group_by: Sequence[str], columns: Sequence[str]
) -> Iterator[tuple[bytes, int, bytes]]:
    """Neighbouring rows of one order: its name, their first line, and their cells by column."""
    for numbers, rows in table:
        names = zip(*([row.get(column) for row in rows] for column in group_by), strict=True)
        cells = [[row.get(column) for row in rows] for column in columns]
        start = 0
        for name, run in itertools.groupby(names):
            if None in name:
                cause = f"{group_by[name.index(None)]!r} has no value, so the row is in no order"
                raise table.error(numbers[start], f"{cause}; fill it in, or remove the row")
            stop = start + len(list(run))
            own = [column[start:stop] for column in cells]
            yield msgspec.json.encode(name), numbers[start], msgspec.json.encode(own)
            start = stop
