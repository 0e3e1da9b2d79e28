import json

import jsonschema
import pytest

from itemstream import Reader
from itemstream.view import rules
from itemstream.web.server import serving
from itemstream.web.sparklines import Sparklines
from views import Feed, get

PREDICTION = {"v": 1, "topic": "orders", "partition": 0, "offset": 4, "id": None, "label": "x"}
PREDICTION |= {"confidence": 0.5, "fallback": True, "rules": []}


@pytest.fixture(scope="module")
def url():
    """The paper's second window, after one of something else."""
    feed = Feed(4, 2).send(["é"] * 4).send(["bcd", "abc", "bc", "bd"])
    feed.reader.add_predictions([json.dumps(PREDICTION).encode(), b"junk"])
    with serving(feed.reader, "127.0.0.1", 0) as url:
        yield url


@pytest.mark.parametrize(
    ("query", "answer"),
    [
        (
            "itemsets?item=&min_size=&limit=2",
            {"itemsets": [{"items": ["b"], "count": 4}, {"items": ["b", "c"], "count": 3}]},
        ),
        (
            "itemsets?item=d&item=b&topic=orders&partition=0",
            {"itemsets": [{"items": ["b", "d"], "count": 2}]},
        ),
        ("itemsets?maximal=true&max_size=1", {"itemsets": []}),
        ("support?item=c", {"at_least": 3, "at_most": 3}),
        ("support?item=%C3%A9", {"at_least": 0, "at_most": 1}),
        (
            "rules?min_confidence=1&limit=1",
            {"rules": [{"if": ["c"], "then": ["b"], "count": 3, "confidence": 1, "lift": 1}]},
        ),
        (
            "suggest?item=b&item=d",
            {
                "suggestions": [
                    {"item": "c", "confidence": 0.75, "lift": 1, "because": ["b"], "count": 3}
                ]
            },
        ),
        ("items?text=D", {"itemsets": [{"items": ["d"], "count": 2}]}),
        ("predictions", {"predictions": [PREDICTION]}),
    ],
)
def test_answers(url, query, answer):
    assert get(f"{url}api/{query}") == (200, answer)


@pytest.mark.parametrize(
    ("query", "status", "name"),
    [
        ("itemsets?limit=many", 400, "limit"),
        ("itemsets?limit=-1", 400, "limit"),
        ("itemsets?limit=1&limit=2", 400, "limit"),
        ("itemsets?min_size=" + "9" * 30, 400, "min_size"),
        ("itemsets?maximal=maybe", 400, "maximal"),
        ("itemsets?items=a", 400, "items"),
        ("itemsets?item=%FF", 400, "item"),
        ("support", 400, "item"),
        ("suggest?item=", 400, "item"),
        ("rules?min_confidence=1.5", 400, "min_confidence"),
        ("rules?min_lift=nan", 400, "min_lift"),
        ("trending?seconds=inf", 400, "seconds"),
        ("trending?partition=x", 400, "partition"),
        ("trending?partition=7", 404, "partition"),
        ("rules?topic=other", 404, "topic"),
        ("nothing", 404, "route"),
    ],
)
def test_a_bad_parameter_is_named(url, query, status, name):
    found, answer = get(f"{url}api/{query}")
    assert (found, name in answer["error"]) == (status, True)


def test_too_much_work_is_refused_with_a_count_that_is_not(url, monkeypatch):
    monkeypatch.setattr(rules, "MOST_STEPS", 1)
    status, answer = get(f"{url}api/rules")
    assert (status, answer["min_count"]) == (422, 4)


@pytest.mark.parametrize("is_empty", [False, True])
def test_every_route_answers_as_the_openapi_document_says(url, is_empty):
    with serving(Reader(), "127.0.0.1", 0) as empty:
        base, (_, document) = empty if is_empty else url, get(f"{url}openapi.json")
        assert {"/api/itemsets", "/api/trending", "/api/suggest"} <= document["paths"].keys()
        for path, route in document["paths"].items():
            names = {each["name"]: each["required"] for each in route["get"]["parameters"]}
            assert {"topic", "partition"} <= names.keys()
            status, answer = get(base + path[1:] + ("?item=b" if names.get("item") else ""))
            schema = route["get"]["responses"][str(status)]["content"]["application/json"]["schema"]
            jsonschema.validate(answer, schema | {"components": document["components"]})
            assert status == 200
            assert not (is_empty and any(each for each in answer.values() if type(each) is list))


def test_on_loopback_another_sites_name_gets_nothing(url):
    assert get(f"{url}api/itemsets", Host="example.com")[0] == 403
    assert get(f"{url}api/itemsets", Host="localhost:1")[0] == 200


def test_sparklines_go_on_when_a_partition_is_retired():
    reader = Feed(4, 2).send(["ab"] * 3).reader
    Feed(4, 2, reader, number=1).send(["ab"] * 2)
    sparklines, found = Sparklines(reader), reader.itemsets()
    sparklines.of(found, "orders", 1)
    sparklines.of(found, "orders", 0)
    reader._fold.forget(lambda source: source[1] == 1)
    sparklines.sample()
    assert sparklines.of(found, "orders", 0) == [[3, 5]]
