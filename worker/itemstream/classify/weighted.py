"""The `WeightedRules` class."""

import itertools
import math

import numpy as np

from itemstream.classify.answers import NO_RULE, RUN
from itemstream.classify.block import Block
from itemstream.classify.conditions import Condition, Index, between, equal_to
from itemstream.classify.cuts import Cuts, even_cuts
from itemstream.classify.features import Cells
from itemstream.classify.growth import LEAST_COUNT, grow
from itemstream.classify.model import RuleModel
from itemstream.classify.prediction import Prediction
from itemstream.classify.rules import Rules, joined, take_classes
from itemstream.classify.votes import LISTED, SETS, Votes, rehearse, vote
from itemstream.kernels.jit import native
from itemstream.kernels.structs import Array, Doubles, Floats, Ints, Longs

_RULES_A_CLASS, _MOST_RULES = 1500, 10_000
_MAX_ITEMS = 6
_CUTS = 31
_EFFORT_FADING = 0.8  # each block, so that an old rule can still follow a change
_IDLE_FADING = 0.95  # of the weights of a rule that matched nothing in a block
_BREADTH_PENALTY = 0.15  # a broad rule costs time on many records, and narrow ones can stand in
_ORDINARY_LIFT, _FASTEST_PACE = 20, 10


class WeightedRules(RuleModel):
    """Predicts by the summed weights of all rules that match, and learns them record by record.

    >>> model = WeightedRules(block_size=6)
    >>> model.learn_many([["sun"], ["rain"]] * 3, ["walk", "bus"] * 3)
    >>> model.predict_one(["rain", "wind"])
    'bus'

    It is a logistic regression whose terms are rules. Each block grows new ones from the records
    that it was unsure of, and drops the weakest. See docs/classifiers.md for the options.
    """

    method = "weighted"

    @property
    def _least_count(self) -> int:
        return LEAST_COUNT

    def _first_arrays(self) -> dict[str, Array]:
        return {
            "weights": np.zeros((0, SETS, 0), np.float32),
            "effort": np.zeros((0, SETS), np.float32),
            "errors": np.zeros(SETS),
            "doubted": np.zeros(self.options.block_size, np.uint8),
        }

    def _discretise(
        self, field: str, numbers: Doubles, labels: Ints, cuts: Cuts | None
    ) -> tuple[Cuts, list[Condition]]:
        if not cuts or not cuts.suit(numbers):
            cuts = Cuts.of(even_cuts(numbers, _CUTS), numbers)
        below = [between(field, -math.inf, cut) for cut in cuts.points]
        above = [between(field, cut, math.inf) for cut in cuts.points]
        return cuts, below + above or [equal_to(field, cuts.least)]

    def _keep_classes(self, kept: Longs) -> None:
        super()._keep_classes(kept)
        self._arrays["weights"] = take_classes(self._arrays["weights"], kept)

    def _mine(self, block: Block) -> None:
        self._add_rules(block)
        (rules,), arrays = self._tables, self._arrays
        covers = block.tally(rules.items, rules.counts)
        arrays["effort"] *= _EFFORT_FADING
        arrays["weights"][covers == 0] *= _IDLE_FADING
        self._prepare(block.index)
        native(rehearse)(self._votes, block.cells, len(block.labels))

        worth = (
            np.ptp(_by_class(arrays["weights"][:, 0]), axis=0) / (covers + 1) ** _BREADTH_PENALTY
        )
        budget = self._budget(_RULES_A_CLASS, _MOST_RULES)
        self._keep_rules(np.sort(np.argsort(-worth, kind="stable")[:budget]))

    def _add_rules(self, block: Block) -> None:
        max_items = self.options.max_items or _MAX_ITEMS
        grown = grow(block, self._labels.prior, self._arrays["doubted"], max_items)
        rules = joined([*self._tables, Rules.new(grown, block.classes, block.number)])
        self._tables = [rules]
        for name in ("weights", "effort"):
            old = self._arrays[name]
            self._arrays[name] = np.vstack([old, np.zeros((len(grown), *old.shape[1:]), old.dtype)])
        self._keep_rules(rules.distinct())

    def _keep_rules(self, rows: Array) -> None:
        self._tables = [self._tables[0].take(rows)]
        for name in ("weights", "effort"):
            self._arrays[name] = self._arrays[name].take(rows, axis=0)

    def _prepare(self, index: Index) -> None:
        (rules,), arrays, classes = self._tables, self._arrays, self._labels.classes
        self._rules = rules
        votes = self._votes = Votes()
        votes.index, votes.totals, votes.answers = index, self._labels.totals, self._answers
        votes.classes, votes.items, votes.pace = classes, rules.items, self._paces()
        votes.weights = arrays["weights"].reshape(rules.size, SETS * classes)
        votes.effort, votes.errors = arrays["effort"], arrays["errors"]
        votes.doubted, votes.filled = arrays["doubted"], len(self._pending)
        votes.fired = np.empty((64, rules.size), np.int32)
        votes.allocate(reasons=(RUN, LISTED + 1), reason_weights=(RUN, LISTED + 1))
        votes.allocate(words=index.size, fired_for=index.size)
        votes.allocate(fired_count=64, labels=64, chances=SETS * classes)

    def _paces(self) -> Floats:
        """A rule that picks out a rare class gets few lessons, and so takes longer steps."""
        shares = _by_class(self._rules.counts[:, :-1]) / (self._rules.matched() + 2)
        lifts = np.max(shares / self._labels.prior[:, np.newaxis], axis=0, initial=0)
        paces: Floats = np.clip(lifts / _ORDINARY_LIFT, 1, _FASTEST_PACE).astype(np.float32)
        return paces

    def _run(self, cells: Cells, records: int, predicting: bool) -> None:
        native(vote)(self._votes, cells, records, predicting)

    def _predictions(self, records: int) -> list[Prediction]:
        answers, values = self._answers, self._labels.values
        explained = np.flatnonzero(answers.rule[:records] != NO_RULE)
        labels, weights = answers.label[explained], self._votes.reason_weights[explained]
        numbers = self._votes.reasons[explained, :LISTED]
        listed = numbers != NO_RULE
        sizes = listed.sum(axis=1)
        rules = self._describe(numbers[listed], labels.repeat(sizes), weights[:, :LISTED][listed])
        predictions = map(
            Prediction,
            map(values.__getitem__, labels.tolist()),
            answers.confidence[explained].tolist(),
            itertools.repeat(False),
            [tuple(itertools.islice(rules, size)) for size in sizes.tolist()],
            weights[:, LISTED].tolist(),
        )
        return self._with_fallbacks(records, predictions)

    def _weights_of(self, numbers: Array, labels: Array) -> Array:
        weights: Array = self._arrays["weights"][numbers, self._leading_set(), labels]
        return weights

    def _shares(self) -> Doubles:
        shares: Doubles = self._votes.chances.reshape(SETS, -1)[self._leading_set()]
        return shares

    def _by_strength(self) -> tuple[Array, Array]:
        """A weight says little alone, so it is taken together with how often the rule is right."""
        weights, counts = self._arrays["weights"][:, self._leading_set()], self._rules.counts
        hits = counts[:, :-1]
        worth = weights * (hits + 1) / (self._rules.matched()[:, np.newaxis] - hits + 1)
        numbers = np.argsort(-worth.max(axis=1, initial=0), kind="stable")
        return numbers, worth[numbers].argmax(axis=1) if len(numbers) else numbers

    def _leading_set(self) -> int:
        return int(self._arrays["errors"].argmin())


def _by_class(table: Array) -> Array:
    """numpy reduces a few long rows much faster than many short ones."""
    return np.ascontiguousarray(table.T)
