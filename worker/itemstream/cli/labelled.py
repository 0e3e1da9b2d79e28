"""A labelled file as batches of examples."""

import contextlib
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from itemstream.cli.reading import Tally
from itemstream.errors import UsageError
from itemstream.files.reader import RecordFile
from itemstream.partition import Partition
from itemstream.records.extract import Example
from itemstream.records.paths import finder
from itemstream.settings import ALL_FIELDS, Settings


class Labelled:
    def __init__(self, file: RecordFile) -> None:
        self._file, self.name = file, file.source.name
        try:
            settings = _with_default_fields(file) if file.format == "json" else file.settings
            settings.check_label()
        except ValueError as error:
            raise UsageError(f"{self.name}: {error}") from None
        classifier = self.classifier = settings.classifier  # with fields spelt as in the file
        self._partition = Partition(
            replace(settings, deltas=replace(settings.deltas, enabled=False)), "", 0
        )
        fields = settings.input.fields_beside(classifier.label)
        named = *fields, *classifier.numeric, *classifier.nominal
        self.tally = Tally(file, self._partition.decoder, named)

    def __iter__(self) -> Iterator[list[Example]]:
        for numbers, values in self._file.batches:
            rejections, examples, has_items = self._partition.accept(values, numbers, None)
            self.tally.add(numbers, values, rejections, has_items)
            yield list(examples.values())
        self.tally.finish()
        if complaint := self.tally.missing_field():
            raise UsageError(complaint)


def _with_default_fields(file: RecordFile) -> Settings:
    """Records are read as the worker would, unless they have no items and no field is named."""
    reading, find_items = file.settings.input, finder(file.settings.input.items)
    for line in file.source.peek():
        with contextlib.suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            items = find_items(msgspec.json.decode(line, type=dict))
            if isinstance(items, list) or (reading.delimiter and isinstance(items, str)):
                return file.settings
    if reading.fields:
        return file.settings
    return replace(file.settings, input=replace(reading, items="", fields=(ALL_FIELDS,)))
