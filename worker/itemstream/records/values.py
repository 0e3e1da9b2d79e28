"""Parsed JSON values as text."""

from typing import Any

import msgspec
from msgspec import UNSET

from itemstream.records.rejection import RecordError
from itemstream.spelling import spell, spell_number


class Number(msgspec.Struct):
    """A JSON number with a fraction or exponent, as written: a float would round it."""

    literal: str


def spell_all(values: list[Any], place: str) -> list[str]:
    """Null and empty values give nothing. `place` is for the message of a RecordError."""
    if values and type(values[0]) is str and all(values):
        try:
            "".join(values)  # the quickest test that all of them are strings
        except TypeError:
            pass
        else:
            return values
    elif set(map(type, values)) == {int}:
        return list(map(str, values))
    return [_spell(value, place) for value in values if value not in (None, "")]


def spell_optional(value: object, place: str) -> str | None:
    if type(value) is str:
        return value or None
    return None if value is UNSET or value is None else _spell(value, place)


def _spell(value: object, place: str) -> str:
    if isinstance(value, Number):
        try:
            return spell_number(value.literal)
        except ValueError as error:
            raise RecordError("bad-item", f"{place} holds {error}") from None
    if isinstance(value, str | int):
        return spell(value)
    kind = "a list" if isinstance(value, list) else "an object"
    raise RecordError("bad-item", f"{place} holds {kind} where a plain value should be")
