"""The limits on one record. Each is tested before the work that it bounds."""

import re

import msgspec
import numpy as np

from itemstream.records.rejection import RecordError
from itemstream.settings import InputSettings

# An unclosed string runs to the end, or each later quote would start the search again.
_STRING = re.compile(rb'"(?:[^"\\]++|\\.?)*+"?', re.DOTALL)
_STEPS = bytes(1 if byte in b"[{" else 255 if byte in b"]}" else 0 for byte in range(256))


def too_large(settings: InputSettings) -> RecordError:
    limit = f"{settings.max_record_bytes:,} bytes (input.max_record_bytes)"
    return RecordError("too-large", f"the record has over {limit}")


def too_many_items(settings: InputSettings) -> RecordError:
    limit = f"{settings.max_items:,} items (input.max_items)"
    return RecordError("too-many-items", f"the record has over {limit}")


def item_too_long(settings: InputSettings) -> RecordError:
    limit = f"{settings.max_item_length:,} characters (input.max_item_length)"
    return RecordError("item-too-long", f"an item has over {limit}")


def too_deep(settings: InputSettings) -> RecordError:
    limit = f"{settings.max_depth:,} deep (input.max_depth)"
    return RecordError("too-deep", f"the record is nested over {limit}")


def is_too_deep(json: bytes, settings: InputSettings) -> bool:
    """A parser's own limit would depend on the call stack, and so differ in a restore."""
    if json.count(b"[") + json.count(b"{") <= settings.max_depth:
        return False
    steps = _STRING.sub(b"", json).translate(_STEPS).replace(b"\0", b"")
    depths = np.frombuffer(steps, np.int8).cumsum(dtype=np.int32)
    return bool(depths.max(initial=0) > settings.max_depth)


def check_lengths(items: list[str], settings: InputSettings, room: int) -> None:
    """`room` is the most that the items may take together, as JSON."""
    longest = max(map(len, items), default=0)
    if longest > settings.max_item_length:
        raise item_too_long(settings)
    if most_bytes(len(items), longest) > room < (size := len(msgspec.json.encode(set(items)))):
        raise RecordError("too-large", f"the items take {size} bytes, but a delta holds {room}")


def most_bytes(count: int, longest: int) -> int:
    """What a list of strings can take as JSON, if every character needs an escape."""
    return count * (len(r"\u0000") * longest + len('"",')) + len("[]")
