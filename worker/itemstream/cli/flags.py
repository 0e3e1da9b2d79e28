"""The flags that several commands share, and the parsers of their values."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import get_args

from itemstream.classify.options import Method
from itemstream.files.layout import FileFormat, Meaning


def classifier_flags(parser: argparse.ArgumentParser, label_help: str, method_help: str) -> None:
    parser.add_argument("--label", dest="classifier.label", metavar="NAME", help=label_help)
    parser.add_argument(
        "--method", dest="classifier.method", choices=get_args(Method), help=method_help
    )


def config_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, metavar="FILE", help="settings, in TOML")


def kafka_flags(parser: argparse.ArgumentParser, topic_help: str) -> None:
    config_flag(parser)
    parser.add_argument(
        "--bootstrap-servers", dest="kafka.bootstrap_servers", metavar="HOST:PORT", help="brokers"
    )
    parser.add_argument(
        "--topic", dest="kafka.topics", action="append", metavar="NAME", help=topic_help
    )


def file_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help=".dat, .txt, .jsonl, .csv, .tsv, any with .gz, or - for input"
    )
    add = parser.add_argument_group("the file").add_argument
    add("--format", choices=get_args(FileFormat), help="(default: by the name, or the first line)")
    add(
        "--as",
        dest="meaning",
        choices=get_args(Meaning),
        help="a CSV's rows are lists of items, or have a header and give column=value",
    )
    add(
        "--group-by",
        action="append",
        metavar="COLUMN",
        help="a CSV has a row for each item sold, and this names its order; may be repeated",
    )
    add("--item", metavar="COLUMN", help="and this its item")
    add("--separator", type=_separator, metavar="C", help="between cells (default: detected)")
    add("--decimal", choices=(".", ","), metavar="C", help="in numbers: . or , (default: detected)")
    add("--skip", type=at_least(0), metavar="N", help="lines of titles (default: detected)")
    add(
        "--missing",
        action="append",
        metavar="TEXT",
        help="a cell that stands for no value (default: NA, null, ? and others); may be repeated",
    )


def record_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the records").add_argument
    add("--items", dest="input.items", metavar="PATH", help="a list, or one like lines[].sku")
    add(
        "--field",
        dest="input.fields",
        action="append",
        metavar="PATH",
        help="a path or column that gives path=value, or * for all; may be repeated",
    )
    add(
        "--delimiter",
        dest="input.delimiter",
        type=_with_tabs,
        metavar="TEXT",
        help="between the items of a line or a string (default: white space, in lines only)",
    )
    add(
        "--exclude",
        dest="input.exclude",
        action="append",
        metavar="ITEM",
        help="an item to leave out; may be repeated",
    )
    add(
        "--bins",
        type=_bins,
        action="append",
        metavar="PATH=A,B",
        help="a numeric field, and the edges of its bins; may be repeated",
    )


def mining_flags(parser: argparse.ArgumentParser) -> None:
    for flag, name, kind, metavar, meaning in (
        ("--window", "size", int, "N", "transactions in the window (default: 10000)"),
        ("--min-support", "min_support", float, "S", "threshold as a share (default: 0.01)"),
        ("--min-count", "min_count", int, "C", "threshold as a count"),
        ("--max-itemsets", "max_itemsets", int, "M", "the budget (default: 1000000)"),
    ):
        parser.add_argument(flag, dest=f"window.{name}", type=kind, metavar=metavar, help=meaning)


def _with_tabs(text: str) -> str:
    """A tab is hard to type in a shell."""
    return "\t" if text in ("tab", r"\t") else text


def _separator(text: str) -> str:
    if len(mark := _with_tabs(text)) != 1 or mark in '"\r\n ':
        raise argparse.ArgumentTypeError("must be tab, or one character but a quote or a space")
    return mark


def _bins(text: str) -> tuple[str, list[str]]:
    path, _, edges = text.rpartition("=")
    if not path:
        raise argparse.ArgumentTypeError(f"must be like amount=10,50, not {text!r}")
    return f"input.bins.{path}", [edge.strip() for edge in edges.split(",")]


def at_least(least: float, most: float = math.inf) -> Callable[[str], float]:
    """A parser of numbers of the same type as `least`."""

    def number(text: str) -> float:
        value = type(least)(text)
        if not least <= value < math.inf:
            raise argparse.ArgumentTypeError(f"must be at least {least:g}, not {text}")
        if value > most:
            raise argparse.ArgumentTypeError(f"must be at most {most:,}, not {text}")
        return value

    return number
