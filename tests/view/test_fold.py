import itertools
import json
import random
import re
import threading
from pathlib import Path

import jsonschema
import pytest

import streams
from itemstream import Reader
from itemstream.messages import MESSAGES, json_schema
from itemstream.view.results import Support
from itemstream.view.snapshots import Collector
from oracles.brute_force import closed_itemsets
from views import Feed

DOCS = Path(__file__).parents[2] / "docs"


def some(stream, count):
    return list(itertools.islice(stream, count))


@pytest.mark.parametrize("form", [bytes, bytes.decode, json.loads])
@pytest.mark.parametrize("kind", streams.SMALL)
def test_only_whole_deltas_show(kind, form):
    chance = random.Random(0)
    stream, feed = kind(chance), Feed(30, 2)
    for _ in range(30):
        before = feed.reader.closed()
        *parts, last = feed.parts(some(stream, chance.randint(1, 20)), max_bytes=330)
        for part in parts:
            assert (feed.reader.apply(form(part)), feed.reader.closed()) == (None, before)
        delta = feed.reader.apply(form(last))
        assert feed.reader.closed() == closed_itemsets(feed.window, 2)
        assert len(feed.reader.closed()) == len(before) + len(delta.added) - len(delta.removed)


@pytest.mark.parametrize("fault", ["lost delta", "lost part", "repeat", "misfit"])
def test_after_a_gap_nothing_is_known_until_a_reset(fault):
    stream, feed = streams.patterns(random.Random(0)), Feed(30, 2)
    reader = feed.reader
    reader.apply(reset := feed.parts(some(stream, 30))[0])
    first, second = (feed.parts(some(stream, 20), max_bytes=330) for _ in range(2))
    misfit = json.loads(first[0]) | {"removed": [{"items": ["?"], "reason": "absorbed"}]}
    messages = {
        "lost delta": second,
        "lost part": first[:1] + first[2:] + second,
        "repeat": first + first + second,
        "misfit": [misfit, *first[1:], *second],
    }
    for message in messages[fault]:
        reader.apply(message)
    assert (reader.closed(), reader.partitions()[0].ready) == ({}, False)
    assert reader.support(["a"]) == Support(0, 30)
    reader.apply(reset)
    assert reader.closed() == closed_itemsets(feed.sent[:30], 2)


def test_another_thread_never_sees_half_a_delta():
    feed, sides = Feed(2, 1), [[f"{side}{n}" for n in range(500)] for side in "ab"]
    deltas = [feed.parts([basket[:9], basket]) for basket in sides * 200]
    feed.reader.apply(deltas[0][0])
    folding = threading.Thread(target=lambda: [feed.reader.apply(each) for (each,) in deltas[1:]])
    folding.start()
    seen = set()
    while folding.is_alive() or not seen:
        seen.add(tuple(each.count for each in feed.reader.itemsets()))
    assert seen == {(2, 1)}


def test_groups_are_kept_apart_and_other_messages_are_refused():
    ours = json.loads(Feed(2, 1).parts(["a"])[0])
    theirs, named, unnamed = ours | {"group": "other"}, Reader("other"), Reader()
    assert (named.apply(ours), bool(named.apply(theirs)), bool(unnamed.apply(ours))) == (
        None,
        True,
        True,
    )
    for message, complaint in (
        (theirs, "name one"),
        (b"{}", "not a delta"),
        (ours | {"v": 2}, "newer"),
    ):
        with pytest.raises(ValueError, match=complaint):
            unnamed.apply(message)


def test_a_snapshot_says_how_many_partitions_are_unseen():
    feed = Feed(4, 1)
    feed.reader.apply(json.loads(feed.parts(["a"])[0]) | {"partitions": 3})
    assert feed.reader.support(["a"]) == Support(1, 9)


def test_the_fold_in_the_docs_is_right():
    code = re.search(r"```python\n(def fold.*?)```", (DOCS / "messages.md").read_text(), re.DOTALL)[
        1
    ]
    exec(code, names := {})
    assert len(code.splitlines()) <= 10
    stream, feed, chain = streams.patterns(random.Random(1)), Feed(30, 2), {}
    for _ in range(20):
        *_, answer = (
            names["fold"](chain, json.loads(each)) for each in feed.parts(some(stream, 9), 330)
        )
        assert {frozenset(k): v for k, v in answer.items()} == closed_itemsets(feed.window, 2)
    feed.parts(some(stream, 9))
    assert names["fold"](chain, json.loads(feed.parts(some(stream, 9))[0])) is None


@pytest.mark.parametrize("name", MESSAGES)
def test_the_published_schemas_are_those_of_the_types(name):
    published = (DOCS / "schemas" / f"{name}.json").read_bytes()
    assert published == json_schema(name), f"run: itemstream schema {name}"
    jsonschema.Draft202012Validator.check_schema(json.loads(published))


def test_the_readmes_messages_fit_their_schemas_and_no_other():
    texts = re.findall(
        r'```json\n(\{"v".*?)```', (DOCS.parent / "README.md").read_text(), re.DOTALL
    )
    validators = [jsonschema.Draft202012Validator(json.loads(json_schema(n))) for n in MESSAGES]
    fits = [[each.is_valid(json.loads(text)) for each in validators] for text in texts]
    assert fits == [[True, False, False], [False, False, True]]


@pytest.mark.parametrize(("partitions", "is_used"), [(3, True), (10**9, False)])
def test_a_snapshot_that_claims_too_many_partitions_is_not_used(partitions, is_used):
    place = {"delta_topic": "d", "delta_topic_id": "", "delta_partition": 0, "delta_offset": 0}
    part = json.loads(Feed(4, 1).parts(["a"])[0]) | place | {"topic_id": ""}
    (collector := Collector()).start(0, b"chain", 0)
    collector.add(0, b"chain", json.dumps(part | {"partitions": partitions}).encode())
    assert bool(collector.whole()) == is_used
