"""The conditions that a model's rules can use, and how they change from block to block."""

import itertools
from collections.abc import Callable, Iterable, Mapping

import numpy as np

from itemstream.classify.conditions import ALWAYS, Condition, Index, having, in_order
from itemstream.classify.cuts import Cuts
from itemstream.classify.features import END, Cells, Feature, Record, Vocabulary
from itemstream.classify.minority import Minority
from itemstream.classify.options import Options
from itemstream.classify.row import KnownCells, Row
from itemstream.kernels.structs import Array, Doubles, Ints, IntTable

Discretiser = Callable[[str, Doubles, Ints, Cuts | None], tuple[Cuts, list[Condition]]]
"""From a field's name, numbers, labels and cuts so far, to its cuts and conditions now."""


class Repertoire:
    """Methods that change the conditions return each old id's new id.

    Conditions are always sorted, so the order of a rule's items, and of rules, never changes.
    """

    def __init__(self, options: Options) -> None:
        self.conditions = in_order([])
        self.cuts: dict[str, Cuts] = {}
        self.minorities: dict[str, Minority] = {}
        self._options = options
        self._present: set[str] = set()  # the fields of the last block
        self.start_vocabulary({}, [])

    def start_vocabulary(self, kinds: Mapping[str, bool], features: Iterable[Feature]) -> None:
        self.vocabulary = Vocabulary(self._options, kinds, features)
        self._known = [KnownCells(self.vocabulary.cell_of, learning=each) for each in (False, True)]

    def encode(self, record: Record, learning: bool) -> bytes:
        if type(record) is Row:
            return b"".join(map(self._known[learning].__getitem__, record.pairs))
        return self.vocabulary.encode(record, learning)

    def index(self) -> Index:
        return Index(self.conditions, self.vocabulary.ids)

    def spell(self, items: IntTable) -> list[tuple[str, ...]]:
        conditions = self.conditions
        return [
            tuple([conditions[item].text for item in row if item != ALWAYS])
            for row in items.tolist()
        ]

    def widen(
        self, cells: Cells, labels: Ints, is_rare: Array, least_count: int, discretise: Discretiser
    ) -> Ints:
        """Add a block's nominal values that occur often enough, and its numeric fields' ranges."""
        self.vocabulary.settle(cells)
        conditions = list(self.conditions)
        self._present = set()
        records = np.cumsum(cells["feature"] == END)
        for feature, rows in self._group(cells):
            field = feature.field
            self._present.add(field)
            if not feature.value:
                sample = cells["number"][rows], labels[records[rows]]
                self.cuts[field], ranges = discretise(field, *sample, self.cuts.get(field))
                conditions += ranges + self._for_minority(field, sample[0], is_rare[sample[1]])
            elif len(rows) >= least_count:
                conditions.append(having(feature))
        return self._replace(conditions)

    def narrow(self, used: Array) -> Ints:
        """Keep the conditions that are flagged, and start the next block's vocabulary."""
        new_ids = self._replace(itertools.compress(self.conditions, used.tolist()))
        features = [condition.feature for condition in self.conditions[1:]]
        # A field that is in neither the block nor a rule is forgotten: names can be endless too.
        fields = self._present | {feature.field for feature in features}
        self.cuts = {name: cuts for name, cuts in self.cuts.items() if name in fields}
        self.minorities = {name: each for name, each in self.minorities.items() if name in fields}
        kinds = {name: kind for name, kind in self.vocabulary.kinds.items() if name in fields}
        self.start_vocabulary(kinds, features)
        return new_ids

    def _for_minority(self, field: str, numbers: Doubles, is_rare: Array) -> list[Condition]:
        if not is_rare.any():
            return []
        self.minorities[field] = self.minorities.get(field, Minority()).updated(numbers, is_rare)
        return self.minorities[field].conditions(field)

    def _group(self, cells: Cells) -> Iterable[tuple[Feature, Array]]:
        """Each feature that occurs, with the indices of its cells."""
        ids = cells["feature"] - END
        # numpy sorts 16-bit numbers in linear time.
        order = np.argsort(ids.astype(np.min_scalar_type(ids.max())), kind="stable")
        spans = itertools.pairwise(np.bincount(ids).cumsum().tolist())
        for feature, (start, stop) in zip(self.vocabulary.ids, spans, strict=False):
            if start < stop:
                yield feature, order[start:stop]

    def _replace(self, conditions: Iterable[Condition]) -> Ints:
        old, self.conditions = self.conditions, in_order(conditions)
        ids = dict(zip(self.conditions, itertools.count()))
        return np.array([ids.get(condition, ALWAYS) for condition in old], np.int32)
