"""One input partition: records in, deltas out. It does no I/O and has no clock."""

from array import array
from collections import deque
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import msgspec

from itemstream.messages import DeltaMessage, Removal
from itemstream.mining.backlog import Backlog
from itemstream.mining.budget import OverBudgetError
from itemstream.mining.delta import Delta
from itemstream.mining.miner import EMPTY, NewMoment, Packed
from itemstream.records.decode import Decoder
from itemstream.records.extract import Example
from itemstream.records.rejection import RecordError, Rejection
from itemstream.settings import Settings

_RUN_RECORDS, _RUN_BYTES = 256, 1 << 20
_NO_LABEL = "the record is feedback, but has no label"


class Intake(NamedTuple):
    rejections: list[Rejection]
    examples: dict[int, Example]  # by position, if the classifier is on
    has_items: bool  # whether any of the records gave one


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
    """Collects accepted records, and moves the window over all of them in one hop a delta.

    If a hop would go over the budget, `min_count` rises and the delta is a reset.
    """

    def __init__(
        self, settings: Settings, topic: str, number: int, decoder: Decoder | None = None
    ) -> None:
        self.seq = 0  # of the next delta
        self.min_count = self._least_count = settings.window.threshold()
        self.waiting = 0  # accepted records that no delta covers yet
        self.decoder = decoder or Decoder(settings.input, settings.classifier.label)
        self._chain = settings.kafka.group, topic, number
        self._window = settings.window
        capacity = settings.window.size if settings.deltas.enabled else 0
        self._miner: NewMoment | Packed = EMPTY  # it stays packed until a hop needs it
        self._backlog = Backlog(capacity)
        self._offsets: deque[int] = deque(maxlen=capacity)
        self.timestamp: int | None = None  # of the newest record
        self._must_reset = True

    @property
    def extent(self) -> Extent | None:
        """The window as the next delta will have it."""
        offsets = self._offsets
        return Extent(offsets[0], offsets[-1], len(offsets)) if offsets else None

    @property
    def owes_delta(self) -> bool:
        return bool(self.waiting or (self._must_reset and self._offsets))

    @property
    def itemset_count(self) -> int | None:
        """As of the last hop. None while the window is packed."""
        if isinstance(self._miner, NewMoment):
            return self._miner.itemset_count
        return None if self._miner[1] else 0

    @property
    def is_raised(self) -> bool:
        return self.min_count > self._least_count

    def accept(
        self,
        values: Sequence[bytes],
        offsets: Sequence[int],
        timestamp_at: Callable[[int], int] | None,
        feedback: Collection[int] = (),
    ) -> Intake:
        """Take records in offset order. Those at the positions in `feedback` are examples alone."""
        errors: dict[int, RecordError] = {}
        examples: dict[int, Example] = {}
        has_items, newest = False, None
        for run in _runs(values):
            baskets, found, failed = self.decoder.decode_all(values[run.start : run.stop])
            errors.update((run[at], error) for at, error in failed.items())
            examples.update(zip(run, found, strict=False))
            for at in filter(feedback.__contains__, run) if feedback and found else ():
                if at not in errors and examples[at].label is None:
                    errors[at] = RecordError("bad-label", _NO_LABEL)
            has_items = has_items or any(baskets[at - run.start] for at in run if at not in errors)
            entering: Sequence[int] = run
            own = offsets[run.start : run.stop]
            if failed or feedback:
                entering = [at for at in run if at not in errors and at not in feedback]
                baskets = [baskets[at - run.start] for at in entering]
                own = [offsets[at] for at in entering]
            if entering and self._offsets.maxlen:
                self._backlog.extend(baskets)
                self._offsets.extend(own)
                self.waiting, newest = self.waiting + len(entering), entering[-1]
        if newest is not None:
            self.timestamp = timestamp_at(newest) if timestamp_at else None
        for at in errors:
            examples.pop(at, None)
        return Intake([Rejection(at, errors[at]) for at in sorted(errors)], examples, has_items)

    def save(self) -> SavedWindow | None:
        """The window, which must owe no delta. None if it is empty."""
        if not self._offsets:
            return None
        offsets = array("q", self._offsets).tobytes()
        packed = self._miner.pack() if isinstance(self._miner, NewMoment) else self._miner
        return SavedWindow(self._window.size, packed, offsets, self.timestamp)

    def load(self, saved: SavedWindow) -> None:
        """Start from a saved window, whatever its size and threshold were."""
        if self._offsets.maxlen:
            self._miner = saved.transactions
            self._offsets.extend(memoryview(saved.offsets).cast("q"))
            self.timestamp = saved.timestamp

    def covers(self, saved: SavedWindow) -> bool:
        """Whether the window has all of these records, but for any that newer ones pushed out."""
        oldest = self._offsets[0] if len(self._offsets) == self._offsets.maxlen else 0
        wanted = (offset for offset in memoryview(saved.offsets).cast("q") if offset >= oldest)
        return set(self._offsets).issuperset(wanted)

    def force_reset(self) -> None:
        self._must_reset = True

    def resume(self, min_count: int) -> None:
        """Go on from a delta that is already published, and that covers all records so far."""
        self.min_count = min_count
        self.hop()
        self._must_reset = self.min_count != min_count

    def lower_threshold(self) -> None:
        """Take a raised `min_count` back down, if the window as of the last hop allows it."""
        miner = self._miner
        if isinstance(miner, NewMoment) and (lower := miner.lower_count(self._least_count)):
            self._miner, self.min_count, self._must_reset = miner.pack(), lower, True

    def next_delta(self) -> DeltaMessage:
        return self.describe(self.hop())

    def hop(self) -> Delta | None:
        """Move the window over the waiting records. None if its answer had to be made anew."""
        backlog, self._backlog, self.waiting = self._backlog, Backlog(self._window.size), 0
        if isinstance(self._miner, NewMoment):
            try:
                return self._miner.absorb(backlog)
            except OverBudgetError as error:
                self._miner, self.min_count = self._miner.pack(), error.min_count
        size, budget = self._window.size, self._window.max_itemsets
        self._miner = NewMoment.unpack(self._miner, size, self.min_count, budget, backlog)
        self.min_count, self._must_reset = self._miner.min_count, True
        return None

    def describe(self, delta: Delta | None) -> DeltaMessage:
        """The message for the last hop: a reset, if there is no delta to go on from."""
        self.seq += 1
        if delta is None or self._must_reset:
            self._must_reset = False
            return self.last_answer()
        message = self._header(reset=False)
        message.added, message.changed = delta.added, delta.changed
        message.removed = [Removal(entry.items, entry.reason) for entry in delta.removed]
        return message

    def last_answer(self) -> DeltaMessage:
        """The last delta in the form of a reset. No other may be owed."""
        message = self._header(reset=True)
        if isinstance(self._miner, NewMoment):
            message.added = self._miner.entries()
        return message

    def _header(self, *, reset: bool) -> DeltaMessage:
        group, topic, number = self._chain
        return DeltaMessage(
            group=group,
            topic=topic,
            partition=number,
            seq=self.seq - 1,
            reset=reset,
            offset=self._offsets[-1] if self._offsets else None,
            timestamp=self.timestamp,
            window=self._window.size,
            size=len(self._offsets),
            min_count=self.min_count,
        )


def _runs(values: Sequence[bytes]) -> list[range]:
    """Their positions, so few at a time that what is parsed stays in the processor's cache."""
    step = min(_RUN_RECORDS, 1 + _RUN_BYTES // (1 + max(map(len, values), default=0)))
    return [range(len(values))[start : start + step] for start in range(0, len(values), step)]
