import json

import pytest

from itemstream.records.decode import Decoder
from itemstream.records.paths import place
from itemstream.records.rejection import RecordError
from itemstream.settings import InputSettings


def decode(value, **settings):
    return Decoder(InputSettings(**settings)).decode(value)[0]


@pytest.mark.parametrize(
    ("value", "items"),
    [
        (b'{"id": 1, "items": ["tea", "jam"], "other": {"x": [1e999]}}', ["tea", "jam"]),
        (b'["tea", "007", " spaced "]', ["tea", "007", " spaced "]),
        (b'[7, 7.0, "7", 70e-1, 0.7E1]', ["7"] * 5),
        (b"[1, 2]", ["1", "2"]),
        (b"[2.50, 1e3, -0.0, -0, 1e-7, 0e999999]", ["2.5", "1000", "0", "0", "0.0000001", "0"]),
        (b"[12345678901234567890123, 12345678901234567890123.0]", ["12345678901234567890123"] * 2),
        (b"[0.1000000000000000000000000000000001]", ["0.1000000000000000000000000000000001"]),
        (b'[true, false, null, "", 0]', ["true", "false", "0"]),
        (b'["a", ""]', ["a"]),
        (b"[]", []),
        (b'\xef\xbb\xbf["a"]', ["a"]),
        (b'{"items": null}', []),
        (b'["\\u00e9", "\xc3\xa9"]', ["é", "é"]),
    ],
)
def test_items(value, items):
    assert decode(value) == items


def test_paths_and_fields():
    settings = {"items": "order.skus", "fields": ("order.paid", "country", "tags")}
    record = b'{"order": {"skus": [1], "paid": true}, "country": null, "tags": ["x", 2.0]}'
    assert decode(record, **settings) == ["1", "order.paid=true", "tags=x", "tags=2"]
    assert decode(b'{"country": "PT"}', **settings) == ["country=PT"]


@pytest.mark.parametrize(
    ("value", "cause", "detail"),
    [
        (b"", "malformed", "truncated"),
        (b'{"items": ["a",]}', "malformed", "byte 15"),
        (b"[NaN]", "malformed", "invalid character"),
        (b'"text"', "malformed", "got `str`"),
        (b'["\xff"]', "malformed", "UTF-8"),
        (b'["\\ud800"]', "malformed", "surrogate|truncated"),
        pytest.param(b"[" * 100_000, "too-deep", "over 100 deep", id="deep"),
        pytest.param(b'{"items": [], "x": ' + b'{"x":' * 100_000, "too-deep", "100", id="unused"),
        pytest.param(b"[" + b"1," * 10_000 + b"1]", "too-many-items", "10,000", id="many"),
        pytest.param(b'["' + b"x" * 4097 + b'"]', "item-too-long", "4,096", id="wide"),
        pytest.param(b"[]" + b" " * 2**22, "too-large", "4,194,304 bytes", id="large"),
        pytest.param(b'["' + b'\\"[' * 1_000_000, "malformed", "truncated", id="quotes"),
        (b"\0\0\0\0\7{}", "malformed", "set registry.url"),
        pytest.param(b"[" + b"9" * 5000 + b"]", "malformed", "out of range", id="long"),
        (b'{"basket": ["a"]}', "missing-path", "no 'items'"),
        (b'{"items": "a,b"}', "bad-item", "'items' is not a list"),
        (b'{"items": 0}', "bad-item", "'items' is not a list"),
        (b'{"items": [["a"]]}', "bad-item", "holds a list"),
        (b'[{"sku": 1}]', "bad-item", "holds an object"),
        (b"[1e999999999]", "bad-item", "number beyond"),
        (b"[1e99999999999999999999999]", "bad-item", "number beyond"),
    ],
)
def test_rejections(value, cause, detail):
    with pytest.raises(RecordError, match=detail) as caught:
        decode(value)
    assert caught.value.cause == cause


@pytest.mark.parametrize(
    ("path", "record", "items"),
    [
        ("lines[].sku", {"lines": [{"sku": "a"}, {"qty": 1}, None, {"sku": 7}]}, ["a", "7"]),
        ("lines[].sku", {"lines": {"sku": "a"}}, ["a"]),
        ("lines[].sku", {"lines": []}, []),
        ("lines[].sku", {"lines": None}, []),
        ("lines[].sku", {"lines": [{"SKU": "a"}]}, None),
        (
            "o[].l[].tags",
            {"o": [{"l": [{"tags": ["a", "b"]}]}, {"l": [{"tags": "c"}]}]},
            list("abc"),
        ),
        ("[].sku", [{"sku": "a"}, {"sku": "b"}], ["a", "b"]),
        ("tags[]", {"tags": ["a"]}, ["a"]),
        ("a.b.c", {"a": {"x": 1}, "a.b": {"c": ["x"]}}, ["x"]),
        ("a.b.c", {"a": {"b.c": ["x"]}}, ["x"]),
        ("größe", {"größe": ["x"]}, ["x"]),
        ('say "a"', {'say "a"': ["x"]}, ["x"]),
    ],
)
def test_paths(path, record, items):
    if items is None:
        with pytest.raises(RecordError, match="the record has no"):
            decode(json.dumps(record).encode(), items=path)
    else:
        for each in record, place(path, items):
            assert decode(json.dumps(each).encode(), items=path) == items


