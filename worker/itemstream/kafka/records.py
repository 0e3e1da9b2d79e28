"""Kafka's records as the columns that a partition takes."""

import bisect
from collections.abc import Callable
from typing import Any, NamedTuple

from confluent_kafka import Message

from itemstream.kafka.clients import Headers

FEEDBACK_HEADER = "itemstream-feedback"

offset_of: Callable[[Message], Any] = Message.offset


class Columns(NamedTuple):
    values: list[Any]
    offsets: list[int]
    timestamps: list[int]
    feedback: set[int]  # positions


def with_values(records: list[Message]) -> list[Message]:
    return [record for record in records if record.value() is not None]


def split_at(records: list[Message], offset: int) -> tuple[list[Message], list[Message]]:
    cut = bisect.bisect_left(records, offset, key=offset_of)
    return records[:cut], records[cut:]


def columns_of(records: list[Message]) -> Columns:
    timestamps = [timestamp for _kind, timestamp in map(Message.timestamp, records)]
    feedback = {
        position
        for position, headers in enumerate(map(headers_of, records))
        if headers and FEEDBACK_HEADER in dict(headers)
    }
    values, offsets = list(map(Message.value, records)), list(map(offset_of, records))
    return Columns(values, offsets, timestamps, feedback)


def headers_of(record: Message) -> Headers:
    try:
        headers: Any = record.headers()
    except (SystemError, UnicodeDecodeError):  # the client has no way to give such a name
        return [("itemstream-headers-dropped", "a header's name is not UTF-8")]
    return headers or []
