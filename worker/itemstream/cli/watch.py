"""`itemstream watch`."""

import argparse
import math
import time
from collections.abc import Iterator

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from itemstream.cli.arguments import settings_from
from itemstream.view.reader import Reader
from itemstream.view.table import (
    combinations_first,
    describe,
    itemset_table,
    itemset_text,
    trend_table,
)

_TRENDS = 3
_LINE_ITEMSETS = 5
_REST_FACTOR = 10  # so that slow queries leave the time to folding


def main(options: argparse.Namespace) -> None:
    console, items = Console(highlight=False), options.item or []
    with Reader.following(settings_from(options)) as reader:
        turns = _turns(math.inf if options.seconds is None else options.seconds)
        if console.is_terminal:
            with Live(console=console, auto_refresh=False) as live:
                for _ in turns:
                    live.update(_screen(reader, items, options.limit or 12), refresh=True)
        else:
            for _ in turns:
                print(_line(reader, items, options.limit or _LINE_ITEMSETS), flush=True)


def _turns(seconds: float) -> Iterator[None]:
    deadline = time.monotonic() + seconds
    while True:
        started = time.monotonic()
        yield
        if (now := time.monotonic()) >= deadline:
            return
        time.sleep(min(deadline - now, max(1, _REST_FACTOR * (now - started))))


def _screen(reader: Reader, items: list[str], limit: int) -> Group:
    partitions, trends = reader.partitions(), reader.trending(limit=_TRENDS)
    size = sum(each.size or 0 for each in partitions)
    table = itemset_table(combinations_first(reader, limit, items), size)
    changes = [trend_table(trends)] if trends.rising or trends.falling else []
    return Group(Text(describe(partitions), "bold"), table, *changes)


def _line(reader: Reader, items: list[str], limit: int) -> str:
    found, trends = combinations_first(reader, limit, items), reader.trending(limit=_TRENDS)
    lists = {
        "top": [
            f"{itemset_text(each.items)} ({each.count}{'+' * bool(each.at_most)})" for each in found
        ],
        "rising": [itemset_text(each.items) for each in trends.rising],
        "falling": [itemset_text(each.items) for each in trends.falling],
    }
    parts = (f"{name}: {', '.join(texts)}" for name, texts in lists.items() if texts)
    return "; ".join([describe(reader.partitions()), *parts])
