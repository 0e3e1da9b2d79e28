"""Open a file of any form as records, with the settings that read them."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from msgspec.structs import replace

from itemstream.errors import UsageError
from itemstream.files.csv_records import csv_records
from itemstream.files.layout import FORMATS, FileFormat, Layout
from itemstream.files.sheet import Sheet
from itemstream.files.source import Lines, Source, open_bytes
from itemstream.records.paths import EACH
from itemstream.settings import Settings

_has_separator = re.compile(rb"[,;|]").search
_starts_as_json = re.compile(rb'{|\[\s*([-\d"\[\]{]|$)').match
_CSV_FLAGS = "--as baskets, --as table, or --group-by ORDER --item PRODUCT"

_log = logging.getLogger(__name__)


class RecordFile(NamedTuple):
    source: Source
    format: FileFormat
    settings: Settings  # with the records' format, which is JSON for a CSV
    batches: Iterator[Lines]


@contextmanager
def open_records(name: str, layout: Layout, settings: Settings) -> Iterator[RecordFile]:
    if bool(layout.group_by) != bool(layout.item) or (layout.item and layout.meaning == "baskets"):
        raise UsageError(f"give one of {_CSV_FLAGS}")
    with open_bytes(name) as raw:
        source = Source(name, raw, settings.input.max_record_bytes, layout.skip or 0)
        yield _read(source, layout, settings)


def _read(source: Source, layout: Layout, settings: Settings) -> RecordFile:
    form = layout.format or _format_of(source, layout, settings)
    if form == "text":
        text = replace(settings.input, format="text", fields=(), bins={})
        return RecordFile(source, form, replace(settings, input=text), source.filled_lines())
    reading = replace(settings.input, format="json")
    settings = replace(settings, input=reading)
    if form == "json":
        _check_json_lines(source, layout, settings)
        return RecordFile(source, form, settings, source.filled_lines())
    names_columns = reading.fields or reading.bins or settings.classifier.label
    if not (layout.meaning or layout.group_by or names_columns):
        raise UsageError(f"say what a row of {source.name} is: {_CSV_FLAGS}")
    is_one_mark = layout.meaning == "baskets" and len(reading.delimiter) == 1
    sheet = Sheet(
        source, layout.separator, reading.delimiter.strip('" \r\n') if is_one_mark else ""
    )
    try:
        return RecordFile(source, form, *csv_records(sheet, layout, settings))
    except ValueError as error:
        raise UsageError(f"{source.name}: {error}") from None


def _format_of(source: Source, layout: Layout, settings: Settings) -> FileFormat:
    if (named := FORMATS.get(source.suffix)) in ("json", "csv"):
        return named
    top, reading = source.peek(), settings.input
    has_cells = any(_has_separator(line) or b"\t" in line for line in top)
    is_table = layout.meaning == "table" and not layout.labelled
    is_baskets = layout.meaning == "baskets" and (has_cells or not named)
    if layout.separator or layout.group_by or is_table or is_baskets:
        return "csv"
    if (not source.suffix or layout.labelled) and top and _starts_as_json(top[0]):
        return "json"
    if layout.labelled or ((reading.fields or reading.bins) and has_cells):
        return "csv"
    if source.suffix and not named:
        raise UsageError(
            f"cannot tell what a {source.suffix} file such as {source.name} holds; name it .dat or "
            ".txt (a basket a line, split on white space), .jsonl or .csv, or give --format"
        )
    if doubt := _doubt_of_text(top, reading.delimiter):
        if not named:
            raise UsageError(f"{source.name} {doubt}, or else --format text")
        _log.warning("%s is read as text, because of its name, but it %s", source.name, doubt)
    return "text"


def _doubt_of_text(top: list[bytes], delimiter: str) -> str | None:
    if top and _starts_as_json(top[0]):
        return "looks like JSON: give --format json"
    if not delimiter and 2 * len(list(filter(_has_separator, top))) > len(top):
        return f"looks like CSV: give {_CSV_FLAGS}"
    return None


def _check_json_lines(source: Source, layout: Layout, settings: Settings) -> None:
    if layout.group_by or (layout.meaning and not layout.labelled):
        raise UsageError(f"--as and --group-by are for CSV, but {source.name} holds JSON")
    first = b"".join(source.peek()[:1])
    paths = settings.input.items, *settings.input.fields
    lists_objects = any(path.startswith(EACH) for path in paths)
    is_one_array = re.match(rb"\[\s*[\[{]", first) and len(source.peek()) == 1 and not lists_objects
    if first in (b"[", b"{") or (first.startswith(b"[") and first.endswith(b",")) or is_one_array:
        raise UsageError(f"{source.name} is one JSON value; save it as JSON Lines, a record a line")
