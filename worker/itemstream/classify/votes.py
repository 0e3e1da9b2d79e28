"""How weighted rules vote on a record, and learn from its label.

Each rule has two sets of weights, one for each class in each. The first set learns quickly and the
second slowly, and whichever has been wrong less often of late gives the answer.
"""

import math

import numpy as np

from itemstream.classify.answers import NO_RULE, Answers, fall_back
from itemstream.classify.conditions import Index, mark, matching
from itemstream.classify.features import Cells
from itemstream.classify.labels import NO_LABEL, Totals, count_label
from itemstream.kernels.bits import clear, lowest_bit
from itemstream.kernels.jit import inline_kernel, kernel
from itemstream.kernels.structs import (
    Bytes,
    Doubles,
    Floats,
    FloatTable,
    Ints,
    IntTable,
    Struct,
    Words,
)

SETS = 2
LISTED = 3  # rules in an explanation

_RATES = (1.0, 0.085)
_ERROR_FADING = 0.999
_LEAST_ERROR = 0.01  # squared; a prediction closer than this teaches nothing
_SURE = 0.7


class Votes(Struct):
    index: Index
    totals: Totals
    answers: Answers
    classes: int
    items: IntTable
    weights: FloatTable  # by rule: the first set and then the second
    effort: FloatTable  # by rule and set: the squared errors that it has learned from
    pace: Floats  # by rule: a factor on its steps
    errors: Doubles  # by set
    doubted: Bytes  # by labelled record of the block: whether its label got less than _SURE
    filled: int  # how many of those there are
    # By record of the run: its strongest rules, and their weights followed by that of the rest.
    reasons: IntTable
    reason_weights: FloatTable
    # For up to 64 records at a time: by condition, which meet it; by record, its rules and label.
    words: Words
    fired_for: Words  # the `words` that `fired` was made from
    fired: IntTable
    fired_count: Ints
    labels: Ints
    chances: Floats  # by set and class, for the record in hand


def vote(votes: Votes, cells: Cells, records: int, predicting: int) -> None:
    cell = 0
    for first in range(0, records, 64):
        count = min(64, records - first)
        cell = _fire(votes, cells, cell, count)
        for bit in range(count):
            fired, label = votes.fired[bit, : votes.fired_count[bit]], votes.labels[bit]
            fall_back(votes.answers, first + bit, votes.totals)
            _weigh(votes, fired)
            if predicting and len(fired):
                _explain(votes, first + bit, fired)
            if label != NO_LABEL:
                count_label(votes.totals, label)
                _score(votes, label)
                _learn(votes, fired, label)


def rehearse(votes: Votes, cells: Cells, records: int) -> None:
    """Learn from a block once more, so that the rules just grown from it get their weights."""
    cell = 0
    for first in range(0, records, 64):
        count = min(64, records - first)
        cell = _fire(votes, cells, cell, count)
        for bit in range(count):
            fired = votes.fired[bit, : votes.fired_count[bit]]
            _weigh(votes, fired)
            _learn(votes, fired, votes.labels[bit])


@kernel
def _fire(votes: Votes, cells: Cells, cell: int, count: int) -> int:
    """List the rules that match each of the next records, and return the cell after them."""
    clear(votes.words)
    for bit in range(count):
        cell = mark(votes.index, cells, cell, votes.words, bit)
        votes.labels[bit] = cells[cell]["number"]
        cell += 1
    # `learn_one` mostly follows `predict_one` with the same record.
    changed = False
    for item in range(len(votes.words)):
        changed |= votes.words[item] != votes.fired_for[item]
        votes.fired_for[item] = votes.words[item]
    if changed:
        _list_rules(votes, count)
    return cell


@kernel
def _list_rules(votes: Votes, count: int) -> None:
    for record in range(count):
        votes.fired_count[record] = 0
    for rule in range(len(votes.items)):
        matched = matching(votes.items, rule, votes.words)
        while matched:
            bit = np.uint64(lowest_bit(matched))
            votes.fired[bit, np.uint32(votes.fired_count[bit])] = rule
            votes.fired_count[bit] += 1
            matched &= matched - 1


@kernel
def _weigh(votes: Votes, fired: Ints) -> None:
    """Make `chances` the softmax of the summed weights, in each set."""
    chances, classes = votes.chances, votes.classes
    for column in range(len(chances)):
        chances[column] = 0
    for rule in fired:
        for column in range(len(chances)):
            chances[column] += votes.weights[np.uint32(rule), column]
    for start in range(0, len(chances), max(1, classes)):
        scores = chances[start : start + classes]
        highest, total = scores[_likeliest(scores)], np.float32(0)
        for label in range(classes):
            scores[label] = math.exp(scores[label] - highest)
            total += scores[label]
        for label in range(classes):
            scores[label] /= total


@kernel
def _explain(votes: Votes, record: int, fired: Ints) -> None:
    start = _leading_set(votes) * votes.classes
    label = _likeliest(votes.chances[start : start + votes.classes])
    reasons, weights = votes.reasons[record], votes.reason_weights[record]
    for place in range(LISTED):
        reasons[place], weights[place] = NO_RULE, -np.inf
    rest = 0.0
    for rule in fired:
        weight = votes.weights[np.uint32(rule), np.uint64(start + label)]
        rest += weight
        # An insertion sort, into a list whose weakest falls off the end.
        place = LISTED
        while place and weight > weights[place - 1]:
            reasons[place], weights[place] = reasons[place - 1], weights[place - 1]
            place -= 1
        if place < LISTED:
            reasons[place], weights[place] = rule, weight
    for place in range(min(LISTED, len(fired))):
        rest -= weights[place]
    weights[LISTED] = rest
    answers = votes.answers
    answers.label[record], answers.rule[record] = label, reasons[0]
    answers.confidence[record] = votes.chances[start + label]


@kernel
def _score(votes: Votes, label: int) -> None:
    """A label that has no class until the block ends counts as doubted, and as no set's error."""
    classes = votes.classes
    known = label < classes
    votes.doubted[votes.filled] = (
        not known or votes.chances[_leading_set(votes) * classes + label] < _SURE
    )
    votes.filled += 1
    for number in range(SETS if known else 0):
        wrong = _likeliest(votes.chances[number * classes : (number + 1) * classes]) != label
        votes.errors[number] = _ERROR_FADING * votes.errors[number] + wrong


@kernel
def _learn(votes: Votes, fired: Ints, label: int) -> None:
    """One step of AdaGrad on the log loss. The more rules take part, the shorter each one's."""
    classes = votes.classes
    for number in range(SETS if label < classes else 0):
        start = np.uint64(number * classes)
        slope = votes.chances[number * classes : (number + 1) * classes]
        slope[label] -= 1
        error = np.float32(0)
        for each in slope:
            error += each * each
        if error < _LEAST_ERROR:
            continue
        rate = np.float32(_RATES[number] / math.sqrt(len(fired) + 10))
        for each in fired:
            rule = np.uint32(each)
            votes.effort[rule, number] += error
            step = rate * votes.pace[rule] / np.sqrt(np.float32(1) + votes.effort[rule, number])
            for column in range(classes):
                votes.weights[rule, start + np.uint64(column)] -= step * slope[column]


@inline_kernel
def _leading_set(votes: Votes) -> int:
    return int(votes.errors[1] < votes.errors[0])


@inline_kernel
def _likeliest(scores: Floats) -> int:
    best = 0
    for label in range(1, len(scores)):
        if scores[label] > scores[best]:
            best = label
    return best
