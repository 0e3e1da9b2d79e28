"""What a release has stored must open in every later one. Add files here, and never change one."""

from pathlib import Path

import pytest

from itemstream import ACDS, WeightedRules
from itemstream.kafka.bookmark import read_bookmark, reading_fingerprint
from itemstream.kafka.checkpoint import join_chunks
from itemstream.partition import Extent, Partition
from itemstream.settings import Settings, WindowSettings


@pytest.mark.parametrize("kind", [ACDS, WeightedRules])
def test_a_checkpoint_of_version_1_keeps_opening(kind):
    """It has the NewMoment paper's second window, and a model that is 10 records into a block."""
    data = Path(__file__).with_name(f"checkpoint-1-{kind.method}.bin").read_bytes()
    checkpoint = join_chunks(b"g:t:0", {b"g:t:0:1": data[99:], b"g:t:0:0": data[:99]})
    settings = Settings(window=WindowSettings(4, min_count=2))
    assert (checkpoint.topic_id, checkpoint.position, checkpoint.seq) == ("id", 2**33 + 1, 7)
    assert checkpoint.reading == reading_fingerprint(settings)

    partition = Partition(settings, "t", 0)
    partition.load(checkpoint.window)
    delta = partition.next_delta()
    assert (partition.extent, delta.timestamp) == (Extent(1, 2**33, 4), 5)
    counts = {"".join(entry.items): entry.count for entry in delta.added}
    assert counts == {"b": 4, "bc": 3, "bd": 2}

    model, records = kind.from_bytes(checkpoint.model), [{"size": 2}, {"size": 8}]
    assert (model.learned, model.predict_many(records)) == (70, ["small", "big"])
    before = model.explain_one(records[1]).rules
    model.learn_many(records * 25, ["small", "big"] * 25)
    assert model.explain_one(records[1]).rules[0].count > before[0].count


def test_a_bookmark_of_version_1_keeps_opening():
    bookmark = read_bookmark(
        '{"v":1,"position":12,"seq":3,"window":{"first":4,"last":9,"size":5},'
        '"settings":77,"output_partition":2}'
    )
    assert (bookmark.position, bookmark.seq, bookmark.window) == (12, 3, Extent(4, 9, 5))
    assert (bookmark.settings, bookmark.output_partition) == (77, 2)


def test_metadata_from_other_tools_is_no_bookmark():
    assert [read_bookmark(text) for text in (None, "", "host-7", '{"v":1}')] == [None] * 4
