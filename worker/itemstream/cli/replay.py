"""`itemstream replay`."""

import argparse
import sys
from collections.abc import Iterator

from itemstream.cli.arguments import settings_from
from itemstream.cli.reading import reject, settings_for
from itemstream.errors import UsageError
from itemstream.messages import DeltaMessage
from itemstream.partition import Partition
from itemstream.records.files import RecordFile, open_records

_TABLE_ROWS = 20


def main(options: argparse.Namespace) -> None:
    settings = settings_from(options)
    with open_records(options.file, options.format) as file:
        settings = settings_for(file, settings)
        partition = Partition(settings, settings.kafka.topics[0], 0)
        if sys.stdout.isatty():
            _show_last_window(file, partition)
        else:
            _print_deltas(file, partition, sys.maxsize if options.final else options.every)


def _print_deltas(file: RecordFile, partition: Partition, every: int) -> None:
    def write(delta: DeltaMessage) -> None:
        sys.stdout.buffer.write(delta.encode() + b"\n")

    for batch_done in _feed(file, partition, every):
        if partition.waiting == every:
            write(partition.next_delta())
        if batch_done:
            sys.stdout.buffer.flush()  # the next read may wait for a live source
    if partition.waiting or not partition.seq:
        write(partition.next_delta())


def _show_last_window(file: RecordFile, partition: Partition) -> None:
    # Imported here to spare piped runs the time.
    from rich.progress import Progress

    from itemstream.view.table import itemset_table

    with Progress(transient=True) as progress:
        bar = progress.add_task("Reading", total=file.total_bytes)
        for _ in _feed(file, partition, sys.maxsize):
            progress.update(bar, completed=file.bytes_read)
        progress.update(bar, description="Mining")
        transactions, last = partition.waiting, partition.next_delta()
    counts = {entry.items: entry.count for entry in last.added}
    progress.console.print(
        itemset_table(counts, last.size, _TABLE_ROWS),
        f"{len(counts):,} closed itemsets occur at least {last.min_count:,} times in the last "
        f"{last.size:,} of {transactions:,} transactions.\nPipe the output to get all, as JSON.",
    )


def _feed(file: RecordFile, partition: Partition, every: int) -> Iterator[bool]:
    """Give a partition the file's records, never leaving more than `every` of them waiting.

    Pauses after each step, and says whether that was the last of what has been read so far.
    """
    offset = rejected = 0
    for numbers, values in file:
        start = 0
        while start < len(values):
            step = values[start : start + min(every - partition.waiting, len(values))]
            offsets = range(offset, offset + len(step))
            for position, error in partition.accept(step, offsets, None).rejections:
                reject(file, numbers[start + position], error)
                rejected += 1
            start, offset = start + len(step), offsets.stop
            yield start == len(values)
    if rejected and rejected == offset:
        raise UsageError(f"none of the {offset:,} record(s) in {file.name} could be read")
