import pytest

from itemstream.records.decode import RecordError, make_decoder
from itemstream.settings import InputSettings


def decode(value, **settings):
    return make_decoder(InputSettings(**settings))(value)[0]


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
        pytest.param(b"[" * 100_000, "malformed", "nested too deeply", id="deep"),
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


def test_items_are_measured_as_a_delta_would_write_them():
    decode = make_decoder(InputSettings(), room=500)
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
    items, found = make_decoder(InputSettings(**settings), "about.label")(value)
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
