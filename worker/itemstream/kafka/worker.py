"""The poll loop: read records, and once every `max_delay_ms` commit what they changed."""

import itertools
import logging
import time
from collections import defaultdict

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from itemstream.classify.methods import compile_kernels
from itemstream.errors import RunError
from itemstream.kafka.clients import group_consumer
from itemstream.kafka.task import Task
from itemstream.kafka.topics import PATIENCE_SECONDS, Cluster, Outputs
from itemstream.kafka.transactions import Outcome, Transactions
from itemstream.metrics import Metrics
from itemstream.mining.miner import NewMoment
from itemstream.settings import Settings

_BATCH = 2000
_LONGEST_POLL_SECONDS = 0.25  # how soon a stop is noticed

_REFUSALS = {KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED}

Key = tuple[str | None, int | None]  # topic and partition

_log = logging.getLogger(__name__)


class Worker:
    """Tasks make output between transactions, so no transaction is open while mining or polling."""

    def __init__(
        self, settings: Settings, cluster: Cluster, outputs: Outputs, metrics: Metrics
    ) -> None:
        # Compile the kernels before joining the group, which would not wait for that.
        if settings.deltas.enabled:
            NewMoment(1, min_count=1)
        if settings.classifier.label:
            compile_kernels(settings.classifier.method)
        self._settings, self._outputs, self._metrics = settings, outputs, metrics
        self._cluster = cluster
        self._stopping = self._subscribed = False
        self._tasks: dict[Key, Task] = {}
        self._consumer = group_consumer(settings.kafka)
        self._transactions = Transactions(settings.kafka, outputs.max_bytes, lambda: self._stopping)

    def stop(self) -> None:
        """Have `run` publish what it has read and return. Safe in a signal handler or a thread."""
        self._stopping = True

    def run(self) -> None:
        try:
            while not self._stopping:
                self._subscribe_if_free()
                due = time.monotonic() + self._settings.deltas.max_delay_ms / 1000
                while not self._stopping and (left := due - time.monotonic()) > 0:
                    self._poll(min(left, _LONGEST_POLL_SECONDS))
                outcome = self._publish(list(self._tasks.values()), paced=not self._stopping)
                if outcome is Outcome.UNKNOWN:
                    self._tasks.clear()
                    self._rejoin()
                self._cluster.check_topics()
        except KafkaException as error:
            self._tasks.clear()
            raise RunError(f"Kafka failed: {error.args[0].str()}") from None
        except BaseException:
            self._tasks.clear()  # they may be half way through a step, and must not be committed
            raise
        finally:
            self._consumer.close()  # revokes, which publishes anything that is left

    def _subscribe_if_free(self) -> None:
        """Not before everything is revoked, or this could cancel an unsubscribe that is waiting."""
        if self._subscribed or self._consumer.assignment():
            return
        self._subscribed = True
        self._consumer.subscribe(
            list(self._settings.kafka.topics),
            on_assign=self._on_assign,
            on_revoke=self._on_revoke,
            on_lost=self._on_lost,
        )

    def _rejoin(self) -> None:
        """Leave the group, so that every task starts again from its committed offset.

        Assigning outside a callback would be quicker, but the client could take it for the answer
        to a rebalance whose callback has yet to run.
        """
        self._consumer.unsubscribe()
        self._subscribed = False

    def _poll(self, timeout: float) -> None:
        records: dict[Key, list[Message]] = defaultdict(list)
        events = []
        for message in self._consumer.consume(_BATCH, timeout):
            if error := message.error():
                events.append((message, error))
            else:
                records[message.topic(), message.partition()].append(message)
        for key, batch in records.items():
            if task := self._tasks.get(key):
                task.take(batch)
        for message, error in events:
            self._on_event(message, error)
        for task in self._tasks.values():
            if task.seek_to is not None:
                self._consumer.seek(task.start_reading())

    def _on_event(self, message: Message, error: KafkaError) -> None:
        code = error.code()
        if code == KafkaError._PARTITION_EOF:
            if task := self._tasks.get((message.topic(), message.partition())):
                task.reach_end(message.offset() or 0)
        elif code == KafkaError._AUTO_OFFSET_RESET:
            _log.warning("%s[%s]: %s", message.topic(), message.partition(), error.str())
            self._rejoin()  # the partition has stopped, and only a new assignment starts it
        elif error.fatal() or code == KafkaError._FATAL or code in _REFUSALS:
            raise RunError(f"cannot read from Kafka: {error.str()}")
        elif code == KafkaError.UNKNOWN_TOPIC_OR_PART:
            _log.warning("topic %s does not exist; waiting for it", message.topic())
        else:
            _log.warning("%s", error.str())

    def _publish(self, tasks: list[Task], *, paced: bool) -> Outcome:
        now = time.monotonic()
        for task in tasks:
            task.make_delta(now, paced=paced)
        tasks = [task for task in tasks if task.has_uncommitted_work]
        if not tasks:
            return Outcome.COMMITTED
        outcome = self._transactions.commit(
            itertools.chain.from_iterable(task.outbox.batches for task in tasks),
            [task.offset_to_commit() for task in tasks],
            self._consumer.consumer_group_metadata(),
        )
        if outcome is Outcome.COMMITTED:
            for task in tasks:
                task.after_commit()
        return outcome

    def _on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        tasks = [
            Task(committed, retained, self._settings, self._outputs, self._metrics)
            for committed, retained in self._look_up(partitions)
        ]
        self._tasks |= {(task.topic, task.number): task for task in tasks}
        consumer.incremental_assign([task.start_reading() for task in tasks])
        if tasks:
            _log.info("assigned %s", ", ".join(map(str, tasks)))

    def _look_up(self, partitions: list[TopicPartition]) -> list[tuple[TopicPartition, range]]:
        """Each partition's committed offset and retained offsets, once the brokers can say."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while partitions:
            try:
                offsets = self._consumer.committed(partitions, PATIENCE_SECONDS)
                if errors := [committed.error for committed in offsets if committed.error]:
                    raise KafkaException(errors[0])
                return list(zip(offsets, self._cluster.retained(offsets), strict=True))
            except KafkaException as error:
                if self._stopping or time.monotonic() > deadline:
                    raise
                _log.warning("waiting for Kafka: %s", error.args[0].str())
                time.sleep(1)
        return []

    def _on_revoke(self, _consumer: Consumer, partitions: list[TopicPartition]) -> None:
        """Publish while still the owner. If that aborts, the next owner does the work again."""
        tasks = self._tasks_of(partitions)
        try:
            self._publish(tasks, paced=False)
        finally:
            self._drop(partitions)
        if unfinished := [str(task) for task in tasks if task.has_uncommitted_work]:
            _log.warning("leaving unpublished work on %s to the next owner", ", ".join(unfinished))

    def _on_lost(self, _consumer: Consumer, partitions: list[TopicPartition]) -> None:
        if tasks := self._drop(partitions):
            _log.warning(
                "no longer in the group; dropped uncommitted work on %s", ", ".join(map(str, tasks))
            )

    def _drop(self, partitions: list[TopicPartition]) -> list[Task]:
        tasks = self._tasks_of(partitions)
        for partition in partitions:
            self._tasks.pop((partition.topic, partition.partition), None)
            self._metrics.classifier.forget((partition.topic, partition.partition))
        return tasks

    def _tasks_of(self, partitions: list[TopicPartition]) -> list[Task]:
        keys = [(partition.topic, partition.partition) for partition in partitions]
        return [self._tasks[key] for key in keys if key in self._tasks]
