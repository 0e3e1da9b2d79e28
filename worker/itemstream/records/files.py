"""Read a file, or standard input, as one record a line."""

import codecs
import io
import itertools
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from itemstream.errors import UsageError
from itemstream.settings import Format

STANDARD_INPUT = "-"

FORMATS: dict[str, Format] = {".dat": "text", ".txt": "text", ".jsonl": "json", ".ndjson": "json"}

_CHUNK_BYTES = 1 << 16


class Lines(NamedTuple):
    """Some of a file's lines that are not blank, each with its number from 1."""

    numbers: list[int]
    values: list[bytes]


class RecordFile:
    """Gives a file's records in batches, as soon as they can be read and in constant memory."""

    def __init__(self, name: str, stream: io.BufferedReader, stated: Format | None) -> None:
        self.name = "standard input" if name == STANDARD_INPUT else name
        self.total_bytes = os.fstat(stream.fileno()).st_size or None
        self.bytes_read = 0
        self._stream = stream
        self._batches = self._read_batches()
        self.format = stated or self._format_for(Path(name).suffix.lower())

    def __iter__(self) -> Iterator[Lines]:
        return self._batches

    def first_lines(self) -> Lines:
        """A look at the first batch, which is still to be read."""
        first = list(itertools.islice(self._batches, 1))
        self._batches = itertools.chain(first, self._batches)
        return first[0] if first else Lines([], [])

    def _format_for(self, suffix: str) -> Format:
        if suffix in FORMATS:
            return FORMATS[suffix]
        if suffix:
            raise UsageError(
                f"cannot read {suffix} files such as {self.name}; use .dat or .txt (a basket a "
                "line, split on white space) or .jsonl, or say which of those it is with --format"
            )
        values = self.first_lines().values
        return "json" if values and values[0].startswith((b"{", b"[")) else "text"

    def _read_batches(self) -> Iterator[Lines]:
        count = 0
        for text in self._read_whole_lines():
            raw = text if count else text.removeprefix(codecs.BOM_UTF8)
            lines = list(map(bytes.strip, raw.splitlines()))
            numbers = list(itertools.compress(itertools.count(count + 1), lines))
            count += len(lines)
            if numbers:
                yield Lines(numbers, list(filter(None, lines)))

    def _read_whole_lines(self) -> Iterator[bytes]:
        unfinished: list[bytes] = []
        while chunk := self._stream.read1(_CHUNK_BYTES):
            self.bytes_read += len(chunk)
            # A final \r may be half of \r\n, so it ends no line yet.
            end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r", 0, -1)) + 1
            if end:
                yield b"".join([*unfinished, chunk[:end]])
                unfinished = []
            unfinished.append(chunk[end:])
        yield b"".join(unfinished)


def open_bytes(name: str) -> io.BufferedReader:
    source = sys.stdin.fileno() if name == STANDARD_INPUT else name
    try:
        return open(source, "rb", closefd=name != STANDARD_INPUT)
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}") from None


@contextmanager
def open_records(name: str, stated: Format | None) -> Iterator[RecordFile]:
    """Open a file in the stated format, else that of its suffix, else that of its first line."""
    with open_bytes(name) as stream:
        yield RecordFile(name, stream, stated)
