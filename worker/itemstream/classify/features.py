"""Turn records into cells, which are what kernels read.

A *feature* is a numeric field, a value of a nominal field, or an item of a basket. A *cell* is a
feature's id and, for a numeric field, its number. Ids last for one block, so the vocabulary never
holds more than that block and the rules mention. No result depends on them.
"""

import functools
import logging
import math
import re
import struct
import sys
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Annotated, Any, NamedTuple

import numpy as np

from itemstream.classify.options import BASKET, MAX_ITEM_LENGTH, Options
from itemstream.classify.row import Row
from itemstream.kernels.structs import Array
from itemstream.spelling import Scalar, spell

Record = Mapping[str, Any] | Iterable[str] | Row

CELL = np.dtype([("feature", np.int64), ("number", np.float64)], align=True)
Cells = Annotated[Array, CELL]
END = -1
"""The feature of the cell that follows each record. Its number is the id of the record's label."""

_BASKET_KEY = "items"  # a list under this key is a basket, as it is in a topic's records
_LARGEST = sys.float_info.max
# Text with a leading zero, such as 007, is a code.
_is_number = re.compile(r"[+-]?(?:(?:0|[1-9]\d*)(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?", re.A).fullmatch
_log = logging.getLogger(__name__)
_pack = struct.Struct("qd").pack


class Feature(NamedTuple):
    field: str
    value: str  # "" for a numeric field


class _Field:
    __slots__ = ("cells", "feature", "name", "numeric")

    def __init__(self, name: str, numeric: bool | None) -> None:
        self.name = name
        self.numeric = numeric  # None until the end of the first block that has a value
        self.feature = END  # if numeric
        self.cells: dict[str, bytes] = {}  # by a value's text


class Vocabulary:
    def __init__(
        self, options: Options, kinds: Mapping[str, bool], features: Iterable[Feature]
    ) -> None:
        """`kinds` says which fields are numeric. The features get their ids in order."""
        self.ids: dict[Feature, int] = {}
        self._stated = dict.fromkeys([BASKET, *options.nominal], False)
        self._stated |= dict.fromkeys(options.numeric, True)
        self.kinds = dict(kinds)
        self._fields: dict[str | int, _Field] = {}
        for feature in features:
            self._id_of(feature)

    def encode(self, record: Record, learning: bool) -> bytes:
        """A record's cells. Only one that will be learned from adds to the vocabulary."""
        if type(record) is not dict:
            record = _as_fields(record)
        cells, fields = [], self._fields
        value: Any
        for key, value in record.items():
            field = fields.get(key) or self._open(key, learning)
            kind = type(value)
            if kind is str:
                cells.append(field.cells.get(value) or self._text_cell(field, value, learning))
            elif field.numeric and (kind is float or kind is int) and abs(value) <= _LARGEST:
                cells.append(_pack(field.feature, value))
            else:
                cells += self._other_cells(field, value, learning)
        return b"".join(cells)

    def cell_of(self, name: str, text: str, learning: bool) -> bytes:
        """The same for a record of one text."""
        return self._text_cell(self._fields.get(name) or self._open(name, learning), text, learning)

    def settle(self, cells: Cells) -> None:
        """Decide the kind of each field that is new in a block, and rewrite its cells to suit."""
        features = list(self.ids)
        new: dict[str, list[int]] = {}
        for feature in np.flatnonzero(np.bincount(cells["feature"] + 1)[1:]).tolist():
            if features[feature].field not in self.kinds:
                new.setdefault(features[feature].field, []).append(feature)
        rewritten = np.zeros(len(features) + 1, CELL)  # END picks the last
        rewritten["feature"] = END
        for name, ids in new.items():
            texts = [features[feature].value for feature in ids]
            numeric = self.kinds[name] = self._stated.get(name, all(map(_is_number, texts)))
            if not numeric and name not in self._stated:
                _warn_if_nearly_numeric(name, texts)
            elif name not in self._stated:
                rewritten["feature"][ids] = self._id_of(Feature(name, ""))
                rewritten["number"][ids] = list(map(_number_in, texts))
        if new:
            replacements = rewritten[cells["feature"]]
            np.copyto(cells, replacements, where=replacements["feature"] != END)

    def _id_of(self, feature: Feature) -> int:
        return self.ids.setdefault(feature, len(self.ids))

    def _open(self, key: str | int, learning: bool) -> _Field:
        if not isinstance(key, str | int):
            raise TypeError(f"a field's name must be a string or an integer, not {key!r}")
        name = _text_of(key, BASKET)
        field = _Field(name, self.kinds.get(name, self._stated.get(name)))
        if field.numeric and not learning and Feature(name, "") not in self.ids:
            return _Field(name, False)  # it is in no rule, so its numbers give no cells
        if field.numeric:
            field.feature = self._id_of(Feature(name, ""))
        if learning or field.numeric is not None:
            self._fields[key] = field
        return field

    def _text_cell(self, field: _Field, text: str, learning: bool) -> bytes:
        """In a numeric field, text that is not a number is a value like any nominal one."""
        if not text.isascii():
            text.encode()  # raises for half a surrogate pair, which could not be saved
        if not text or len(field.name) + len(text) > MAX_ITEM_LENGTH:
            return b""
        if field.numeric and _is_number(text):
            cell = _pack(field.feature, _number_in(text))
            if not learning:
                return cell
        elif (feature := Feature(field.name, text)) in self.ids or learning:
            cell = _pack(self._id_of(feature), 0)
        else:
            return b""
        field.cells[text] = cell
        return cell

    def _other_cells(self, field: _Field, value: object, learning: bool) -> list[bytes]:
        if not isinstance(value, list | tuple | set | frozenset):
            value = [value]
        elif field.name == _BASKET_KEY:
            field = self._fields.get(BASKET) or self._open(BASKET, learning)
        texts = {each if type(each) is str else _text_of(each, field.name): 0 for each in value}
        return [field.cells.get(text) or self._text_cell(field, text, learning) for text in texts]


end_cell = functools.partial(_pack, END)
"""The cell that follows a record, given its label's id."""


def scalar(value: object, place: str) -> Scalar | None:
    """A value as one of Python's own types, or None if it is missing."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str):
        return value.encode().decode() or None
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, int):
        return value if isinstance(value, bool) else int(value)
    if value is not None:
        raise TypeError(f"{place} must be a string, a number or a boolean, not {value!r}")
    return None


def _as_fields(record: Any) -> Mapping[str, Any]:
    if hasattr(record, "items"):  # as a row of pandas has
        return dict(record.items())
    is_numbers = isinstance(record, np.ndarray) and record.dtype.kind in "fb"
    if is_numbers or isinstance(record, str | bytes) or not isinstance(record, Iterable):
        raise TypeError(f"a record must be a dict or a collection of items, not {record!r}")
    return {BASKET: list(record)}


def _warn_if_nearly_numeric(name: str, texts: list[str]) -> None:
    others = sum(not _is_number(text) for text in texts)
    if 10 * others <= len(texts):
        _log.warning(
            "field %r is taken as nominal, because %d of its first %d different values are not "
            "numbers; list it as numeric, or else as nominal",
            name,
            others,
            len(texts),
        )


def _text_of(value: object, field: str) -> str:
    plain = scalar(value, "an item" if field == BASKET else f"a value of {field!r}")
    return "" if plain is None else spell(plain)


def _number_in(text: str) -> float:
    number = float(text)
    return number if math.isfinite(number) else math.copysign(_LARGEST, number)
