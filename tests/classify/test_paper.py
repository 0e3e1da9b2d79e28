"""With the paper's settings, ACDS is the paper's algorithm."""

import random

import numpy as np
import pytest

import labelled
from itemstream import ACDS
from itemstream.classify.cuts import entropy_cuts, even_cuts
from oracles.acds_paper import PaperACDS, fayyad_irani


def check_against_paper(records, labels, block_size, min_support):
    model = ACDS(support="stream", block_size=block_size, min_support=min_support)
    paper = PaperACDS(block_size, min_support)
    for record, label in zip(records, labels, strict=True):
        (ours,) = model.predict_then_learn([record], [label])
        rules = [(rule.items, rule.count) for rule in ours.rules]
        assert (ours.label, ours.confidence, rules) == paper.predict(record)
        assert ours.fallback == (not rules)
        paper.learn(record, label)
        assert model.rule_count == len(paper.memory)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("block_size", "min_support"), [(25, 0.28), (40, 0.05), (130, 0.02)])
def test_mixed_fields_give_the_literal_versions_predictions(seed, block_size, min_support):
    check_against_paper(*labelled.mixed(seed, 600), block_size, min_support)


@pytest.mark.parametrize("seed", range(20))
def test_labels_that_swap_give_the_literal_versions_predictions(seed):
    """An entry can then outlive its subsets, or be born again."""
    chance, records, labels = random.Random(seed), [], []
    for number in range(300):
        records.append({f: chance.choice("xy") for f in "abcde" if chance.random() < 0.9})
        wanted = records[-1].get("a") == "xy"[number // 50 % 2]
        labels.append("p" if wanted else chance.choice("pqqr"))
    check_against_paper(records, labels, chance.choice([1, 7, 10, 20]), chance.choice([0.1, 0.2]))


@pytest.mark.parametrize("seed", range(40))
def test_entropy_cuts_match_the_plain_version(seed):
    chance = random.Random(seed)
    numbers = [chance.randrange(40) / 2 for _ in range(chance.randint(1, 200))]
    labels = [int(x) // 5 % 3 if chance.random() < 0.85 else chance.randrange(4) for x in numbers]
    expected = fayyad_irani(sorted(zip(numbers, labels, strict=True)))
    assert entropy_cuts(np.array(numbers), np.array(labels)) == expected


@pytest.mark.parametrize("pair", [(1.0, np.nextafter(1, 2)), (-1.7e308, 1.7e308), (0.0, 5e-324)])
def test_a_cut_parts_any_two_numbers(pair):
    (cut,) = even_cuts(np.array(pair), 31)
    assert pair[0] <= cut < pair[1]
