"""Itemsets as text for a terminal."""

import heapq
from collections.abc import Container, Mapping

from rich import box
from rich.table import Table
from rich.text import Text

Itemset = tuple[str, ...]

_BAR_WIDTH = 20


def top(counts: Mapping[Itemset, int], limit: int) -> list[Itemset]:
    """The commonest combinations of items, and then single items if there are too few."""
    return heapq.nsmallest(limit, counts, key=lambda each: (len(each) == 1, -counts[each], each))


def printable(text: str) -> str:
    """Control characters are spelt out, so that users' text cannot command the terminal."""
    return text if text.isprintable() else repr(text)


def spell(itemset: Itemset) -> str:
    return " + ".join(map(printable, itemset))


def itemset_table(
    counts: Mapping[Itemset, int], size: int, limit: int, highlight: Container[Itemset] = ()
) -> Table:
    table = Table("Occur together", box=box.SIMPLE_HEAD)
    table.add_column("Count", justify="right")
    table.add_column("Support", justify="right")
    table.add_column("", style="cyan", no_wrap=True)
    rows = top(counts, limit)
    most = max(map(counts.__getitem__, rows), default=1)
    for itemset in rows:
        count = counts[itemset]
        table.add_row(
            Text(spell(itemset)),
            f"{count:,}",
            f"{count / size:.1%}",
            "█" * round(_BAR_WIDTH * count / most),
            style="bold green" if itemset in highlight else None,
        )
    return table
