"""What metrics cost, and whether their latency is right. See docs/sizing.md.

Linux only. With arguments, this is `itemstream` itself, under a sampling profiler.
"""

import collections
import signal
import statistics
import subprocess
import sys
import time
import urllib.request

from prometheus_client.parser import text_string_to_metric_families

from broker import free_ports
from common import Targets, as_json, baskets_of, cpu_seconds, heading, row
from itemstream.cli.main import main as itemstream
from trial import Trial, broker, up_to_its_offset, worker

LATENCY = "itemstream_record_to_commit_seconds"
METRIC_FILES = "/itemstream/metrics/", "/kafka/status.py", "/prometheus_client/"
METRIC_FUNCTIONS = {"count_as_committed", "_show_figures"}
SCRAPE_SECONDS = 5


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


def cost_of_metrics(trial, port):
    """As shares of a busy worker's CPU time: recording them, and being scraped."""

    def totals():
        trial.process.send_signal(signal.SIGUSR1)
        return map(float, trial.process.stdout.readline().split())

    totals()
    trial.throughput(backlog=4_000_000)
    recording, whole = totals()
    before = cpu_seconds(trial.process)
    for _ in range(300):
        scrape(port)
    return recording / whole, (cpu_seconds(trial.process) - before) / 300 / SCRAPE_SECONDS


def latencies(trial, port):
    """The mean, median and 99th percentile: by the histogram, and by an outside consumer."""

    def histogram():
        samples = (s for f in text_string_to_metric_families(scrape(port)) for s in f.samples)
        return {s.labels.get("le", s.name): s.value for s in samples if s.name.startswith(LATENCY)}

    before = {}
    # The trial warms up with a backlog, which the histogram must not include.
    waits, _ = trial.latencies(
        up_to_its_offset, lambda: time.sleep(0.5) or before.update(histogram())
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


def main():
    records, (port,) = as_json(baskets_of("retail.dat")), free_ports(1)
    listen = {"metrics__listen": f"127.0.0.1:{port}"}
    sampled = worker((sys.executable, __file__), subprocess.PIPE, **listen)
    with broker() as address, Targets() as targets:
        with Trial(address, sampled, records) as trial:
            recording, scraping = cost_of_metrics(trial, port)
        print(f"Recording metrics: {recording:.2%}. Being scraped: {scraping:.2%}.")
        targets.at_most("metrics, % of the CPU time", 100 * (recording + scraping), 3)
        with Trial(address, worker(**listen), records) as trial:
            both = latencies(trial, port)
        heading("by", "mean ms", "p50 ms", "p99 ms")
        for name, figures in zip(["the histogram", "a consumer"], both, strict=True):
            row(name, *(f"{1000 * each:.0f}" for each in figures))


if __name__ == "__main__":
    profiled(sys.argv[1:]) if sys.argv[1:] else main()
