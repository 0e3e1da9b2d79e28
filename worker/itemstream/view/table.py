"""Results as text for a terminal."""

import time
from collections.abc import Container, Iterable, Sequence

from rich import box
from rich.table import Table
from rich.text import Text

from itemstream.view.answer import Itemset
from itemstream.view.reader import Reader
from itemstream.view.results import AssociationRule, Counted, PartitionStatus, Support, Trends

PIPED_WIDTH = 120

_BAR_WIDTH = 20


def combinations_first(reader: Reader, limit: int, items: Iterable[str] = ()) -> list[Counted]:
    """The commonest combinations of items, and then single items if there are too few."""
    found = reader.itemsets(items, min_size=2, limit=limit)
    return found + (
        reader.itemsets(items, max_size=1, limit=rest) if (rest := limit - len(found)) else []
    )


def printable(text: str) -> str:
    """Control characters are spelt out, so that users' text cannot command the terminal."""
    return text if text.isprintable() else repr(text)


def itemset_text(itemset: Itemset) -> str:
    return " + ".join(map(printable, itemset))


def itemset_table(found: Sequence[Counted], size: int, highlight: Container[Itemset] = ()) -> Table:
    table = new_table("Occur together", "Count", "Support")
    table.add_column("", style="cyan", no_wrap=True)
    most = max((each.count for each in found), default=1)
    for each in found:
        table.add_row(
            Text(itemset_text(each.items)),
            f"{each.count:,}" + (f" to {each.at_most:,}" if each.at_most else ""),
            f"{each.count / max(size, each.count):.1%}",
            "█" * round(_BAR_WIDTH * each.count / most),
            style="bold green" if each.items in highlight else None,
        )
    return table


def rule_table(rules: Sequence[AssociationRule]) -> Table:
    table = new_table("If", "Then", "Count", "Confidence", "Lift")
    table.columns[1].justify = "left"
    for rule in rules:
        sides = Text(itemset_text(rule.antecedent)), Text(itemset_text(rule.consequent))
        table.add_row(*sides, f"{rule.count:,}", f"{rule.confidence:.1%}", f"{rule.lift:.2f}")
    return table


def trend_table(trends: Trends) -> Table:
    table = new_table("Rising and falling", "Before", "Now")
    for found, arrow, style in (trends.rising, "▲", "green"), (trends.falling, "▼", "red"):
        for each in found:
            shares = _share(each.before, trends.size_before), _share(each.now, trends.size_now)
            table.add_row(Text(f"{arrow} {itemset_text(each.items)}"), *shares, style=style)
    return table


def describe(partitions: Sequence[PartitionStatus]) -> str:
    ready = [each for each in partitions if each.ready]
    if not partitions:
        return "No worker of this group has published yet"
    text = f"{sum(each.size or 0 for each in ready):,} transactions in {len(ready)} window(s)"
    if newest := max((each.timestamp or 0 for each in ready), default=0):
        text += f", the newest {max(0, time.time() - newest / 1000):,.0f} s old"
    waiting = len(partitions) - len(ready)
    return f"{text}; {waiting} waiting for a snapshot" if waiting else text


def new_table(first: str, *figures: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD)
    table.add_column(first, overflow="fold")
    for name in figures:
        table.add_column(name, justify="right", overflow="fold")
    return table


def _share(support: Support, size: int) -> str:
    low, high = f"{support.at_least / size:.1%}", f"{support.at_most / size:.1%}"
    return low if low == high else f"{low} to {high}"
