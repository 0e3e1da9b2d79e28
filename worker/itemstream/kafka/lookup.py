"""Ask Kafka what it holds of newly assigned partitions, on a thread, as that can take a while.

The order matters. The group's offsets come first, and wait for the last owner's transaction to end.
Only then is the state topic's end fixed, so it lies past every checkpoint that was committed.
"""

import contextlib
import logging
import threading
import time
from concurrent.futures import Future, InvalidStateError
from typing import NamedTuple

from confluent_kafka import (
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)

from itemstream.errors import RunError
from itemstream.kafka.bookmark import Bookmark, read_bookmark
from itemstream.kafka.checkpoint import chain_of
from itemstream.kafka.clients import REFUSALS, explain, state_reader
from itemstream.kafka.job import Job, Source
from itemstream.kafka.topics import Cluster

_PATIENCE_SECONDS = 15  # between warnings
_POLL_SECONDS = 0.01

_log = logging.getLogger(__name__)


class Found(NamedTuple):
    source: Source
    topic_id: str
    retained: range
    committed: int | None
    bookmark: Bookmark | None
    state_partition: int
    chunks: dict[bytes, bytes]


def look_up(sources: list[Source], job: Job, cluster: Cluster) -> dict[Source, Future[Found]]:
    """Each answer comes as soon as it can. The search goes on until all are given or cancelled."""
    answers: dict[Source, Future[Found]] = {source: Future() for source in sources}
    if answers:
        threading.Thread(target=_Lookup(dict(answers), job, cluster).run, daemon=True).start()
    return answers


class _Lookup:
    def __init__(self, answers: dict[Source, Future[Found]], job: Job, cluster: Cluster) -> None:
        self._answers, self._job, self._cluster = answers, job, cluster

    def run(self) -> None:
        try:
            while self._wanted():
                self._attempt()
        except BaseException as error:
            for answer in self._answers.values():
                with contextlib.suppress(InvalidStateError):
                    answer.set_exception(error)

    def _wanted(self) -> list[Source]:
        return [source for source, answer in self._answers.items() if not answer.done()]

    def _attempt(self) -> None:
        reader = state_reader(self._job.settings.kafka)
        try:
            self._read_state(reader, self._read_offsets(reader))
        except KafkaException as error:
            if error.args[0].code() in REFUSALS:
                raise RunError(f"cannot read from Kafka: {explain(error.args[0])}") from None
            if waiting := ", ".join(map(str, self._wanted())):
                _log.warning("waiting for Kafka to restore %s: %s", waiting, error.args[0].str())
                time.sleep(0.5)
        finally:
            reader.close()

    def _read_offsets(self, reader: Consumer) -> list[Found]:
        sources = self._wanted()
        try:
            offsets = reader.committed([TopicPartition(*s) for s in sources], _PATIENCE_SECONDS)
        except KafkaException as error:
            if error.args[0].code() != KafkaError._TIMED_OUT:
                raise
            raise _held_up("the group's offsets are") from None
        if errors := [each.error for each in offsets if each.error]:
            raise KafkaException(errors[0])
        ids = self._cluster.topic_ids({source.topic for source in sources})
        found = []
        for committed, retained in zip(offsets, self._cluster.retained(offsets), strict=True):
            source = Source(committed.topic, committed.partition)
            bookmark = read_bookmark(committed.metadata)
            so_far = bookmark.state_partition if bookmark else None
            place = self._job.place(source, self._job.outputs.state, so_far) or 0
            offset = committed.offset if committed.offset >= 0 else None
            found.append(Found(source, ids[source.topic], retained, offset, bookmark, place, {}))
        return found

    def _read_state(self, reader: Consumer, found: list[Found]) -> None:
        waiting = {self._job.chain(each.source): each for each in found}
        places = {chain: self._places_for(each) for chain, each in waiting.items()}
        ends = self._start_reading(reader, set().union(*places.values()))
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while self._wanted():
            for chain in [chain for chain in waiting if places[chain].isdisjoint(ends)]:
                each = waiting.pop(chain)
                with contextlib.suppress(InvalidStateError):  # it has been cancelled
                    self._answers[each.source].set_result(each)
            if time.monotonic() > deadline:
                raise _held_up("the state topic is")
            for message in reader.consume(100, _POLL_SECONDS) if waiting else ():
                deadline = time.monotonic() + _PATIENCE_SECONDS
                number, key = message.partition() or 0, message.key() or b""
                if _next_offset(message) >= ends.get(number, 0):
                    ends.pop(number, None)
                    reader.pause([TopicPartition(message.topic() or "", number)])
                if (chain := chain_of(key)) in waiting and number in places[chain]:
                    waiting[chain] = waiting[chain]._replace(state_partition=number)
                    _keep_newest(waiting[chain].chunks, key, message.value())

    def _places_for(self, found: Found) -> set[int]:
        """Without a bookmark, a checkpoint could be anywhere: the topic may have grown since."""
        state = self._job.outputs.state
        return (
            set(range(state.partitions))
            if state and not found.bookmark
            else {found.state_partition}
        )

    def _start_reading(self, reader: Consumer, numbers: set[int]) -> dict[int, int]:
        """The end of each state partition that holds anything, open transactions included."""
        if not (state := self._job.outputs.state):
            return {}
        partitions = [TopicPartition(state.name, number) for number in numbers]
        logs = dict(zip(numbers, self._cluster.retained(partitions), strict=True))
        # Without this the client would wait half a second before it looked for the leaders.
        reader.list_topics(state.name, timeout=_PATIENCE_SECONDS)
        reader.assign([TopicPartition(state.name, n, log.start) for n, log in logs.items() if log])
        return {number: log.stop for number, log in logs.items() if log}


def _held_up(what: str) -> KafkaException:
    reason = (
        f"{what} behind an open transaction, or a broker is away; "
        "if this lasts, look for a hanging one with kafka-transactions.sh"
    )
    return KafkaException(KafkaError(KafkaError._TIMED_OUT, reason))


def _next_offset(message: Message) -> int:
    """The log may end in markers or aborted records, which only the end-of-file event passes."""
    if not (error := message.error()):
        return (message.offset() or 0) + 1
    if error.code() != KafkaError._PARTITION_EOF:
        raise KafkaException(error)
    return message.offset() or 0


def _keep_newest(chunks: dict[bytes, bytes], key: bytes, value: bytes | None) -> None:
    if value is None:
        chunks.pop(key, None)
    else:
        chunks[key] = value
