"""AC-DS's Rank, and prediction by the first rule that matches."""

import math

import numpy as np

from itemstream.classify.answers import Answers, fall_back
from itemstream.classify.block import Block, count_classes, select
from itemstream.classify.conditions import ALWAYS, Index, mark, matching
from itemstream.classify.features import Cells
from itemstream.classify.labels import NO_LABEL, Totals, count_label
from itemstream.classify.rules import Rules
from itemstream.classify.standard import Standard, strength
from itemstream.kernels.bits import clear, count_common, lowest_bit, narrow
from itemstream.kernels.jit import kernel, native, widen
from itemstream.kernels.structs import (
    Bytes,
    Doubles,
    Ints,
    IntTable,
    Longs,
    LongTable,
    Struct,
    Words,
)

_SOUND, _NEEDLESS = 1, 2

_DOUBT = 20
"""The evidence, in nats, that a rule needs to overturn a class that is nearly the whole stream.

Among thousands of itemsets, some go with a small class by chance.
"""


class Ranking(Struct):
    index: Index
    totals: Totals
    answers: Answers
    items: IntTable  # the best rule first
    label: Ints
    words: Words  # by condition: which of up to 64 records meet it


def rank(entries: Rules, standard: Standard) -> tuple[Longs, Ints]:
    """The entries that may predict, best first, and their classes.

    Ties go to the higher count, and then to the order of `entries`: fewer items, then item order.
    """
    labels, keys = np.empty(entries.size, np.int32), np.empty(entries.size)
    native(_score_all)(standard, entries.counts, labels, keys)
    rows = np.flatnonzero(labels != NO_LABEL)
    rows = rows[np.lexsort((-entries.matched()[rows], -keys[rows]))]
    return rows, labels[rows]


def _score_all(standard: Standard, counts: LongTable, labels: Ints, keys: Doubles) -> None:
    prior = standard.prior
    commonest = prior.argmax()
    for entry in range(len(counts)):
        label, matched = counts[entry, :-1].argmax(), counts[entry].sum()
        count = counts[entry, label]
        labels[entry] = label if 2 * count > matched else NO_LABEL
        keys[entry] = count / matched
        if standard.by_class:
            keys[entry] = strength(standard, widen(label), count, matched)
            if _evidence(count, matched, prior[label]) < _DOUBT * (prior[commonest] - prior[label]):
                labels[entry] = NO_LABEL


@kernel
def _evidence(count: int, matched: int, prior: float) -> float:
    """The log of how much likelier the counts are at the rule's confidence than at the prior."""
    misses, confidence = matched - count, count / matched
    if confidence <= prior:
        return 0.0
    evidence = count * math.log(confidence / prior)
    return evidence + misses * math.log((1 - confidence) / (1 - prior)) if misses else evidence


def vet(block: Block, items: IntTable, labels: Ints) -> Longs:
    """Try ranked rules on the block, drop those that mislead, and put the needless ones last.

    A rule can owe its confidence to records that a better rule takes first. With `pasta + tomatoes`
    ranked above it, `pasta` answers only where there are no tomatoes.
    """
    verdicts, unanswered = np.zeros(len(items), np.uint8), block.sequences[ALWAYS].copy()
    native(_vet_all)(block, items, labels, unanswered, np.zeros(block.classes + 1, int), verdicts)
    return np.concatenate([np.flatnonzero(verdicts == each) for each in (_SOUND, _NEEDLESS)])


def _vet_all(
    block: Block, items: IntTable, labels: Ints, unanswered: Words, counts: Longs, verdicts: Bytes
) -> None:
    for rule in range(len(items)):
        select(block, items[rule])
        if not count_common(block.cover, unanswered):
            # A rule that matches nothing here, as a rare class's may, keeps its place.
            verdicts[rule] = _NEEDLESS if count_common(block.cover, block.cover) else _SOUND
            continue
        narrow(block.cover, unanswered)
        for label in range(len(counts)):
            counts[label] = 0
        count_classes(block, ALWAYS, counts)
        if counts[labels[rule]] == counts[counts.argmax()]:
            verdicts[rule] = _SOUND
            for word in range(len(unanswered)):
                unanswered[word] ^= block.cover[word]


def answer(ranking: Ranking, cells: Cells, records: int, predicting: int) -> None:
    """Rules stay the same throughout a run, so 64 records can be matched at once."""
    cell = 0
    for first in range(0, records, 64):
        clear(ranking.words)
        for bit in range(min(64, records - first)):
            cell = mark(ranking.index, cells, cell, ranking.words, bit)
            fall_back(ranking.answers, first + bit, ranking.totals)
            count_label(ranking.totals, int(cells[cell]["number"]))
            cell += 1
        if predicting:
            _match(ranking, first)


@kernel
def _match(ranking: Ranking, first: int) -> None:
    answers, words = ranking.answers, ranking.words
    for rule in range(len(ranking.items)):
        matched = matching(ranking.items, rule, words)
        if matched:
            words[ALWAYS] ^= np.uint64(matched)  # these records match no later rule
            while matched:
                record = first + lowest_bit(matched)
                answers.rule[record], answers.label[record] = rule, ranking.label[rule]
                matched &= matched - 1
            if not words[ALWAYS]:
                return
