"""Reach the cluster, and create and check topics."""

import logging
import time
from concurrent.futures import Future
from typing import Any, NamedTuple

from confluent_kafka import (
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import ConfigResource, OffsetSpec  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from itemstream.errors import RunError, UsageError
from itemstream.kafka.clients import admin_client, max_record_bytes
from itemstream.settings import KafkaSettings, Settings

PATIENCE_SECONDS = 120
"""How long a running worker waits for an answer, which a dead writer can hold up."""

_TIMEOUT_SECONDS = 10
_CHECK_SECONDS = 5
_LEAST_MAX_BYTES = 2000  # room for a message's fixed fields, and a few items or a label
_BROKER_DEFAULT = -1

_log = logging.getLogger(__name__)


class Topic(NamedTuple):
    name: str
    partitions: int
    max_bytes: int  # of one batch of records
    compacted: bool = False
    id: str = ""  # differs if the topic is deleted and created again


class Outputs(NamedTuple):
    """None for a topic that the settings give no use."""

    deltas: Topic | None
    dead_letters: Topic
    predictions: Topic | None = None

    @property
    def max_bytes(self) -> int:
        """One producer writes all of the topics, and has one limit."""
        return min(topic.max_bytes for topic in self if topic)


class Cluster:
    def __init__(self, settings: KafkaSettings) -> None:
        """Connect, or raise a RunError that says why not."""
        errors: list[KafkaError] = []
        self._admin = admin_client(settings, errors.append)
        self._client_max_bytes = max_record_bytes(settings)
        self._ensured: dict[str, Topic] = {}
        self._questions: dict[str, Future[Any]] = {}
        self._next_check = 0.0
        try:
            self._topics = self._admin.list_topics(timeout=_TIMEOUT_SECONDS).topics
        except KafkaException as error:
            reason = self._explain(errors, error.args[0])
            raise RunError(
                f"cannot reach Kafka at {settings.bootstrap_servers}: {reason}"
            ) from None

    def partitions(self, name: str) -> int:
        """How many partitions a topic had on connecting, or 0 if it did not exist."""
        return len(self._topics[name].partitions) if name in self._topics else 0

    def ensure(self, name: str, partitions: int) -> Topic:
        """Describe a topic, after creating it with this many partitions if it is missing."""
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        try:
            if not self.partitions(name):
                self._create(name, partitions)
            # A broker may take a moment to learn of a new topic.
            while not (topic := self._describe(name)):
                if time.monotonic() > deadline:
                    raise RunError(f"topic {name} was created, but the brokers do not list it")
                time.sleep(0.1)
        except KafkaException as error:
            raise RunError(f"cannot set up topic {name}: {error.args[0].str()}") from None
        self._ensured[name] = topic
        return topic

    def check_topics(self) -> None:
        """Raise if a topic from `ensure` has been deleted. Asks now and then, and never waits."""
        for name in [name for name, question in self._questions.items() if question.done()]:
            try:
                gone = str(self._questions.pop(name).result().topic_id) != self._ensured[name].id
            except KafkaException as error:
                gone = error.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART
            if gone:
                raise RunError(f"topic {name} was deleted; start the worker again to go on")
        if self._ensured and not self._questions and time.monotonic() > self._next_check:
            self._questions = self._ask_about(list(self._ensured))
            self._next_check = time.monotonic() + _CHECK_SECONDS

    def retained(self, partitions: list[TopicPartition]) -> list[range]:
        """The offsets that each partition's log has now, open transactions included."""
        # The client sends the leader epochs that it last saw, and does not renew a stale one.
        for topic in {partition.topic for partition in partitions}:
            self._admin.list_topics(topic, timeout=_TIMEOUT_SECONDS)
        starts, ends = (
            self._admin.list_offsets(
                dict.fromkeys(partitions, end),
                isolation_level=IsolationLevel.READ_UNCOMMITTED,
                request_timeout=PATIENCE_SECONDS,
            )
            for end in (OffsetSpec.earliest(), OffsetSpec.latest())  # type: ignore[no-untyped-call]
        )
        return [range(starts[p].result().offset, ends[p].result().offset) for p in partitions]

    def _create(self, name: str, partitions: int) -> None:
        request = NewTopic(name, partitions, _BROKER_DEFAULT, config={"cleanup.policy": "delete"})
        try:
            self._admin.create_topics([request], request_timeout=_TIMEOUT_SECONDS)[name].result()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise
        else:
            _log.info("created topic %s with %d partition(s)", name, partitions)

    def _describe(self, name: str) -> Topic | None:
        resource = ConfigResource("topic", name)
        try:
            description = self._ask_about([name])[name].result()
            answers = self._admin.describe_configs([resource], request_timeout=_TIMEOUT_SECONDS)
            config = answers[resource].result()
        except KafkaException as error:
            if error.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                return None
            raise
        max_bytes = min(int(config["max.message.bytes"].value), self._client_max_bytes)
        compacted = "compact" in config["cleanup.policy"].value
        return Topic(
            name, len(description.partitions), max_bytes, compacted, str(description.topic_id)
        )

    def _ask_about(self, names: list[str]) -> dict[str, Future[Any]]:
        return self._admin.describe_topics(TopicCollection(names), request_timeout=_TIMEOUT_SECONDS)

    def _explain(self, errors: list[KafkaError], fallback: KafkaError) -> str:
        """The client's own reports have the cause. Its log lines, which repeat it, are dropped."""
        logging.disable(logging.CRITICAL)
        try:
            self._admin.poll(0)
        finally:
            logging.disable(logging.NOTSET)
        causes = [error for error in errors if error.code() != KafkaError._ALL_BROKERS_DOWN]
        return str((causes[0] if causes else fallback).str())


def prepare_outputs(cluster: Cluster, settings: Settings) -> Outputs:
    """Create the topics that the worker writes, and refuse any that would lose its messages."""
    inputs = list(map(cluster.partitions, settings.kafka.topics))
    deltas, classifier = settings.deltas, settings.classifier
    outputs = Outputs(
        cluster.ensure(deltas.topic, max(1, sum(inputs))) if deltas.enabled else None,
        cluster.ensure(settings.input.dead_letter_topic, 1),
        cluster.ensure(classifier.topic, max(1, *inputs)) if classifier.label else None,
    )
    for topic in filter(None, outputs):
        if topic.compacted:
            raise UsageError(
                f"topic {topic.name} is compacted, which would drop all but each key's last "
                "message; set its cleanup.policy to delete, or name another topic"
            )
        if topic.max_bytes < _LEAST_MAX_BYTES:
            raise UsageError(
                f"messages to topic {topic.name} are limited to {topic.max_bytes} bytes; "
                f"raise its max.message.bytes to at least {_LEAST_MAX_BYTES}"
            )
    return outputs
