"""A labelled file, whether a table or JSON Lines, as batches of examples."""

import argparse
import codecs
import contextlib
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from itemstream.classify.options import MAX_LABEL_LENGTH
from itemstream.cli.reading import reject, settings_for
from itemstream.errors import UsageError
from itemstream.records.decode import Example, RecordError, make_decoder
from itemstream.records.files import FORMATS, Lines, RecordFile
from itemstream.records.table import MISSING, Table, read_table
from itemstream.settings import ClassifierSettings, Settings


class Labelled(NamedTuple):
    name: str
    classifier: ClassifierSettings  # with the fields spelt as in the file
    batches: Iterator[list[Example]]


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
    return Labelled(table.name, classifier, _rows(table, _column(table, label), fields))


def _is_json(options: argparse.Namespace, stream: io.BufferedReader) -> bool:
    if options.format:
        return bool(options.format == "json")
    start = stream.peek().removeprefix(codecs.BOM_UTF8).lstrip()
    return FORMATS.get(Path(options.file).suffix.lower()) == "json" or start.startswith(b"{")


def _column(table: Table, name: str) -> str:
    if not (column := table.column(name)):
        raise UsageError(f"{table.name} has no column {name!r}; it has {table.columns}")
    return column


def _rows(table: Table, label: str, fields: list[str]) -> Iterator[list[Example]]:
    unused = set(table.columns) - {label, *fields}
    for numbers, rows in table:
        examples = []
        for line, row in zip(numbers, rows, strict=True):
            for name in unused:
                row.pop(name, None)
            if len(row.get(label, "")) > MAX_LABEL_LENGTH:
                raise UsageError(
                    f"{table.name}, line {line}: the label has over {MAX_LABEL_LENGTH} characters"
                )
            features: Any = row
            examples.append(Example(features, row.pop(label, None), None))
        yield examples


def _read_records(file: RecordFile, settings: Settings, label: str) -> Labelled:
    """Records are read as the worker would. If that would find nothing, they are a table's rows."""
    if not settings.input.fields:
        paths = _paths_in(file.first_lines())
        if settings.input.items not in paths:
            settings = replace(settings, input=replace(settings.input, fields=tuple(paths)))
    settings = settings_for(file, settings)
    return Labelled(file.name, settings.classifier, _examples(file, settings, label))


def _examples(file: RecordFile, settings: Settings, label: str) -> Iterator[list[Example]]:
    decode = make_decoder(settings.input, label)
    for numbers, values in file:
        examples = []
        for line, value in zip(numbers, values, strict=True):
            try:
                examples.append(decode(value)[1])
            except RecordError as error:
                reject(file, line, error)
        yield list(filter(None, examples))


def _paths_in(lines: Lines) -> list[str]:
    paths: dict[str, None] = {}
    for value in lines.values:
        with contextlib.suppress(ValueError, RecursionError):  # the decoder will name the fault
            paths |= dict.fromkeys(_leaves(msgspec.json.decode(value), ""))
    return list(paths)


def _leaves(value: object, path: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key, inner in value.items():
            if key.isprintable() and not set(key) & set('."\\'):
                yield from _leaves(inner, f"{path}.{key}" if path else key)
    elif path and not (
        isinstance(value, list) and any(isinstance(each, dict | list) for each in value)
    ):
        yield path
