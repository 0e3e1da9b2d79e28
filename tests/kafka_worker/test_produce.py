import json

import pytest

from kafka_worker.rig import wait_for

pytestmark = pytest.mark.kafka


@pytest.fixture
def produce(rig, itemstream):
    target = "--bootstrap-servers", rig.address, "--topic", rig.input
    return lambda *arguments, **keywords: itemstream("produce", *arguments, *target, **keywords)


def received(rig, count):
    messages = wait_for(lambda: len(found := rig.read(rig.input)) == count and found)
    return sorted((each.partition(), each.offset(), each.value()) for each in messages)


def test_baskets_go_as_json_to_each_partition_of_a_new_topic_in_turn(rig, produce):
    result = produce("-", "--partitions", 2, stdin="a b\n\n007\nc\n")
    assert "Sent 3 records" in result.stderr
    assert [(partition, json.loads(value)) for partition, _, value in received(rig, 3)] == [
        (0, {"items": ["a", "b"]}),
        (0, {"items": ["c"]}),
        (1, {"items": ["007"]}),
    ]


def test_json_lines_go_as_they_are_at_the_rate_asked_for(rig, produce):
    rig.create(rig.input, partitions=2)
    assert produce("-", "--partition", 1, "--rate", 2, stdin="[1,  2]\n{oops\n").returncode == 0
    assert received(rig, 2) == [(1, 0, b"[1,  2]"), (1, 1, b"{oops")]
    first, second = rig.read(rig.input)
    assert second.timestamp()[1] - first.timestamp()[1] >= 400


@pytest.mark.parametrize(
    ("line", "status", "complaint"),
    [(b"th\xe9", 2, "not UTF-8"), (b"x" * 2_000_000, 1, "too large")],
    ids=["latin", "large"],
)
def test_a_bad_line_stops_it_and_says_how_far_it_got(
    rig, produce, tmp_path, line, status, complaint
):
    (tmp_path / "x.txt").write_bytes(b"a\n" + line + b"\nb\n")
    result = produce(tmp_path / "x.txt")
    assert result.returncode == status
    assert all(part in result.stderr for part in ("line 2", complaint, "the first 1 record(s)"))
    assert received(rig, 1) == [(0, 0, b'{"items":["a"]}')]


@pytest.mark.parametrize(
    ("flags", "topic_format", "value"),
    [
        ("--as table", "json", b'{"items":["size=0.5","shop=007","y=no"]}'),
        ("--as table --delimiter |", "text", b"size=0.5|shop=007|y=no"),
        ("--field Size --label y", "json", b'{"Size":"0.5","y":"no"}'),
        ("--label y", "json", b'{"y":"no","items":["size=0.5","shop=007"]}'),
        (
            "--as baskets --skip 1 --separator ; --items l[].s",
            "json",
            b'{"l":[{"s":"0,5"},{"s":"007"},{"s":"no"}]}',
        ),
        ("--group-by y --item shop", "json", b'{"items":["007"]}'),
    ],
)
def test_a_csv_goes_in_the_form_that_the_same_settings_read(
    rig, produce, monkeypatch, flags, topic_format, value
):
    monkeypatch.setenv("ITEMSTREAM_INPUT__FORMAT", topic_format)
    result = produce("-", "--format", "csv", *flags.split(), stdin="size;shop;y\n0,5;007;no\n")
    assert result.returncode == 0, result.stderr
    assert received(rig, 1) == [(0, 0, value)]
