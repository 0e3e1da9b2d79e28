"""Turn one record's bytes into the items of a transaction."""

import decimal
from collections.abc import Callable
from typing import Any, Literal

import msgspec
from msgspec import UNSET

from itemstream.settings import InputSettings

Cause = Literal["malformed", "missing-path", "bad-item", "too-large"]
Decoder = Callable[[bytes], list[str]]

MAX_EXPONENT = 400
"""Numbers are written out in full, so 1e999999999 must not be. Every double is within this."""


class RecordError(Exception):
    """A record cannot be read. The message names the place but never quotes the record."""

    def __init__(self, cause: Cause, detail: str) -> None:
        super().__init__(detail)
        self.cause = cause


def make_decoder(settings: InputSettings, room: int | None = None) -> Decoder:
    """A decoder that also rejects records whose items take more than `room` bytes as JSON."""
    decode = decode_text if settings.format == "text" else _JsonDecoder(settings).decode
    if room is None:
        return decode
    # No byte of a record can become more than a number in full after an escaped field name.
    surely_fits = room // (MAX_EXPONENT + 6 * max(map(len, settings.fields), default=0))

    def decode_and_measure(value: bytes) -> list[str]:
        items = decode(value)
        if len(value) > surely_fits and (size := len(msgspec.json.encode(set(items)))) > room:
            raise RecordError("too-large", f"the items take {size} bytes, but a delta holds {room}")
        return items

    return decode_and_measure


def decode_text(value: bytes) -> list[str]:
    """Items separated by white space."""
    try:
        text = value.decode()
    except UnicodeDecodeError as error:
        raise RecordError("malformed", f"not UTF-8 text (byte {error.start + 1})") from None
    if "\0" in text:
        raise RecordError("malformed", "not UTF-8 text (it holds a NUL byte)")
    return text.split()


class _Number(msgspec.Struct):
    """A JSON number with a fraction or exponent, as written: a float would round it."""

    literal: str


class _JsonDecoder:
    def __init__(self, settings: InputSettings) -> None:
        paths = [settings.items, *settings.fields]
        # A struct of just the top-level keys in use lets msgspec skip the rest of a record.
        keys = {path.split(".")[0] for path in paths}
        attributes = {key: f"key{number}" for number, key in enumerate(keys)}
        record: Any = msgspec.defstruct(
            "Record",
            [(attribute, Any, UNSET) for attribute in attributes.values()],
            rename={attribute: key for key, attribute in attributes.items()},
        )
        self._parse = msgspec.json.Decoder(record | list[Any], float_hook=_Number).decode
        self._items, *self._fields = (_Path(path, attributes) for path in paths)
        self._missing = f"the record has no {' or '.join(map(repr, paths))}"

    def decode(self, value: bytes) -> list[str]:
        try:
            record = self._parse(value)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise RecordError("malformed", _describe(error)) from None
        if type(record) is list:
            return _spell_all(record, "the record")
        listed = self._items.find(record)
        if type(listed) is list:
            items = _spell_all(listed, self._items.label)
        elif listed in (UNSET, None, ""):
            items = []
        else:
            raise RecordError("bad-item", f"{self._items.label} is not a list")
        found = listed is not UNSET
        for path in self._fields:
            values = path.find(record)
            if values is not UNSET:
                found = True
                texts = _spell_all(values if type(values) is list else [values], path.label)
                items += [path.prefix + text for text in texts]
        if not found:
            raise RecordError("missing-path", self._missing)
        return items


class _Path:
    """Keys separated by dots."""

    def __init__(self, path: str, attributes: dict[str, str]) -> None:
        self.label, self.prefix = repr(path), f"{path}="
        top, *self._keys = path.split(".")
        self._attribute = attributes[top]

    def find(self, record: object) -> Any:
        value = getattr(record, self._attribute)
        for key in self._keys:
            value = value.get(key, UNSET) if type(value) is dict else UNSET
        return value


def _describe(error: Exception) -> str:
    if isinstance(error, UnicodeDecodeError):
        return "a string is not UTF-8"
    return "JSON is nested too deeply" if isinstance(error, RecursionError) else str(error)


def _spell_all(values: list[Any], place: str) -> list[str]:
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


def _spell(value: object, place: str) -> str:
    if isinstance(value, _Number):
        return _spell_number(value.literal, place)
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str | int):
        return str(value)
    kind = "a list" if isinstance(value, list) else "an object"
    raise RecordError("bad-item", f"{place} holds {kind} where an item should be")


def _spell_number(literal: str, place: str) -> str:
    """Plain decimal notation without needless zeros, so that equal numbers are one item."""
    # Without traps, an exponent too large for Decimal gives NaN.
    number = decimal.Decimal(literal, decimal.Context(traps=[]))
    if number.is_zero():
        return "0"
    if number.is_nan() or abs(number.adjusted()) > MAX_EXPONENT:
        raise RecordError("bad-item", f"{place} holds a number beyond 1e±{MAX_EXPONENT}")
    text = f"{number:f}"
    return text.rstrip("0").rstrip(".") if "." in text else text
