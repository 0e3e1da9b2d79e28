"""Score and time both classifiers beside River, and rerun the AC-DS paper's Table I.

See docs/benchmarks.md. Name `accuracy`, `speed` or `paper` to run only those parts.
"""

import os
import statistics
import sys
import time
from pathlib import Path

from river import forest, tree

from itemstream import ACDS, WeightedRules
from itemstream.classify.methods import compile_kernels
from labelled import accuracy, guesses, read_set

OURS = {"ac-ds": ACDS, "weighted": WeightedRules}
RIVER = {
    "Hoeffding tree": tree.HoeffdingTreeClassifier,
    "adaptive tree": lambda **options: tree.HoeffdingAdaptiveTreeClassifier(seed=1, **options),
    "adaptive forest": lambda **options: forest.ARFClassifier(seed=1, **options),
}
LEAST_ON_ADULT = {"ac-ds": 5, "weighted": 1.5}

# The paper's accuracy at each support.
TABLE_I = {
    "adult": {0.1: 82.1, 0.05: 81.9, 0.01: 83.7},
    "pendigits": {0.1: 75.6, 0.05: 83.4, 0.01: 86.0},
    "letter": {0.1: 62.8, 0.05: 67.4, 0.01: 68.6},
    "mushroom": {0.2: 91.4, 0.1: 93.2, 0.02: 94.6},
    "nursery": {0.1: 90.4, 0.05: 89.5, 0.01: 93.8},
    "krkopt": {0.1: 87.4, 0.05: 91.8, 0.01: 97.1},
}


def one_by_one(model, records, labels):
    answers = []
    for record, label in zip(records, labels, strict=True):
        answers.append(model.predict_one(record))
        model.learn_one(record, label)
    return answers


def river_model(name, records):
    nominal = [field for field, value in records[0].items() if isinstance(value, str)]
    return RIVER[name](nominal_attributes=nominal or None)


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def report_accuracy(paths):
    heading("set", *OURS, *RIVER)
    table = []
    for path in paths:
        records, labels = read_set(path)
        answers = [guesses(kind(), records, labels) for kind in OURS.values()]
        answers += [one_by_one(river_model(name, records), records, labels) for name in RIVER]
        table.append([100 * accuracy(each, labels) for each in answers])
        row(path.stem, *(f"{each:.2f}" for each in table[-1]))
    row("mean", *(f"{statistics.mean(column):.2f}" for column in zip(*table, strict=True)))


def rates(records, labels):
    """Records a CPU-second: the median of three rounds, in each of which all take a turn."""
    runs = {"tree": (one_by_one, lambda: river_model("Hoeffding tree", records))}
    runs |= {name: (guesses, kind) for name, kind in OURS.items()}
    runs |= {f"{name}, one a call": (one_by_one, kind) for name, kind in OURS.items()}
    found = {name: [] for name in runs}
    for _ in range(3):
        for name, (run, make) in runs.items():
            started = time.process_time()
            run(make(), records, labels)
            found[name].append(len(records) / (time.process_time() - started))
    return {name: statistics.median(each) for name, each in found.items()}


def report_speed(paths):
    heading("set", "Hoeffding tree", *OURS, *(f"{name}, one a call" for name in OURS))
    short = []
    for path in paths:
        ours = rates(*read_set(path))
        peer = ours.pop("tree")
        row(
            path.stem,
            f"{peer:,.0f}",
            *(f"{each:,.0f} ({each / peer:.2g}x)" for each in ours.values()),
        )
        if path.stem == "adult":
            short = [name for name, least in LEAST_ON_ADULT.items() if ours[name] < least * peer]
    if short:
        sys.exit(f"Under the target of {LEAST_ON_ADULT} times the tree on adult: {short}")


def report_paper(paths):
    heading("set", "support", "paper", "measured", "no rule matched", "entries in M", "seconds")
    for path in paths:
        records, labels = read_set(path, as_text=True)
        nominal = list(records[0]) if path.stem == "krkopt" else []
        for support, published in TABLE_I.get(path.stem, {}).items():
            started = time.process_time()
            model = ACDS(support="stream", min_support=support, nominal=nominal)
            predictions = model.predict_then_learn(records, labels)
            seconds = time.process_time() - started
            score = 100 * accuracy([each.label for each in predictions], labels)
            fallback = statistics.mean(each.fallback for each in predictions[1000:])
            figures = f"{score:.1f}", f"{fallback:.0%}", f"{model.rule_count:,}", f"{seconds:.1f}"
            row(path.stem, f"{support:.0%}", published, *figures)


def main():
    if not os.environ.get("ITEMSTREAM_DATA"):
        sys.exit("Set ITEMSTREAM_DATA to the folder with labelled/*.csv.")
    paths = sorted(Path(os.environ["ITEMSTREAM_DATA"], "labelled").glob("*.csv"))
    for method in OURS:
        compile_kernels(method)
    parts = {"accuracy": report_accuracy, "paper": report_paper, "speed": report_speed}
    for name in sys.argv[1:] or parts:
        parts[name](paths)


if __name__ == "__main__":
    main()
