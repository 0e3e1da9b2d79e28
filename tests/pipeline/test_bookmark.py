from itemstream.kafka.bookmark import read_bookmark
from itemstream.partition import Extent


def test_version_1_keeps_opening():
    bookmark = read_bookmark(
        '{"v":1,"position":12,"seq":3,"window":{"first":4,"last":9,"size":5},'
        '"settings":77,"output_partition":2}'
    )
    assert (bookmark.position, bookmark.seq, bookmark.window) == (12, 3, Extent(4, 9, 5))
    assert (bookmark.settings, bookmark.output_partition) == (77, 2)


def test_metadata_from_other_tools_is_no_bookmark():
    assert [read_bookmark(text) for text in (None, "", "host-7", '{"v":1}')] == [None] * 4
