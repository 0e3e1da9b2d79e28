"""One assigned partition: restoring its window, then turning records into output.

A task starts by *restoring*: it reads again the records that made up the last published window,
and publishes nothing. If they are the same records under the same settings, the chain goes on.
Otherwise it reads back far enough to fill the window, and the next delta is a reset.
A model depends on every labelled record, so with the classifier on it reads from the earliest.
"""

import bisect
import logging
import zlib
from array import array
from collections.abc import Callable
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, Message, TopicPartition

from itemstream.kafka.bookmark import Bookmark, fingerprint, read_bookmark
from itemstream.kafka.outbox import Outbox, headers_of, part_bytes
from itemstream.kafka.topics import Outputs, Topic
from itemstream.messages import ENVELOPE_BYTES, chain_key
from itemstream.metrics import Metrics
from itemstream.partition import Extent, Partition
from itemstream.predictor import Predictor
from itemstream.settings import Settings

FEEDBACK_HEADER = "itemstream-feedback"

_log = logging.getLogger(__name__)


class Task:
    def __init__(
        self,
        committed: TopicPartition,
        retained: range,
        settings: Settings,
        outputs: Outputs,
        metrics: Metrics,
    ) -> None:
        self.topic, self.number = committed.topic, committed.partition
        self.outbox = Outbox(outputs)
        self.seek_to: int | None = None  # set while the consumer is not where the task needs it
        self._settings, self._outputs, self._metrics = settings, outputs, metrics
        deltas = outputs.deltas or Topic("", 1, 0)
        self._fingerprint = fingerprint(settings, deltas.id)
        self._earliest = retained.start
        # Records below the position have had their dead letters and have been counted.
        self._position = self._committed = self._first_unread(committed.offset, retained)
        self._published: Extent | None = None  # the window of the last delta
        self._timestamps = array("q")  # of accepted records that no delta covers yet
        self._paced_until = 0.0

        chain = zlib.crc32(f"{settings.kafka.group}:{self.topic}".encode()) + self.number
        self._output_partition = chain % deltas.partitions
        seq = self._learned = 0
        if bookmark := read_bookmark(committed.metadata):
            seq, self._learned = bookmark.seq, bookmark.learned
            if bookmark.output_partition < deltas.partitions:
                self._output_partition = bookmark.output_partition
            if (bookmark.position, bookmark.settings) == (self._position, self._fingerprint):
                self._published = bookmark.window
        self._restore_until = self._published.last + 1 if self._published else self._position
        self._restoring = committed.offset >= 0
        first = self._published.first if self._published else self._position - settings.window.size
        self._predictor = None
        if settings.classifier.label:
            self._predictor, first = Predictor(settings.classifier, self.topic, self.number), 0
        self._restore_from(first, seq)

    def __str__(self) -> str:
        return f"{self.topic}[{self.number}]"

    def start_reading(self) -> TopicPartition:
        """Where the consumer must go. Until this is called, the task ignores what it is given."""
        offset, self.seek_to = self.seek_to or 0, None
        # Retention may move the beginning at any moment.
        start = offset if offset > self._earliest else OFFSET_BEGINNING
        return TopicPartition(self.topic, self.number, start)

    def take(self, records: list[Message]) -> None:
        """Take the next records of the partition."""
        if self._restoring:
            cut = bisect.bisect_left(records, self._restore_until, key=_offset)
            self._accept(records[:cut])
            self.reach_end(_offset(records[-1]) + 1)
            records = records[cut:]
        if self.seek_to is None:
            self._accept(records)

    def reach_end(self, offset: int) -> None:
        """All records below this offset have been given to `take`."""
        if self._restoring and self.seek_to is None and offset >= self._restore_until:
            self._finish_restore()

    def make_delta(self, now: float, *, paced: bool) -> None:
        """Put a delta in the outbox, if records are waiting for one and pacing allows it."""
        if self._restoring or not self._partition.waiting:
            return
        if paced and now < self._paced_until:
            return
        with self._metrics.hop.time():
            delta = self._partition.next_delta()
        size = self.outbox.add_delta(delta, self._output_partition, self._timestamps)
        self._published, self._timestamps = self._partition.extent, array("q")
        limits = self._settings.deltas
        pause = size / limits.max_bytes_per_second
        self._paced_until = now + pause
        self._metrics.pacing.inc(max(0, pause - limits.max_delay_ms / 1000))

    @property
    def has_uncommitted_work(self) -> bool:
        return bool(self.outbox.batches) or self._position != self._committed

    def offset_to_commit(self) -> TopicPartition:
        bookmark = Bookmark(
            position=self._position,
            seq=self._partition.seq,
            window=self._published,
            settings=self._fingerprint,
            output_partition=self._output_partition,
            learned=self._learned,
        )
        return TopicPartition(self.topic, self.number, self._position, bookmark.encode())

    def after_commit(self) -> None:
        self.outbox.count_as_committed(self._metrics)
        if self._predictor:
            outcomes = self.outbox.hits, self.outbox.fallbacks, self._predictor.model.rule_count
            self._metrics.classifier.count((self.topic, self.number), *outcomes)
        self.outbox = Outbox(self._outputs)
        self._committed = self._position

    def _first_unread(self, committed: int, retained: range) -> int:
        """A group without an offset starts at the earliest; one out of range, at the nearest."""
        position = min(max(committed, retained.start), retained.stop)
        if committed >= 0 and position != committed:
            _log.warning(
                "%s no longer has the group's offset %d; going on from %d",
                self,
                committed,
                position,
            )
        return position

    def _restore_from(self, offset: int, seq: int) -> None:
        # The chain's name goes in a delta's key and in its value.
        name = chain_key(self._settings.kafka.group, self.topic, self.number)
        room = part_bytes(self._outputs, name) - ENVELOPE_BYTES - len(name)
        self._partition = Partition(
            self._settings, self.topic, self.number, seq, room if self._outputs.deltas else None
        )
        self._restore_start = self.seek_to = max(offset, self._earliest)

    def _finish_restore(self) -> None:
        extent, capacity = self._partition.extent, self._settings.window.size
        size = extent.size if extent else 0
        if self._published and extent == self._published:
            self._partition.resume()
            _log.info("%s restored; its chain goes on at seq %d", self, self._partition.seq)
        elif size < capacity and self._restore_start > self._earliest:
            # Rejected records, markers and gaps use offsets too, so look back twice as far.
            span = max(self._position - self._restore_start, capacity)
            self._restore_from(self._restore_start - span, self._partition.seq)
            return
        elif self._outputs.deltas and (size or self._partition.seq):
            self._published = None
            _log.warning(
                "%s cannot go on from its last delta, because the settings, the topics or the "
                "group's offsets have changed; its next delta is a reset (%d record(s) restored)",
                self,
                size,
            )
        self._restoring = False

    def _accept(self, records: list[Message]) -> None:
        seen = bisect.bisect_left(records, self._position, key=_offset)
        if seen:
            intake = self._partition.accept(*_columns(_with_values(records[:seen])))
            if self._predictor:
                self._predictor.learn(intake.examples)
        if seen < len(records):
            self._accept_new(records[seen:])

    def _accept_new(self, records: list[Message]) -> None:
        kept = _with_values(records)
        values, offsets, timestamps, feedback = _columns(kept)
        rejections, examples = self._partition.accept(values, offsets, timestamps, feedback)
        if self._predictor and examples:
            self._check_model(self._predictor.model.learned)
            with self._metrics.classifier.batch.time():
                forecast = self._predictor.predict(examples, offsets, feedback)
            self.outbox.add_predictions(forecast, kept, timestamps)
            self._learned = self._predictor.model.learned
        for position, error in rejections:
            self.outbox.add_dead_letter(kept[position], error)
        left_out = feedback.union(position for position, _ in rejections)
        for position in left_out:
            timestamps[position] = -1
        if self._outputs.deltas:
            self._timestamps.fromlist(timestamps)
        self.outbox.records += len(kept) - len(left_out)
        self.outbox.tombstones += len(records) - len(kept)
        self._position = _offset(records[-1]) + 1

    def _check_model(self, learned: int) -> None:
        if learned != self._learned:
            _log.warning(
                "%s has a model made from %d labelled record(s), where the last had %d",
                self,
                learned,
                self._learned,
            )


_offset: Callable[[Message], Any] = Message.offset


def _with_values(records: list[Message]) -> list[Message]:
    return [record for record in records if record.value() is not None]


def _columns(records: list[Message]) -> tuple[list[Any], list[int], list[int], set[int]]:
    """Values, offsets, timestamps, and the positions of feedback."""
    timestamps = [timestamp for _kind, timestamp in map(Message.timestamp, records)]
    feedback = {
        position
        for position, headers in enumerate(map(headers_of, records))
        if headers and FEEDBACK_HEADER in dict(headers)
    }
    return list(map(Message.value, records)), list(map(_offset, records)), timestamps, feedback
