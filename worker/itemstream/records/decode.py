"""One record's bytes in, and its items out, or a RecordError. Nothing else is ever raised."""

import itertools
import sys
from codecs import BOM_UTF8
from collections.abc import Callable
from typing import Any, TypedDict, cast

import msgspec

from itemstream.records import limits
from itemstream.records.extract import Decoded, Extractor
from itemstream.records.paths import leaves
from itemstream.records.rejection import RecordError
from itemstream.records.values import Number
from itemstream.settings import InputSettings
from itemstream.spelling import MAX_EXPONENT

Unwrap = Callable[[bytes], bytes]
"""Gives the JSON form of a record that names its schema."""

_LOOKED_AT = 1000  # values of a record, for its paths
_SHOWN_LENGTH = 80
_parse_whole = msgspec.json.Decoder(float_hook=Number).decode


class Decoder:
    def __init__(
        self,
        settings: InputSettings,
        label: str | None = None,
        room: int = sys.maxsize,
        unwrap: Unwrap | None = None,
    ) -> None:
        """It rejects records whose items take more than `room` bytes as JSON."""
        self._settings, self._room, self._unwrap = settings, room, unwrap
        self._extractor = extractor = Extractor(settings, label)
        self._is_text, self._max_bytes = settings.format == "text", settings.max_record_bytes
        self._parse = _parser(extractor.keys)
        # No item is longer than its record by more than a number in full and a field's name.
        slack = MAX_EXPONENT + len("-0.") + extractor.longest_name
        self._surely_shallow = 2 * settings.max_depth
        self._surely_short = settings.max_item_length - slack
        self._surely_few = room // limits.most_bytes(1, settings.max_item_length)

    def decode(self, value: bytes) -> Decoded:
        if len(value) > self._max_bytes:
            raise limits.too_large(self._settings)
        if self._is_text:
            decoded = self._extractor.extract_text(as_text(value))
        else:
            value = (self._unwrap(value) if self._unwrap else value).removeprefix(BOM_UTF8)
            if len(value) > self._surely_shallow:
                limits.check_depth(value, self._settings)
            try:
                record = self._parse(value)
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                raise _malformed(value, error) from None
            decoded = self._extractor.extract(record)
        if len(value) > self._surely_short or len(decoded[0]) > self._surely_few:
            limits.check_lengths(decoded[0], self._settings, self._room)
        return decoded

    def paths_in(self, value: bytes) -> list[str]:
        """Some of the paths at which a record has values, whatever the settings ask for."""
        found = itertools.islice(leaves(self.parsed(value)), _LOOKED_AT)
        return list(dict.fromkeys(path[:_SHOWN_LENGTH] for path, _ in found if path))

    def parsed(self, value: bytes) -> Any:
        """The whole of a record, or None if it cannot be parsed."""
        if self._is_text or len(value) > self._max_bytes:
            return None
        try:
            value = (self._unwrap(value) if self._unwrap else value).removeprefix(BOM_UTF8)
            limits.check_depth(value, self._settings)
            return _parse_whole(value)
        except (RecordError, msgspec.DecodeError, UnicodeDecodeError):
            return None


def as_text(value: bytes) -> str:
    try:
        text = value.decode()
    except UnicodeDecodeError as error:
        raise RecordError("malformed", f"not UTF-8 text (byte {error.start + 1})") from None
    if "\0" in text:
        raise RecordError("malformed", "not UTF-8 text (it holds a NUL byte)")
    return text.removeprefix("\ufeff")


def _parser(keys: set[str] | None) -> Callable[[bytes], Any]:
    """With a type of just the keys in use, msgspec skips the rest of a record."""
    record: Any = dict[str, Any]
    if keys is not None and "".join(keys).isascii():  # it can miss a TypedDict's other keys
        record = cast("Any", TypedDict)("Record", dict.fromkeys(keys, Any), total=False)
    return msgspec.json.Decoder(record | list[Any], float_hook=Number).decode


def _malformed(value: bytes, error: Exception) -> RecordError:
    if value.startswith(b"\0") and len(value) > 5:
        return RecordError("malformed", "not JSON; if it names a schema, set registry.url")
    is_encoding = isinstance(error, UnicodeDecodeError)
    return RecordError("malformed", "a string is not UTF-8" if is_encoding else str(error))
