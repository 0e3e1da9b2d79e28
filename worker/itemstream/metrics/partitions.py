"""The gauges of each partition that a worker has. They go when the partition does."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

RECENT = 1000
LABELS = "topic", "partition"


@dataclass
class Figures:
    """As of the partition's last commit. None leaves a gauge out."""

    lag: int | None = None
    fill: float | None = None
    timestamp: int | None = None
    closed: int | None = None
    min_count: int | None = None
    rules: int | None = None
    hits: deque[bool] = field(default_factory=lambda: deque(maxlen=RECENT))
    fallbacks: deque[bool] = field(default_factory=lambda: deque(maxlen=RECENT))

    def age(self) -> float | None:
        stamp = self.timestamp
        return None if stamp is None or stamp < 0 else max(0, time.time() - stamp / 1000)


Reading = Callable[[Figures], float | None]


def share(outcomes: deque[bool]) -> float | None:
    taken = outcomes.copy()  # the poll loop may add to it meanwhile
    return sum(taken) / len(taken) if taken else None


class PartitionGauge(Collector):
    def __init__(
        self, name: str, meaning: str, read: Reading, partitions: dict[tuple[str, int], Figures]
    ) -> None:
        self._name, self._meaning, self._read, self._partitions = name, meaning, read, partitions

    def collect(self) -> Iterator[GaugeMetricFamily]:
        family = GaugeMetricFamily(self._name, self._meaning, labels=LABELS)
        for (topic, number), figures in self._partitions.copy().items():
            if (value := self._read(figures)) is not None:
                family.add_metric([topic, str(number)], value)
        yield family
