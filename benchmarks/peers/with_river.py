"""Predict and then learn each row of a labelled set with River."""

import time
from pathlib import Path

from river import forest, tree

from labelled import accuracy, one_by_one, read_set

MODELS = {
    "Hoeffding tree": tree.HoeffdingTreeClassifier,
    "adaptive tree": lambda **options: tree.HoeffdingAdaptiveTreeClassifier(seed=1, **options),
    "adaptive forest": lambda **options: forest.ARFClassifier(seed=1, **options),
}


def names():
    return list(MODELS)


def run(name, path):
    """The accuracy, and the records a CPU-second."""
    records, labels = read_set(Path(path))
    nominal = [field for field, value in records[0].items() if isinstance(value, str)]
    started = time.process_time()
    answers = one_by_one(MODELS[name](nominal_attributes=nominal or None), records, labels)
    seconds = time.process_time() - started
    return accuracy(answers, labels), len(records) / seconds
