"""The delta message, and how a large one is cut into parts. See docs/messages.md."""

from typing import Any

import msgspec

from itemstream.mining.entry import Entry, Reason

ENVELOPE_BYTES = 400
"""More than a part with one entry takes, beyond that entry's items and the chain's name."""

_encode = msgspec.json.Encoder().encode


def chain_key(group: str, topic: str, partition: int) -> bytes:
    """The name of a chain, which is the key of its deltas."""
    return f"{group}:{topic}:{partition}".encode()


class Removal(msgspec.Struct, frozen=True, gc=False):
    items: tuple[str, ...]
    reason: Reason | None


class DeltaMessage(msgspec.Struct, kw_only=True):
    v: int = 1
    group: str
    topic: str
    partition: int
    seq: int
    part: int = 0
    more: bool = False
    reset: bool
    offset: int | None  # None only for a file without records
    timestamp: int | None
    window: int
    size: int
    min_count: int
    added: list[Entry] = []
    changed: list[Entry] = []
    removed: list[Removal] = []

    def key(self) -> bytes:
        return chain_key(self.group, self.topic, self.partition)

    def encode(self) -> bytes:
        return _encode(self)

    def encode_parts(self, max_bytes: int) -> list[bytes]:
        """As few parts as fit in `max_bytes` each. Each entry must fit by itself."""
        whole = self.encode()
        if len(whole) <= max_bytes:
            return [whole]
        # The envelope with the longest `part`, `more` and `reset` that any part can have.
        envelope = len(self._part(len(whole), {}, more=False).encode())
        groups = self._group_entries(max_bytes - envelope)
        return [
            self._part(number, lists, more=number + 1 < len(groups)).encode()
            for number, lists in enumerate(groups)
        ]

    def _group_entries(self, room: int) -> list[dict[str, list[msgspec.Raw]]]:
        groups: list[dict[str, list[msgspec.Raw]]] = [{}]
        used = 0
        for name in ("added", "changed", "removed"):
            for entry in map(_encode, getattr(self, name)):
                if used and used + len(entry) > room:
                    groups.append({})
                    used = 0
                groups[-1].setdefault(name, []).append(msgspec.Raw(entry))
                used += len(entry) + len(",")
        return groups

    def _part(self, number: int, lists: dict[str, Any], *, more: bool) -> "DeltaMessage":
        lists = {"added": [], "changed": [], "removed": []} | lists
        reset = self.reset and number == 0
        return msgspec.structs.replace(self, part=number, more=more, reset=reset, **lists)
