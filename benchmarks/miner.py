"""Time `NewMoment` beside pyfim on the standard workloads. See docs/benchmarks.md.

Name workloads to run only those.
"""

import gc
import json
import statistics
import sys
from typing import NamedTuple

from common import Targets, baskets_in, cpu_time, data, heading, medians, peer, row
from footprint import alone
from itemstream import NewMoment
from oracles.fold import digest

ROUNDS, HOP = 5, 1000
MEMORY_FILES = {"quest-low": "T10I10D200K.dat", "10,000 items": "T10I10N10K.dat"}


class Times(NamedTuple):
    """In seconds."""

    pyfim_first: float
    cold_first: float
    first: float
    slide: float
    slide_read: float
    long_run: float
    pyfim_hop: float
    hop: float
    hop_read: float


def update(miner, hops):
    for hop in hops:
        miner.update(hop)


def update_and_read(miner, hops):
    for hop in hops:
        delta = miner.update(hop)
        for entry in (*delta.added, *delta.changed, *delta.removed):
            entry.items, entry.count, entry.reason  # noqa: B018


class Workload:
    def __init__(self, spec, pyfim):
        self._spec, self._pyfim, self._path = spec, pyfim, data(spec["file"])
        self.name, self.size, self._min_count = spec["name"], spec["window"], spec["min_count"]
        self._rows = baskets_in(self._path)[: self.size + spec["slides"]]
        gc.freeze()  # the input is not the miner's garbage

    def measure(self):
        """All take a turn in each round, so that a busy machine slows them alike."""
        rounds = [self._round() for _ in range(ROUNDS)]
        return Times(*medians(rounds))

    def moment_seconds(self, times):
        """Its recorded time for a slide, scaled by how this machine runs pyfim."""
        slowness = 1000 * times.pyfim_first / self._spec["pyfim_first_window_ms"]
        return self._spec["moment"]["us_per_slide"] / 1e6 * slowness

    def _round(self):
        starts = range(HOP, self._spec["slides"] + 1, HOP)
        return Times(
            pyfim_first=statistics.median(self._pyfim_seconds([0]) for _ in range(3)),
            cold_first=cpu_time(self._loaded),  # with the processor's caches as the peer left them
            first=statistics.median(cpu_time(self._loaded) for _ in range(3)),
            slide=self._call_seconds(update, 1),
            slide_read=self._call_seconds(update_and_read, 1),
            long_run=self._long_run_seconds(),
            pyfim_hop=self._pyfim_seconds(starts[:: 1 + len(starts) // 5]),
            hop=self._call_seconds(update, HOP),
            hop_read=self._call_seconds(update_and_read, HOP),
        )

    def _pyfim_seconds(self, starts):
        """The mean over the windows that start there, by the faster of its two miners."""
        runs = [self._pyfim("seconds", self._path, at, self.size, self._min_count) for at in starts]
        return min(map(statistics.mean, zip(*runs, strict=True)))

    def _loaded(self):
        miner = NewMoment(self.size, min_count=self._min_count)
        miner.update(self._rows[: self.size])
        return miner

    def _call_seconds(self, run, step):
        hops = [self._rows[at : at + step] for at in range(self.size, len(self._rows), step)]
        self._check(miner := self._loaded(), "first_window")
        seconds = cpu_time(run, miner, hops)
        self._check(miner, "last_window")
        return seconds / len(hops)

    def _long_run_seconds(self):
        """A slide while the data repeats for three windows, which includes fresh Builds."""
        hops = [[self._rows[at % len(self._rows)]] for at in range(self.size, 4 * self.size)]
        return cpu_time(update, self._loaded(), hops) / len(hops)

    def _check(self, miner, moment):
        if digest(miner.closed()) != self._spec[moment]["digest"]:
            sys.exit(f"{self.name}: wrong answer for the {moment.replace('_', ' ')}")


def show_slides(results, targets):
    heading("workload", "Moment µs (est.)", "slide µs", "x Moment (est.)", "all read", "long run")
    ratios = []
    for workload, times in results.items():
        moment = workload.moment_seconds(times)
        ratios.append(moment / times.slide)
        seconds = moment, times.slide, times.slide_read, times.long_run
        micros = [f"{1e6 * each:,.1f}" for each in seconds]
        row(workload.name, *micros[:2], f"{ratios[-1]:.0f}", *micros[2:])
    mean = statistics.geometric_mean(ratios)
    targets.at_least("slide, x Moment (est.), geometric mean", mean, 50)
    targets.at_least("slide, x Moment (est.), least", min(ratios), 10)


def show_hops(results, targets):
    heading("workload", "pyfim ms", "hop ms", "x pyfim", "all read ms", "x pyfim, all read")
    for workload, times in results.items():
        pyfim, hop, read = times.pyfim_hop, times.hop, times.hop_read
        millis = [f"{1000 * each:.2f}" for each in (pyfim, hop, read)]
        row(workload.name, *millis[:2], f"{pyfim / hop:.1f}", millis[2], f"{pyfim / read:.1f}")
    ratios = {workload: times.pyfim_hop / times.hop for workload, times in results.items()}
    targets.at_least("hop, x pyfim, geometric mean", statistics.geometric_mean(ratios.values()), 10)
    targets.at_least("hop, x pyfim, least", min(ratios.values()), 1)
    if small := [ratio for workload, ratio in ratios.items() if workload.size >= 10 * HOP]:
        targets.at_least("hop of at most a tenth of the window, x pyfim, least", min(small), 2)


def show_first_windows(results, targets):
    heading("workload", "pyfim ms", "first window ms", "x pyfim", "cold ms")
    ratios = []
    for workload, times in results.items():
        pyfim, first, cold = times.pyfim_first, times.first, times.cold_first
        ratios.append(pyfim / first)
        millis = [f"{1000 * each:.1f}" for each in (pyfim, first, cold)]
        row(workload.name, *millis[:2], f"{ratios[-1]:.1f}", millis[2])
    targets.at_least("first window, x pyfim, geometric mean", statistics.geometric_mean(ratios), 2)
    targets.at_least("first window, x pyfim, least", min(ratios), 1)


def show_memory(targets):
    heading("data", "peak MB", "peak MB in a long run")
    for name, file in MEMORY_FILES.items():
        path = data(f"itemsets/{file}")
        short, long = (alone("NewMoment", path, 100_000, 100, n) for n in (15_000, 300_000))
        row(name, f"{short.megabytes:.0f}", f"{long.megabytes:.0f}")
        targets.at_most(f"memory, {name}, MB", short.megabytes, 40)


def main():
    specs = json.loads(data("workloads.json").read_text())
    chosen = [spec for spec in specs if spec["name"] in sys.argv[1:] or not sys.argv[1:]]
    with peer("with_pyfim") as pyfim:
        results = {(each := Workload(spec, pyfim)): each.measure() for spec in chosen}
    with Targets() as targets:
        show_slides(results, targets)
        show_hops(results, targets)
        show_first_windows(results, targets)
        show_memory(targets)


if __name__ == "__main__":
    main()
