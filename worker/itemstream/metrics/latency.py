"""The time from records' timestamps to their commit, at a cost that hardly grows with the rate."""

import itertools
import time
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence

from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

_SAMPLES = 16  # of one poll's records of one partition


class Stamps:
    """Timestamps in milliseconds. Each stands for itself and a few records beside it."""

    def __init__(self) -> None:
        self.samples: list[tuple[int, int]] = []  # each with how many records it stands for

    def add(self, positions: Sequence[int], timestamp_at: Callable[[int], int]) -> None:
        step = len(positions) // _SAMPLES + 1
        for start in range(0, len(positions), step):
            count = min(step, len(positions) - start)
            self.samples.append((timestamp_at(positions[start + count // 2]), count))


class Latency(Collector):
    def __init__(self, name: str, meaning: str, buckets: Sequence[float]) -> None:
        self._name, self._meaning, self._bounds = name, meaning, [*buckets, float("inf")]
        self._totals = [0] * len(self._bounds), 0.0

    def observe(self, stamps: Stamps) -> None:
        """A record may have no timestamp (-1), or one from a clock that is ahead of ours."""
        if not stamps.samples:
            return
        counts, total, now = self._totals[0].copy(), self._totals[1], time.time()
        for timestamp, count in stamps.samples:
            if timestamp >= 0:
                age = max(0, now - timestamp / 1000)
                counts[bisect_left(self._bounds, age)] += count
                total += age * count
        # One assignment, so that a scrape on another thread sees counts and a sum that agree.
        self._totals = counts, total

    def collect(self) -> Iterator[HistogramMetricFamily]:
        counts, total = self._totals
        buckets = zip(map(floatToGoString, self._bounds), itertools.accumulate(counts), strict=True)
        yield HistogramMetricFamily(self._name, self._meaning, list(buckets), total)
