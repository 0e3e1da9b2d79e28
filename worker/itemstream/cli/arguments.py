"""Every command's flags. A flag whose `dest` has a dot overrides the setting of that name."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn, get_args

from itemstream.classify.options import Method, Support
from itemstream.config import load_settings
from itemstream.errors import UsageError
from itemstream.files.layout import FileFormat, Meaning
from itemstream.settings import Settings


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see {self.prog} --help)")


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="itemstream", description="Find what occurs together in a stream, live and exactly."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary, add_flags in (
        ("run", "run the worker: transactions in, deltas and predictions out", _run_flags),
        ("check", "try the settings, the connection, the topics and a few records", _check_flags),
        ("demo", "watch the worker on an embedded broker, with generated traffic", _demo_flags),
        ("replay", "run the worker's pipeline over a file", _replay_flags),
        ("evaluate", "score the classifiers on a labelled file", _evaluate_flags),
        ("watch", "show the worker's results live, in the terminal", _watch_flags),
        ("serve", "serve the worker's results as an HTTP API and a page", _serve_flags),
        ("generate", "write a synthetic stream (IBM Quest model)", _generate_flags),
        ("produce", "send a file to a topic", _produce_flags),
        ("schema", "print the JSON Schema of a message, or the table of metrics", _schema_flags),
        ("compile", "compile the kernels now, so that no later start has to", lambda _: None),
    ):
        add_flags(commands.add_parser(name, help=summary, description=summary, allow_abbrev=False))
    return parser


def settings_from(options: argparse.Namespace) -> Settings:
    flags = {name: value for name, value in vars(options).items() if "." in name}
    return load_settings(options.config, flags | dict(vars(options).get("bins") or ()))


def worker_settings_from(options: argparse.Namespace) -> Settings:
    settings = settings_from(options)
    try:
        settings.check_for_topics()
    except ValueError as error:
        raise UsageError(f"bad setting: {error}") from None
    return settings


def _check_flags(parser: argparse.ArgumentParser) -> None:
    _run_flags(parser)
    parser.add_argument(
        "--records", type=_at_least(1, 20), default=5, metavar="N", help="to show (default: 5)"
    )


def _run_flags(parser: argparse.ArgumentParser) -> None:
    _kafka_flags(parser, "an input topic; may be repeated")
    parser.add_argument("--group", dest="kafka.group", metavar="NAME", help="the consumer group")
    _record_flags(parser)
    _mining_flags(parser)
    _classifier_flags(
        parser, "the path to a record's label, which turns predictions on", "(default: ac-ds)"
    )
    parser.add_argument(
        "--metrics-listen", dest="metrics.listen", metavar="HOST:PORT", help="where to be scraped"
    )


def _demo_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--seconds", type=_at_least(1.0), default=60.0, metavar="N", help="how long (default: 60)"
    )


def _replay_flags(parser: argparse.ArgumentParser) -> None:
    _file_flags(parser)
    _config_flag(parser)
    _record_flags(parser)
    _mining_flags(parser)
    parser.add_argument(
        "--every",
        type=_at_least(1),
        default=1000,
        metavar="K",
        help="print a delta for each K transactions (default: 1000)",
    )
    parser.add_argument(
        "--final", action="store_true", help="print only the last window, as a reset delta"
    )
    add = parser.add_argument_group("a report on the last window, in place of deltas").add_argument
    add("--show", choices=("itemsets", "rules"), help="the commonest, or the most confident")
    add("--csv", metavar="FILE", help="write it there as CSV, or to standard output for -")
    add("--limit", type=_at_least(1, 10**6), metavar="N", help="(default: 20, or in CSV 1000000)")
    add("--containing", action="append", metavar="ITEM", help="only those with it; may be repeated")
    add("--min-size", type=_at_least(1, 10**6), metavar="N", help="items in an itemset")
    add("--max-size", type=_at_least(1, 10**6), metavar="N", help="items in an itemset")
    add("--maximal", action="store_true", help="only itemsets without a frequent superset")
    add("--min-confidence", type=_at_least(0.0, 1), metavar="C", help="of a rule, from 0 to 1")
    add("--min-lift", type=_at_least(0.0, 10**9), metavar="L", help="of a rule")


def _watch_flags(parser: argparse.ArgumentParser) -> None:
    _reader_flags(parser)
    add = parser.add_argument
    add("--item", action="append", help="only itemsets with it; may be repeated")
    add("--limit", type=_at_least(1, 1000), metavar="N", help="how many itemsets")
    add("--seconds", type=_at_least(0.0), metavar="N", help="how long (default: until Ctrl-C)")


def _serve_flags(parser: argparse.ArgumentParser) -> None:
    _reader_flags(parser)
    add = parser.add_argument
    add("--host", default="127.0.0.1", help="there is no login, so take care (default: 127.0.0.1)")
    add("--only-localhost", action="store_true", help="refuse other host names, as on loopback")
    add("--port", type=_at_least(0, 65_535), default=8080, metavar="P", help="(default: 8080)")


def _reader_flags(parser: argparse.ArgumentParser) -> None:
    _kafka_flags(parser, "only this input topic; may be repeated")
    parser.add_argument("--group", dest="kafka.group", metavar="NAME", help="the workers' group")


def _schema_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("message", choices=("delta", "snapshot", "prediction", "metrics"))


def _evaluate_flags(parser: argparse.ArgumentParser) -> None:
    _file_flags(parser)
    _record_flags(parser)
    _config_flag(parser)
    _classifier_flags(parser, "the column or path to predict", "(default: both, side by side)")
    parser.add_argument("--id", dest="input.id", metavar="NAME", help="no feature (default: id)")
    for flag, name, meaning in (
        ("--numeric", "classifier.numeric", "a field of numbers, whatever it seems"),
        ("--nominal", "classifier.nominal", "a field of categories, whatever it seems"),
    ):
        parser.add_argument(
            flag, dest=name, action="append", metavar="NAME", help=f"{meaning}; may be repeated"
        )
    parser.add_argument(
        "--support",
        dest="classifier.support",
        choices=get_args(Support),
        help="what ac-ds's support is a share of; stream is the paper's (default: class)",
    )
    for flag, kind, metavar, meaning in (
        ("min-support", float, "S", "ac-ds's threshold (default: 0.001 by class, 0.01 by stream)"),
        ("block-size", int, "N", "labelled rows between updates of the rules (default: 1000)"),
        ("max-rules", int, "N", "the rule budget"),
        ("max-items", int, "N", "the most items in a rule"),
    ):
        name = f"classifier.{flag.replace('-', '_')}"
        parser.add_argument(f"--{flag}", dest=name, type=kind, metavar=metavar, help=meaning)
    parser.add_argument("--json", action="store_true", help="print the scores as JSON")


def _classifier_flags(parser: argparse.ArgumentParser, label_help: str, method_help: str) -> None:
    parser.add_argument("--label", dest="classifier.label", metavar="NAME", help=label_help)
    parser.add_argument(
        "--method", dest="classifier.method", choices=get_args(Method), help=method_help
    )


def _generate_flags(parser: argparse.ArgumentParser) -> None:
    for letter, name, least, default, meaning in (
        ("T", "basket-length", 1.0, 10, "mean items in a transaction"),
        ("I", "pattern-length", 1.0, 10, "mean items in a pattern"),
        ("D", "transactions", 0, 200_000, "how many transactions"),
        ("N", "items", 1, 1000, "how many distinct items"),
        ("L", "patterns", 1, 2000, "how many patterns"),
    ):
        parser.add_argument(
            f"-{letter}",
            f"--{name}",
            type=_at_least(least),
            default=default,
            metavar=letter,
            help=f"{meaning} (default: {default})",
        )
    parser.add_argument(
        "--groceries", action="store_true", help="the demo's labelled orders instead, as JSON"
    )
    parser.add_argument("--seed", type=_at_least(0), default=0, help="(default: 0)")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="(default: standard output)"
    )
    parser.add_argument(
        "--format", choices=("text", "json"), help="(default: by the output's suffix, else text)"
    )


def _produce_flags(parser: argparse.ArgumentParser) -> None:
    _file_flags(parser)
    _kafka_flags(parser, "the topic, which is created if missing")
    _record_flags(parser)
    parser.add_argument(
        "--label", dest="classifier.label", metavar="NAME", help="a column to send as the label"
    )
    parser.add_argument(
        "--partitions",
        type=_at_least(1),
        default=1,
        metavar="N",
        help="how many a missing topic is created with (default: 1)",
    )
    parser.add_argument(
        "--partition", type=_at_least(0), metavar="P", help="send all there (default: each in turn)"
    )
    parser.add_argument(
        "--rate", type=_at_least(0.001), metavar="R", help="records a second (default: no limit)"
    )


def _config_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, metavar="FILE", help="settings, in TOML")


def _kafka_flags(parser: argparse.ArgumentParser, topic_help: str) -> None:
    _config_flag(parser)
    parser.add_argument(
        "--bootstrap-servers", dest="kafka.bootstrap_servers", metavar="HOST:PORT", help="brokers"
    )
    parser.add_argument(
        "--topic", dest="kafka.topics", action="append", metavar="NAME", help=topic_help
    )


def _file_flags(parser: argparse.ArgumentParser) -> None:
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
    add("--skip", type=_at_least(0), metavar="N", help="lines of titles (default: detected)")
    add(
        "--missing",
        action="append",
        metavar="TEXT",
        help="a cell that stands for no value (default: NA, null, ? and others); may be repeated",
    )


def _record_flags(parser: argparse.ArgumentParser) -> None:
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


def _mining_flags(parser: argparse.ArgumentParser) -> None:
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


def _at_least(least: float, most: float = math.inf) -> Callable[[str], float]:
    """A parser of numbers of the same type as `least`."""

    def number(text: str) -> float:
        value = type(least)(text)
        if not least <= value < math.inf:
            raise argparse.ArgumentTypeError(f"must be at least {least:g}, not {text}")
        if value > most:
            raise argparse.ArgumentTypeError(f"must be at most {most:,}, not {text}")
        return value

    return number
