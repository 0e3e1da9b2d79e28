import json
import os
import pty
import subprocess
import sys

import pytest

from oracles.fold import fold

PAPER = "a b c\nb c d\n\na b c\nb c\nb d\nc d\n"
FLAGS = "--window", "4", "--min-count", "2"
COMMAND = sys.executable, "-m", "itemstream", "replay"


def deltas(result):
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_slide_by_slide_gives_the_papers_second_slide(itemstream):
    chain = deltas(itemstream("replay", "-", *FLAGS, "--every", 1, stdin=PAPER))
    assert [delta["reset"] for delta in chain] == [True] + [False] * 5
    assert chain[4] == json.loads("""
        {"v": 1, "group": "itemstream", "topic": "transactions", "partition": 0,
         "seq": 4, "part": 0, "more": false, "reset": false,
         "offset": 4, "timestamp": null, "window": 4, "size": 4, "min_count": 2,
         "added": [{"items": ["b"], "count": 4, "reason": "split"},
                   {"items": ["b", "d"], "count": 2, "reason": "frequent"}],
         "changed": [{"items": ["b", "c"], "count": 3}],
         "removed": [{"items": ["a", "b", "c"], "reason": "infrequent"}]}""")


def test_final_is_one_reset_that_equals_the_folded_deltas(itemstream):
    chain = deltas(itemstream("replay", "-", *FLAGS, "--every", 4, stdin=PAPER))
    final = deltas(itemstream("replay", "-", *FLAGS, "--final", stdin=PAPER))
    assert [delta["offset"] for delta in chain + final] == [3, 5, 5]
    assert list(fold(final))[-1][1] == list(fold(chain))[-1][1] != {}


def test_an_empty_file_gives_an_empty_reset(itemstream):
    (delta,) = deltas(itemstream("replay", "-"))
    assert (delta["reset"], delta["offset"], delta["size"], delta["added"]) == (True, None, 0, [])


def test_a_bad_json_line_is_named_and_takes_an_offset_but_no_place(itemstream, tmp_path):
    path = tmp_path / "orders.jsonl"
    path.write_text('["a"]\n\n{"item": []}\n{"items": ["a"]}\n')
    result = itemstream("replay", path, *FLAGS, "--every", 2)
    assert [(delta["offset"], delta["size"]) for delta in deltas(result)] == [(2, 2)]
    assert result.stderr == f"itemstream: {path}, line 3 skipped: the record has no 'items'\n"


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("latin.txt", "tea\nthé\n".encode("latin-1"), "line 2: not UTF-8"),
        ("wide.txt", "tea\njam\n".encode("utf-16"), "line 1: not UTF-8"),
        ("other.jsonl", b'{"basket": []}\n', "none of the 1 record(s)"),
    ],
)
def test_a_file_that_cannot_be_read_gives_no_answer(itemstream, tmp_path, name, content, complaint):
    (tmp_path / name).write_bytes(content)
    result = itemstream("replay", tmp_path / name)
    assert (result.returncode, result.stdout) == (2, "")
    assert complaint in result.stderr


def test_deltas_follow_a_live_source_and_a_closed_pipe_is_no_error():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "-", *FLAGS, "--every", "1"], bufsize=0, **pipes) as process:
        process.stdin.write(b"a b\n")
        assert json.loads(process.stdout.readline())["offset"] == 0
        process.stdout.close()
        process.stdin.write(b"a b\n")
        process.stdin.close()
        assert (process.wait(), process.stderr.read()) == (0, b"")


def test_a_terminal_gets_a_table_in_which_items_stay_text(tmp_path):
    path = tmp_path / "odd.txt"
    path.write_text("[red]tea \x1b]0;title\x07\n" * 2)
    ours, theirs = pty.openpty()
    subprocess.run([*COMMAND, path, *FLAGS], stdout=theirs, check=True)
    screen = os.read(ours, 1 << 16).decode()
    os.close(ours)
    os.close(theirs)
    assert r"'\x1b]0;title\x07' + [red]tea" in screen
    assert "\x07" not in screen
