"""What both classifiers promise."""

import copy
import enum
import itertools
import pickle
import random
import re
from decimal import Decimal
from unittest import mock

import numpy as np
import pytest

import labelled
from itemstream import ACDS, Prediction, WeightedRules
from itemstream.classify.row import Row

pytestmark = pytest.mark.parametrize("kind", [ACDS, WeightedRules])


def untidy(seed, count):
    """Baskets beside fields, numbers as text, stray words, unlabelled records and junk labels."""
    chance = random.Random(seed)
    records, labels = labelled.mixed(seed, count)
    for number, record in enumerate(records):
        record["items"] = chance.sample(["tea", "jam", "egg", f"once{number}"], 2)
        if number > 100 and chance.random() < 0.2:
            record["size"] = chance.choice(["7", "huge", None, float("nan"), [1, 9], 10**400])
        if chance.random() < 0.2:
            labels[number] = chance.choice([None, "", f"junk{number}"])
    return records, labels


def holds(record, item):
    if match := re.fullmatch(r"(?:([\d.]+)<)?(size|price|speed)(<=|>|=)([\d.]+)", item):
        low, field, sign, bound = match.groups()
        value, bound = record.get(field), float(bound)
        if value is None or value <= float(low or "-inf"):
            return False
        return {"<=": value <= bound, ">": value > bound, "=": value == bound}[sign]
    field, value = item.split("=")
    return record.get(field) == value


@pytest.mark.parametrize("seed", range(4))
def test_results_do_not_depend_on_batches_field_order_repeats_or_being_saved(kind, seed):
    records, labels = untidy(seed, 2600)
    options = {"block_size": (70, 100, 333, 1100)[seed], "max_classes": 6, "max_rules": 150}
    expected = kind(**options).predict_then_learn(records, labels)
    assert sum(not each.fallback for each in expected) > 900

    chance, model, actual = random.Random(seed), kind(**options), []
    shuffled = [dict(chance.sample(list(each.items()), len(each))) for each in records]
    shuffled = [each | {"items": each["items"] * 2} for each in shuffled]
    while (start := len(actual)) < len(records):
        stop = start + chance.choice([0, 1, 1, 2, 63, 65, 150])
        model.explain_many(chance.sample(shuffled, 3))
        if stop == start + 1:
            actual.append(model.explain_one(shuffled[start]))
            assert model.predict_one(shuffled[start]) == actual[-1].label
            model.learn_one(shuffled[start], labels[start])
        else:
            actual += model.predict_then_learn(shuffled[start:stop], labels[start:stop])
        model = chance.choice([model, kind.from_bytes(model.to_bytes())])
    assert actual == expected


