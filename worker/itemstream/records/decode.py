"""Turn one record's bytes into the items of a transaction, and what a classifier needs of it."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any, Literal

import msgspec
from msgspec import UNSET

from itemstream.classify.options import BASKET, MAX_LABEL_LENGTH
from itemstream.settings import InputSettings
from itemstream.spelling import MAX_EXPONENT, spell, spell_number

Cause = Literal["malformed", "missing-path", "bad-item", "bad-label", "too-large"]
Features = dict[str, str | list[str]]


class Example(msgspec.Struct, gc=False):
    features: Features
    label: str | None
    id: str | None


Decoded = tuple[list[str], Example | None]
Decoder = Callable[[bytes], Decoded]


class RecordError(Exception):
    """A record cannot be read. The message names the place but never quotes the record."""

    def __init__(self, cause: Cause, detail: str) -> None:
        super().__init__(detail)
        self.cause = cause


def make_decoder(
    settings: InputSettings, label: str | None = None, room: int | None = None
) -> Decoder:
    """A decoder that gives examples too, if there is a path to a `label`.

    It also rejects records whose items take more than `room` bytes as JSON.
    """
    decode = _decode_line if settings.format == "text" else _JsonDecoder(settings, label).decode
    if room is None:
        return decode
    # No byte of a record can become more than a number in full after an escaped field name.
    surely_fits = room // (MAX_EXPONENT + 6 * max(map(len, settings.fields), default=0))

    def decode_and_measure(value: bytes) -> Decoded:
        decoded = decode(value)
        if len(value) > surely_fits and (size := len(msgspec.json.encode(set(decoded[0])))) > room:
            raise RecordError("too-large", f"the items take {size} bytes, but a delta holds {room}")
        return decoded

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


def _decode_line(value: bytes) -> Decoded:
    return decode_text(value), None


class _Number(msgspec.Struct):
    """A JSON number with a fraction or exponent, as written: a float would round it."""

    literal: str


class _JsonDecoder:
    def __init__(self, settings: InputSettings, label: str | None) -> None:
        fields = settings.fields_beside(label)
        about = [label, settings.id] if label else []
        # A struct of just the top-level keys in use lets msgspec skip the rest of a record.
        keys = {path.split(".")[0] for path in (settings.items, *fields, *about)}
        attributes = {key: f"key{number}" for number, key in enumerate(keys)}
        record: Any = msgspec.defstruct(
            "Record",
            [(attribute, Any, UNSET) for attribute in attributes.values()],
            rename={attribute: key for key, attribute in attributes.items()},
        )
        self._parse = msgspec.json.Decoder(record | list[Any], float_hook=_Number).decode
        self._find_items, self._items_place = (
            _finder(settings.items, attributes),
            repr(settings.items),
        )
        self._fields = [(path, _finder(path, attributes)) for path in fields]
        self._about = [_finder(path, attributes) for path in about]
        self._label_place = repr(label)
        self._missing = f"the record has no {' or '.join(map(repr, (settings.items, *fields)))}"

    def decode(self, value: bytes) -> Decoded:
        try:
            record = self._parse(value)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise RecordError("malformed", _describe(error)) from None
        if type(record) is list:
            basket = _spell_all(record, "the record")
            return basket, Example({BASKET: basket}, None, None) if self._about else None
        listed = self._find_items(record)
        if type(listed) is list:
            basket = _spell_all(listed, self._items_place)
            if not self._fields and not self._about:
                return basket, None
        elif listed in (UNSET, None, ""):
            basket = []
        else:
            raise RecordError("bad-item", f"{self._items_place} is not a list")
        features, items = self._read_fields(record)
        if listed is UNSET and not features:
            raise RecordError("missing-path", self._missing)
        if basket:
            features[BASKET] = basket
            items = basket + items
        return items, self._example(record, features) if self._about else None

    def _read_fields(self, record: object) -> tuple[Features, list[str]]:
        features: Features = {}
        items = []
        for path, find in self._fields:
            value = find(record)
            kind = type(value)
            if (kind is str and value) or kind is int:
                text = features[path] = f"{value}"
                items.append(f"{path}={text}")
            elif value is not UNSET:
                texts = _spell_all(value if kind is list else [value], repr(path))
                features[path] = texts[0] if texts and kind is not list else texts
                items += [f"{path}={text}" for text in texts]
        return features, items

    def _example(self, record: object, features: Features) -> Example:
        """An id is only copied, so one that is not a plain value does not spoil its record."""
        find_label, find_id = self._about
        try:
            label = _spell_optional(find_label(record), self._label_place)
        except RecordError as error:
            raise RecordError("bad-label", str(error)) from None
        if label and len(label) > MAX_LABEL_LENGTH:
            detail = f"{self._label_place} has over {MAX_LABEL_LENGTH} characters"
            raise RecordError("bad-label", detail)
        try:
            return Example(features, label, _spell_optional(find_id(record), "the id"))
        except RecordError:
            return Example(features, label, None)


def _finder(path: str, attributes: dict[str, str]) -> Callable[[object], Any]:
    """What a record has at a path of keys separated by dots, or UNSET."""
    top, *keys = path.split(".")
    find_top = attrgetter(attributes[top])

    def find(record: object) -> Any:
        value = find_top(record)
        for key in keys:
            value = value.get(key, UNSET) if type(value) is dict else UNSET
        return value

    return find if keys else find_top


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


def _spell_optional(value: object, place: str) -> str | None:
    if type(value) is str:
        return value or None
    return None if value is UNSET or value is None else _spell(value, place)


def _spell(value: object, place: str) -> str:
    if isinstance(value, _Number):
        try:
            return spell_number(value.literal)
        except ValueError as error:
            raise RecordError("bad-item", f"{place} holds {error}") from None
    if isinstance(value, str | int):
        return spell(value)
    kind = "a list" if isinstance(value, list) else "an object"
    raise RecordError("bad-item", f"{place} holds {kind} where a plain value should be")
