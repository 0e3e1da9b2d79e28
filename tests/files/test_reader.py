import gzip
import tracemalloc

import pytest

from itemstream.errors import UsageError
from itemstream.files import source
from itemstream.files.layout import Layout
from itemstream.files.reader import open_records
from itemstream.settings import InputSettings, Settings


def read(path, max_bytes=1000, **layout):
    settings = Settings(input=InputSettings(max_record_bytes=max_bytes))
    with open_records(str(path), Layout(**layout), settings) as file:
        return file.format, [pair for lines in file.batches for pair in zip(*lines, strict=True)]


chunks = pytest.mark.parametrize("chunk", [1, 3, 4, 7, 1000])
newlines = pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])


@chunks
@newlines
@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_lines_keep_their_numbers(tmp_path, monkeypatch, chunk, start, newline, pack):
    monkeypatch.setattr(source, "_CHUNK_BYTES", chunk)
    path = tmp_path / "baskets.DAT"
    lines = [b"a b", b"", b" \t", start + b"a much longer line ", b"c"]
    expected = [(1, b"a b"), (4, b"a much longer line"), (5, b"c")]
    for end in b"", newline:
        path.write_bytes(pack(start + newline.join(lines) + end))
        assert read(path) == ("text", expected)
        assert read(path, skip=3) == ("text", expected[1:])


@chunks
@newlines
def test_a_line_over_the_limit_stays_over_it_and_spoils_no_other(
    tmp_path, monkeypatch, chunk, newline
):
    monkeypatch.setattr(source, "_CHUNK_BYTES", chunk)
    lines = [b"12345678", b"a" + b" " * 30 + b"b", b"c", b"123456789", b"12345678"]
    (tmp_path / "x.txt").write_bytes(newline.join(lines))
    found = [(n, value if len(value) <= 8 else None) for n, value in read(tmp_path / "x.txt", 8)[1]]
    assert found == [(1, lines[0]), (2, None), (3, b"c"), (4, None), (5, lines[4])]


@pytest.mark.parametrize(
    ("name", "row", "layout"),
    [
        ("x.txt.gz", b"x" * 50_000, {}),  # all one line
        ("x.jsonl", b'["%d", "' + b"x" * 500 + b'"]\n', {}),
        ("x.csv", b"%d," + b"x" * 500 + b"\n", {"meaning": "baskets"}),
        ("x.csv", b"%d," + b"x" * 500 + b"\n", {"meaning": "table"}),
        ("x.csv", b"%d," + b"x" * 20_000 + b"\n", {"meaning": "table"}),
        ("x.csv", b"%d," + b"x" * 500 + b"\n", {"group_by": ["a"], "item": "b"}),
    ],
    ids=["line", "json", "baskets", "table", "wide", "orders"],
)
def test_memory_does_not_grow_with_the_file(tmp_path, name, row, layout):
    content = b"".join(
        row.replace(b"%d", b"%d" % number) for number in range(40_000_000 // len(row))
    )
    (tmp_path / name).write_bytes(gzip.compress(b"a,b\n" + content, 1))
    settings = Settings(input=InputSettings(max_record_bytes=60_000))
    tracemalloc.start()
    try:
        with open_records(str(tmp_path / name), Layout(**layout), settings) as file:
            count = sum(len(lines.values) for lines in file.batches)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert count >= content.count(b"\n")
    assert peak < len(content) / 2


@pytest.mark.parametrize(
    ("name", "first", "layout", "expected"),
    [
        ("x.jsonl", b"a", {}, "json"),
        ("x.JSONL.GZ", b"a", {}, "json"),
        ("x.txt", b"[1]", {}, "text"),
        ("x", b"[1]", {}, "json"),
        ("x", b"[INFO] a", {}, "text"),
        ("x.gz", b"a", {}, "text"),
        ("x.log", b"a,b", {"format": "text"}, "text"),
        ("x.dat", b"a b", {"meaning": "baskets"}, "text"),
    ],
)
def test_format(tmp_path, name, first, layout, expected):
    (tmp_path / name).write_bytes(b"\n" + first)
    assert read(tmp_path / name, **layout) == (expected, [(2, first)])


@pytest.mark.parametrize(
    ("name", "content", "layout", "message"),
    [
        ("x.csv", b"whole milk,eggs\n", {}, "say what a row of .* is: --as baskets, --as table"),
        ("x", b"whole milk,eggs\n", {}, "looks like CSV"),
        ("x.xlsx", b"PK\3\4\24\0", {}, "not UTF-8 text"),
        ("x.log", b"a", {}, "give --format"),
        ("x.jsonl", '["a"]'.encode("utf-16"), {}, "line 1: not UTF-8"),
        ("x.json", b'[\n["a"],\n["b"]\n]', {}, "is one JSON value"),
        ("x.json", b'[["a"],\n["b"]]', {}, "is one JSON value"),
        ("x.json", b'[{"items": ["a"]}]', {}, "is one JSON value"),
        ("x.jsonl", b"[]", {"meaning": "table"}, "holds JSON"),
        ("x.csv", b"a,b", {"item": "a"}, "give one of"),
        ("x.dat.gz", gzip.compress(b"a\nb\n")[:-6], {}, "line 3: the gzip data is damaged"),
        ("x.dat.gz", gzip.compress(b"a\nb\n")[:10] + b"\xff" * 9, {}, "gzip data is damaged"),
    ],
    ids=range(12),
)
def test_what_could_be_misread_is_refused(tmp_path, name, content, layout, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UsageError, match=message):
        read(tmp_path / name, **layout)


def test_text_with_a_delimiter(baskets_in, caplog):
    text = "whole milk, eggs\n007,\n"
    assert baskets_in(text, "x.txt", {"delimiter": ","}) == [["whole milk", "eggs"], ["007"]]
    assert not caplog.text
    assert baskets_in(text, "x.txt")[0] == ["whole", "milk,", "eggs"]
    assert "looks like CSV" in caplog.text
