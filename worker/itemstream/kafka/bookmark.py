"""What is stored with each committed offset, so that a partition's next owner can go on."""

import zlib

import msgspec

from itemstream.partition import Extent
from itemstream.settings import Settings


class Bookmark(msgspec.Struct, frozen=True, kw_only=True):
    """Where a chain stands. Format version 1: add fields only with a default."""

    v: int = 1
    position: int  # the offset that this was committed with
    seq: int  # of the next delta
    window: Extent | None  # of the last delta, or None if the next must be a reset
    settings: int  # see `fingerprint`
    output_partition: int
    learned: int = 0  # labelled records that the model has had

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()


def read_bookmark(metadata: str | None) -> Bookmark | None:
    """None if the offset was committed by something else, such as an operator's tool."""
    try:
        return msgspec.json.decode(metadata or "", type=Bookmark)
    except msgspec.DecodeError:
        return None


def fingerprint(settings: Settings, delta_topic_id: str) -> int:
    """A checksum of what must stay the same for a chain to go on without a reset."""
    shaping = (
        settings.input.format,
        settings.input.items,
        sorted(settings.input.fields_beside(settings.classifier.label)),
        settings.window.size,
        settings.window.threshold(),
        delta_topic_id,
    )
    # A label can get a record rejected.
    label = filter(None, [settings.classifier.label])
    return zlib.crc32(msgspec.json.encode((*shaping, *label)))
