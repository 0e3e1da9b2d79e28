"""Time `NewMoment` beside pyfim on the standard workloads. See docs/benchmarks.md.

Exits with status 1 if an answer is wrong or the speed against Moment is under its target.
"""

import argparse
import gc
import json
import os
import statistics
import sys
import time
from pathlib import Path

import fim

from itemstream import NewMoment
from oracles.fold import digest

TARGET_EACH, TARGET_MEAN = 4, 20
BATCH = 1000


def cpu_seconds(function, *arguments):
    started = time.process_time()
    function(*arguments)
    return time.process_time() - started


def pyfim_seconds(window, min_count):
    """The faster of pyfim's two closed-itemset miners, each as the median of 7 runs."""
    return min(
        statistics.median(
            cpu_seconds(lambda mine=mine: mine(window, target="c", supp=-min_count))
            for _ in range(7)
        )
        for mine in (fim.eclat, fim.fpgrowth)
    )


def slide(miner, hops):
    for hop in hops:
        miner.update(hop)


def slide_and_read(miner, hops):
    for hop in hops:
        delta = miner.update(hop)
        for entry in (*delta.added, *delta.changed, *delta.removed):
            entry.items, entry.count, entry.reason  # noqa: B018


def time_slides(workload, rows, step, run, repeats):
    """Median seconds for the first window and for one slide, at `step` slides a call."""
    size, slides = workload["window"], workload["slides"]
    hops = [rows[start : start + step] for start in range(size, size + slides, step)]
    first, rest = [], []
    for _ in range(repeats):
        miner = NewMoment(size, min_count=workload["min_count"])
        first.append(cpu_seconds(miner.update, rows[:size]))
        check(workload, "first_window", miner)
        rest.append(cpu_seconds(run, miner, hops) / slides)
        check(workload, "last_window", miner)
    return statistics.median(first), statistics.median(rest)


def time_long_run(workload, rows):
    """Seconds a slide while the file repeats for three windows, which includes fresh Builds."""
    size = workload["window"]
    miner = NewMoment(size, min_count=workload["min_count"])
    miner.update(rows[:size])
    hops = [[rows[index % len(rows)]] for index in range(size, 4 * size)]
    return cpu_seconds(slide, miner, hops) / len(hops)


def check(workload, moment, miner):
    if digest(miner.closed()) != workload[moment]["digest"]:
        sys.exit(f"{workload['name']}: wrong answer for the {moment.replace('_', ' ')}")


def measure(workload, data, repeats):
    with (data / workload["file"]).open() as lines:
        rows = [line.split() for line in lines][: workload["window"] + workload["slides"]]
    gc.freeze()  # the input is not the miner's garbage
    pyfim = pyfim_seconds(rows[: workload["window"]], workload["min_count"])
    # Moment's published time, scaled by how this machine runs pyfim.
    moment = workload["moment"]["us_per_slide"] * pyfim * 1e3 / workload["pyfim_first_window_ms"]
    first, single = time_slides(workload, rows, 1, slide, repeats)
    _, read = time_slides(workload, rows, 1, slide_and_read, 1)
    _, batched = time_slides(workload, rows, BATCH, slide, repeats)
    return {
        "Moment µs (est.)": moment,
        "slide µs": single * 1e6,
        "x Moment (est.)": moment / (single * 1e6),
        "all read µs": read * 1e6,
        "long run µs": time_long_run(workload, rows) * 1e6,
        "hop 1000 ms": batched * BATCH * 1e3,
        "first window ms": first * 1e3,
        "pyfim ms": pyfim * 1e3,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="workloads to run (default: all)")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    if not os.environ.get("ITEMSTREAM_DATA"):
        sys.exit("Set ITEMSTREAM_DATA to the folder with workloads.json (see docs/benchmarks.md).")
    data = Path(os.environ["ITEMSTREAM_DATA"])
    ratios = []
    for workload in json.loads((data / "workloads.json").read_text()):
        if options.names and workload["name"] not in options.names:
            continue
        row = measure(workload, data, options.repeats)
        if not ratios:
            print("| workload |", " | ".join(row), "|\n|" + " --- |" * (len(row) + 1))
        print(f"| {workload['name']} |", " | ".join(f"{x:,.1f}" for x in row.values()), "|")
        ratios.append(row["x Moment (est.)"])
    mean = statistics.geometric_mean(ratios)
    print(f"\nAgainst Moment (estimated): least {min(ratios):.0f}x, geometric mean {mean:.0f}x.")
    if min(ratios) < TARGET_EACH or mean < TARGET_MEAN:
        sys.exit(f"The target is {TARGET_EACH}x on each and {TARGET_MEAN}x in geometric mean.")


if __name__ == "__main__":
    main()
