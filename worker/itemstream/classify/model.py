"""What both classifiers share: taking records, collecting blocks, giving reasons, being saved."""

import abc
import itertools
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, Self

import msgspec
import numpy as np

from itemstream.classify.answers import NO_RULE, RUN, Answers
from itemstream.classify.block import Block
from itemstream.classify.conditions import Condition, Index
from itemstream.classify.cuts import Cuts
from itemstream.classify.features import CELL, END, Cells, Record, end_cell, scalar
from itemstream.classify.guard import Guard
from itemstream.classify.labels import NO_LABEL, Labels
from itemstream.classify.minority import rare_classes
from itemstream.classify.options import Method, make_options
from itemstream.classify.prediction import Prediction, Rule
from itemstream.classify.repertoire import Repertoire
from itemstream.classify.rules import Rules
from itemstream.classify.saved import VERSION, Packed, SavedModel
from itemstream.kernels.structs import Array, Doubles, Ints, Longs
from itemstream.sealed import seal, unseal
from itemstream.spelling import Scalar

Label = Scalar | None

_SHORTLIST = 100  # rules looked at for each that `strongest_rules` may list
_UNLABELLED = end_cell(NO_LABEL)


class RuleModel(abc.ABC):
    """A record is a dict of fields or a collection of items, and None stands for no label.

    The state depends on the labelled records and their order alone.
    """

    method: ClassVar[Method]
    _rules: Rules  # those that predict

    def __init__(self, **options: Any) -> None:
        self.options = make_options(self.method, options)
        self._guard = Guard()
        self._labels = Labels(self.options.max_classes + self.options.block_size)
        self._repertoire = Repertoire(self.options)
        self._answers = Answers()
        self._blocks = 0  # finished
        self._pending: list[bytes] = []  # the labelled records since
        self._tables = [Rules.new(np.zeros((0, 1), np.int32), 0, 0)]  # all that are remembered
        self._arrays = self._first_arrays()
        self._prepare(self._repertoire.index())

    @property
    def learned(self) -> int:
        """How many labelled records the model has had."""
        return self._labels.totals.seen

    @property
    def rule_count(self) -> int:
        """How many rules it remembers, including any that are too weak to predict."""
        return sum(rules.size for rules in self._tables)

    @property
    def fields(self) -> dict[str, str]:
        """Whether each field that it knows is "numeric" or "nominal"."""
        kinds = sorted(self._repertoire.vocabulary.kinds.items())
        return {name: "numeric" if numeric else "nominal" for name, numeric in kinds if name}

    def learn_one(self, x: Record, y: Label) -> None:
        with self._guard as guard:
            guard.torn = True
            try:
                cells = self._encode(x, y)
            except Exception:
                guard.torn = False
                raise
            self._run(np.frombuffer(cells, CELL), 1, False)
            self._end_block_if_full()
            guard.torn = False

    def predict_one(self, x: Record) -> Label:
        """The likeliest label, or None until a label has been seen."""
        with self._guard:
            self._run(np.frombuffer(self._encode(x, None), CELL), 1, True)
            label = self._answers.label.item(0)
            return None if label == NO_LABEL else self._labels.values[label]

    def predict_proba_one(self, x: Record) -> dict[Scalar, float]:
        with self._guard:
            self._run(np.frombuffer(self._encode(x, None), CELL), 1, True)
            matched = self._answers.rule[0] != NO_RULE
            shares = self._shares() if matched else self._labels.counts() / self.learned
            return dict(zip(self._labels.values, shares.tolist(), strict=False))

    def explain_one(self, x: Record) -> Prediction:
        """The prediction, with its confidence and its reasons."""
        return self.explain_many([x])[0]

    def learn_many(self, xs: Iterable[Record], ys: Iterable[Label]) -> None:
        self._process(zip(xs, ys, strict=True), predicting=False)

    def predict_many(self, xs: Iterable[Record]) -> list[Label]:
        return [prediction.label for prediction in self.explain_many(xs)]

    def explain_many(self, xs: Iterable[Record]) -> list[Prediction]:
        return self._process(zip(xs, itertools.repeat(None)), predicting=True, learning=False)

    def predict_then_learn(self, xs: Iterable[Record], ys: Iterable[Label]) -> list[Prediction]:
        """The same as `explain_one` and then `learn_one` for each record in turn."""
        return self._process(zip(xs, ys, strict=True), predicting=True)

    def strongest_rules(self, per_label: int = 3) -> dict[Scalar, list[Rule]]:
        """Each label's best rules. One that shares most of its items with a better is left out."""
        with self._guard:
            numbers, labels = self._by_strength()
            found: dict[Scalar, list[Rule]] = {}
            for label in np.unique(labels).tolist():
                best = np.flatnonzero(labels == label)[: _SHORTLIST * per_label]
                pairs = numbers[best], labels[best]
                rules = _varied(self._describe(*pairs, self._weights_of(*pairs)))
                found[self._labels.values[label]] = list(itertools.islice(rules, per_label))
            return found

    def to_bytes(self) -> bytes:
        with self._guard:
            labels, repertoire = self._labels, self._repertoire
            saved = SavedModel(
                v=VERSION,
                method=self.method,
                options=self.options,
                blocks=self._blocks,
                labels=msgspec.json.encode(labels.values),
                by_label=list(map(Packed.of, (labels.counts(), labels.recent, labels.prior))),
                seen=labels.totals.seen,
                leader=labels.totals.leader,
                conditions=repertoire.conditions,
                cuts=repertoire.cuts,
                minorities=repertoire.minorities,
                kinds=repertoire.vocabulary.kinds,
                features=list(repertoire.vocabulary.ids),
                pending=self._pending,
                tables=[list(map(Packed.of, rules)) for rules in self._tables],
                arrays={name: Packed.of(array) for name, array in self._arrays.items()},
            )
            return seal(saved)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """A model that goes on exactly as the saved one would. Raises ValueError if damaged."""
        saved = unseal(data, SavedModel, VERSION, "the model")
        if saved.method != cls.method:
            raise ValueError(f"the saved model is {saved.method}, not {cls.method}")
        model = cls(**msgspec.structs.asdict(saved.options))
        model._blocks, model._pending = saved.blocks, saved.pending
        model._tables = [Rules(*map(Packed.unpack, columns)) for columns in saved.tables]
        model._arrays = {name: array.unpack() for name, array in saved.arrays.items()}
        labels, repertoire = model._labels, model._repertoire
        labels.replace(msgspec.json.decode(saved.labels), *map(Packed.unpack, saved.by_label))
        labels.totals.seen, labels.totals.leader = saved.seen, saved.leader
        repertoire.conditions, repertoire.cuts = saved.conditions, saved.cuts
        repertoire.minorities = saved.minorities
        repertoire.start_vocabulary(saved.kinds, saved.features)
        model._prepare(repertoire.index())
        return model

    def __reduce__(self) -> tuple[Any, tuple[bytes]]:
        return type(self).from_bytes, (self.to_bytes(),)

    def _process(
        self, pairs: Iterator[tuple[Record, Label]], *, predicting: bool, learning: bool = True
    ) -> list[Prediction]:
        predictions: list[Prediction] = []
        with self._guard as guard:
            guard.torn, full = learning, True
            while full:
                run: list[bytes] = []
                # A run never passes a block's end, after which ids and rules are different.
                room = min(RUN, self.options.block_size - len(self._pending))
                try:
                    run.extend(itertools.starmap(self._encode, itertools.islice(pairs, room)))
                except Exception:  # the records before a bad one count, as they would one by one
                    self._run(np.frombuffer(b"".join(run), CELL), len(run), False)
                    guard.torn = False
                    raise
                self._run(np.frombuffer(b"".join(run), CELL), len(run), predicting)
                if predicting:
                    predictions += self._predictions(len(run))
                self._end_block_if_full()
                full = len(run) == room
            guard.torn = False
        return predictions

    def _encode(self, record: Record, label: Label) -> bytes:
        """A record's cells. If it has a label, it joins the block."""
        encode = self._repertoire.encode
        known = self._labels.ids.get(label) if type(label) is str else None
        if known is not None:
            cells = encode(record, True) + end_cell(known)
        elif (label := scalar(label, "a label")) is not None:
            cells = encode(record, True) + end_cell(self._labels.id_of(label))
        else:
            return encode(record, False) + _UNLABELLED
        self._pending.append(cells)
        return cells

    def _end_block_if_full(self) -> None:
        if len(self._pending) < self.options.block_size:
            return
        cells = np.frombuffer(bytearray().join(self._pending), CELL)
        self._pending, self._blocks = [], self._blocks + 1
        ends, repertoire = cells["feature"] == END, self._repertoire
        labels = cells["number"][ends] = self._settle_classes(cells["number"][ends].astype(int))
        is_rare = rare_classes(self._labels.prior) & (self.options.support != "stream")
        self._renumber(
            repertoire.widen(cells, labels, is_rare, self._least_count, self._discretise)
        )
        self._mine(Block(self._blocks, cells, labels, self._labels.classes, repertoire.index()))
        used = np.zeros(len(repertoire.conditions), np.bool_)
        for rules in self._tables:
            used[rules.items] = True
        self._renumber(repertoire.narrow(used))
        self._prepare(repertoire.index())

    def _settle_classes(self, ids: Longs) -> Ints:
        """Give new labels their classes, and return the class of each of the block's records."""
        classes, known = self._labels.classes, len(self._labels.values)
        kept = self._labels.settle(ids, self.options.max_classes)
        if known > classes:
            self._keep_classes(kept)
        class_of = np.full(known, len(kept), np.int32)
        class_of[kept] = np.arange(len(kept))
        return class_of[ids]

    def _keep_classes(self, kept: Longs) -> None:
        self._tables = [rules.for_classes(kept) for rules in self._tables]

    def _renumber(self, new_ids: Ints) -> None:
        self._tables = [rules.renumbered(new_ids) for rules in self._tables]

    def _budget(self, per_class: int, most: int) -> int:
        """By default, more classes get more rules."""
        classes = int(np.count_nonzero(self._labels.counts() >= self._least_count))
        return self.options.max_rules or min(per_class * classes, most)

    def _describe(self, numbers: Array, labels: Array, weights: Array | None) -> Iterator[Rule]:
        """Rules as reasons for labels."""
        counts = self._rules.counts.take(numbers, axis=0)
        matched = counts.sum(axis=1)
        confidences = counts[np.arange(len(numbers)), labels] / matched
        distinct, places = np.unique(numbers, return_inverse=True)
        spellings = self._repertoire.spell(self._rules.items.take(distinct, axis=0))
        items = map(spellings.__getitem__, places.tolist())
        figures = [each.tolist() for each in (confidences, matched, weights) if each is not None]
        return map(Rule, items, *figures)

    def _with_fallbacks(self, records: int, explained: Iterator[Prediction]) -> list[Prediction]:
        """The last run's predictions, given those of the records that a rule matched."""
        rules = enumerate(self._answers.rule[:records].tolist())
        return [self._fallback(at) if rule == NO_RULE else next(explained) for at, rule in rules]

    def _fallback(self, record: int) -> Prediction:
        if (label := self._answers.label.item(record)) == NO_LABEL:
            return Prediction(None, None, True)
        return Prediction(self._labels.values[label], self._answers.confidence.item(record), True)

    def _weights_of(self, numbers: Array, labels: Array) -> Array | None:
        return None

    @abc.abstractmethod
    def _first_arrays(self) -> dict[str, Array]:
        """The state that is particular to the method, by the names that it is saved under."""

    @property
    @abc.abstractmethod
    def _least_count(self) -> int:
        """How many of a block's records a new rule needs."""

    @abc.abstractmethod
    def _discretise(
        self, field: str, numbers: Doubles, labels: Ints, cuts: Cuts | None
    ) -> tuple[Cuts, list[Condition]]: ...

    @abc.abstractmethod
    def _mine(self, block: Block) -> None:
        """Bring the tables up to date with a finished block."""

    @abc.abstractmethod
    def _prepare(self, index: Index) -> None:
        """Get ready to predict by the tables, whether at the start of a block or restored."""

    @abc.abstractmethod
    def _run(self, cells: Cells, records: int, predicting: bool) -> None:
        """For each record in turn, give the answer if `predicting`, and then take its label."""

    @abc.abstractmethod
    def _predictions(self, records: int) -> list[Prediction]:
        """The answers of the last run."""

    @abc.abstractmethod
    def _shares(self) -> Doubles:
        """Each class's probability, after a run of one record that a rule matched."""

    @abc.abstractmethod
    def _by_strength(self) -> tuple[Array, Array]:
        """The numbers of the rules, the strongest first, and the class that each is for."""


def _varied(rules: Iterable[Rule]) -> Iterator[Rule]:
    earlier: list[set[str]] = []
    for rule in rules:
        items = set(rule.items)
        if all(2 * len(items & other) <= min(len(items), len(other)) for other in earlier):
            earlier.append(items)
            yield rule
