"""Fold one chain of deltas into the closed frequent itemsets that it describes."""

import itertools
from operator import attrgetter

from msgspec.structs import replace

from itemstream.messages import DeltaMessage
from itemstream.view.answer import Answer
from itemstream.view.history import History
from itemstream.view.scope import Window

_items, _items_and_count = attrgetter("items"), attrgetter("items", "count")


class Chain:
    """`window` is None until a reset arrives, and after a gap."""

    def __init__(self) -> None:
        self.window: Window | None = None
        self.history = History()
        self._parts: list[DeltaMessage] = []

    def apply(self, part: DeltaMessage) -> DeltaMessage | None:
        """Take the chain's next message. If that completes a delta, fold it and return it whole."""
        if part.reset:
            self._parts = []
        elif (part.seq, part.part) != self._expected():
            self.window, self._parts = None, []
            return None
        self._parts.append(part)
        if part.more:
            return None
        delta, self._parts = _joined(self._parts), []
        # There is no window while the answer is changing, should that be cut short.
        old, self.window = self.window, None
        answer = old.answer if old and not delta.reset else Answer()
        try:
            answer.remove(map(_items, delta.removed))
            answer.change(map(_items_and_count, delta.changed))
            answer.add(list(map(_items_and_count, delta.added)))
        except KeyError:  # it does not follow from what is held, which is as good as a gap
            return None
        self.window = Window(replace(delta, added=[], changed=[], removed=[]), answer)
        self.history.note(self.window)
        return delta

    def _expected(self) -> tuple[int, int] | None:
        if self._parts:
            return self._parts[0].seq, len(self._parts)
        return (self.window.last.seq + 1, 0) if self.window else None


def _joined(parts: list[DeltaMessage]) -> DeltaMessage:
    if len(parts) == 1:
        return parts[0]
    lists = {
        name: list(itertools.chain.from_iterable(map(attrgetter(name), parts)))
        for name in ("added", "changed", "removed")
    }
    return replace(parts[0], more=False, **lists)
