"""Kafka's records as the columns that a partition takes."""

import bisect
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

from confluent_kafka import Message

from itemstream.kafka.clients import Headers
from itemstream.records.sieve import map_or

FEEDBACK_HEADER = "itemstream-feedback"
_FRAME_HEADER = "__value_schema_id"  # where a serializer may put what would start the value
_UNREADABLE_HEADERS = SystemError, UnicodeDecodeError  # the client's, for a name that is not UTF-8

offset_of: Callable[[Message], Any] = Message.offset


class Columns(NamedTuple):
    values: list[Any]
    offsets: list[int]
    timestamp_at: Callable[[int], int]  # by position
    feedback: set[int]  # positions


def with_values(records: list[Message]) -> list[Message]:
    return [record for record in records if record.value() is not None]


def split_at(records: list[Message], offset: int) -> tuple[list[Message], list[Message]]:
    cut = bisect.bisect_left(records, offset, key=offset_of)
    return records[:cut], records[cut:]


def columns_of(records: list[Message], *, framed: bool) -> Columns:
    headers: list[Any] = map_or(
        Message.headers, records, _UNREADABLE_HEADERS, lambda at, _: _drop_headers(records[at])
    )
    with_headers = itertools.compress(itertools.count(), headers)
    feedback = {at for at in with_headers if FEEDBACK_HEADER in dict(headers[at])}
    values = list(map(framed_value if framed else Message.value, records))
    return Columns(
        values, list(map(offset_of, records)), lambda at: records[at].timestamp()[1], feedback
    )


def framed_value(record: Message) -> bytes:
    """The value, starting with its schema's id wherever the producer has put that."""
    value = record.value() or b""
    if (headers := headers_of(record)) and record.value() is not None:
        return bytes(dict(headers).get(_FRAME_HEADER) or b"") + value
    return value


def headers_of(record: Message) -> Headers:
    try:
        headers: Any = record.headers()
    except _UNREADABLE_HEADERS:
        return _drop_headers(record)
    return headers or []


def _drop_headers(record: Message) -> Headers:
    """The client raises only once. After that it gives a broken list, whose use is a crash."""
    note: Any = [("itemstream-headers-dropped", b"a header's name is not UTF-8")]
    record.set_headers(note)
    return list(note)
