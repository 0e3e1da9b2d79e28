"""Score and time both classifiers beside River, and rerun the AC-DS paper's Table I.

See docs/benchmarks.md. Name `accuracy`, `speed` or `paper` to run only those parts.
"""

import statistics
import sys
import time

from common import Targets, cpu_time, data, heading, medians, peer, row
from itemstream import ACDS, WeightedRules
from itemstream.classify.methods import compile_kernels
from labelled import accuracy, guesses, one_by_one, read_set

OURS = {"ac-ds": ACDS, "weighted": WeightedRules}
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


def report_accuracy(paths):
    with peer("with_river") as river:
        heading("set", *OURS, *(names := river("names")))
        table = []
        for path in paths:
            records, labels = read_set(path)
            ours = [accuracy(guesses(kind(), records, labels), labels) for kind in OURS.values()]
            table.append(ours + [river("run", name, path)[0] for name in names])
            row(path.stem, *(f"{100 * each:.2f}" for each in table[-1]))
    row("mean", *(f"{100 * statistics.mean(each):.2f}" for each in zip(*table, strict=True)))


def rates(river, path):
    """Records a CPU-second, the tree's first: the median of three rounds, with a turn for each."""
    records, labels = read_set(path)
    runs = [(run, kind) for run in (guesses, one_by_one) for kind in OURS.values()]
    rounds = []
    for _ in range(3):
        ours = [len(records) / cpu_time(run, kind(), records, labels) for run, kind in runs]
        rounds.append([river("run", "Hoeffding tree", path)[1], *ours])
    return medians(rounds)


def report_speed(paths):
    heading("set", "Hoeffding tree", *OURS, *(f"{name}, one a call" for name in OURS))
    with peer("with_river") as river, Targets() as targets:
        for path in paths:
            tree, *ours = rates(river, path)
            row(path.stem, f"{tree:,.0f}", *(f"{each:,.0f} ({each / tree:.2g}x)" for each in ours))
            if path.stem == "adult":
                for (name, least), rate in zip(LEAST_ON_ADULT.items(), ours, strict=False):
                    targets.at_least(f"`{name}` on adult, x the tree", rate / tree, least)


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
    paths = sorted(data("labelled").glob("*.csv"))
    for method in OURS:
        compile_kernels(method)
    parts = {"accuracy": report_accuracy, "paper": report_paper, "speed": report_speed}
    for name in sys.argv[1:] or parts:
        parts[name](paths)


if __name__ == "__main__":
    main()
