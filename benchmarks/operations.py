"""What metrics cost, whether their latency is right, and what a worker needs. See docs/sizing.md.

Linux only. With arguments, this is `itemstream` itself, under a sampling profiler.
"""

import collections
import contextlib
import functools
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

import worker
from broker import free_ports
from broker.local import local_broker
from itemstream.cli.main import main as itemstream
from kafka_worker.rig import Rig, wait_for

LATENCY = "itemstream_record_to_commit_seconds"
METRIC_FILES = "/itemstream/metrics/", "/kafka/status.py", "/prometheus_client/"
METRIC_FUNCTIONS = {"count_as_committed", "_show_figures"}
SCRAPE_SECONDS, MOST_COST = 5, 0.03
# Partitions, window, records a second in all.
SIZES = [(1, 10_000, 0), (1, 10_000, 2000), (1, 10_000, 20_000), (1, 100_000, 20_000)]
SIZES += [(10, 10_000, 20_000), (50, 10_000, 20_000), (200, 10_000, 0), (200, 10_000, 2000)]


def profiled(arguments):
    """Each sample is charged the CPU time since the last. SIGUSR1 prints the totals, and clears."""
    seconds, last = collections.Counter(), time.process_time()

    def sample(_number, frame):
        nonlocal last
        is_metric = False
        while frame and not is_metric:
            code, frame = frame.f_code, frame.f_back
            is_metric = code.co_name in METRIC_FUNCTIONS or any(
                part in code.co_filename for part in METRIC_FILES
            )
        seconds[is_metric] += (now := time.process_time()) - last
        last = now

    def report(*_):
        print(seconds[True], seconds.total(), flush=True)
        seconds.clear()

    signal.signal(signal.SIGPROF, sample)
    signal.signal(signal.SIGUSR1, report)
    signal.setitimer(signal.ITIMER_PROF, 0.001, 0.001)
    itemstream(arguments)


def scrape(port):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{port}/metrics") as page:
        return page.read().decode()


def start(port, program, address, name):
    flags = "--bootstrap-servers", address, "--group", name, "--topic", f"{name}-in"
    return subprocess.Popen(
        [sys.executable, *program, "run", *flags, "--metrics-listen", f"127.0.0.1:{port}"],
        env=os.environ | {"ITEMSTREAM_DELTAS__TOPIC": f"{name}-out"},
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )


def cost_of_metrics(trial, port):
    """As shares of a busy worker's CPU time: recording them, and being scraped."""

    def totals():
        trial.process.send_signal(signal.SIGUSR1)
        return map(float, trial.process.stdout.readline().split())

    trial.throughput(backlog=20_000)
    totals()
    trial.throughput(backlog=4_000_000)
    recording, whole = totals()
    before = worker.cpu_seconds(trial.process)
    for _ in range(300):
        scrape(port)
    return recording / whole, (worker.cpu_seconds(trial.process) - before) / 300 / SCRAPE_SECONDS


def latencies(trial, port):
    """The mean, median and 99th percentile: by the histogram, and by an outside consumer."""

    def histogram():
        samples = (s for f in text_string_to_metric_families(scrape(port)) for s in f.samples)
        return {s.labels.get("le", s.name): s.value for s in samples if s.name.startswith(LATENCY)}

    before = {}
    # The trial warms up with a backlog, which the histogram must not include.
    waits, _ = trial.latencies(
        lambda each, _: json.loads(each.value())["offset"] + 1,
        lambda: time.sleep(0.5) or before.update(histogram()),
    )
    time.sleep(0.5)
    gained = {name: value - before[name] for name, value in histogram().items()}
    count, total = gained.pop(f"{LATENCY}_count"), gained.pop(f"{LATENCY}_sum")
    assert count == len(waits)
    cuts = statistics.quantiles(waits, n=100)
    ours = total / count, quantile(gained, 0.5 * count), quantile(gained, 0.99 * count)
    return ours, (statistics.mean(waits), cuts[49], cuts[98])


def quantile(buckets, rank):
    """As histogram_quantile has it."""
    low = below = 0
    for bound, count in buckets.items():
        if count >= rank:
            return low + (float(bound) - low) * (rank - below) / (count - below)
        low, below = float(bound), count
    raise ValueError(rank)


def size(rig, records, partitions, window, rate):
    """A worker's megabytes and share of a core, at a steady rate once its windows are full."""
    rig.create(rig.input, partitions)
    running, sent = rig.start(window__size=window), 0

    def send(count, partition):
        nonlocal sent
        rig.send((records[n % len(records)] for n in range(sent, sent + count)), partition)
        sent += count

    for partition in range(partitions):
        send(window, partition)
        wait_for(lambda: running.metrics()[("itemstream_records_total",)] > sent - 20 * window)
    wait_for(lambda: running.metrics()[("itemstream_records_total",)] == sent)
    time.sleep(3)
    producer, first = rig.producer(), sent
    started, before = time.monotonic(), worker.cpu_seconds(running.process)
    while (elapsed := time.monotonic() - started) < 20:
        for number in range(sent, sent := first + int(rate * elapsed)):
            producer.produce(rig.input, records[number % len(records)], None, number % partitions)
        producer.poll(0.01)
    load = (worker.cpu_seconds(running.process) - before) / elapsed
    producer.flush()
    metrics = running.metrics()
    behind = sent - metrics[("itemstream_records_total",)]
    return metrics[("itemstream_process_resident_memory_bytes",)] / 2**20, load, behind


def main():
    if not os.environ.get("ITEMSTREAM_DATA"):
        sys.exit("Set ITEMSTREAM_DATA to the folder with itemsets/.")
    records = next(worker.programs(Path(os.environ["ITEMSTREAM_DATA"])))[2]
    *ports, port = free_ports(3)
    with local_broker(*ports) as (address, _), tempfile.TemporaryDirectory() as folder:
        plain, sampled = (
            functools.partial(start, port, each) for each in (["-m", "itemstream"], [__file__])
        )
        recording, scraping = worker.measure(address, sampled, records, cost_of_metrics, port)
        print(f"Recording metrics: {recording:.2%}. Being scraped: {scraping:.2%}.\n")
        print("| by | mean ms | p50 ms | p99 ms |\n|" + " --- |" * 4)
        both = worker.measure(address, plain, records, latencies, port)
        for name, figures in zip(["the histogram", "a consumer"], both, strict=True):
            print(f"| {name} |", " | ".join(f"{1000 * each:.0f}" for each in figures), "|")
        print("\n| partitions | window | records a second | MB | CPU | behind |\n|" + " --- |" * 6)
        for partitions, window, rate in SIZES:
            with contextlib.closing(Rig(address, Path(folder))) as rig:
                megabytes, load, behind = size(rig, records, partitions, window, rate)
            cells = f"{window:,} | {rate:,} | {megabytes:,.0f} | {load:.0%} | {behind:,.0f}"
            print(f"| {partitions} | {cells} |", flush=True)
    if recording + scraping > MOST_COST:
        sys.exit(f"Metrics cost over {MOST_COST:.0%}.")


if __name__ == "__main__":
    profiled(sys.argv[1:]) if sys.argv[1:] else main()
