"""Time the worker in the cases that are easy to forget. See docs/benchmarks.md and sizing.md.

Name `formats`, `variations`, `sizes` or `workers` to run only those parts.
"""

import contextlib
import json
import signal
import statistics
import sys
import tempfile
import time
from pathlib import Path

from common import adult, as_json, baskets_of, heading, megabytes, row
from kafka_worker.rig import Rig, wait_for
from registry import Registry, order, serializer
from trial import Trial, broker, worker

BACKLOG, RATE = 600_000, 10_000
# Partitions, window, records a second in all.
SIZES = [(1, 10_000, 0), (1, 10_000, 1), (1, 10_000, 2000), (1, 10_000, 20_000)]
SIZES += [(1, 100_000, 20_000), (10, 10_000, 20_000), (50, 10_000, 20_000)]
SIZES += [(200, 10_000, 0), (200, 10_000, 2000), (200, 10_000, 20_000)]


def show_cases(address, title, cases):
    heading(title, "records a CPU-second", f"share of a core at {RATE:,} a second")
    for name, records, settings in cases:
        with Trial(address, worker(**settings), records) as trial:
            rate = statistics.median(trial.throughput(BACKLOG) for _ in range(3))
            row(name, f"{rate:,.0f}", f"{trial.load(RATE, 10):.0%}")


def formats(baskets, url):
    """Each one's title, records and settings."""
    yield "JSON", as_json(baskets), {}
    yield "text", [" ".join(basket).encode() for basket in baskets], {"input__format": "text"}
    orders, nested = list(map(order, baskets)), {"input__items": "lines[].sku"}
    yield "JSON, `lines[].sku`", [json.dumps(each).encode() for each in orders], nested
    for title, kind in ("JSON Schema", "json"), ("Avro", "avro"), ("Protobuf", "protobuf"):
        records = list(map(serializer(url, kind), orders))
        yield title, records, nested | {"input__format": kind, "registry__url": url}


def show_formats(address, baskets):
    with Registry() as registry:
        show_cases(address, "format", formats(baskets[:30_000], registry.url))


def drifting(baskets):
    """Every 5,000 baskets, a quarter of the items get new names, which rise as the old fade."""
    for number, basket in enumerate(baskets * 3):
        yield [f"{item}-{(number // 5000 + int(item)) // 4}" for item in basket]


def show_variations(address, baskets):
    records = as_json(baskets)
    cases = [
        ("the defaults", records, {}),
        ("item frequencies drift", as_json(drifting(baskets)), {}),
        ("a checkpoint every second", records, {"state__checkpoint_seconds": 1}),
        ("support 0.2%", records, {"window__min_support": 0.002}),
        ("window 100,000", records, {"window__size": 100_000}),
    ]
    show_cases(address, "case", cases)


def show_sizes(address, baskets):
    heading("partitions", "window", "records a second, in all", "memory, MB", "share of a core")
    records = as_json(baskets)
    for partitions, window, rate in SIZES:
        start = worker(window__size=window)
        with Trial(address, start, records, partitions, partitions * window) as trial:
            time.sleep(35)  # for the checkpoints and snapshots of the filling
            load, size = trial.load(rate, 30), megabytes(trial.process.pid)
        row(partitions, f"{window:,}", f"{rate:,}", f"{size:,.0f}", f"{load:.1%}")


def wall_rate(rig, workers):
    """Predictions a second of wall time, over a backlog on four partitions."""
    fields, records = adult()
    settings = {"classifier__label": "class", "window__min_support": 0.1}
    rig.create(rig.input, 4)
    running = [rig.start(input__fields=",".join(fields), **settings) for _ in range(workers)]

    def total(name):
        return [each.metrics()[(f"itemstream_{name}",)] for each in running]

    wait_for(lambda: all(total("restore_seconds_count")))
    for each in running:
        each.process.send_signal(signal.SIGSTOP)
    for partition in [0, 1, 2, 3] * 5:
        rig.send(records, partition)
    for each in running:
        each.process.send_signal(signal.SIGCONT)
    wanted, started = 20 * len(records), time.monotonic()
    wait_for(lambda: sum(total("predictions_total")) == wanted)
    return wanted / (time.monotonic() - started)


def show_workers(address, _baskets):
    heading("workers", "predictions a second")
    for workers in 1, 2:
        with (
            tempfile.TemporaryDirectory() as logs,
            contextlib.closing(Rig(address, Path(logs))) as rig,
        ):
            row(workers, f"{wall_rate(rig, workers):,.0f}")


def main():
    baskets = baskets_of("retail.dat")
    parts = {"formats": show_formats, "variations": show_variations}
    parts |= {"sizes": show_sizes, "workers": show_workers}
    with broker() as address:
        for name in sys.argv[1:] or parts:
            parts[name](address, baskets)


if __name__ == "__main__":
    main()
