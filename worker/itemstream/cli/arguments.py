"""Every command's flags. A flag whose `dest` has a dot overrides the setting of that name."""

import argparse
from pathlib import Path
from typing import NoReturn, get_args

from itemstream.classify.options import Support
from itemstream.cli.flags import (
    at_least,
    classifier_flags,
    config_flag,
    file_flags,
    kafka_flags,
    mining_flags,
    record_flags,
)
from itemstream.config import load_settings
from itemstream.errors import UsageError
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
        "--records", type=at_least(1, 20), default=5, metavar="N", help="to show (default: 5)"
    )


def _run_flags(parser: argparse.ArgumentParser) -> None:
    kafka_flags(parser, "an input topic; may be repeated")
    parser.add_argument("--group", dest="kafka.group", metavar="NAME", help="the consumer group")
    record_flags(parser)
    mining_flags(parser)
    classifier_flags(
        parser, "the path to a record's label, which turns predictions on", "(default: ac-ds)"
    )
    parser.add_argument(
        "--metrics-listen", dest="metrics.listen", metavar="HOST:PORT", help="where to be scraped"
    )


def _demo_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--seconds", type=at_least(1.0), default=60.0, metavar="N", help="how long (default: 60)"
    )


def _replay_flags(parser: argparse.ArgumentParser) -> None:
    file_flags(parser)
    config_flag(parser)
    record_flags(parser)
    mining_flags(parser)
    parser.add_argument(
        "--every",
        type=at_least(1),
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
    add("--limit", type=at_least(1, 10**6), metavar="N", help="(default: 20, or in CSV 1000000)")
    add("--containing", action="append", metavar="ITEM", help="only those with it; may be repeated")
    add("--min-size", type=at_least(1, 10**6), metavar="N", help="items in an itemset")
    add("--max-size", type=at_least(1, 10**6), metavar="N", help="items in an itemset")
    add("--maximal", action="store_true", help="only itemsets without a frequent superset")
    add("--min-confidence", type=at_least(0.0, 1), metavar="C", help="of a rule, from 0 to 1")
    add("--min-lift", type=at_least(0.0, 10**9), metavar="L", help="of a rule")


def _watch_flags(parser: argparse.ArgumentParser) -> None:
    _reader_flags(parser)
    add = parser.add_argument
    add("--item", action="append", help="only itemsets with it; may be repeated")
    add("--limit", type=at_least(1, 1000), metavar="N", help="how many itemsets")
    add("--seconds", type=at_least(0.0), metavar="N", help="how long (default: until Ctrl-C)")


def _serve_flags(parser: argparse.ArgumentParser) -> None:
    _reader_flags(parser)
    add = parser.add_argument
    add("--host", default="127.0.0.1", help="there is no login, so take care (default: 127.0.0.1)")
    add("--only-localhost", action="store_true", help="refuse other host names, as on loopback")
    add("--port", type=at_least(0, 65_535), default=8080, metavar="P", help="(default: 8080)")


def _reader_flags(parser: argparse.ArgumentParser) -> None:
    kafka_flags(parser, "only this input topic; may be repeated")
    parser.add_argument("--group", dest="kafka.group", metavar="NAME", help="the workers' group")


def _schema_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("message", choices=("delta", "snapshot", "prediction", "metrics"))


def _evaluate_flags(parser: argparse.ArgumentParser) -> None:
    file_flags(parser)
    record_flags(parser)
    config_flag(parser)
    classifier_flags(parser, "the column or path to predict", "(default: both, side by side)")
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
            type=at_least(least),
            default=default,
            metavar=letter,
            help=f"{meaning} (default: {default})",
        )
    parser.add_argument(
        "--groceries", action="store_true", help="the demo's labelled orders instead, as JSON"
    )
    parser.add_argument("--seed", type=at_least(0), default=0, help="(default: 0)")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="(default: standard output)"
    )
    parser.add_argument(
        "--format", choices=("text", "json"), help="(default: by the output's suffix, else text)"
    )


def _produce_flags(parser: argparse.ArgumentParser) -> None:
    file_flags(parser)
    kafka_flags(parser, "the topic, which is created if missing")
    record_flags(parser)
    parser.add_argument(
        "--label", dest="classifier.label", metavar="NAME", help="a column to send as the label"
    )
    parser.add_argument(
        "--partitions",
        type=at_least(1),
        default=1,
        metavar="N",
        help="how many a missing topic is created with (default: 1)",
    )
    parser.add_argument(
        "--partition", type=at_least(0), metavar="P", help="send all there (default: each in turn)"
    )
    parser.add_argument(
        "--rate", type=at_least(0.001), metavar="R", help="records a second (default: no limit)"
    )
