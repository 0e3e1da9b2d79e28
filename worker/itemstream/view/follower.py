"""Keep a reader up to date with the output topics, starting from the snapshots.

A chain's `seq` can start again, so it is the delta topic's offsets that say what is newer.
"""

import contextlib
import logging
import math
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from itemstream.errors import RunError
from itemstream.kafka.clients import output_reader
from itemstream.kafka.topics import Cluster
from itemstream.messages import chain_key, chain_of_snapshot
from itemstream.settings import KafkaSettings, Settings
from itemstream.view.fold import Fold

_BATCH = 2000
_POLL_SECONDS = 0.05
_LOOK_SECONDS = 2  # between looks for new topics and partitions
_RECENT_PREDICTIONS = 100  # offsets of each partition

_log = logging.getLogger(__name__)


class _Place(NamedTuple):
    topic: str
    number: int


class _Header(msgspec.Struct):
    """What is needed of a snapshot to tell whether the rest is worth decoding."""

    topic: str
    partition: int
    seq: int
    part: int
    more: bool
    offset: int | None
    delta_topic: str
    delta_partition: int
    delta_offset: int
    partitions: int


class Follower:
    def __init__(self, settings: Settings, fold: Fold) -> None:
        self._fold, self._group = fold, settings.kafka.group
        self._deltas, self._snapshots = settings.deltas.topic, settings.deltas.snapshot_topic
        self._predictions = settings.classifier.topic
        # The worker may have been given its topics by a flag.
        named = settings.kafka.topics != KafkaSettings().topics
        self._topics = settings.kafka.topics if named else None
        self._cluster, self._consumer = Cluster(settings.kafka), output_reader(settings.kafka)
        self._next_look = 0.0
        self._reached: dict[_Place, int] = {}  # the next offset, for each that is assigned
        self._behind: dict[_Place, int] = {}  # the end that each had, until it is reached
        self._logs: dict[_Place, range] = {}  # of delta partitions that are yet to be assigned
        self._starts: dict[_Place, int] = {}  # where snapshots say that those must be read from
        self._positions: dict[bytes, int] = {}  # by chain: where its next delta can be at the least
        self._parts: dict[tuple[int, bytes], list[bytes]] = defaultdict(list)  # of snapshots
        self._waiting: dict[tuple[int, bytes], _Header] = {}  # for the deltas before them

    def close(self) -> None:
        self._consumer.close()

    @property
    def has_caught_up(self) -> bool:
        return bool(self._next_look) and not (self._behind or self._logs)

    def poll(self) -> None:
        if time.monotonic() >= self._next_look:
            self._look()
        predictions = []
        for message in self._consumer.consume(_BATCH, _POLL_SECONDS):
            if message.topic() == self._predictions and not message.error():
                predictions.append(message.value() or b"")
            else:
                self._take(message)
        self._fold.add_predictions(predictions)
        if not any(place.topic == self._snapshots for place in self._behind):
            self._consider_snapshots()
            self._assign_deltas()

    def _look(self) -> None:
        topics = self._snapshots, self._deltas, self._predictions
        try:
            known = {*self._reached, *self._logs}
            places = [
                _Place(t, n) for t in topics for n in range(self._cluster.count_partitions(t))
            ]
            new = [place for place in places if place not in known]
            logs = self._cluster.retained([TopicPartition(*place) for place in new])
        except KafkaException as error:
            _log.warning("waiting for Kafka: %s", error.args[0].str())
            return
        self._next_look = time.monotonic() + _LOOK_SECONDS
        for place, log in zip(new, logs, strict=True):
            if place.topic == self._deltas:
                self._logs[place] = log
            elif place.topic == self._snapshots:
                self._assign(place, log.start, log.stop)
            else:
                self._assign(place, max(log.start, log.stop - _RECENT_PREDICTIONS), 0)

    def _assign(self, place: _Place, offset: int, end: int) -> None:
        """Always at a number: the client's own search for an end could override a later move."""
        self._unassign(place)
        self._consumer.incremental_assign([TopicPartition(*place, offset)])
        self._reached[place] = offset
        if offset < end:
            self._behind[place] = end

    def _unassign(self, place: _Place) -> None:
        if self._reached.pop(place, None) is not None:
            self._consumer.incremental_unassign([TopicPartition(*place)])

    def _assign_deltas(self) -> None:
        """One that no snapshot names has none of our chains, unless there is no snapshot."""
        for place, log in self._logs.items():
            start = self._starts.pop(place, log.stop if self._positions else log.start)
            if start > log.stop and start > self._end_of(place):  # the topic was created again
                self._positions.clear()
                start = log.start
            self._assign(place, max(start, log.start), log.stop)
        self._logs.clear()

    def _end_of(self, place: _Place) -> float:
        with contextlib.suppress(KafkaException):
            return self._cluster.retained([TopicPartition(*place)])[0].stop
        return math.inf

    def _take(self, message: Message) -> None:
        place, offset = (
            _Place(message.topic() or "", message.partition() or 0),
            message.offset() or 0,
        )
        if error := message.error():
            self._on_event(place, offset, error)
            return
        self._reach(place, offset + 1)
        key, value = message.key() or b"", message.value()
        if place.topic == self._snapshots:
            self._take_snapshot_part(place.number, key, value)
        elif value and self._is_ours(key) and offset >= self._positions.get(key, 0):
            self._positions[key] = offset + 1
            self._apply([value], place)

    def _reach(self, place: _Place, offset: int) -> None:
        self._reached[place] = offset
        if offset >= self._behind.get(place, math.inf):
            del self._behind[place]

    def _on_event(self, place: _Place, offset: int, error: KafkaError) -> None:
        if error.code() == KafkaError._PARTITION_EOF:
            self._reached[place] = offset
            self._behind.pop(place, None)
        elif error.code() == KafkaError._AUTO_OFFSET_RESET:  # the next look starts it again
            if place.topic == self._deltas:
                self._starts[place] = self._reached.get(place, 0)
            self._unassign(place)
            self._next_look = 0.0
        elif error.fatal() or error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise RunError(f"cannot read from Kafka: {error.str()}")
        else:
            _log.warning("%s", error.str())

    def _is_ours(self, chain: bytes) -> bool:
        group, topic, _ = (b"::" + chain).decode(errors="replace").rsplit(":", 2)
        return group == f"::{self._group}" and (not self._topics or topic in self._topics)

    def _take_snapshot_part(self, number: int, key: bytes, value: bytes | None) -> None:
        """Only the newest of a chain's snapshots is ever decoded."""
        if not self._is_ours(chain := chain_of_snapshot(key)):
            return
        if key == chain:
            self._parts[number, chain] = []
        if value:
            self._parts[number, chain].append(value)
        if value or key == chain:
            self._waiting.pop((number, chain), None)

    def _consider_snapshots(self) -> None:
        for name, parts in list(self._parts.items()):
            header = self._waiting.get(name) or self._read_header(parts)
            if header and (header.more or not self._settle(header, parts)):
                self._waiting[name] = header
            else:
                del self._parts[name]
                self._waiting.pop(name, None)

    def _read_header(self, parts: list[bytes]) -> _Header | None:
        """That of the last part, unless parts are missing or the snapshot is of no use to us."""
        with contextlib.suppress(IndexError, ValueError):
            header = msgspec.json.decode(parts[-1], type=_Header)
            if header.part == len(parts) - 1 and header.delta_topic == self._deltas:
                return header
        return None

    def _settle(self, header: _Header, parts: list[bytes]) -> bool:
        """Use a whole snapshot, or find that it is no news. False if it is too early to tell."""
        self._fold.expect(header.topic, header.partitions)
        chain = chain_key(self._group, header.topic, header.partition)
        place, offset = _Place(self._deltas, header.delta_partition), header.delta_offset
        if last := self._fold.last((header.topic, header.partition)):
            is_same = (last.seq, last.offset) == (header.seq, header.offset)
            if is_same or self._positions.get(chain, 0) > offset:
                return True
            if self._reached.get(place, offset) < offset:
                return False
        self._apply(parts, _Place(self._snapshots, 0))
        self._positions[chain] = offset
        if place not in self._reached:
            self._starts[place] = min(offset, self._starts.get(place, offset))
        elif self._reached[place] > offset:
            self._assign(place, offset, self._reached[place])
        return True

    def _apply(self, values: list[bytes], place: _Place) -> None:
        try:
            for value in values:
                self._fold.apply(value)
        except ValueError as error:
            _log.warning("skipping a message of %s: %s", place.topic, error)


@contextlib.contextmanager
def following(settings: Settings, fold: Fold, timeout: float) -> Iterator[None]:
    """Catch up, and then follow on a thread for as long as the block lasts."""
    stopping, deadline = threading.Event(), time.monotonic() + timeout

    def follow() -> None:
        try:
            while not stopping.is_set():
                follower.poll()
        except Exception as error:  # queries must not go on giving old answers
            fold.failure = error

    with contextlib.closing(Follower(settings, fold)) as follower:
        while not follower.has_caught_up:
            if time.monotonic() > deadline:
                raise RunError(f"the output topics were not read within {timeout:g} s")
            follower.poll()
        (thread := threading.Thread(target=follow, daemon=True)).start()
        try:
            yield
        finally:
            stopping.set()
            thread.join()
