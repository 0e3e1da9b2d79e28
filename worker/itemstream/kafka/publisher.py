"""Commit what tasks have made: first their output, and then any checkpoints and snapshots due."""

import logging
import math
import time
from collections.abc import Callable, Iterable

from confluent_kafka import Consumer, KafkaException, TopicPartition

from itemstream.errors import RunError
from itemstream.kafka.clients import REFUSALS, Batch
from itemstream.kafka.job import Job, StaleError
from itemstream.kafka.snapshots import Place
from itemstream.kafka.task import Task
from itemstream.kafka.topics import Cluster
from itemstream.kafka.transactions import Outcome, Transactions
from itemstream.metrics.catalogue import Commit

_IDLE_CHECK_SECONDS = 5
_MISSING_SECONDS = 3  # a broker may be this slow to hear of a new topic
_TRANSACTION_BYTES = 16_000_000  # it takes no further delta, checkpoint or snapshot once so large
_MAKING_SECONDS = 1  # nor a delta or snapshot, once making them has taken this long
_HAND_OVER_SECONDS = 5
_BACKLOG_BYTES = 64_000_000  # of output that has failed to commit

_log = logging.getLogger(__name__)


class Publisher:
    def __init__(
        self, consumer: Consumer, job: Job, cluster: Cluster, stopping: Callable[[], bool]
    ) -> None:
        self._consumer, self._job, self._cluster = consumer, job, cluster
        self._transactions = Transactions(job.settings.kafka, job.outputs.max_bytes, stopping)
        self._checked = time.monotonic()  # when the topics were last seen to be in order
        self._health, self._unreachable_until = job.metrics.health, 0.0
        self._health.last_contact = self._checked
        self._missing_since: float | None = None

    def publish(self, tasks: list[Task], *, paced: bool) -> None:
        """Output that fails to commit stays in the outboxes, for the next call."""
        now, size = time.monotonic(), 0
        for task in sorted(tasks, key=lambda task: task.paced_until):  # the longest due first
            if size < _TRANSACTION_BYTES and time.monotonic() < now + _MAKING_SECONDS:
                size += task.make_delta(now, paced=paced)
        if not (busy := [task for task in tasks if task.has_uncommitted_work]):
            if now > self._checked + _IDLE_CHECK_SECONDS:
                with self._health.excused():
                    self._topics_are_unchanged(tasks)
            return
        batches = [batch for task in busy for batch in task.outbox.batches]
        if (
            not self._commit("output", busy, batches)
            and sum(map(Batch.size, batches)) > _BACKLOG_BYTES
        ):
            raise StaleError("too much output is waiting for a commit")

    def checkpoint(self, tasks: Iterable[Task], now: float) -> bool:
        """Write some of the checkpoints that are due at this time. True if any was committed.

        They have a transaction of their own, so that a large one cannot make output time out.
        """
        batches, size = {}, 0
        for task in tasks:
            if size < _TRANSACTION_BYTES and task.needs_checkpoint(now):
                batches[task] = task.make_checkpoint()
                size += batches[task].size()
        if not batches or not self._commit("checkpoint", list(batches), batches.values()):
            return False
        for task in batches:
            task.after_checkpoint()
        return True

    def snapshot(self, tasks: Iterable[Task], now: float) -> None:
        """Write some of the snapshots that are due at this time, in a transaction of their own."""
        due = [task for task in tasks if task.is_settled and task.snapshots.is_due(now)]
        batches: dict[Task, Batch] = {}
        size = 0
        with self._health.excused():
            places = self._places(due)
        started = time.monotonic()
        for task, place in places.items():
            has_room = size < _TRANSACTION_BYTES and time.monotonic() < started + _MAKING_SECONDS
            if (has_room or not batches) and (batch := task.snapshots.make(place)):
                batches[task] = batch
                size += batch.size()
        if batches and self._commit("snapshot", list(batches), batches.values()):
            for task in batches:
                task.snapshots.after_commit()

    def _places(self, tasks: list[Task]) -> dict[Task, Place]:
        """A settled task's deltas all lie before the present end, and its next will lie after."""
        if not tasks or time.monotonic() < self._unreachable_until:
            return {}
        name, cluster = self._job.settings.deltas.topic, self._cluster
        numbers = list({task.state.delta_partition or 0 for task in tasks})
        try:
            logs = cluster.retained([TopicPartition(name, number) for number in numbers])
            topics = {task.state.source.topic for task in tasks}
            counts = {topic: cluster.count_partitions(topic) for topic in topics}
        except KafkaException as error:
            _log.warning("putting snapshots off: %s", error.args[0].str())
            self._unreachable_until = time.monotonic() + _IDLE_CHECK_SECONDS
            return {}
        ends = {number: log.stop for number, log in zip(numbers, logs, strict=True)}
        return {
            task: Place(ends[task.state.delta_partition or 0], counts[task.state.source.topic])
            for task in tasks
        }

    def hand_over(self, tasks: list[Task]) -> bool:
        """Leave the next owner as little to do again as can be. True if that is nothing."""
        deadline = time.monotonic() + _HAND_OVER_SECONDS
        self.publish(tasks, paced=False)
        while _owe_deltas(tasks) and not _have_uncommitted(tasks) and time.monotonic() < deadline:
            self.publish(tasks, paced=False)
        while self.checkpoint(tasks, math.inf):
            pass
        unsaved = any(task.needs_checkpoint(math.inf) for task in tasks)
        return not (_owe_deltas(tasks) or _have_uncommitted(tasks) or unsaved)

    def _commit(self, kind: Commit, tasks: list[Task], batches: Iterable[Batch]) -> bool:
        started = time.monotonic()
        with self._health.excused():
            if not self._transact(tasks, batches):
                return False
        self._job.metrics.commit.labels(kind).observe(time.monotonic() - started)
        for task in tasks:
            task.after_commit()
        return True

    def _transact(self, tasks: list[Task], batches: Iterable[Batch]) -> bool:
        membership = self._consumer.consumer_group_metadata()
        # A client that has lost its place may have no member id, and the broker does not fence a
        # commit without one. It gets no new id before `on_lost`, so this check can come second.
        if not self._consumer.memberid() or not self._topics_are_unchanged(tasks):
            return False
        offsets = [task.state.offset_to_commit(self._job) for task in tasks]
        outcome = self._transactions.commit(batches, offsets, membership)
        if outcome is not Outcome.COMMITTED:
            self._job.metrics.aborts.inc()
        if outcome is Outcome.UNKNOWN:
            raise StaleError("only the group's offsets can tell whether a transaction committed")
        return outcome is Outcome.COMMITTED

    def _topics_are_unchanged(self, tasks: list[Task]) -> bool:
        """The consumer reads on in a topic that was created again, as if it were the same one."""
        outputs = {topic.name: topic.id for topic in self._job.outputs if topic}
        expected = outputs | {task.state.source.topic: task.state.topic_id for task in tasks}
        try:
            ids = self._cluster.topic_ids(expected.keys())
        except KafkaException as error:
            if error.args[0].code() in REFUSALS:
                raise
            _log.warning("waiting for Kafka: %s", error.args[0].str())
            return False
        now = self._health.last_contact = time.monotonic()
        if not (changed := [name for name in expected if ids[name] != expected[name]]):
            self._checked, self._missing_since = now, None
            return True
        self._missing_since = self._missing_since or now
        if not any(map(ids.get, changed)) and now < self._missing_since + _MISSING_SECONDS:
            return False
        if changed[0] in outputs:
            raise RunError(f"topic {changed[0]} was deleted; start the worker again to go on")
        raise StaleError(f"topic {changed[0]} was deleted")


def _owe_deltas(tasks: list[Task]) -> bool:
    return any(task.state.partition.owes_delta for task in tasks)


def _have_uncommitted(tasks: list[Task]) -> bool:
    return any(task.has_uncommitted_work for task in tasks)
