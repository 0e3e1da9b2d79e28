"""One itemset of an answer or of a change to it."""

from typing import Literal

import msgspec

Reason = Literal["frequent", "split", "infrequent", "absorbed"]


class Entry(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """An itemset, its count in the window after the hop, and why it was added or removed."""

    items: tuple[str, ...]
    count: int
    reason: Reason | None = None
