"""What one partition has made since its last commit."""

import time
from array import array
from collections import Counter

import numpy as np
from confluent_kafka import Message
from numpy.typing import NDArray

from itemstream.kafka.clients import Batch, Headers
from itemstream.kafka.records import headers_of
from itemstream.kafka.topics import Outputs
from itemstream.messages import DeltaMessage, encode_predictions
from itemstream.metrics import Metrics
from itemstream.predictor import Forecast
from itemstream.records.rejection import RecordError

_MAX_PART_BYTES = 1_000_000
"""Whatever the topic allows, parts stay within what any client takes by default."""

_FRAMING_BYTES = 200
"""More than Kafka adds to a record that is alone in its batch, headers' lengths aside."""

_HEADER_FRAMING_BYTES = 10


class Outbox:
    """Messages wait here until a transaction commits, so an aborted one is simply sent again."""

    def __init__(self, outputs: Outputs) -> None:
        self.batches: list[Batch] = []
        self.records = self.tombstones = self.threshold_moves = 0
        self.hits: list[bool] = []
        self.fallbacks: list[bool] = []
        self._outputs = outputs
        self._deltas = 0
        self._causes: Counter[str] = Counter()
        self._timestamps = array("q")
        self._predicted_timestamps = array("q")

    def add_delta(self, delta: DeltaMessage, partition: int, timestamps: "array[int]") -> int:
        """Add a delta and the timestamps of the records it covers. Returns its size in bytes."""
        assert self._outputs.deltas
        key = delta.key()
        parts = delta.encode_parts(part_bytes(self._outputs, key))
        self.batches.append(Batch(self._outputs.deltas.name, [key] * len(parts), parts, partition))
        self._deltas += 1
        self._timestamps += timestamps
        return sum(map(len, parts))

    def add_predictions(
        self, forecast: Forecast, records: list[Message], timestamps: list[int]
    ) -> None:
        """An input partition's predictions stay in order, on the partition of the same number."""
        assert self._outputs.predictions
        topic, messages = self._outputs.predictions, forecast.messages
        keys = [records[position].key() for position in messages]
        encoded = encode_predictions(messages.values(), keys, part_bytes(self._outputs, b""))
        partition = (records[0].partition() or 0) % topic.partitions
        self.batches.append(Batch(topic.name, *encoded, partition))
        self.hits += forecast.hits
        self.fallbacks += [message.fallback for message in messages.values()]
        self._predicted_timestamps.extend(map(timestamps.__getitem__, messages))

    def add_dead_letter(self, record: Message, error: RecordError) -> None:
        """Add a record unchanged, or if it is too large for that, the start of its value."""
        key, value = record.key(), record.value() or b""
        ours = [
            ("itemstream-cause", error.cause),
            ("itemstream-error", str(error)),
            ("itemstream-topic", record.topic()),
            ("itemstream-partition", str(record.partition())),
            ("itemstream-offset", str(record.offset())),
            ("itemstream-timestamp", str(record.timestamp()[1])),
        ]
        headers: Headers = [*headers_of(record), *ours]
        room = self._outputs.max_bytes - _FRAMING_BYTES
        if len(key or b"") + len(value) + _size_of(headers) > room:
            headers = [*ours, ("itemstream-truncated", str(len(value)))]
            key, value = None, value[: max(0, room - _size_of(headers))]
        self.batches.append(Batch(self._outputs.dead_letters.name, [key], [value], headers=headers))
        self._causes[error.cause] += 1

    def count_as_committed(self, metrics: Metrics) -> None:
        metrics.records.inc(self.records)
        metrics.tombstones.inc(self.tombstones)
        metrics.deltas.inc(self._deltas)
        if self.threshold_moves:
            metrics.breaks.labels("budget").inc(self.threshold_moves)
        for cause, count in self._causes.items():
            metrics.dead_letters.labels(cause).inc(count)
        metrics.record_to_commit.observe(_ages(self._timestamps))
        metrics.classifier.latency.observe(_ages(self._predicted_timestamps))


def _ages(timestamps: "array[int]") -> NDArray[np.float64]:
    """A record may have no timestamp (-1), or one from a clock that is ahead of ours."""
    known = np.asarray(timestamps)
    ages: NDArray[np.float64] = np.maximum(time.time() - known[known >= 0] / 1000, 0)
    return ages


def part_bytes(outputs: Outputs, key: bytes) -> int:
    """The most that a prediction, or one part of a delta or checkpoint, may take."""
    return min(outputs.max_bytes, _MAX_PART_BYTES) - _FRAMING_BYTES - len(key)


def _size_of(headers: Headers) -> int:
    texts = (text for header in headers for text in header if text)
    size = sum(len(text.encode() if isinstance(text, str) else text) for text in texts)
    return size + _HEADER_FRAMING_BYTES * len(headers)
