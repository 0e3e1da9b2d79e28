import pytest

from itemstream.errors import UsageError
from itemstream.records import files


def read(path, stated=None):
    with files.open_records(str(path), stated) as file:
        return file.format, [pair for lines in file for pair in zip(*lines, strict=True)]


@pytest.mark.parametrize("chunk", [3, 4, 5, 7, 1000])
@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf"])
@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("ends_in_newline", [False, True])
def test_lines_keep_their_numbers(tmp_path, monkeypatch, chunk, start, newline, ends_in_newline):
    monkeypatch.setattr(files, "_CHUNK_BYTES", chunk)
    path = tmp_path / "baskets.DAT"
    lines = [b"a b", b"", b" \t", b"a much longer line ", b"c"] + [b""] * ends_in_newline
    path.write_bytes(start + newline.join(lines))
    assert read(path) == ("text", [(1, b"a b"), (4, b"a much longer line"), (5, b"c")])


@pytest.mark.parametrize(
    ("name", "first", "stated", "expected"),
    [
        ("x.jsonl", b"a", None, "json"),
        ("x.txt", b"[a]", None, "text"),
        ("x", b"[1]", None, "json"),
        ("x", b"a", None, "text"),
        ("x.log", b"a", "text", "text"),
    ],
)
def test_format(tmp_path, name, first, stated, expected):
    (tmp_path / name).write_bytes(b"\n" + first)
    assert read(tmp_path / name, stated) == (expected, [(2, first)])


def test_a_csv_is_not_misread_as_text(tmp_path):
    (tmp_path / "x.csv").write_text("whole milk,eggs\n")
    with pytest.raises(UsageError, match=r"cannot read \.csv files"):
        read(tmp_path / "x.csv")