def test_a_row_means_what_its_dict_does(kind):
    chance, names = random.Random(0), ("size", "colour", "code")
    sizes, colours = [*range(40), "7", "huge", 10**400], ["red", "a=b", "7", 7]
    rows = [(chance.choice(sizes), chance.choice(colours), n // 50) for n in range(1500)]
    labels = [chance.choice([None, *[f"{row[1]}{row[0] in range(20)}"] * 4]) for row in rows]
    dicts = [{name: str(value) for name, value in zip(names, row, strict=True)} for row in rows]
    by_dict, by_row = (kind(block_size=200, numeric=["size"]) for _ in range(2))
    expected = by_dict.predict_then_learn(dicts, labels)
    rows = [Row(list(map("=".join, each.items()))) for each in dicts]
    assert by_row.predict_then_learn(rows, labels) == expected
    assert sum(not each.fallback for each in expected) > 1000


def test_learning_alone_gives_the_same_model_and_it_can_be_pickled(kind):
    records, labels = untidy(0, 750)
    silent, talking = kind(block_size=100), kind(block_size=100)
    silent.learn_many(iter(records), iter(labels))
    talking.predict_then_learn(records, labels)
    for model in (silent, copy.deepcopy(silent), pickle.loads(pickle.dumps(silent))):
        assert model.explain_many(records) == talking.explain_many(records)
        assert model.predict_many(records[:9]) == list(map(talking.predict_one, records[:9]))


def test_a_prediction_never_depends_on_its_own_label(kind):
    records, labels = labelled.mixed(1, 300)
    for place in (0, 99, 100, 199, 250):
        models = kind(block_size=100), kind(block_size=100)
        first, second = (
            model.predict_then_learn(records[: place + 1], [*labels[:place], label])
            for model, label in zip(models, ("big", "unheard of"), strict=True)
        )
        assert first == second


def test_reasons_match_the_record_and_their_figures_are_true(kind):
    records, labels = labelled.mixed(2, 1300)
    predictions = kind(block_size=100).predict_then_learn(records, labels)
    for place in range(100, 1300, 7):
        prediction = predictions[place]
        assert prediction.fallback == (not prediction.rules)
        for rule in prediction.rules:
            assert list(rule.items) == sorted(rule.items)
            matches = [
                all(holds(each, item) for item in rule.items) for each in records[: place + 1]
            ]
            assert matches[place]
            # A rule has been counted from the start of some block to the end of the last.
            end = place // 100 * 100
            spans = (
                list(itertools.compress(labels[start:end], matches[start:end]))
                for start in range(0, end, 100)
            )
            assert (rule.count, round(rule.confidence * rule.count)) in [
                (len(span), span.count(prediction.label)) for span in spans
            ]


def test_the_answer_is_none_and_then_the_commonest_label_until_there_are_rules(kind):
    model = kind()
    assert (model.predict_one({"a": 1}), model.predict_proba_one({"a": 1})) == (None, {})
    assert model.predict_then_learn([["a"]] * 5, [None, "x", "y", "y", "y"]) == [
        Prediction(None, None, True),
        Prediction(None, None, True),
        Prediction("x", 1.0, True),
        Prediction("x", 0.5, True),
        Prediction("y", 2 / 3, True),
    ]
    assert model.predict_proba_one([]) == {"x": 0.25, "y": 0.75}
    assert (model.learned, model.rule_count, model.strongest_rules()) == (4, 0, {})


def test_probabilities_agree_with_the_prediction(kind):
    records, labels = labelled.mixed(3, 600)
    model = kind(block_size=200)
    model.learn_many(records, labels)
    for record in records[-50:]:
        shares, prediction = model.predict_proba_one(record), model.explain_one(record)
        assert sum(shares.values()) == pytest.approx(1)
        assert shares[prediction.label] == max(shares.values()) == prediction.confidence


def test_a_late_field_value_and_class_are_learned(kind):
    chance, model = random.Random(0), kind(block_size=200)
    model.learn_many([{"a": "p"}, {"a": "q"}] * 500, ["p", "q"] * 500)
    model.learn_many([{"a": "p"}] * 198 + [{"heat": 1}, {"heat": 2}], ["p"] * 198 + ["cold"] * 2)
    heats = [chance.uniform(0, 100) for _ in range(600)]
    model.learn_many([{"heat": h} for h in heats], ["hot" if h > 60 else "cold" for h in heats])
    model.learn_many([{"a": "r"}] * 200, ["r"] * 200)
    records = [{"heat": 90.5}, {"heat": "30.5"}, {"a": "r"}, {"a": "q"}]
    assert model.predict_many(records) == ["hot", "cold", "r", "q"]


@pytest.mark.parametrize(
    ("values", "options", "numeric"),
    [
        ([10, 20.5], {}, True),
        (["10", "2.05e1"], {}, True),
        ([np.float32(10), np.int8(20)], {}, True),
        ([10, 20, None, "", float("nan")], {}, True),
        ([10, 20, "many"], {}, False),
        (["010", "020"], {}, False),
        ([True, False], {}, False),
        ([10, 20], {"nominal": ["f"]}, False),
        ([10, 20, "many"], {"numeric": ["f"]}, True),
    ],
)
def test_a_field_is_numeric_if_its_first_values_are_all_numbers(kind, values, options, numeric):
    model = kind(block_size=20 * len(values), **options)
    labels = ["low", "high", *["other"] * (len(values) - 2)]
    model.learn_many([{"f": value} for value in values] * 20, labels * 20)
    assert model.predict_many([{"f": value} for value in values[:2]]) == ["low", "high"]
    assert model.explain_one({"f": 21}).fallback != numeric


def test_equal_values_are_one_item_and_labels_come_back_as_given(kind):
    model = kind(block_size=12)
    model.learn_many(
        [[7], [7.0], ["7"], [True], [True], ["true"]] * 2, [1, 1.0, "1", *[False] * 3] * 2
    )
    assert [type(label) for label in model.predict_many([["7"], [True]])] == [int, bool]
    assert model.explain_one({"items": [7]}).rules[0].count == 6
    assert model.explain_one([1]).fallback
    assert model.explain_one({"items": 7}).fallback


def test_endless_labels_values_and_fields_take_bounded_room_and_leave_the_real_classes(kind):
    model, sizes = kind(block_size=100, max_classes=8, max_rules=60), []
    for start in range(0, 12_000, 100):
        for number in range(start, start + 100):
            group = f"{number // 6:05}"
            record = {"id": f"x{group}", f"f{group}": number, "time": number, "items": [group]}
            real = number % 2 and start > 3000
            model.learn_one(record | {"real": "yes"} if real else record, "real" if real else group)
            model.predict_one({f"g{number}": "v", "id": f"y{number}", "time": f"{number}.5"})
        assert model.rule_count <= 60
        sizes.append(len(model.to_bytes()))
    assert max(sizes[80:]) < 1.2 * max(sizes[40:80])
    assert model.predict_one({"real": "yes"}) == "real"


def test_records_without_labels_leave_no_trace(kind):
    model = kind(block_size=50)
    model.learn_many(*labelled.mixed(0, 120))
    model.learn_many([{"idle": n} for n in range(30)], ["x"] * 30)
    before = model.to_bytes()
    model.predict_many({f"f{n}": "a", "colour": f"c{n}", "size": f"{n}.5"} for n in range(500))
    model.predict_one({"idle": 1, "size": 1, "price": 1, "speed": 1})
    assert model.to_bytes() == before
    fields = model._repertoire.vocabulary._fields
    assert len(fields) + sum(len(field.cells) for field in fields.values()) < 30


def test_dense_records_stay_within_the_budget(kind):
    chance, model = random.Random(0), kind(block_size=300, max_rules=400)
    for _ in range(3):
        baskets = [[str(n) for n in range(300) if chance.random() < 0.8] for _ in range(300)]
        model.learn_many(baskets, chance.choices("ab", k=300))
        assert 100 < model.rule_count <= 400


@pytest.mark.parametrize("records", [[{}], [[]], [{"a": 1}], [{"a": "x" * 2000}]])
@pytest.mark.parametrize("block_size", [1, 3])
def test_records_that_say_nothing_give_the_commonest_label(kind, records, block_size):
    model = kind(block_size=block_size)
    model.learn_many(records * 9, ["y"] * 9)
    assert model.predict_many(records) == ["y"]


@pytest.mark.parametrize(
    ("record", "label", "error", "message"),
    [
        ("tea", "y", TypeError, "a dict or a collection"),
        (7, "y", TypeError, "a dict or a collection"),
        ({None: "a"}, "y", TypeError, "name must be a string"),
        (np.ones(3), "y", TypeError, "a dict or a collection"),
        (["caf\udce9"], "y", ValueError, "surrogates"),
        ({"a": {"b": 1}}, "y", TypeError, "a value of 'a' must be"),
        ([["a"]], "y", TypeError, "an item must be"),
        (["a"], ["y"], TypeError, "a label must be"),
        (["a"], "y" * 201, ValueError, "over 200 characters"),
    ],
)
def test_a_bad_record_is_named_and_only_those_before_it_count(kind, record, label, error, message):
    records, labels = labelled.mixed(0, 260)
    model, clean = kind(block_size=100), kind(block_size=100)
    with pytest.raises(error, match=message):
        model.learn_many([*records[:130], record, {}], [*labels[:130], label, "z"])
    clean.learn_many(records[:130], labels[:130])
    rest = records[130:], labels[130:]
    assert model.predict_then_learn(*rest) == clean.predict_then_learn(*rest)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"block_size": 0}, "block_size must be from 1"),
        ({"blocksize": 5}, "unknown field `blocksize`"),
        ({"numeric": "age"}, "`numeric`"),
        ({"numeric": ["a"], "nominal": ["a"]}, "both numeric and nominal"),
        ({"min_support": 5}, "above 0 and at most 1"),
    ],
)
def test_bad_options_are_named(kind, options, message):
    with pytest.raises(ValueError, match=message):
        kind(**options)


