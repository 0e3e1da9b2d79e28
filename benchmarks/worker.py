"""Time the whole worker beside Quix Streams and a bare copy loop. See docs/benchmarks.md."""

import statistics

from common import Targets, adult, as_json, baskets_of, heading, row
from trial import (
    RATE,
    Trial,
    broker,
    copy_loop,
    one_more,
    predicting,
    quix,
    up_to_its_offset,
    worker,
)

ROUNDS = 3


def show_throughput(address, title, records, backlog, programs):
    """Returns each program's multiple of the first. All take a turn in each round."""
    rates = {name: [] for name in programs}
    for _ in range(ROUNDS):
        for name, start in programs.items():
            with Trial(address, start, records) as trial:
                rates[name].append(trial.throughput(backlog))
    medians = {name: statistics.median(each) for name, each in rates.items()}
    peer = next(iter(medians.values()))
    for name, rate in medians.items():
        row(title, name, f"{rate:,.0f}", f"{rate / peer:.2f}")
    return {name: rate / peer for name, rate in medians.items()}


def show_latency(address, name, start, records, covered_by):
    """Returns the 99th percentile."""
    with Trial(address, start, records) as trial:
        waits, load = trial.latencies(covered_by)
    cuts = statistics.quantiles(waits, n=100)
    row(name, f"{1000 * cuts[49]:.0f}", f"{1000 * cuts[98]:.0f}", f"{load:.0%}")
    return cuts[98]


def main():
    retail, (fields, people) = as_json(baskets_of("retail.dat")), adult()
    models = {f"with `{name}`": predicting(name, fields) for name in ("ac-ds", "weighted")}
    with broker() as address, Targets() as targets:
        heading("data", "program", "records a CPU-second", "x Quix")
        plain = {"Quix Streams": quix, "copy loop": copy_loop, "itemstream": worker()}
        ratios = show_throughput(address, "retail", retail, 1_000_000, plain)
        ratios |= show_throughput(
            address, "adult", people, 400_000, {"Quix Streams": quix} | models
        )
        targets.at_least("the worker, x Quix", ratios["itemstream"], 3)
        targets.at_least("with `ac-ds`, x Quix", ratios["with `ac-ds`"], 1)

        heading("program", "p50 ms", "p99 ms", f"share of a core at {RATE:,} a second")
        bare = show_latency(address, "copy loop", copy_loop, retail, one_more)
        ours = show_latency(address, "itemstream", worker(), retail, up_to_its_offset)
        targets.at_most("p99, x the copy loop's", ours / bare, 1.5)
        for name, start in models.items():
            show_latency(address, name, start, people, one_more)


if __name__ == "__main__":
    main()
