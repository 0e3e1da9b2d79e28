"""The `ACDS` class."""

import math

import numpy as np

from itemstream.classify.answers import NO_RULE
from itemstream.classify.block import Block
from itemstream.classify.conditions import Condition, Index, equal_to, intervals
from itemstream.classify.cuts import Cuts, entropy_cuts
from itemstream.classify.features import Cells
from itemstream.classify.memory import Update
from itemstream.classify.model import RuleModel
from itemstream.classify.prediction import Prediction
from itemstream.classify.ranking import Ranking, answer, rank, vet
from itemstream.classify.rules import joined
from itemstream.classify.standard import Standard
from itemstream.kernels.jit import native
from itemstream.kernels.structs import Array, Doubles, Ints

_RULES_A_CLASS, _MOST_RULES = 1000, 20_000
_MAX_ITEMS = 4
_LEAST_COUNT = 3
_MIN_SUPPORT = {"class": 0.001, "stream": 0.01}
_FEW_NUMBERS = 20


class ACDS(RuleModel):
    """Predicts by the best association rule that matches, and mines each block for more.

    >>> model = ACDS(block_size=6)
    >>> model.learn_many([["sun"], ["rain"]] * 3, ["walk", "bus"] * 3)
    >>> model.explain_one(["rain", "wind"]).rules
    (Rule(items=('rain',), confidence=1.0, count=3, weight=None),)

    After "A New Classification Algorithm for Data Stream". With `support="stream"` it is that
    paper's algorithm as written. By default, support is a share of the rule's own class, and the
    rules compete for a budget. See docs/classifiers.md for the options.
    """

    method = "ac-ds"

    @property
    def _by_class(self) -> bool:
        return self.options.support != "stream"

    @property
    def _least_count(self) -> int:
        return _LEAST_COUNT if self._by_class else 1

    def _discretise(
        self, field: str, numbers: Doubles, labels: Ints, cuts: Cuts | None
    ) -> tuple[Cuts, list[Condition]]:
        if not cuts or (self._by_class and not cuts.suit(numbers)):
            cuts = Cuts.of(entropy_cuts(numbers, labels), numbers)
        conditions = intervals(field, cuts.points)
        # A few numbers are often codes. Entropy does not find one that matters only with another.
        if self._by_class and len(distinct := np.unique(numbers)) <= _FEW_NUMBERS:
            conditions += [equal_to(field, number) for number in distinct.tolist()]
        return cuts, conditions

    def _mine(self, block: Block) -> None:
        max_items = self.options.max_items or (_MAX_ITEMS if self._by_class else math.inf)
        as_asked = self.options.max_rules or math.inf
        budget = self._budget(_RULES_A_CLASS, _MOST_RULES) if self._by_class else as_asked
        standard = self._standard()
        self._tables = Update(block, standard, budget, max_items).apply(self._tables)
        entries = joined(self._tables)
        rows, labels = rank(entries, standard)
        if self._by_class:
            sound = vet(block, entries.items.take(rows, axis=0), labels)
            rows, labels = rows[sound], labels[sound]
        self._arrays = {"ranked": rows, "labels": labels}

    def _first_arrays(self) -> dict[str, Array]:
        return {"ranked": np.zeros(0, np.int64), "labels": np.zeros(0, np.int32)}

    def _standard(self) -> Standard:
        options, prior = self.options, self._labels.prior
        support = options.min_support or _MIN_SUPPORT[options.support or "class"]
        standard = Standard()
        standard.by_class, standard.least_count = self._by_class, self._least_count
        standard.min_support = np.full(len(prior), float(support))
        standard.per_block = options.block_size * (prior if self._by_class else np.ones(len(prior)))
        standard.prior, standard.rarity = prior, np.sqrt((1 - prior) / prior)
        return standard

    def _prepare(self, index: Index) -> None:
        self._rules = joined(self._tables).take(self._arrays["ranked"])
        ranking = self._ranking = Ranking()
        ranking.index, ranking.totals, ranking.answers = index, self._labels.totals, self._answers
        ranking.items, ranking.label = self._rules.items, self._arrays["labels"]
        ranking.allocate(words=index.size)
        self._by_rule: dict[int, Prediction] = {}

    def _run(self, cells: Cells, records: int, predicting: bool) -> None:
        native(answer)(self._ranking, cells, records, predicting)

    def _predictions(self, records: int) -> list[Prediction]:
        """A rule always gives the same prediction, so each is made once a block."""
        numbers = [each for each in self._answers.rule[:records].tolist() if each != NO_RULE]
        if new := list(set(numbers).difference(self._by_rule)):
            labels = self._ranking.label[new]
            rules = self._describe(np.array(new), labels, None)
            for number, label, rule in zip(new, labels.tolist(), rules, strict=True):
                value = self._labels.values[label]
                self._by_rule[number] = Prediction(value, rule.confidence, False, (rule,))
        return self._with_fallbacks(records, map(self._by_rule.__getitem__, numbers))

    def _shares(self) -> Doubles:
        counts = self._rules.counts[self._answers.rule[0]]
        shares: Doubles = counts[:-1] / counts.sum()
        return shares

    def _by_strength(self) -> tuple[Array, Array]:
        return np.arange(self._rules.size), self._ranking.label
