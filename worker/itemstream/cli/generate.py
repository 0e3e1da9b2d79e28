"""`itemstream generate`."""

import argparse
import itertools
import sys
from collections.abc import Iterable, Iterator

import msgspec

from itemstream.errors import UsageError
from itemstream.files.layout import FORMATS
from itemstream.traffic.groceries import grocery_orders
from itemstream.traffic.quest import Quest, quest_baskets

_GROCERY_PERIOD = 200_000  # orders from one barbecue to the next
_MAX_LENGTH = 10_000
_MAX_PATTERN_ITEMS = 50_000_000


def main(options: argparse.Namespace) -> None:
    model = Quest(options.basket_length, options.pattern_length, options.items, options.patterns)
    if max(model.basket_length, model.pattern_length) > _MAX_LENGTH:
        raise UsageError(f"-T and -I can be at most {_MAX_LENGTH:,}")
    if model.patterns * model.pattern_length > _MAX_PATTERN_ITEMS:
        raise UsageError(f"-L times -I can be at most {_MAX_PATTERN_ITEMS:,}")
    count = min(options.transactions, sys.maxsize)
    baskets = itertools.islice(quest_baskets(model, options.seed), count)
    suffix = options.output.suffix.lower() if options.output else ""
    as_json = (options.format or FORMATS.get(suffix)) == "json"
    if options.groceries:
        lines = _json_lines(itertools.islice(grocery_orders(_GROCERY_PERIOD, options.seed), count))
    else:
        lines = _json_lines({"items": b} for b in baskets) if as_json else _text_lines(baskets)
    if not options.output:
        sys.stdout.buffer.writelines(lines)
        return
    try:
        output = options.output.open("wb")
    except OSError as error:
        raise UsageError(f"cannot write {options.output}: {error.strerror}") from None
    with output:
        output.writelines(lines)


def _json_lines(records: Iterable[object]) -> Iterator[bytes]:
    return (msgspec.json.encode(record) + b"\n" for record in records)


def _text_lines(baskets: Iterable[list[int]]) -> Iterator[bytes]:
    return (f"{' '.join(map(str, basket))}\n".encode() for basket in baskets)
