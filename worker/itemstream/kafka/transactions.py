"""Write messages and input offsets together, or not at all."""

import logging
from collections.abc import Callable, Iterable
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer, TopicPartition

from itemstream.errors import RunError
from itemstream.kafka.clients import send

_log = logging.getLogger(__name__)

# These abort a transaction, and would abort every later one too.
_LASTING = {
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.INVALID_RECORD,
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.RECORD_LIST_TOO_LARGE,
    KafkaError.OFFSET_METADATA_TOO_LARGE,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError._UNKNOWN_TOPIC,
    KafkaError._UNKNOWN_PARTITION,
}


class Transactions:
    def __init__(self, producer: Producer, stopping: Callable[[], bool]) -> None:
        self._producer, self._stopping = producer, stopping
        try:
            self._repeat(producer.init_transactions)
        except KafkaException as error:
            raise RunError(f"cannot start Kafka transactions: {error.args[0].str()}") from None

    def commit(
        self, messages: Iterable[dict[str, Any]], offsets: list[TopicPartition], membership: Any
    ) -> bool:
        """True if committed. False if aborted for a passing reason, such as a rebalance.

        The group coordinator checks `membership` when it gets the offsets. That is what stops a
        worker that has lost its partitions, so there is no transaction without offsets.
        """
        producer = self._producer
        try:
            producer.begin_transaction()
            self._send(messages)
            self._repeat(lambda: producer.send_offsets_to_transaction(offsets, membership))
            self._repeat(producer.commit_transaction)
        except KafkaException as error:
            self._abort(error.args[0])
            return False
        return True

    def _send(self, messages: Iterable[dict[str, Any]]) -> None:
        try:
            for message in messages:
                send(self._producer, **message)
        except KafkaException as error:
            # An earlier message has spoilt the transaction. The next call will say how.
            if error.args[0].code() not in (KafkaError._STATE, KafkaError._FATAL):
                raise

    def _abort(self, cause: KafkaError) -> None:
        passing = cause.txn_requires_abort()
        try:
            self._repeat(self._producer.abort_transaction)
        except KafkaException:
            passing = False
        if not passing or cause.code() in _LASTING:
            raise RunError(f"cannot commit to Kafka: {cause.str()}")
        _log.warning("transaction aborted, and will be tried again: %s", cause.str())

    def _repeat(self, call: Callable[[], None]) -> None:
        """A call that timed out may yet succeed, and only repeating it tells."""
        while True:
            try:
                return call()
            except KafkaException as error:
                if not error.args[0].retriable():
                    raise
                if self._stopping():
                    raise RunError(
                        f"stopped while waiting for Kafka: {error.args[0].str()}"
                    ) from None
                _log.warning("waiting for Kafka: %s", error.args[0].str())
