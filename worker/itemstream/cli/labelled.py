"""A labelled file, whether a table or JSON Lines, as batches of examples."""

import argparse
import codecs
import functools
import io
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, cast

import msgspec
from msgspec.structs import replace

from itemstream.classify.options import MAX_LABEL_LENGTH
from itemstream.cli.reading import reject, settings_for
from itemstream.errors import UsageError
from itemstream.records.decode import Example, Features, RecordError, make_decoder
from itemstream.records.files import FORMATS, RecordFile
from itemstream.records.table import MISSING, Table, read_table
from itemstream.settings import ClassifierSettings, Settings
from itemstream.spelling import Scalar, spell, spell_number

_is_decimal = re.compile(r"-?(0|[1-9][0-9]*)\.[0-9]+").fullmatch


class Labelled(NamedTuple):
    name: str
    classifier: ClassifierSettings  # with the fields spelt as in the file
    batches: Iterator[list[Example | None]]  # None for a record that was named and skipped


def read_labelled(
    options: argparse.Namespace, stream: io.BufferedReader, settings: Settings
) -> Labelled:
    if not (label := settings.classifier.label):
        raise UsageError("say which column to predict, with --label")
    if _is_json(options, stream):
        return _read_records(RecordFile(options.file, stream, "json"), settings, label)
    table = read_table(options.file, stream, label, options.missing or MISSING)
    if vars(options)["input.id"]:
        _column(table, settings.input.id)
    apart = {table.column(label), table.column(settings.input.id)}
    named = [_column(table, name) for name in settings.input.fields]
    if not (fields := [name for name in named or table.columns if name not in apart]):
        raise UsageError(f"{table.name} has no column to predict {label!r} from")
    numeric, nominal = (
        tuple(table.column(name) or name for name in names)
        for names in (settings.classifier.numeric, settings.classifier.nominal)
    )
    try:
        classifier = replace(settings.classifier, numeric=numeric, nominal=nominal)
        classifier.check_kinds(fields, "its features")
    except ValueError as error:
        raise UsageError(f"{table.name}: {error}") from None
    table.as_typed |= {*nominal, *(name for name in table.columns if name not in fields)}
    return Labelled(table.name, classifier, _rows(table, _column(table, label), fields))


def _is_json(options: argparse.Namespace, stream: io.BufferedReader) -> bool:
    if options.format:
        return bool(options.format == "json")
    start = stream.peek().removeprefix(codecs.BOM_UTF8).lstrip()
    return FORMATS.get(Path(options.file).suffix.lower()) == "json" or start.startswith(
        (b"{", b"[{", b"[\n", b"[\r")
    )


def _column(table: Table, name: str) -> str:
    if not (column := table.column(name)):
        raise UsageError(f"{table.name} has no column {name!r}; it has {table.columns}")
    return column


def _rows(table: Table, label: str, fields: list[str]) -> Iterator[list[Example | None]]:
    unused = set(table.columns) - {label, *fields}
    for numbers, rows in table:
        examples: list[Example | None] = []
        for line, row in zip(numbers, rows, strict=True):
            for name in unused:
                row.pop(name, None)
            if len(text := row.pop(label, "")) > MAX_LABEL_LENGTH:
                raise UsageError(
                    f"{table.name}, line {line}: the label has over {MAX_LABEL_LENGTH} characters"
                )
            # 1.0 and 1 are one label, as they are in JSON.
            spelt = spell_number(text) if _is_decimal(text) else text
            examples.append(Example(cast("Features", row), spelt or None, None))
        yield examples


def _read_records(file: RecordFile, settings: Settings, label: str) -> Labelled:
    """Records are read as the worker would, unless they have no items and no field is named."""
    first = b"".join(file.first_lines().values[:1])
    if re.match(rb"\[\s*(\{|$)", first):
        raise UsageError(f"{file.name} is one JSON array; save it as JSON Lines, a record a line")
    if settings.input.fields or isinstance(_flatten(first).get(settings.input.items, ""), list):
        settings = settings_for(file, settings)
        decode = make_decoder(settings.input, label)
        examples = _examples(file, lambda value: decode(value)[1])
        named = settings.input.fields_beside(label)
    else:
        examples = _examples(file, functools.partial(_row, label, settings.input.id))
        named = [*settings.classifier.numeric, *settings.classifier.nominal]
    return Labelled(file.name, settings.classifier, _checked(file, examples, named))


def _examples(
    file: RecordFile, decode: Callable[[bytes], Example | None]
) -> Iterator[list[Example | None]]:
    for numbers, values in file:
        examples = []
        for line, value in zip(numbers, values, strict=True):
            try:
                examples.append(decode(value))
            except RecordError as error:
                reject(file, line, error)
                examples.append(None)
        yield examples


def _checked(
    file: RecordFile, batches: Iterator[list[Example | None]], named: list[str]
) -> Iterator[list[Example | None]]:
    """Any record may be the first to have a field, so a misspelt one shows only at the end."""
    unseen, read = set(named), False
    for examples in batches:
        read = read or any(examples)
        unseen.difference_update(*(each.features for each in examples if unseen and each))
        yield examples
    if read and unseen:
        raise UsageError(f"no record in {file.name} has the field {min(unseen)!r}")


def _row(label: str, id_path: str, value: bytes) -> Example:
    if not (cells := _flatten(value)):
        raise RecordError("malformed", "it is not a JSON object with values in it")
    cells.pop(id_path, None)
    if isinstance(found := cells.pop(label, ""), list) or len(spell(found)) > MAX_LABEL_LENGTH:
        raise RecordError("bad-label", f"{label!r} is a list, or is too long")
    return Example(cells, spell(found) or None, None)


def _flatten(value: bytes) -> dict[str, Any]:
    """A record's plain values and lists of them, by path. Nothing if it is not a JSON object."""

    def leaves(branch: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
        for key, inner in branch.items():
            if isinstance(inner, dict):
                yield from leaves(inner, f"{prefix}{key}.")
            elif isinstance(inner, list):
                yield prefix + key, [each for each in inner if isinstance(each, Scalar)]
            elif inner is not None:
                yield prefix + key, inner

    try:
        return dict(leaves(msgspec.json.decode(value, type=dict[str, Any]), ""))
    except (ValueError, RecursionError):
        return {}
