import csv
import gzip
import json
import os
import pty
import re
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


@pytest.mark.parametrize("window", [3, 9000, 70_000])
def test_final_passes_over_early_lines_but_misses_no_bad_one(itemstream, tmp_path, window):
    lines = [f"é{n % 7} b{n % 3} c{n // 5000}" if n % 999 else "" for n in range(60_000)]
    lines[20_000] = lines[59_990] = "x" * 5000
    (path := tmp_path / "long.dat").write_text("\n".join(lines))
    flags = "replay", path, "--window", window, "--min-count", 2
    final, chain = itemstream(*flags, "--final"), itemstream(*flags, "--every", 7000)
    assert final.stderr == chain.stderr
    assert re.findall(r"line (\d+) skipped", final.stderr) == ["20001", "59991"]
    ends = [list(fold(deltas(each)))[-1] for each in (final, chain)]
    assert len({(delta["offset"], delta["size"]) for delta, _ in ends}) == 1
    assert ends[0][1] == ends[1][1] != {}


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
        ("other.jsonl", b'{"basket": [{"sku": 1}]}\n', "have these paths: 'basket[].sku'"),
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


def test_flags_say_how_to_read_gzipped_records_from_standard_input():
    record = {"lines": [{"sku": "007"}, {"sku": "bag"}], "shop": {"city": "Graz"}, "total": 12.5}
    flags = "--items lines[].sku --field shop.city --bins total=10,50 --exclude bag --min-count 1"
    content = gzip.compress(json.dumps(record).encode())
    result = subprocess.run([*COMMAND, "-", *flags.split()], input=content, capture_output=True)
    (delta,) = deltas(result)
    assert delta["added"] == [{"items": ["007", "10<=total<50", "shop.city=Graz"], "count": 1}]


def test_lines_past_a_limit_are_skipped_and_only_the_first_are_named(itemstream, monkeypatch):
    monkeypatch.setenv("ITEMSTREAM_INPUT__MAX_ITEMS", "2")
    result = itemstream("replay", "-", "--final", stdin="a b\na b c\n" * 150)
    first, *_, last = lines = result.stderr.splitlines()
    assert "line 2 skipped: the record has over 2 items (input.max_items)" in first
    assert (len(lines), deltas(result)[0]["size"]) == (101, 150)
    assert "150 of the 300 record(s)" in last


def test_a_field_that_no_record_has_is_named(itemstream):
    result = itemstream("replay", "-", "--field", "cty", stdin='{"items": [1], "city": 2}')
    assert (result.returncode, "has the field 'cty'" in result.stderr) == (0, True)


def test_records_that_give_no_item_are_explained(itemstream):
    result = itemstream("replay", "-", stdin='{"items": [], "basket": ["a"]}')
    assert deltas(result)[0]["size"] == 1
    assert "1 with only empty or excluded values" in result.stderr
    assert "'basket'" in result.stderr


def test_over_the_budget_it_stops_and_names_a_threshold_that_fits_the_whole_file(
    itemstream, tmp_path
):
    items = list(map(str, range(60)))
    (path := tmp_path / "dense.dat").write_text(
        "".join(" ".join(items[:n] + items[n + 1 :]) + "\n" for n in range(60))
    )
    flags = "replay", path, "--window", 60, "--max-itemsets", 5000, "--every", 10, "--min-count"
    refused = itemstream(*flags, 1)
    assert (refused.returncode, len(refused.stdout.splitlines())) == (2, 1)
    fitting = re.fullmatch(r".*line 20: .*5,000 .*; --min-count (\d+) fits\n", refused.stderr)[1]
    assert deltas(itemstream(*flags, fitting))[-1]["added"]


def test_progress_shows_on_a_terminal_and_stays_out_of_the_output(tmp_path):
    (path := tmp_path / "x.dat.gz").write_bytes(gzip.compress(PAPER.encode()))
    ours, theirs = pty.openpty()
    streams = {"stdout": subprocess.PIPE, "stderr": theirs, "env": os.environ | {"TERM": "xterm"}}
    assert deltas(subprocess.run([*COMMAND, path, "--final"], **streams))[0]["size"] == 6
    screen = os.read(ours, 1 << 16)
    os.close(ours)
    os.close(theirs)
    assert b"100%" in screen


def test_a_report_is_a_table_even_when_piped(itemstream):
    rules = itemstream("replay", "-", "--min-count", 2, "--min-confidence", 1, stdin=PAPER).stdout
    assert re.search(r"a +b \+ c +2 +100.0% +1.50", rules)
    itemsets = itemstream("replay", "-", *FLAGS, "--containing", "d", stdin=PAPER).stdout
    assert re.findall(r"(\w[\w +]*?) +(\d) +(\d+)\.0%", itemsets) == [("d", "2", "50")]


@pytest.mark.parametrize("kind", ["itemsets", "rules"])
def test_no_item_becomes_a_formula_in_csv(itemstream, tmp_path, kind):
    items = ["=1+1", "+1", "-1", "@A1", " =1", "\t=1", 'a;"=1', "a,=1", "\x1b[2J", "a\n=1"]
    lines = "\n".join(json.dumps(each) for item in items for each in ([item], [item, "z"]))
    flags = "--min-count", 1, "--show", kind, "--csv", tmp_path / "out.csv"
    assert itemstream("replay", "-", *flags, stdin=lines).returncode == 0
    text = (tmp_path / "out.csv").read_text()
    assert len(text.splitlines()) == 1 + {"itemsets": 21, "rules": 20}[kind]
    assert "\n'=1+1," in text
    for separator in ",;\t":
        cells = [cell for row in csv.reader(text.splitlines(), delimiter=separator) for cell in row]
        assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]
    assert "\x1b" not in text
