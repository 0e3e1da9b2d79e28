"""Bring a partition's state up to its committed offset, publishing nothing.

That is its checkpoint, and then the records since. The result is checked against the bookmark
twice: where the last delta ended, and at the committed offset. A log never changes a record, so if
as many records are there, they are the same. Then the chain goes on; otherwise it has a reset.
"""

import bisect
import logging

from confluent_kafka import Message

from itemstream.kafka.job import Job
from itemstream.kafka.lookup import Found
from itemstream.kafka.outbox import part_bytes
from itemstream.kafka.records import columns_of, offset_of, split_at, with_values
from itemstream.kafka.salvage import Salvage
from itemstream.kafka.state import State
from itemstream.messages import ENVELOPE_BYTES
from itemstream.partition import Partition
from itemstream.predictor import Predictor

_log = logging.getLogger(__name__)


class Restore:
    def __init__(self, found: Found, job: Job) -> None:
        self.state: State | None = None  # once it is done
        self._found, self._job = found, job
        salvage = self._salvage = Salvage(found, job)
        self._position, self._breaks = salvage.position, salvage.breaks
        self._predictor, self._learn_from = None, self._position
        if job.settings.classifier.label:
            model, self._learn_from = salvage.model()
            self._predictor = Predictor(model, *found.source)
        self._published = salvage.bookmark.window if salvage.bookmark and not self._breaks else None
        self._resumed = False

        saved, capacity = salvage.window(), job.settings.window.size
        first = self._published.first if self._published else self._position - capacity
        # A checkpoint whose records have all left the window would only add to the reading.
        if saved and salvage.checkpoint and salvage.checkpoint.position > first:
            self._start(salvage.checkpoint.position)
            self._partition.load(saved)
            self._may_look_back = False
        else:
            self._start(first if job.outputs.deltas else self._position)
        self.reach(self.seek_to or 0)

    def take(self, records: list[Message]) -> list[Message]:
        """Take the partition's next records, and return any that are past the committed offset."""
        while records and not self.state and self.seek_to is None:
            replayed, records = split_at(records, self._next_check())
            self._replay(with_values(replayed))
            self.reach(offset_of(records[0]) if records else offset_of(replayed[-1]) + 1)
        return records if self.state else []

    def reach(self, offset: int) -> None:
        """All records below this offset have been given to `take`."""
        if self._published and not self._resumed and offset >= self._next_check():
            self._check_window()
        if offset >= self._position and not self.state:
            self._check_counts()
            if not self._look_back():
                self._finish()

    def _start(self, window_from: int) -> None:
        job, source, earliest = self._job, self._found.source, self._found.retained.start
        # The chain's name goes in a delta's key and in its value.
        name = job.chain(source)
        room = part_bytes(job.outputs, name) - ENVELOPE_BYTES - len(name)
        self._partition = Partition(
            job.settings, *source, self._salvage.seq, room if job.outputs.deltas else None
        )
        self._window_from = max(window_from, earliest)
        self._may_look_back = bool(job.outputs.deltas) and self._window_from > earliest
        # Set while the consumer is not where this needs it.
        self.seek_to: int | None = max(min(self._window_from, self._learn_from), earliest)

    def _next_check(self) -> int:
        if self._published and not self._resumed:
            return max(self._published.last + 1, self._window_from)
        return self._position

    def _replay(self, records: list[Message]) -> None:
        """The window and the model may need records from different offsets on."""
        values, offsets, timestamps, feedback = columns_of(records)
        feedback.update(range(bisect.bisect_left(offsets, self._window_from)))
        examples = self._partition.accept(values, offsets, timestamps, feedback).examples
        if self._predictor and offsets:
            self._predictor.learn(
                each for at, each in examples.items() if offsets[at] >= self._learn_from
            )
            self._learn_from = max(self._learn_from, offsets[-1] + 1)

    def _check_window(self) -> None:
        if self._partition.extent == self._published:
            self._partition.resume()
            self._resumed = True
        else:
            self._published = None
            self._breaks["input"] = "records of its window are gone, and no checkpoint has them"

    def _check_counts(self) -> None:
        if not (bookmark := self._salvage.bookmark) or self._breaks:
            return
        if self._resumed and bookmark.waiting not in (None, self._partition.waiting):
            self._breaks["input"] = "records since its last delta are gone"
        elif self._predictor and bookmark.learned != (learned := self._predictor.model.learned):
            counts = f"{learned} labelled record(s), where the last had {bookmark.learned}"
            self._breaks["input"] = f"its model is made from {counts}"

    def _look_back(self) -> bool:
        """Rejected records, markers and gaps use offsets too, so a window may start earlier."""
        extent, capacity = self._partition.extent, self._job.settings.window.size
        if self._resumed or not self._may_look_back or (extent and extent.size == capacity):
            return False
        self._start(self._window_from - max(self._position - self._window_from, capacity))
        return True

    def _finish(self) -> None:
        found, job, checkpoint = self._found, self._job, self._salvage.checkpoint
        if self._breaks:
            self._partition.force_reset()
        self._report()
        so_far = found.bookmark.output_partition if found.bookmark else None
        # With no records behind it, a partition has nothing to save.
        covered = checkpoint.position if checkpoint else found.retained.start
        self.state = State(
            source=found.source,
            topic_id=found.topic_id,
            position=self._position,
            partition=self._partition,
            predictor=self._predictor,
            published=None if self._breaks else self._published,
            delta_partition=job.place(found.source, job.outputs.deltas, so_far),
            state_partition=found.state_partition,
            chunk_keys=set(found.chunks),
            checkpointed=None if self._breaks else covered,
        )

    def _report(self) -> None:
        source, extent = self._found.source, self._partition.extent
        if self._breaks:
            _log.warning(
                "%s cannot go on as it was: %s. It goes on from offset %d with %d record(s) in its "
                "window, and its next delta is a reset",
                source,
                "; ".join(self._breaks.values()),
                self._position,
                extent.size if extent else 0,
            )
        elif self._salvage.bookmark:
            _log.info(
                "%s restored at offset %d, seq %d", source, self._position, self._partition.seq
            )
        for cause in self._breaks:
            self._job.metrics.breaks.labels(cause).inc()
