"""Random and damaged records give what the docs say, or a RecordError, and nothing else."""

import json
import random
from decimal import Decimal

import msgspec
import pytest

from itemstream.records.decode import Decoder
from itemstream.records.rejection import RecordError
from itemstream.settings import InputSettings

KEYS = ["items", "a", "b", "größe", "label", "id"]
PLAIN = [
    None,
    "",
    "x",
    "007",
    "é\U0001f600",
    '"[{\\',
    "a,b",
    True,
    False,
    0,
    7,
    7.0,
    -2.5,
    1e22,
    10**30,
]
NOISE = [
    *(b'{}[]",:\\\0\xff\xed\xa0\x80'[n : n + 1] for n in range(13)),
    *(b"NaN", b"-Infinity", b"1e999999", b"9" * 5000, b"\\ud800", b"\xef\xbb\xbf", b"[" * 500),
]
SETTINGS = [
    {},
    {"items": "a[].b", "fields": ("größe", "a.a", "b[].a[].b")},
    {"items": "[].a", "exclude": ("x", 7), "bins": {"b": (0, 7.5)}},
    {"items": "", "fields": ("*",), "max_items": 6, "max_depth": 3, "max_item_length": 12},
    {"delimiter": ",", "max_record_bytes": 60},
    {"format": "text", "delimiter": ","},
    {"format": "text", "max_items": 3, "max_item_length": 9},
]


def any_value(chance, depth=4):
    kind = chance.random() if depth else 1
    if kind < 0.35:
        return {
            key: any_value(chance, depth - 1) for key in chance.sample(KEYS, chance.randint(0, 4))
        }
    if kind < 0.6:
        return [
            any_value(chance, chance.choice([0, depth - 1])) for _ in range(chance.randint(0, 3))
        ]
    return chance.choice(PLAIN)


def damaged(chance, value):
    for _ in range(chance.randint(0, 2)):
        at = chance.randint(0, len(value))
        value = value[:at] + chance.choice([b"", *NOISE]) + value[at + chance.randint(0, 3) :]
    return value


@pytest.mark.parametrize("settings", SETTINGS, ids=range(len(SETTINGS)))
def test_any_bytes_give_items_within_the_limits_or_a_rejection(settings):
    chance, settings = random.Random(str(settings)), InputSettings(**settings)
    decoder, accepted = Decoder(settings, "label", room=300), 0
    for _ in range(5000):
        value = damaged(chance, json.dumps(any_value(chance), ensure_ascii=False).encode())
        assert all(type(path) is str for path in decoder.paths_in(value))
        try:
            items, example = decoder.decode(value)
        except RecordError:
            continue
        accepted += 1
        assert len(items) <= settings.max_items
        assert all(0 < len(item) <= settings.max_item_length for item in items)
        assert len(msgspec.json.encode(set(items))) <= 300
        assert not settings.excluded().intersection(items)
        msgspec.json.encode(example)
    assert accepted > 100


@pytest.mark.parametrize("settings", SETTINGS, ids=range(len(SETTINGS)))
def test_what_a_record_gives_does_not_depend_on_its_batch(settings):
    chance = random.Random(str(settings))
    decoder = Decoder(InputSettings(**settings), "label", room=300)
    values = [damaged(chance, json.dumps(any_value(chance)).encode()) for _ in range(2000)]
    baskets, examples, errors = decoder.decode_all(values)
    assert 0 < len(errors) < len(values)
    for at, value in enumerate(values):
        alone = decoder.decode_all([value])
        assert [baskets[at]] == alone.baskets
        assert repr(errors.get(at)) == repr(alone.errors.get(0))
        assert at in errors or examples[at : at + 1] == alone.examples


def values_at(value, steps):
    if not steps:
        return value if isinstance(value, list) else [value]
    if steps[0] == "[]":
        elements = value if isinstance(value, list) else [value] * (value is not None)
        return [found for each in elements for found in values_at(each, steps[1:])]
    return (
        values_at(value[steps[0]], steps[1:]) if type(value) is dict and steps[0] in value else []
    )


def spelt(value):
    if isinstance(value, bool | str):
        return json.dumps(value) if isinstance(value, bool) else value
    whole = Decimal(str(value)) == int(value)
    return str(int(value)) if whole else str(value)


def depth_of(value):
    inner = (
        value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    )
    return 0 if inner is None else 1 + max(map(depth_of, inner), default=0)


@pytest.mark.parametrize("path", ["a", "a.b", "a[].b", "a[].b[].größe", "größe[]", "a[][].b"])
def test_a_field_gives_the_values_that_a_plain_walk_finds(path):
    chance, steps = random.Random(path), path.replace("[]", ".[]").split(".")
    decode, fruitful = Decoder(InputSettings(items="", fields=(path,), max_depth=5)).decode, 0
    for _ in range(3000):
        record = {key: any_value(chance, 5) for key in chance.sample(KEYS, 4)}
        values = [each for each in values_at(record, steps) if each is not None and each != ""]
        try:
            found = set(decode(json.dumps(record).encode())[0])
        except RecordError as error:
            found = set() if error.cause == "missing-path" else error.cause
        if depth_of(record) > 5:
            assert found == "too-deep"
        elif any(isinstance(each, dict | list) for each in values):
            assert found == "bad-item"
        else:
            assert found == {f"{path}={spelt(each)}" for each in values}
            fruitful += bool(found)
    assert fruitful