def test_damaged_or_foreign_bytes_are_refused(kind):
    data = kind().to_bytes()
    for bad in (b"", data[:-1], data[:40] + b"?" + data[41:]):
        with pytest.raises(ValueError, match="damaged"):
            kind.from_bytes(bad)
    with pytest.raises(ValueError, match="the saved model is"):
        (WeightedRules if kind is ACDS else ACDS).from_bytes(data)


def test_subclasses_and_numpys_types_survive_being_saved(kind):
    answer = enum.Enum("Answer", {"YES": "y", "NO": "n"}, type=str)
    records = [{np.str_("a"): Decimal("1.5"), 0: "p"}, {np.str_("a"): Decimal(9), 0: "q"}] * 20
    model = kind(block_size=np.int64(10))
    model.learn_many(records, [answer.YES, answer.NO] * 20)
    model = kind.from_bytes(model.to_bytes())
    model.learn_many(records, [answer.YES, answer.NO] * 20)
    assert model.fields == {"0": "nominal", "a": "numeric"}
    assert list(model.predict_proba_one({"a": 1.5})) == ["y", "n"]


def test_a_rare_class_is_saved_with_the_numbers_that_it_has_had(kind):
    records, labels = labelled.rare_pair(0, 8000, "two tails")
    model = kind()
    model.learn_many(records[:3500], labels[:3500])
    rest = records[3500:], labels[3500:]
    assert copy.copy(model).predict_then_learn(*rest) == model.predict_then_learn(*rest)


def test_long_rules_being_allowed_does_not_waste_the_budget(kind):
    records, labels = labelled.mixed(0, 1500)
    model = kind(block_size=300, max_rules=50, max_items=100)
    assert labelled.accuracy(labelled.guesses(model, records, labels), labels, 300) > 0.65


def test_an_interrupted_model_refuses_to_go_on(kind, monkeypatch):
    model = kind(block_size=2)
    with monkeypatch.context() as patch:
        patch.setattr(kind, "_prepare", mock.Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            model.learn_many([["a"]] * 2, "xy")
    for call in (model.to_bytes, lambda: model.learn_one([], "x"), lambda: model.predict_one([])):
        with pytest.raises(RuntimeError, match="interrupted"):
            call()


def test_an_iterator_that_calls_the_model_gets_an_error_and_not_a_hang(kind):
    model = kind()
    with pytest.raises(RuntimeError, match="iterator"):
        model.learn_many([["a"]], map(model.predict_one, [["a"]]))
    assert model.predict_one(["a"]) is None


def test_one_word_among_numbers_gets_a_warning(kind, caplog):
    kind(block_size=30).learn_many([{"f": n or "-"} for n in range(30)], "xy" * 15)
    assert "field 'f' is taken as nominal" in caplog.text
