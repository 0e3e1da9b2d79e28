"""What the benchmarks share: the data, the peers, clocks, tables and targets."""

import contextlib
import json
import os
import re
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

from labelled import read_set

ROOT = Path(__file__).parents[1]
PEERS = ROOT / "benchmarks" / "peers"
PEERS_PYTHON = ROOT / ".cache" / "peers" / "bin" / "python"
ITEMSTREAM = sys.executable, "-m", "itemstream"


def data(name):
    if not os.environ.get("ITEMSTREAM_DATA"):
        sys.exit("Set ITEMSTREAM_DATA to the folder of data sets (see docs/benchmarks.md).")
    return Path(os.environ["ITEMSTREAM_DATA"], name)


def baskets_in(path):
    with path.open() as lines:
        return [line.split() for line in lines]


def baskets_of(name):
    return baskets_in(data(f"itemsets/{name}"))


def as_json(baskets):
    return [json.dumps({"items": basket}).encode() for basket in baskets]


def adult():
    """Its fields' names, and its rows as JSON records."""
    rows, labels = read_set(data("labelled/adult.csv"))
    whole = ({k: v if isinstance(v, str) else int(v) for k, v in row.items()} for row in rows)
    records = [json.dumps(x | {"class": y}).encode() for x, y in zip(whole, labels, strict=True)]
    return list(rows[0]), records


@contextlib.contextmanager
def peer(module):
    """Gives a function that calls a function of a module in peers/, in the peers' environment."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([PEERS_PYTHON, PEERS / "serve.py", module], **pipes) as process:

        def call(*request):
            print(json.dumps(request, default=str), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield call


def cpu_time(function, *arguments):
    started = time.process_time()
    function(*arguments)
    return time.process_time() - started


def command_time(*command):
    """The CPU time of a whole process, and its output."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    output = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, output


def cpu_seconds(process):
    """Of another process, with all its threads. Linux only."""
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def megabytes(pid="self", name="VmRSS"):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(rf"{name}:\s*(\d+)", status)[1]) / 1024


def medians(rounds):
    """Of each figure, over rounds that give several."""
    return list(map(statistics.median, zip(*rounds, strict=True)))


def heading(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


class Targets(contextlib.AbstractContextManager):
    """Lists its targets at the end, and then exits with status 1 if any was missed."""

    def __init__(self):
        self._rows = []

    def at_least(self, what, measured, target):
        self._rows.append((what, f"at least {target}", measured, measured >= target))

    def at_most(self, what, measured, target):
        self._rows.append((what, f"at most {target}", measured, measured <= target))

    def __exit__(self, kind, *_):
        if kind or not self._rows:
            return
        heading("what", "target", "measured", "")
        for what, target, measured, is_met in self._rows:
            row(what, target, f"{measured:.3g}", "met" if is_met else "MISSED")
        if not all(is_met for *_, is_met in self._rows):
            sys.exit(1)
