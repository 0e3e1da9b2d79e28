"""`itemstream produce`."""

import argparse
import itertools
import sys
import time
from collections.abc import Iterator
from typing import Any

import msgspec
from confluent_kafka import KafkaError, KafkaException, Message, Producer

from itemstream.cli.arguments import settings_from
from itemstream.errors import RunError, UsageError
from itemstream.kafka.clients import plain_producer, send
from itemstream.kafka.topics import Cluster
from itemstream.records.decode import RecordError, decode_text
from itemstream.records.files import RecordFile, open_records
from itemstream.settings import InputSettings


def main(options: argparse.Namespace) -> None:
    settings = settings_from(options)
    if len(settings.kafka.topics) > 1:
        raise UsageError("there are several input topics; choose one with --topic")
    with open_records(options.file, options.format) as file:
        if file.format == "json" and settings.input.format == "text":
            raise UsageError(f"{file.name} holds JSON, but input.format says the topic holds text")
        topic = Cluster(settings.kafka).ensure(settings.kafka.topics[0], options.partitions)
        if (options.partition or 0) >= topic.partitions:
            raise UsageError(f"topic {topic.name} has no partition {options.partition}")
        chosen = range(topic.partitions) if options.partition is None else [options.partition]
        sender = _Sender(plain_producer(settings.kafka, topic.max_bytes), topic.name, options.rate)
        sender.send_file(file, settings.input, itertools.cycle(chosen))
    print(f"Sent {sender.sent:,} records to {topic.name}.", file=sys.stderr)


class _Sender:
    def __init__(self, producer: Producer, topic: str, rate: float | None) -> None:
        self.sent = 0
        self._producer, self._topic, self._rate = producer, topic, rate
        self._started = time.monotonic()
        self._failed = False

    def send_file(self, file: RecordFile, form: InputSettings, partitions: Iterator[int]) -> None:
        """Send the records in order. A bad line stops it, after all before it are delivered."""
        wrap = file.format == "text" and form.format == "json"
        try:
            for numbers, values in file:
                for line, value in zip(numbers, values, strict=True):  # noqa: B007
                    self._send(_as_json(value, form.items) if wrap else value, next(partitions))
                self._producer.poll(0)
        except RecordError as error:
            raise UsageError(f"{file.name}, line {line}: {error}; {self._so_far()}") from None
        except KafkaException as error:
            reason = error.args[0].str()
            raise RunError(f"{file.name}, line {line}: {reason}; {self._so_far()}") from None
        finally:
            self._producer.flush()

    def _send(self, value: bytes, partition: int) -> None:
        if self._rate:
            time.sleep(max(0, self._started + self.sent / self._rate - time.monotonic()))
        send(self._producer, self._topic, value=value, partition=partition, on_delivery=self._check)
        self.sent += 1

    def _check(self, error: KafkaError | None, _record: Message) -> None:
        if error and not self._failed:
            self._failed = True
            self._producer.purge(blocking=False)
            raise RunError(f"not every record reached {self._topic}: {error.str()}")

    def _so_far(self) -> str:
        return f"the {self.sent:,} record(s) before it were sent"


def _as_json(line: bytes, path: str) -> bytes:
    record: Any = decode_text(line)
    for key in reversed(path.split(".")):
        record = {key: record}
    return msgspec.json.encode(record)
