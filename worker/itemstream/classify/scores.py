"""How well predictions have matched the labels that followed them."""

from collections import Counter
from collections.abc import Sequence

import msgspec

from itemstream.classify.prediction import Prediction
from itemstream.spelling import Scalar


class ClassScore(msgspec.Struct):
    count: int
    precision: float | None  # None if the class was never predicted
    recall: float | None  # None if it never occurred


class Scores:
    """No answer counts as a wrong one."""

    def __init__(self) -> None:
        self.count = self._fallbacks = 0
        self._actual: Counter[Scalar] = Counter()
        self._predicted: Counter[Scalar | None] = Counter()
        self._correct: Counter[Scalar] = Counter()

    def add(self, predictions: Sequence[Prediction], labels: Sequence[Scalar]) -> None:
        guesses = [prediction.label for prediction in predictions]
        self.count += len(labels)
        self._fallbacks += sum(prediction.fallback for prediction in predictions)
        self._actual.update(labels)
        self._predicted.update(guesses)
        self._correct.update(y for guess, y in zip(guesses, labels, strict=True) if guess == y)

    @property
    def accuracy(self) -> float:
        return self._correct.total() / self.count

    @property
    def fallback_share(self) -> float:
        return self._fallbacks / self.count

    @property
    def majority_baseline(self) -> float:
        """The accuracy of always giving the label that turned out to be the commonest."""
        return max(self._actual.values()) / self.count

    def by_class(self) -> dict[Scalar, ClassScore]:
        """The commonest class first."""
        labels = [label for label, _ in self._actual.most_common()]
        labels += [
            label for label in self._predicted if label is not None and label not in self._actual
        ]
        return {
            label: ClassScore(
                self._actual[label],
                _share(self._correct[label], self._predicted[label]),
                _share(self._correct[label], self._actual[label]),
            )
            for label in labels
        }


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
