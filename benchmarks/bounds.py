"""Hard input under a cap on memory and time, and how memory grows. See docs/benchmarks.md.

Linux only: it reads the processes' memory from /proc.
"""

import contextlib
import json
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import ITEMSTREAM, data, heading, megabytes, row
from trial import Trial, broker, worker

CAP_BYTES, CAP_SECONDS = 2 * 2**30, 60
ENDLESS, STEPS = 20_000_000, 20
REPLAY = *ITEMSTREAM, "replay"


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (CAP_BYTES, CAP_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (CAP_SECONDS, CAP_SECONDS))


def replay(path, flags, limit=None):
    """Its exit status, last delta, last message, seconds and peak megabytes."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        started, peak = time.monotonic(), 0
        command = [*REPLAY, path, *flags.split()]
        process = subprocess.Popen(command, stdout=output, stderr=errors, preexec_fn=limit)
        # Its own accounting would include what this process held when it forked.
        while process.poll() is None:
            time.sleep(0.01)
            with contextlib.suppress(TypeError):  # it has just ended
                peak = megabytes(process.pid, "VmHWM")
        seconds = time.monotonic() - started
        output.seek(0), errors.seek(0)
        last = json.loads(b"".join(output.readlines()[-1:]) or "null")
        return process.returncode, last, errors.read().decode(), seconds, peak


def hard_inputs():
    names = list(map(str, range(500)))
    lacking = "".join(" ".join(names[:n] + names[n + 1 : 40]) + "\n" for n in range(40))
    odd = b'["\xff"]\n["\\ud800"]\n[NaN]\n[1e999999999]\n[' + b"9" * 100_000 + b"]\n"
    chess = data("itemsets/chess.dat").read_bytes()
    yield "chess.dat at 5%", chess, "--window 3196 --min-support 0.05"
    yield (
        "1,000 identical baskets of 500",
        (" ".join(names) + "\n").encode() * 1000,
        "--min-count 1",
    )
    yield "40 baskets, each lacking one of 40", lacking.encode(), "--min-count 1"
    yield "JSON nested 100,000 deep", b'["a"]\n' + b"[" * 10**5 + b"]" * 10**5, "--min-count 1"
    yield "bad UTF-8, surrogate, NaN, huge numbers", b'["a"]\n' + odd, "--min-count 1"


def show_hard_inputs(folder):
    heading("input", "outcome", "seconds", "peak MB")
    for name, content, flags in hard_inputs():
        (path := folder / "hard").write_bytes(content)
        status, last, errors, seconds, peak = replay(path, flags, capped)
        if refusal := re.search(r"--min-count \d+ fits", errors):
            outcome = f"refused: `{refusal[0]}`"
        elif status == 0:
            outcome = f"{len(last['added'])} closed itemset, {errors.count('skipped')} skipped"
        else:
            sys.exit(f"{name}: exit status {status}: {errors}")
        row(name, outcome, f"{seconds:.1f}", f"{peak:.0f}")


class NeverSeen:
    """Records that each have three of retail.dat's items and one of their own."""

    def __init__(self):
        lines = data("itemsets/retail.dat").read_text().splitlines()
        self._starts = [json.dumps(line.split()[:3]).encode()[:-1] for line in lines]

    def __len__(self):
        return sys.maxsize

    def __getitem__(self, number):
        return b'%s, "new-%d"]' % (self._starts[number % len(self._starts)], number)


def endless_replay(records):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
    with subprocess.Popen([*REPLAY, "-"], **pipes) as process:
        for start in range(0, ENDLESS, 10_000):
            process.stdin.write(b"".join(records[n] + b"\n" for n in range(start, start + 10_000)))
            if (start + 10_000) % (ENDLESS // STEPS) == 0:
                yield megabytes(process.pid)
    assert process.returncode == 0


def endless_worker(records):
    with broker() as address, Trial(address, worker(), records) as trial:
        for _ in range(STEPS):
            for _ in range(10):  # or the client's queue of a backlog would be measured too
                trial.send(ENDLESS // STEPS // 10)
                trial.wait_until_committed()
            yield megabytes(trial.process.pid)


def show_endless(records):
    heading("MB over 20 million new items", "first quarter", "last quarter", "ratio")
    for name, run in ("`replay`", endless_replay), ("`run`", endless_worker):
        sizes = list(run(records))
        early, late = statistics.mean(sizes[: STEPS // 4]), statistics.mean(sizes[-STEPS // 4 :])
        row(name, f"{early:.0f}", f"{late:.0f}", f"{late / early:.2f}")
        if late > 1.15 * early:
            sys.exit(f"memory is not flat: {sizes}")


def show_windows(records, folder):
    heading("window", "seconds", "peak MB", "above an empty file's", "ratio to the row before")
    (path := folder / "new.jsonl").write_bytes(b"")
    (*_, base), before = replay(path, ""), None
    with path.open("wb") as file:
        file.writelines(records[number] + b"\n" for number in range(4_000_000))
    for size in 10_000, 100_000, 1_000_000:
        status, last, errors, seconds, peak = replay(path, f"--window {size}")
        assert (status, last["size"]) == (0, size), errors
        ratio = f"{(peak - base) / before:.1f}" if before else ""
        row(f"{size:,}", f"{seconds:.0f}", f"{peak:.0f}", f"{peak - base:.0f}", ratio)
        if before and peak - base > 12 * before:
            sys.exit("memory grows faster than the window")
        before = peak - base


def main():
    subprocess.run([*REPLAY, os.devnull], stdout=subprocess.DEVNULL, check=True)  # to compile
    with tempfile.TemporaryDirectory() as folder:
        show_hard_inputs(Path(folder))
        show_windows(NeverSeen(), Path(folder))
    show_endless(NeverSeen())


if __name__ == "__main__":
    main()
