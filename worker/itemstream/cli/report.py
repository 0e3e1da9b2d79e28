"""What `replay` shows of its last window: the top itemsets or rules, as a table or as CSV."""

import argparse
import sys
from pathlib import Path

from rich.console import Console

from itemstream.errors import UsageError
from itemstream.files.source import STANDARD_INPUT
from itemstream.messages import DeltaMessage
from itemstream.view.reader import Reader
from itemstream.view.results import AssociationRule, Counted
from itemstream.view.rules import TooManyRulesError
from itemstream.view.spreadsheet import itemsets_csv, rules_csv
from itemstream.view.table import PIPED_WIDTH, combinations_first, itemset_table, rule_table

_TABLE_ROWS, _CSV_ROWS = 20, 1_000_000


def report(last: DeltaMessage, transactions: int, options: argparse.Namespace) -> None:
    (reader := Reader()).apply(last)
    limit = options.limit or (_CSV_ROWS if options.csv else _TABLE_ROWS)
    if options.show == "rules":
        rules = _rules(reader, options, limit)
        output = rules_csv(rules, last.size) if options.csv else rule_table(rules)
    else:
        found = _itemsets(reader, options, limit)
        output = itemsets_csv(found, last.size) if options.csv else itemset_table(found, last.size)
    if isinstance(output, bytes):
        _write(options.csv, output)
        return
    Console(width=None if sys.stdout.isatty() else PIPED_WIDTH).print(
        output,
        f"{len(last.added):,} closed itemsets occur at least {last.min_count:,} times in the last "
        f"{last.size:,} of {transactions:,} transactions."
        + (
            "" if options.show else "\nPipe the output to get all as JSON, or give --show or --csv."
        ),
    )


def _itemsets(reader: Reader, options: argparse.Namespace, limit: int) -> list[Counted]:
    if not options.show:
        return combinations_first(reader, limit)
    items = options.containing or ()
    sizes = {"min_size": options.min_size or 1, "max_size": options.max_size}
    return reader.itemsets(items, **sizes, maximal=options.maximal, limit=limit)


def _rules(reader: Reader, options: argparse.Namespace, limit: int) -> list[AssociationRule]:
    least = {"min_confidence": options.min_confidence or 0, "min_lift": options.min_lift or 0}
    try:
        return reader.rules(options.containing or (), **least, limit=limit)
    except TooManyRulesError as error:
        remedy = f"give --min-count {error.min_count}, a higher --min-confidence or a lower --limit"
        raise UsageError(f"there are too many rules to search; {remedy}") from None


def _write(name: str, content: bytes) -> None:
    if name == STANDARD_INPUT:
        sys.stdout.buffer.write(content)
        return
    try:
        Path(name).write_bytes(content)
    except OSError as error:
        raise UsageError(f"cannot write {name}: {error.strerror}") from None
