"""Reach the cluster, and create and check topics."""

import logging
import time
from typing import NamedTuple

from confluent_kafka import IsolationLevel, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import ConfigResource, OffsetSpec  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from itemstream.errors import RunError, UsageError
from itemstream.kafka.clients import admin_client
from itemstream.settings import KafkaSettings, Settings

PATIENCE_SECONDS = 120
"""How long a running worker waits for an answer, which a dead writer can hold up."""

_TIMEOUT_SECONDS = 10
_BROKER_DEFAULT = -1

_log = logging.getLogger(__name__)


class Topic(NamedTuple):
    name: str
    partitions: int
    max_bytes: int  # of one batch of records
    compacted: bool = False


class Outputs(NamedTuple):
    deltas: Topic
    dead_letters: Topic

    @property
    def max_bytes(self) -> int:
        """One producer writes both topics, and has one limit."""
        return min(self.deltas.max_bytes, self.dead_letters.max_bytes)


class Cluster:
    def __init__(self, settings: KafkaSettings) -> None:
        """Connect, or raise a RunError that says why not."""
        errors: list[KafkaError] = []
        self._admin = admin_client(settings, errors.append)
        self._client_max_bytes = settings.client.get("message.max.bytes")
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
        return topic

    def retained(self, partitions: list[TopicPartition]) -> list[range]:
        """The offsets that each partition's log has now, open transactions included."""
        if not partitions:
            return []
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
        self._topics = self._admin.list_topics(timeout=_TIMEOUT_SECONDS).topics
        if not self.partitions(name):
            return None
        resource = ConfigResource("topic", name)
        try:
            answers = self._admin.describe_configs([resource], request_timeout=_TIMEOUT_SECONDS)
            config = answers[resource].result()
        except KafkaException as error:
            if error.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                return None
            raise
        limit = int(config["max.message.bytes"].value)
        # librdkafka takes limits from 1,000 to 1,000,000,000.
        max_bytes = max(1000, min(limit, int(self._client_max_bytes or 10**9)))
        compacted = "compact" in config["cleanup.policy"].value
        return Topic(name, self.partitions(name), max_bytes, compacted)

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
    chains = sum(map(cluster.partitions, settings.kafka.topics))
    outputs = Outputs(
        deltas=cluster.ensure(settings.deltas.topic, max(1, chains)),
        dead_letters=cluster.ensure(settings.input.dead_letter_topic, 1),
    )
    for topic in outputs:
        if topic.compacted:
            raise UsageError(
                f"topic {topic.name} is compacted, which would drop all but each key's last "
                "message; set its cleanup.policy to delete, or name another topic"
            )
    return outputs
