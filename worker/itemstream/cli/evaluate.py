"""`itemstream evaluate`."""

import argparse
import sys
import time
from collections.abc import Callable
from typing import get_args

import msgspec
from msgspec.structs import replace

from itemstream.classify.methods import compile_kernels, make_model
from itemstream.classify.options import Method
from itemstream.classify.scores import Scores
from itemstream.cli.arguments import settings_from
from itemstream.cli.labelled import Labelled
from itemstream.cli.reading import layout_from, progress
from itemstream.errors import UsageError
from itemstream.files.reader import open_records
from itemstream.records.extract import Example
from itemstream.settings import ClassifierSettings
from itemstream.view.evaluation import Evaluation, Result, show_evaluation

_MOST_LABELS = 100_000


class _Trial:
    def __init__(self, method: Method, settings: ClassifierSettings) -> None:
        if method != "ac-ds":
            settings = replace(settings, support=None, min_support=None)
        compile_kernels(method)
        self.model, self.scores, self._seconds = make_model(method, settings), Scores(), 0.0

    def take(self, examples: list[Example], labels: list[str]) -> None:
        unscored = max(0, self.model.options.block_size - self.model.learned)
        started = time.process_time()
        predictions = self.model.predict_then_learn([each.features for each in examples], labels)
        self._seconds += time.process_time() - started
        self.scores.add(predictions[unscored:], labels[unscored:])

    def result(self) -> Result:
        return Result(
            accuracy=self.scores.accuracy,
            fallback_share=self.scores.fallback_share,
            rule_count=self.model.rule_count,
            rows_per_second=round(self.model.learned / max(self._seconds, 1e-9)),
            classes={str(label): each for label, each in self.scores.by_class().items()},
            rules={str(label): each for label, each in self.model.strongest_rules().items()},
        )


def main(options: argparse.Namespace) -> None:
    settings = settings_from(options)
    method = settings.classifier.method
    methods = [method] if vars(options)["classifier.method"] else get_args(Method)
    if not (label := settings.classifier.label):
        raise UsageError("say which column to predict, with --label")
    if options.meaning == "baskets":
        raise UsageError("a row of items has no label; give a table, orders or JSON Lines")
    with open_records(
        options.file, layout_from(options)._replace(labelled=True), settings
    ) as opened:
        file = Labelled(opened)
        with progress(opened.source, "Predicting") as show_progress:
            trials = {each: _Trial(each, file.classifier) for each in methods}
            _feed(file, list(trials.values()), show_progress)
    chosen, rejected = trials[method], file.tally.rejected
    rows = file.tally.records - rejected
    if not chosen.model.learned:
        raise UsageError(f"none of the {rows:,} row(s) read from {file.name} has a {label!r}")
    if not chosen.scores.count:
        raise UsageError(
            f"{file.name} has {chosen.model.learned:,} labelled row(s), and the first block of "
            f"{file.classifier.block_size:,} is only learned from; give a smaller --block-size"
        )
    evaluation = Evaluation(
        method=method,
        accuracy=chosen.scores.accuracy,
        majority_baseline=chosen.scores.majority_baseline,
        rows=rows,
        rejected=rejected,
        fields=chosen.model.fields,
        unlabelled=rows - chosen.model.learned,
        scored=chosen.scores.count,
        methods={name: trial.result() for name, trial in trials.items()},
    )
    if options.json:
        sys.stdout.buffer.write(msgspec.json.encode(evaluation) + b"\n")
    else:
        show_evaluation(evaluation)


def _feed(file: Labelled, trials: list[_Trial], show_progress: Callable[[], None]) -> None:
    """Give the trials every labelled row."""
    seen = set[str]()
    for examples in file:
        labels = [example.label for example in examples if example.label]
        seen.update(labels)
        if len(seen) > _MOST_LABELS:
            raise UsageError(
                f"{file.name} has over {_MOST_LABELS:,} different labels; check --label"
            )
        for trial in trials:
            trial.take([example for example in examples if example.label], labels)
        show_progress()