def test_all_fields():
    record = b'{"items": ["a"], "n": 1.50, "o": {"t": ["x", "y"], "l": [{"k": 1}], "z": null}}'
    assert decode(record, fields=("*",)) == ["a", "n=1.5", "o.t=x", "o.t=y", "o.l[].k=1"]
    assert decode(b'{"items": 3}', items="", fields=("*",)) == ["items=3"]


@pytest.mark.parametrize(
    ("value", "item"),
    [
        (b"-1e400", "n<0.1"),
        (b"0.09999999999999999999999", "n<0.1"),
        (b"0.1", "0.1<=n<50"),
        (b'"49.99"', "0.1<=n<50"),
        (b"[5e1]", "n>=50"),
        (b'"n/a"', "n=n/a"),
    ],
)
def test_bins_are_exact_and_hold_their_lower_edge(value, item):
    assert decode(b'{"n": %s}' % value, bins={"n": (0.1, 50.0)}) == [item]


def test_excluded_items_are_no_features_but_a_binned_number_stays_one():
    value = b'{"items": ["bag", 7.0, "tea"], "shop": "x", "n": [1, 20]}'
    settings = {"fields": ("shop",), "bins": {"n": (10,)}, "exclude": ("bag", 7, "shop=x", "n<10")}
    assert example(value, **settings)[:2] == (
        ["tea", "n>=10"],
        {"": ["tea"], "shop": [], "n": ["20"]},
    )


@pytest.mark.parametrize(
    ("limit", "cause", "within", "past"),
    [
        ({"max_record_bytes": 5}, "too-large", b'["a"]', b'["ab"]'),
        (
            {"max_depth": 2},
            "too-deep",
            b'{"n": "[[[\\"[", "x": [], "y": {}}',
            b'{"n": 1, "x": [[]]}',
        ),
        (
            {"max_items": 2},
            "too-many-items",
            b'{"items": [1], "n": 1}',
            b'{"items": [1, 2], "n": 1}',
        ),
        ({"max_items": 2}, "too-many-items", b'{"n": [1, 2]}', b'{"n": [1, 2, 3]}'),
        ({"max_item_length": 6}, "item-too-long", b'{"n": 1e3}', b'{"n": 1e4}'),
    ],
)
def test_each_limit_is_exact(limit, cause, within, past):
    assert decode(within, fields=("n",), **limit)
    with pytest.raises(RecordError, match=rf"\(input.{min(limit)}\)") as caught:
        decode(past, fields=("n",), **limit)
    assert caught.value.cause == cause


@pytest.mark.parametrize(
    "record",
    [{"k" * 10**6: {str(n): {} for n in range(10**5)}}, {"k" * 4000: [1] * 10**6}],
    ids=["keys", "values"],
)
def test_a_long_key_is_not_copied_for_each_of_its_values(record):
    with pytest.raises(RecordError, match=r"input\.max_item"):
        decode(json.dumps(record).encode(), fields=("*",))


@pytest.mark.parametrize(
    ("text", "delimiter", "items"),
    [
        ("whole milk , 007,,\n", ",", ["whole milk", "007"]),
        ('"a, b", "5"" nail" ,6" nail', ",", ["a, b", '5" nail', '6" nail']),
        ("a b::c", "::", ["a b", "c"]),
    ],
)
def test_delimited_text_in_a_record_or_a_string(text, delimiter, items):
    assert decode(text.encode(), format="text", delimiter=delimiter) == items
    assert decode(json.dumps({"items": text}).encode(), delimiter=delimiter) == items
    for unclosed in b'"a,b', b'a,"':
        with pytest.raises(RecordError, match="a quote is unclosed"):
            decode(unclosed, format="text", delimiter=",")


def test_items_are_measured_as_a_delta_would_write_them():
    decode = Decoder(InputSettings(), room=500).decode
    assert len(decode(b"[1e400, 1e400]")) == 2
    with pytest.raises(RecordError, match="the items take 808 bytes") as caught:
        decode(b"[1e400, 1e399]")
    assert caught.value.cause == "too-large"


def test_text():
    assert decode(b" tea\tjam  007\n", format="text") == ["tea", "jam", "007"]
    for encoding in ("latin-1", "utf-16-le"):
        with pytest.raises(RecordError, match="not UTF-8"):
            decode("thé vert".encode(encoding), format="text")


def example(value, **settings):
    items, found = Decoder(InputSettings(**settings), "about.label").decode(value)
    return items, found.features, found.label, found.id


def test_the_label_and_the_id_are_neither_items_nor_features():
    value = b'{"items": ["a"], "id": 7.0, "n": 2.50, "tags": [1], "about": {"label": true}}'
    fields = "id", "about.label", "n", "tags", "absent"
    assert example(value, fields=fields) == (
        ["a", "n=2.5", "tags=1"],
        {"": ["a"], "n": "2.5", "tags": ["1"]},
        "true",
        "7",
    )


@pytest.mark.parametrize(
    "value",
    [
        b'["a"]',
        b'{"items": ["a"], "id": {"oid": 1}, "about": {"label": ""}}',
        b'{"items": ["a"], "about": 1}',
    ],
)
def test_a_record_may_lack_its_label_and_id(value):
    assert example(value) == (["a"], {"": ["a"]}, None, None)


@pytest.mark.parametrize("label", [b"[1]", b"{}", b"1e999", b'"%s"' % (b"x" * 201)])
def test_a_label_that_cannot_be_learned_is_rejected(label):
    with pytest.raises(RecordError, match=r"about\.label") as caught:
        example(b'{"items": [], "about": {"label": %s}}' % label)
    assert caught.value.cause == "bad-label"
