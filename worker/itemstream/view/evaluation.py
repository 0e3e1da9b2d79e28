"""What `evaluate` reports, and how it reads on a terminal."""

import itertools
from collections.abc import Iterator

import msgspec
from rich.console import Console
from rich.table import Table
from rich.text import Text

from itemstream.classify.options import Method
from itemstream.classify.prediction import Rule
from itemstream.classify.scores import ClassScore
from itemstream.view.table import PIPED_WIDTH, itemset_text, new_table, printable

_FIELDS = _CLASSES = 30
_RULES = 12


class Result(msgspec.Struct):
    accuracy: float
    fallback_share: float
    rule_count: int
    rows_per_second: int
    classes: dict[str, ClassScore]
    rules: dict[str, list[Rule]]


class Evaluation(msgspec.Struct):
    method: Method
    accuracy: float  # that method's
    majority_baseline: float
    rows: int
    rejected: int
    unlabelled: int
    scored: int
    fields: dict[str, str]
    methods: dict[Method, Result]


def show_evaluation(evaluation: Evaluation) -> None:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = PIPED_WIDTH
    learned = evaluation.rows - evaluation.unlabelled - evaluation.scored
    console.print(
        f"{evaluation.scored:,} rows were predicted and then learned, "
        f"after a first block of {learned:,}."
    )
    if evaluation.rejected:
        console.print(f"{evaluation.rejected:,} record(s) could not be read.")
    if evaluation.unlabelled:
        console.print(
            f"{evaluation.unlabelled:,} row(s) without a label were skipped. "
            "In a CSV that includes NA and the like: see --missing."
        )
    for kind in ("numeric", "nominal"):
        if names := [printable(name) for name, each in evaluation.fields.items() if each == kind]:
            more = f" and {len(names) - _FIELDS:,} more" if len(names) > _FIELDS else ""
            console.print(Text(f"{kind.title()} fields: {', '.join(names[:_FIELDS])}{more}"))
    console.print(_summary(evaluation), _classes(evaluation.methods))
    for method, result in evaluation.methods.items():
        if result.rules:
            console.print(_rules(method, result))


def _summary(evaluation: Evaluation) -> Table:
    results = evaluation.methods.values()
    table = new_table("", *evaluation.methods, "majority baseline")
    accuracies = [*(each.accuracy for each in results), evaluation.majority_baseline]
    table.add_row("Accuracy", *(f"{each:.2%}" for each in accuracies), style="bold")
    table.add_row("No rule matched", *(f"{each.fallback_share:.2%}" for each in results))
    table.add_row("Rules", *(f"{each.rule_count:,}" for each in results))
    table.add_row("Rows a second", *(f"{each.rows_per_second:,}" for each in results))
    return table


def _classes(results: dict[Method, Result]) -> Table:
    headings = [f"{method}\n{score}" for method in results for score in ("precision", "recall")]
    table = new_table("Class", "Rows", *headings)
    classes = {
        label: each.count
        for label, each in next(iter(results.values())).classes.items()
        if each.count
    }
    for label, count in itertools.islice(classes.items(), _CLASSES):
        scores = [result.classes[label] for result in results.values()]
        shares = [share for each in scores for share in (each.precision, each.recall)]
        cells = ["-" if share is None else f"{share:.1%}" for share in shares]
        table.add_row(Text(printable(label)), f"{count:,}", *cells)
    if len(classes) > _CLASSES:
        table.caption = f"--json has {len(classes) - _CLASSES:,} more."
    return table


def _rules(method: Method, result: Result) -> Table:
    table = new_table(f"Strongest rules of {method}", "Class", "Confidence", "Matched")
    for label, rule in itertools.islice(_in_turn(result), _RULES):
        cells = f"{rule.confidence:.1%}", f"{rule.count:,}"
        table.add_row(Text(itemset_text(rule.items)), Text(printable(label)), *cells)
    return table


def _in_turn(result: Result) -> Iterator[tuple[str, Rule]]:
    """Each class's best rule, the commonest class first, and then each one's second best."""
    columns = ([(label, rule) for rule in result.rules.get(label, [])] for label in result.classes)
    return filter(None, itertools.chain.from_iterable(itertools.zip_longest(*columns)))
