"""Rerun the NewMoment paper's three experiments, and plot them in docs/. See docs/benchmarks.md."""

import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib import ticker
from matplotlib.figure import Figure

from common import ITEMSTREAM, ROOT, data, heading, peer, row
from footprint import MINERS, alone

WINDOW, SUPPORT = 100_000, 0.001
OURS, LITERAL = MINERS
SLIDES, REPEATS = {OURS: 10_000, LITERAL: 100}, {OURS: 3, LITERAL: 1}
MEASURES = {"peak memory, MB": 1, "first window, ms": 1e3, "slide, µs": 1e6}  # with their scales
MARKERS = {OURS: "o-", LITERAL: "s--", "pyfim": "^:"}


class Point(NamedTuple):
    label: str
    path: Path
    size: int = WINDOW
    support: float = SUPPORT


def experiments(folder):
    quest = data("itemsets/T10I10D200K.dat")
    supports = 0.01, 0.005, 0.002, 0.001, 0.0005
    yield "support", [Point(f"{100 * each:g}%", quest, support=each) for each in supports]
    sizes = 10_000, 25_000, 50_000, 75_000, 100_000
    yield "window", [Point(f"{each:,}", quest, size=each) for each in sizes]
    counts = 1000, 2500, 5000, 7500, 10_000
    yield "items", [Point(f"{each:,}", generated(folder, each)) for each in counts]


def generated(folder, items):
    path = folder / f"{items}.dat"
    flags = f"-T 10 -I 10 -D 200000 -L 10000 -N {items} --output".split()
    subprocess.run([*ITEMSTREAM, "generate", *flags, path], check=True)
    return path


def measure(point, pyfim):
    """For each program, its three measures. Those that it lacks are NaN."""
    task, found = (point.size, round(point.size * point.support)), {}
    for name in MINERS:
        runs = [alone(name, point.path, *task, SLIDES[name]) for _ in range(REPEATS[name])]
        found[name] = np.median(runs, axis=0) if all(runs) else [np.nan] * 3
    runs = [pyfim("seconds", point.path, 0, *task) for _ in range(REPEATS[OURS])]
    found["pyfim"] = [np.nan, np.median(runs, axis=0).min(), np.nan]
    return {name: np.multiply(each, list(MEASURES.values())) for name, each in found.items()}


def plot(panels, varied, results):
    for at, (axes, title) in enumerate(zip(panels, MEASURES, strict=True)):
        for name, marker in MARKERS.items():
            figures = [each[name][at] for each in results.values()]
            axes.plot(list(results), figures, marker, label=name)
        axes.set(title=title, xlabel=varied)
        axes.grid(alpha=0.3)
    panels[0].set_ylim(bottom=0)
    for axes in panels[1:]:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 3)))
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.yaxis.set_minor_formatter("")


def main():
    figure = Figure(figsize=(11, 9), layout="constrained")
    rows = figure.subplots(3, 3)
    with tempfile.TemporaryDirectory() as folder, peer("with_pyfim") as pyfim:
        for panels, (varied, points) in zip(rows, experiments(Path(folder)), strict=True):
            heading(varied, *(f"{title}: {' / '.join(MARKERS)}" for title in MEASURES))
            results = {point.label: measure(point, pyfim) for point in points}
            for label, found in results.items():
                cells = zip(*found.values(), strict=True)
                row(label, *(" / ".join(f"{x:,.1f}" for x in each) for each in cells))
            plot(panels, varied, results)
    figure.legend(*rows[0][0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    figure.savefig(ROOT / "docs" / "experiments.png", dpi=90)


if __name__ == "__main__":
    main()
