"""What the commands that run the worker's pipeline over a file share."""

import sys

from msgspec.structs import replace

from itemstream.errors import UsageError
from itemstream.records.decode import RecordError
from itemstream.records.files import RecordFile
from itemstream.settings import Settings


def settings_for(file: RecordFile, settings: Settings) -> Settings:
    """The settings with the file's format in place of the topics', and with deltas on."""
    try:
        reading = replace(settings.input, format=file.format)
        deltas = replace(settings.deltas, enabled=True)
        settings = replace(settings, input=reading, deltas=deltas)
        if file.format == "json":
            settings.check_for_records()
    except ValueError as error:
        raise UsageError(f"{file.name}: {error}") from None
    return settings


def reject(file: RecordFile, line: int, error: RecordError) -> None:
    """Skip a JSON record, as the worker would. In text, only the encoding can be at fault."""
    if file.format == "text":
        raise UsageError(f"{file.name}, line {line}: {error}")
    print(f"itemstream: {file.name}, line {line} skipped: {error}", file=sys.stderr)
