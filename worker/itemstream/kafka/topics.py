"""Reach the cluster, and create and check topics."""

import logging
import time
from collections.abc import Collection, Mapping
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
from itemstream.kafka.clients import REFUSALS, admin_client, max_record_bytes
from itemstream.settings import KafkaSettings, Settings

_TIMEOUT_SECONDS = 10
_ID_TIMEOUT_SECONDS = 3  # the poll loop waits for these
_LEAST_MAX_BYTES = 2000  # room for a message's fixed fields, and a few items or a label
_BROKER_DEFAULT = -1
_KEEP_ALL = {"cleanup.policy": "delete"}
# The cleaner leaves the newest segment alone, and a restore reads whatever is not yet cleaned.
_KEEP_NEWEST = {"cleanup.policy": "compact", "segment.ms": "600000", "segment.bytes": "33554432"}

_log = logging.getLogger(__name__)


class Topic(NamedTuple):
    name: str
    partitions: int
    max_bytes: int  # of one batch of records
    cleanup: frozenset[str] = frozenset()  # its cleanup.policy
    id: str = ""  # differs if the topic is deleted and created again


class Outputs(NamedTuple):
    """None for a topic that the settings give no use."""

    deltas: Topic | None
    dead_letters: Topic
    predictions: Topic | None = None
    state: Topic | None = None
    snapshots: Topic | None = None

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

    def count_partitions(self, name: str) -> int:
        """The same now. Raises KafkaException without an answer."""
        topic = self._admin.list_topics(name, timeout=_TIMEOUT_SECONDS).topics[name]
        if topic.error and topic.error.code() in REFUSALS:
            raise RunError(f"cannot read topic {name}: {topic.error.str()}")
        return len(topic.partitions)

    def ensure(self, name: str, partitions: int, config: Mapping[str, str] = _KEEP_ALL) -> Topic:
        """Describe a topic, after creating it with this many partitions if it is missing."""
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        try:
            if not self.partitions(name):
                self._create(name, partitions, config)
            # A broker may take a moment to learn of a new topic.
            while not (topic := self._describe(name)):
                if time.monotonic() > deadline:
                    raise RunError(f"topic {name} was created, but the brokers do not list it")
                time.sleep(0.1)
        except KafkaException as error:
            raise RunError(f"cannot set up topic {name}: {error.args[0].str()}") from None
        return topic

    def topic_ids(self, names: Collection[str]) -> dict[str, str]:
        """Each topic's id, or "" if it does not exist. Raises KafkaException without an answer."""
        ids = dict.fromkeys(names, "")
        for name, answer in self._ask_about(list(names), _ID_TIMEOUT_SECONDS).items():
            try:
                ids[name] = str(answer.result().topic_id)
            except KafkaException as error:
                if error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                    raise
        return ids

    def retained(self, partitions: list[TopicPartition]) -> list[range]:
        """The offsets that each partition's log has now, open transactions included."""
        if not partitions:
            return []
        # The client sends the leader epochs that it last saw, and does not renew a stale one.
        for topic in {partition.topic for partition in partitions}:
            self._admin.list_topics(topic, timeout=_TIMEOUT_SECONDS)
        starts, ends = (
            self._admin.list_offsets(
                dict.fromkeys(partitions, end),
                isolation_level=IsolationLevel.READ_UNCOMMITTED,
                request_timeout=_TIMEOUT_SECONDS,
            )
            for end in (OffsetSpec.earliest(), OffsetSpec.latest())  # type: ignore[no-untyped-call]
        )
        return [range(starts[p].result().offset, ends[p].result().offset) for p in partitions]

    def _create(self, name: str, partitions: int, config: Mapping[str, str]) -> None:
        request = NewTopic(name, partitions, _BROKER_DEFAULT, config=dict(config))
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
            description = self._ask_about([name], _TIMEOUT_SECONDS)[name].result()
            answers = self._admin.describe_configs([resource], request_timeout=_TIMEOUT_SECONDS)
            config = answers[resource].result()
        except KafkaException as error:
            if error.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                return None
            raise
        max_bytes = min(int(config["max.message.bytes"].value), self._client_max_bytes)
        cleanup = frozenset(map(str.strip, config["cleanup.policy"].value.split(",")))
        return Topic(
            name, len(description.partitions), max_bytes, cleanup, str(description.topic_id)
        )

    def _ask_about(self, names: list[str], seconds: float) -> dict[str, Future[Any]]:
        return self._admin.describe_topics(TopicCollection(names), request_timeout=seconds)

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
        cluster.ensure(settings.state_topic(), max(1, sum(inputs)), _KEEP_NEWEST),
        cluster.ensure(deltas.snapshot_topic, max(1, sum(inputs)), _KEEP_NEWEST)
        if deltas.enabled
        else None,
    )
    for topic in filter(None, outputs):
        setting = {outputs.state: "state.topic", outputs.snapshots: "deltas.snapshot_topic"}.get(
            topic
        )
        if setting and topic.cleanup != {"compact"}:
            raise UsageError(
                f"topic {topic.name} would let what it holds expire; set its cleanup.policy to "
                f"compact alone, or name another as {setting}"
            )
        if not setting and "compact" in topic.cleanup:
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
