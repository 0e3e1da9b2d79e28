"""Why a record cannot be read."""

from typing import Literal, NamedTuple

Cause = Literal[
    "malformed",
    "missing-path",
    "bad-item",
    "bad-label",
    "unknown-schema",
    "too-large",
    "too-deep",
    "too-many-items",
    "item-too-long",
]


class RecordError(Exception):
    """A record cannot be read. The message names the place but never quotes the record."""

    def __init__(self, cause: Cause, detail: str) -> None:
        super().__init__(detail)
        self.cause = cause


class Rejection(NamedTuple):
    position: int  # in a batch of records
    error: RecordError
