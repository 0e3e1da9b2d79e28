"""Fold one chain of deltas into the closed frequent itemsets that it describes."""

from itemstream.messages import DeltaMessage


class Chain:
    """`counts` is the answer as of `last`, which is None until a reset arrives, and after a gap."""

    def __init__(self) -> None:
        self.counts: dict[tuple[str, ...], int] = {}
        self.last: DeltaMessage | None = None
        self._parts: list[DeltaMessage] = []

    def apply(self, part: DeltaMessage) -> bool:
        """Take the chain's next message. True if that completes a delta."""
        if part.reset:
            self._parts = []
        elif (part.seq, part.part) != self._expected():
            self.counts, self.last, self._parts = {}, None, []
            return False
        self._parts.append(part)
        if part.more:
            return False
        if self._parts[0].reset:
            self.counts = {}
        for each in self._parts:
            self.counts.update((entry.items, entry.count) for entry in each.added + each.changed)
            for removal in each.removed:
                del self.counts[removal.items]
        self.last, self._parts = part, []
        return True

    def _expected(self) -> tuple[int, int] | None:
        if self._parts:
            return self._parts[0].seq, len(self._parts)
        return (self.last.seq + 1, 0) if self.last else None
