"""`itemstream replay`."""

import argparse
import os
import stat
import sys
import time
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from itemstream.cli.arguments import settings_from
from itemstream.cli.reading import Tally, layout_from, progress, say
from itemstream.errors import UsageError
from itemstream.files.reader import RecordFile, open_records
from itemstream.messages import DeltaMessage
from itemstream.partition import Partition

_TABLE_ROWS = 20
_LOOK_AHEAD_SECONDS = 3


def main(options: argparse.Namespace) -> None:
    settings = settings_from(options)
    settings = replace(settings, deltas=replace(settings.deltas, enabled=True))
    on_terminal = sys.stdout.isatty()
    every = sys.maxsize if options.final or on_terminal else options.every
    # A bar would garble what the reader of a pipe prints meanwhile.
    wants_bar = every == sys.maxsize or stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode)
    with open_records(options.file, layout_from(options), settings) as file:
        if file.format == "text" and (settings.input.fields or settings.input.bins):
            raise UsageError(f"{file.source.name} is text, which has no fields to take items from")
        with progress(file.source, "Mining", wanted=wants_bar) as show_progress:
            replay = _Replay(file, show_progress)
            for delta in replay.deltas(every):
                if not on_terminal:
                    sys.stdout.buffer.write(delta.encode() + b"\n")
    if on_terminal:
        _show(delta, replay.tally.records - replay.tally.rejected)


class _Replay:
    def __init__(self, file: RecordFile, show_progress: Callable[[], None]) -> None:
        self._file, self._show_progress = file, show_progress
        self._partition = Partition(file.settings, file.settings.kafka.topics[0], 0)
        fields = file.settings.input.fields_beside(file.settings.classifier.label)
        self.tally = Tally(file, self._partition.decoder, fields)
        self._line, self._has_ended = 0, False

    def deltas(self, every: int) -> Iterator[DeltaMessage]:
        """One for each so many transactions and one for the rest, but at least one."""
        partition = self._partition
        for _ in (hops := self._hops(every)):
            delta = partition.hop()
            if partition.is_raised:
                raise self._refusal(hops)
            yield partition.describe(delta)

    def _hops(self, every: int) -> Iterator[None]:
        """Give the partition the file's records, and pause whenever a hop is due."""
        partition, tally = self._partition, self.tally
        for numbers, values in self._file.batches:
            start = 0
            while start < len(values):
                stop = min(start + every - partition.waiting % every, len(values))
                step, offsets = (
                    values[start:stop],
                    range(tally.records, tally.records + stop - start),
                )
                rejections, _, has_items = partition.accept(step, offsets, None)
                tally.add(numbers[start:stop], step, rejections, has_items)
                start, self._line = stop, numbers[stop - 1]
                if partition.waiting and not partition.waiting % every:
                    yield
            self._show_progress()
            sys.stdout.buffer.flush()  # the next read may wait for a live source
        self._has_ended = True
        tally.finish()
        if complaint := tally.missing_field():
            say(complaint)
        if partition.waiting or not tally.records:
            yield

    def _refusal(self, hops: Iterator[None]) -> UsageError:
        source, window, line = self._file.source, self._file.settings.window, self._line
        has_seen_all = bool(source.total_bytes) and self._look_ahead(hops)
        remedy = "no threshold fits, so raise --max-itemsets"
        if (fitting := self._partition.min_count) <= window.size:
            reach = "" if has_seen_all else f" as far as line {self._line}"
            remedy = f"--min-count {fitting} fits{reach}"
        return source.error(
            line,
            f"at a count of {window.threshold()}, the window takes more than the budget of "
            f"{window.max_itemsets:,} closed itemsets (--max-itemsets); {remedy}",
        )

    def _look_ahead(self, hops: Iterator[None]) -> bool:
        """Let the threshold rise to fit later windows too. True if that reaches the file's end."""
        partition, size = self._partition, self._file.settings.window.size
        deadline = time.monotonic() + _LOOK_AHEAD_SECONDS
        for _ in hops:
            # A window that is filling only gains closed itemsets, so the full one speaks for it.
            is_full = self.tally.records - self.tally.rejected >= size
            if is_full or time.monotonic() > deadline:
                partition.hop()
                if time.monotonic() > deadline:
                    return self._has_ended
        partition.hop()
        return True


def _show(last: DeltaMessage, transactions: int) -> None:
    # Imported here to spare piped runs the time.
    from rich.console import Console

    from itemstream.view.table import itemset_table

    counts = {entry.items: entry.count for entry in last.added}
    Console().print(
        itemset_table(counts, last.size, _TABLE_ROWS),
        f"{len(counts):,} closed itemsets occur at least {last.min_count:,} times in the last "
        f"{last.size:,} of {transactions:,} transactions.\nPipe the output to get all, as JSON.",
    )
