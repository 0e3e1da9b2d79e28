"""Time `replay` on each form of file, and its start. See docs/benchmarks.md."""

import collections
import csv
import functools
import gc
import gzip
import json
import sys
import tempfile
from pathlib import Path

from common import (
    ITEMSTREAM,
    Targets,
    baskets_of,
    command_time,
    cpu_time,
    data,
    heading,
    medians,
    row,
)
from itemstream import NewMoment
from registry import order

ROUNDS, WINDOW = 5, 10_000
ONE_KERNEL = """\
import numba

@numba.njit(cache=True)
def double(number):
    return 2 * number

double(1)
"""


def replay(path, flags=""):
    """Its CPU time, and its last delta."""
    seconds, output = command_time(*ITEMSTREAM, "replay", path, "--final", *flags.split())
    return seconds, json.loads(output)


def in_turn(*runs):
    rounds = [[run() for run in runs] for _ in range(ROUNDS)]
    return medians(rounds)


def show_start(folder, targets):
    """Returns the time that any replay takes."""
    (peer := folder / "one_kernel.py").write_text(ONE_KERNEL)
    (tiny := folder / "tiny.dat").write_text("a b\na c\n")
    command_time(sys.executable, peer), replay(tiny)  # to fill the caches
    helping, bare, ours = in_turn(
        lambda: command_time(*ITEMSTREAM, "--help")[0],
        lambda: command_time(sys.executable, peer)[0],
        lambda: replay(tiny)[0],
    )
    heading("command", "CPU ms")
    row("`itemstream --help`", f"{1000 * helping:.0f}")
    row("import numba, and run one cached kernel", f"{1000 * bare:.0f}")
    row("`itemstream replay` of two lines", f"{1000 * ours:.0f}")
    targets.at_most("a tiny replay, x one cached kernel", ours / bare, 2)
    return ours


def least_work(path, size, support):
    """Read and split every line, and mine the last window."""
    with path.open() as lines:
        window = collections.deque(map(str.split, lines), size)
    NewMoment(size, min_support=support).update(window)


def show_large(folder, targets):
    heading("file", "lines", "window", "support", "least work, s", "`replay --final`, s", "ratio")
    path = folder / "large.dat"
    for name, copies, size, support in [
        ("retail.dat", 60, WINDOW, 0.01),
        ("T10I10D200K.dat", 25, 100_000, 0.001),
        ("mushroom.dat", 300, 4000, 0.1),
    ]:
        path.write_bytes(content := data(f"itemsets/{name}").read_bytes() * copies)
        flags = f"--window {size} --min-support {support}"
        least, ours = in_turn(
            functools.partial(cpu_time, least_work, path, size, support),
            lambda flags=flags: replay(path, flags)[0],
        )
        sizes = f"{len(content.splitlines()):,}", f"{size:,}", f"{support:.1%}"
        row(name, *sizes, f"{least:.2f}", f"{ours:.2f}", f"{ours / least:.2f}")
        targets.at_most(f"`replay --final` of {name}, x the least work", ours / least, 2)


def forms(baskets):
    """Each one's title, name, content, flags, and the standard library's way to parse it."""
    text = "".join(" ".join(basket) + "\n" for basket in baskets)
    split, parse = functools.partial(map, str.split), functools.partial(map, json.loads)
    yield "text", "x.dat", text, "", split
    yield "text, gzip", "x.dat.gz", text, "", split
    yield "JSON", "x.jsonl", "".join(json.dumps({"items": b}) + "\n" for b in baskets), "", parse
    nested = "".join(json.dumps(order(basket)) + "\n" for basket in baskets)
    yield "JSON, `lines[].sku`", "x.jsonl", nested, "--items lines[].sku", parse
    yield "CSV baskets", "x.csv", text.replace(" ", ","), "--as baskets", csv.reader
    sales = "".join(f"{n},{item}\n" for n, basket in enumerate(baskets) for item in basket)
    yield "CSV orders", "x.csv", f"o,i\n{sales}", "--group-by o --item i", csv.reader
    table = data("labelled/adult.csv").read_text() * 10
    yield "CSV table", "x.csv", table, "--as table --min-support 0.1", csv.reader


def show_forms(folder, start_up):
    heading("file", "records a CPU-second", "time, x parsing alone")
    for title, name, content, flags, parse in forms(baskets_of("retail.dat") * 10):
        opener = gzip.open if name.endswith(".gz") else open
        with opener(folder / name, "wt") as file:
            file.write(content)
        with opener(folder / name, "rt") as file:
            parsing = cpu_time(collections.deque, parse(file), 0)
        seconds, last = replay(folder / name, flags)
        seconds -= start_up
        row(title, f"{(last['offset'] + 1) / seconds:,.0f}", f"{seconds / parsing:.1f}")


def main():
    gc.disable()  # which would slow the standard library's side alone
    with tempfile.TemporaryDirectory() as name, Targets() as targets:
        start_up = show_start(Path(name), targets)
        show_large(Path(name), targets)
        show_forms(Path(name), start_up)


if __name__ == "__main__":
    main()
