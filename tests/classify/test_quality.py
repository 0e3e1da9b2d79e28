"""How well the classifiers predict, with their default settings."""

import itertools
import math
import random
import statistics
import subprocess
import sys

import pytest

import labelled
from itemstream import ACDS, WeightedRules
from itemstream.traffic.groceries import grocery_orders

both = pytest.mark.parametrize("kind", [ACDS, WeightedRules])

# The best of River 0.28's Hoeffding tree, adaptive tree and adaptive forest, at their defaults.
RIVER = {
    "adult": 84.0,
    "pendigits": 80.1,
    "letter": 64.3,
    "mushroom": 99.96,
    "nursery": 90.9,
    "krkopt": 37.9,
    "electricity": 85.4,
}


def test_the_seven_sets(data):
    scores = {ACDS: {}, WeightedRules: {}}
    for name in RIVER:
        records, labels = labelled.read_set(data / "labelled" / f"{name}.csv")
        for kind, each in scores.items():
            each[name] = 100 * labelled.accuracy(labelled.guesses(kind(), records, labels), labels)
    assert statistics.mean(scores[ACDS].values()) >= 76
    assert statistics.mean(scores[WeightedRules].values()) >= 89
    assert [name for name, best in RIVER.items() if scores[WeightedRules][name] < best - 0.2] == []


@both
@pytest.mark.parametrize("mix", ["abcd", "aaaaaaabbb"])
def test_shuffled_labels_score_at_chance(kind, mix):
    records, _ = labelled.mixed(0, 21_000)
    labels = list(mix) * (21_000 // len(mix))
    random.Random(0).shuffle(labels)
    score = labelled.accuracy(labelled.guesses(kind(), records, labels), labels)
    assert score == pytest.approx(mix.count("a") / len(mix), abs=0.025)


@both
@pytest.mark.parametrize("form", labelled.RARE_FORMS)
@pytest.mark.parametrize("seed", range(10, 13))
def test_a_rare_class_that_two_items_define_is_found(kind, form, seed):
    """A threshold takes more examples to find than a value."""
    records, labels = labelled.rare_pair(seed, 80_000 if "tail" in form else 20_000, form)
    pairs = list(zip(labelled.guesses(kind(), records, labels), labels, strict=True))[1000:]
    found = pairs.count(("fraud", "fraud"))
    assert found >= 0.9 * (found + pairs.count(("fine", "fraud")))
    assert found >= 0.9 * (found + pairs.count(("fraud", "fine")))


def test_the_rare_rule_is_the_strongest_and_the_papers_support_would_lose_it():
    records, labels = labelled.rare_pair(0, 10_000, "baskets")
    ours, papers = ACDS(), ACDS(support="stream")
    for model in (ours, papers):
        model.learn_many(records, labels)
    assert ours.strongest_rules()["fraud"][0].items == ("card:5", "country:2")
    assert "fraud" not in papers.strongest_rules()


@both
def test_half_of_a_rule_does_not_stand_in_for_the_whole(kind):
    orders = list(itertools.islice(grocery_orders(5000), 15_000))
    baskets, labels = ([order[key] for order in orders] for key in ("items", "occasion"))
    assert labelled.accuracy(labelled.guesses(kind(), baskets, labels), labels, 5000) > 0.92


def test_weighted_rules_follow_a_change_of_concept():
    chance = random.Random(0)
    records = [{"x": chance.random(), "y": chance.random()} for _ in range(16_000)]
    labels = [each["x" if n < 10_000 else "y"] > 0.5 for n, each in enumerate(records)]
    guesses = labelled.guesses(WeightedRules(), records, labels)
    assert labelled.accuracy(guesses, labels, 12_000) > 0.95


def test_the_weights_in_a_reason_add_up_to_its_confidence():
    """With two classes, each rule's weights are equal and opposite."""
    records, labels = labelled.mixed(0, 3000)
    for each in WeightedRules().predict_then_learn(records, [y == "big" for y in labels])[1000:]:
        weights = [rule.weight for rule in each.rules]
        assert weights == sorted(weights, reverse=True)
        total = sum(weights) + each.other_weight
        assert each.confidence == pytest.approx(1 / (1 + math.exp(-2 * total)), abs=1e-4)


@pytest.mark.parametrize("method", ["ac-ds", "weighted"])
def test_nothing_is_left_to_compile_once_a_worker_has_joined_its_group(method):
    program = f"""
import labelled
from itemstream.classify.methods import MODELS, compile_kernels
from itemstream.kernels.jit import native
compile_kernels({method!r})
before = native.cache_info().misses
MODELS[{method!r}](block_size=200).predict_then_learn(*labelled.mixed(0, 900))
assert native.cache_info().misses == before
"""
    subprocess.run(
        [sys.executable, "-c", program], cwd=labelled.__file__.rpartition("/")[0], check=True
    )
