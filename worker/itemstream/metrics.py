"""The worker's Prometheus metrics. No item or label text ever appears in one."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, start_http_server
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from itemstream.errors import RunError
from itemstream.records.rejection import Cause
from itemstream.settings import MetricsSettings

Break = Literal["settings", "offsets", "input", "topic", "checkpoint", "budget"]
"""Why a partition cannot go on exactly as it was."""

_RECENT = 1000
_HOP_BUCKETS = (1e-4, 2.5e-4, 5e-4, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10)
_LATENCY_BUCKETS = (0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.5, 1, 2.5, 10, 60, 300, 3600)


class BulkHistogram(Collector):
    """A histogram that observes a whole array at once. One call a record would slow the worker."""

    def __init__(self, name: str, documentation: str, buckets: Sequence[float]) -> None:
        self._name, self._documentation = name, documentation
        self._bounds = np.array([*buckets, np.inf])
        self._totals = np.zeros(len(self._bounds), np.int64), 0.0

    def observe(self, values: NDArray[np.float64]) -> None:
        counts, total = self._totals
        added = np.bincount(np.searchsorted(self._bounds, values), minlength=len(counts))
        # One assignment, so that a scrape on another thread sees counts and a sum that agree.
        self._totals = counts + added, total + float(values.sum())

    def collect(self) -> Iterator[HistogramMetricFamily]:
        counts, total = self._totals
        buckets = list(zip(map(floatToGoString, self._bounds), counts.cumsum(), strict=True))
        yield HistogramMetricFamily(self._name, self._documentation, buckets, total)


class ClassifierMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        self.batch = Histogram(
            "itemstream_predict_seconds",
            "Time to predict and learn one partition's records of one poll.",
            buckets=_HOP_BUCKETS,
            registry=registry,
        )
        self.latency = BulkHistogram(
            "itemstream_record_to_prediction_seconds",
            "Time from a record's timestamp to the commit of its prediction.",
            _LATENCY_BUCKETS,
        )
        registry.register(self.latency)
        self._predictions, self._fallbacks, self._scored, self._correct = (
            Counter(f"itemstream_{name}", meaning, registry=registry)
            for name, meaning in (
                ("predictions", "Predictions committed."),
                ("fallbacks", "Predictions that no rule gave."),
                ("labels", "Labels learned, those from feedback included."),
                ("labels_predicted", "Labels that the model had right before it learned them."),
            )
        )
        self._gauges = self._accuracy, self._fallback_share, self._rules = [
            Gauge(f"itemstream_{name}", meaning, ["topic", "partition"], registry=registry)
            for name, meaning in (
                ("accuracy_ratio", f"Share of the last {_RECENT} labels that were predicted."),
                ("fallback_ratio", f"Share of the last {_RECENT} predictions that no rule gave."),
                ("rules", "Rules that the partition's model remembers."),
            )
        ]
        self._recent: dict[tuple[str, int], tuple[deque[bool], deque[bool]]] = {}

    def count(
        self, source: tuple[str, int], hits: list[bool], fallbacks: list[bool], rules: int
    ) -> None:
        self._predictions.inc(len(fallbacks))
        self._fallbacks.inc(sum(fallbacks))
        self._scored.inc(len(hits))
        self._correct.inc(sum(hits))
        self._rules.labels(*source).set(rules)
        windows = self._recent.setdefault(source, (deque(maxlen=_RECENT), deque(maxlen=_RECENT)))
        gauges = self._accuracy, self._fallback_share
        for gauge, recent, new in zip(gauges, windows, (hits, fallbacks), strict=True):
            recent.extend(new)
            if new:
                gauge.labels(*source).set(sum(recent) / len(recent))

    def forget(self, source: tuple[str, int]) -> None:
        self._recent.pop(source, None)
        for gauge in self._gauges:
            with suppress(KeyError):
                gauge.remove(*source)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        self.classifier = ClassifierMetrics(registry)
        self.hop = Histogram(
            "itemstream_hop_seconds",
            "Time to move one partition's window and list what changed.",
            buckets=_HOP_BUCKETS,
            registry=registry,
        )
        self.record_to_commit = BulkHistogram(
            "itemstream_record_to_commit_seconds",
            "Time from an accepted record's timestamp to the commit of the delta that covers it.",
            _LATENCY_BUCKETS,
        )
        registry.register(self.record_to_commit)
        self.records = Counter(
            "itemstream_records", "Accepted records whose offsets are committed.", registry=registry
        )
        self.tombstones = Counter(
            "itemstream_tombstones", "Records without a value, skipped.", registry=registry
        )
        self.dead_letters = Counter(
            "itemstream_dead_letters", "Dead letters committed.", ["cause"], registry=registry
        )
        for cause in get_args(Cause):
            self.dead_letters.labels(cause)
        self.deltas = Counter("itemstream_deltas", "Deltas committed.", registry=registry)
        self.pacing = Counter(
            "itemstream_pacing_delay_seconds",
            "Time beyond max_delay_ms for which max_bytes_per_second has held deltas back.",
            registry=registry,
        )
        self.checkpoints = Counter(
            "itemstream_checkpoints", "Checkpoints committed.", registry=registry
        )
        self.snapshots = Counter("itemstream_snapshots", "Snapshots committed.", registry=registry)
        self.aborts = Counter(
            "itemstream_aborts", "Transactions that failed, or may have.", registry=registry
        )
        self.restore = Histogram(
            "itemstream_restore_seconds",
            "Time from a partition's assignment until it is ready for new records.",
            buckets=_LATENCY_BUCKETS,
            registry=registry,
        )
        self.breaks = Counter(
            "itemstream_resets",
            "Times that a partition could not go on exactly as it was.",
            ["cause"],
            registry=registry,
        )
        for cause in get_args(Break):
            self.breaks.labels(cause)
        self.min_count = Gauge(
            "itemstream_min_count",
            "The threshold of the partition's last delta, which the budget may have raised.",
            ["topic", "partition"],
            registry=registry,
        )
        self.awaiting_schemas = Gauge(
            "itemstream_partitions_awaiting_schemas",
            "Partitions whose next record waits for the Schema Registry.",
            registry=registry,
        )

    def forget(self, source: tuple[str, int]) -> None:
        """Another worker reports on this partition from now on."""
        self.classifier.forget(source)
        with suppress(KeyError):
            self.min_count.remove(*source)

    @contextmanager
    def served(self, settings: MetricsSettings) -> Iterator[str | None]:
        """Answer scrapes for as long as the block lasts, and give the URL."""
        address = settings.address()
        if address is None:
            yield None
            return
        host, port = address
        try:
            server, _ = start_http_server(port, host, self.registry)
        except (OSError, UnicodeError) as error:
            raise RunError(
                f"cannot serve metrics on {settings.listen}: {error}; "
                "set metrics.listen to another address"
            ) from None
        with server:
            try:
                yield f"http://{settings.listen.rpartition(':')[0]}:{server.server_port}/metrics"
            finally:
                server.shutdown()
