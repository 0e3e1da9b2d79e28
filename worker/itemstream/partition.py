"""One input partition: records in, deltas out. It does no I/O and has no clock."""

import functools
from array import array
from collections import deque
from collections.abc import Container, Sequence
from typing import NamedTuple

import msgspec

from itemstream.messages import DeltaMessage, Removal
from itemstream.mining.miner import NewMoment, Packed
from itemstream.records.decode import Example, RecordError, make_decoder
from itemstream.settings import Settings


class Rejection(NamedTuple):
    position: int  # among the records given to `accept`
    error: RecordError


class Intake(NamedTuple):
    rejections: list[Rejection]
    examples: dict[int, Example]  # by position, if the classifier is on


class Extent(msgspec.Struct, frozen=True):
    """Which records a window holds. A log never changes a record, so this identifies them."""

    first: int
    last: int
    size: int


class SavedWindow(msgspec.Struct, frozen=True):
    capacity: int
    transactions: Packed
    offsets: bytes  # 64 bits each
    timestamp: int | None

    def first(self) -> int:
        return memoryview(self.offsets).cast("q")[0]


class Partition:
    """Collects accepted records, and moves the window over all of them in one hop a delta."""

    def __init__(
        self, settings: Settings, topic: str, number: int, seq: int = 0, room: int | None = None
    ) -> None:
        """If deltas must fit in messages, `room` is the most that an entry's items may take."""
        self.seq = seq  # of the next delta
        self.waiting = 0  # accepted records that no delta covers yet
        self._chain = settings.kafka.group, topic, number
        self._decode = make_decoder(settings.input, settings.classifier.label, room)
        self._window = settings.window
        capacity = settings.window.size if settings.deltas.enabled else 0
        self._entering: deque[list[str]] = deque(maxlen=capacity)
        self._offsets: deque[int] = deque(maxlen=capacity)
        self._timestamp: int | None = None
        self._must_reset = True

    @property
    def extent(self) -> Extent | None:
        """The window as the next delta will have it."""
        offsets = self._offsets
        return Extent(offsets[0], offsets[-1], len(offsets)) if offsets else None

    @property
    def owes_delta(self) -> bool:
        return bool(self.waiting or (self._must_reset and self._offsets))

    @functools.cached_property
    def _miner(self) -> NewMoment:
        return NewMoment(self._window.size, min_count=self._window.threshold())

    def accept(
        self,
        values: Sequence[bytes],
        offsets: Sequence[int],
        timestamps: Sequence[int] | None,
        feedback: Container[int] = (),
    ) -> Intake:
        """Take records in offset order. Those at the positions in `feedback` are examples alone."""
        rejections, examples = intake = Intake([], {})
        decode, enter, note = self._decode, self._entering.append, self._offsets.append
        entered = newest = 0
        for position, value in enumerate(values):
            try:
                items, example = decode(value)
                if position not in feedback:
                    enter(items)
                    note(offsets[position])
                    entered, newest = entered + 1, position
                elif example and example.label is None:
                    raise RecordError("bad-label", "the record is feedback, but has no label")
            except RecordError as error:
                rejections.append(Rejection(position, error.with_traceback(None)))
            else:
                if example:
                    examples[position] = example
        if self._offsets and entered:
            self._timestamp = timestamps[newest] if timestamps else None
            self.waiting += entered
        return intake

    def save(self) -> SavedWindow | None:
        """The window, which must owe no delta. None if it is empty."""
        if not self._offsets:
            return None
        offsets = array("q", self._offsets).tobytes()
        return SavedWindow(self._window.size, self._miner.pack(), offsets, self._timestamp)

    def load(self, saved: SavedWindow) -> None:
        """Start from a saved window, whatever its size and threshold were."""
        if self._offsets.maxlen:
            self._miner = NewMoment.unpack(
                saved.transactions, self._window.size, self._window.threshold()
            )
            self._offsets.extend(memoryview(saved.offsets).cast("q"))
            self._timestamp = saved.timestamp

    def covers(self, saved: SavedWindow) -> bool:
        """Whether the window has all of these records, but for any that newer ones pushed out."""
        oldest = self._offsets[0] if len(self._offsets) == self._offsets.maxlen else 0
        wanted = (offset for offset in memoryview(saved.offsets).cast("q") if offset >= oldest)
        return set(self._offsets).issuperset(wanted)

    def force_reset(self) -> None:
        self._must_reset = True

    def resume(self) -> None:
        """Go on from a delta that is already published, and that covers all records so far."""
        self._miner.update(self._take_entering())
        self._must_reset = False

    def next_delta(self) -> DeltaMessage:
        """Hop, and describe the net change: as a reset if there is no delta to go on from."""
        miner = self._miner
        delta = miner.update(self._take_entering())
        group, topic, number = self._chain
        message = DeltaMessage(
            group=group,
            topic=topic,
            partition=number,
            seq=self.seq,
            reset=self._must_reset,
            offset=self._offsets[-1] if self._offsets else None,
            timestamp=self._timestamp,
            window=miner.window,
            size=len(self._offsets),
            min_count=miner.min_count,
        )
        if self._must_reset:
            message.added = miner.entries()
        else:
            message.added, message.changed = delta.added, delta.changed
            message.removed = [Removal(entry.items, entry.reason) for entry in delta.removed]
        self.seq += 1
        self._must_reset = False
        return message

    def _take_entering(self) -> list[list[str]]:
        entering = list(self._entering)
        self._entering.clear()
        self.waiting = 0
        return entering
