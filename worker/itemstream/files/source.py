"""A file or standard input, compressed or not, as lines: in constant memory, and as they come."""

import codecs
import gzip
import io
import itertools
import os
import stat
import zlib
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import NamedTuple

from itemstream.errors import UsageError

STANDARD_INPUT = "-"

_CHUNK_BYTES = 1 << 16
_GZIP = b"\x1f\x8b"


class Lines(NamedTuple):
    """Some of a file's lines or records, each with the number of its first line, from 1."""

    numbers: Sequence[int]
    values: list[bytes]


class Source:
    """A line of over `max_bytes` comes as a stand-in that is just over that too."""

    def __init__(self, name: str, raw: io.BufferedReader, max_bytes: int, skip: int) -> None:
        self.name = "standard input" if name == STANDARD_INPUT else name
        self.suffix = PurePath(name.lower().removesuffix(".gz")).suffix
        self.max_bytes, self.first_number = max_bytes, skip + 1
        status = os.fstat(raw.fileno())
        self.total_bytes = status.st_size if stat.S_ISREG(status.st_mode) else None
        self.text_read = 0  # bytes, after any decompression
        self._raw = raw
        self._count = 0  # of the lines that have been read
        self._batches = self._read_batches()

    @property
    def bytes_read(self) -> int:
        """Of `total_bytes`. A pipe has neither."""
        return self._raw.tell() if self.total_bytes else 0

    def error(self, line: int, cause: str) -> UsageError:
        return UsageError(f"{self.name}, line {line}: {cause}")

    def batches(self) -> Iterator[list[bytes]]:
        """Every line from `first_number` on, with its line break."""
        return self._batches

    def filled_lines(self) -> Iterator[Lines]:
        """The lines that are not blank, without the white space around them."""
        first = self.first_number
        for batch in self._batches:
            lines = list(map(bytes.strip, batch))
            if lines and all(lines):
                yield Lines(range(first, first + len(lines)), lines)
            elif numbers := list(itertools.compress(itertools.count(first), lines)):
                yield Lines(numbers, list(filter(None, lines)))
            first += len(lines)

    def peek(self) -> list[bytes]:
        """The first few lines that are not blank, which are still to be read."""
        self._batches, ahead = itertools.tee(self._batches)
        filled = (list(filter(None, map(bytes.strip, batch))) for batch in ahead)
        return next(filter(None, filled), [])[:100]

    def _read_batches(self) -> Iterator[list[bytes]]:
        for text in self._read_whole_lines():
            lines = text.splitlines(keepends=True)
            if not self._count and lines and b"\0" in lines[0]:
                raise self.error(1, "not UTF-8 text; save the file as UTF-8 text or CSV")
            if not text.isascii():  # files that were joined end to end may have a mark each
                lines = [line.removeprefix(codecs.BOM_UTF8) for line in lines]
            skipped = max(0, self.first_number - 1 - self._count)
            self._count += len(lines)
            yield lines[skipped:]

    def _read_whole_lines(self) -> Iterator[bytes]:
        unfinished, held = bytearray(), b""
        for chunk in self._read_chunks():
            # A final \r may be half of \r\n, so it waits for the next chunk.
            text, held = held + chunk.removesuffix(b"\r"), b"\r" * chunk.endswith(b"\r")
            if end := max(text.rfind(b"\n"), text.rfind(b"\r")) + 1:
                yield bytes(unfinished) + text[:end]
                unfinished.clear()
            if len(unfinished) <= self.max_bytes:
                unfinished += text[end:]
                if len(unfinished) > self.max_bytes:
                    unfinished[0] = unfinished[-1] = ord("?")  # so no stripping makes it fit
        yield bytes(unfinished) + held

    def _read_chunks(self) -> Iterator[bytes]:
        stream = gzip.GzipFile(fileobj=self._raw) if self._raw.peek()[:2] == _GZIP else self._raw
        try:
            while chunk := stream.read1(_CHUNK_BYTES):
                self.text_read += len(chunk)
                yield chunk
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise self.error(self._count + 1, f"the gzip data is damaged: {error}") from None


def open_bytes(name: str) -> io.BufferedReader:
    source = 0 if name == STANDARD_INPUT else name
    try:
        return open(source, "rb", closefd=name != STANDARD_INPUT)
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}") from None
