"""Time the whole worker on Apache Kafka, beside a bare transactional copy loop.

See docs/benchmarks.md. Linux only: it reads the processes' CPU time from /proc.
"""

import contextlib
import functools
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import time
import uuid
from pathlib import Path

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from broker import free_ports
from broker.local import local_broker
from labelled import read_set

BACKLOG = 1_500_000
RATE, RATE_SECONDS = 10_000, 20
COMMIT_SECONDS = 0.1


def consumer(address, group):
    return Consumer(
        {
            "bootstrap.servers": address,
            "group.id": group,
            "isolation.level": "read_committed",
            "enable.auto.commit": False,
            "auto.offset.reset": "earliest",
            "fetch.queue.backoff.ms": 10,
            "fetch.wait.max.ms": 100,
        }
    )


def copy_loop(address, name):
    """The least that an exactly-once program with one output a record can do."""
    source = consumer(address, name)
    source.subscribe([f"{name}-in"])
    sink = Producer({"bootstrap.servers": address, "transactional.id": name})
    sink.init_transactions()
    while True:
        due, records = time.monotonic() + COMMIT_SECONDS, []
        while (left := due - time.monotonic()) > 0 and len(records) < 50_000:
            records += source.consume(2000, left)
        if records:
            sink.begin_transaction()
            for record in records:
                sink.produce(f"{name}-out", record.value())
            offsets = [TopicPartition(f"{name}-in", 0, records[-1].offset() + 1)]
            sink.send_offsets_to_transaction(offsets, source.consumer_group_metadata())
            sink.commit_transaction()


def start_copy_loop(address, name):
    process = multiprocessing.get_context("spawn").Process(target=copy_loop, args=(address, name))
    process.start()
    return process


def start_worker(address, name, settings=None):
    flags = ["--bootstrap-servers", address, "--group", name, "--topic", f"{name}-in"]
    return subprocess.Popen(
        [sys.executable, "-m", "itemstream", "run", *flags, "--metrics-listen", "127.0.0.1:0"],
        env=os.environ | {"ITEMSTREAM_DELTAS__TOPIC": f"{name}-out"} | (settings or {}),
        stderr=subprocess.DEVNULL,
    )


def start_predicting(method, fields, address, name):
    settings = {
        "CLASSIFIER__LABEL": "class",
        "CLASSIFIER__METHOD": method,
        "CLASSIFIER__TOPIC": f"{name}-out",
        "DELTAS__TOPIC": f"{name}-deltas",
        "INPUT__FIELDS": ",".join(fields),
        "WINDOW__MIN_SUPPORT": "0.1",
    }
    return start_worker(address, name, {f"ITEMSTREAM_{k}": v for k, v in settings.items()})


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Trial:
    """One program between two new topics."""

    def __init__(self, address, start, records):
        self.name, self.sent = f"bench-{uuid.uuid4().hex[:8]}", 0
        self._records = records
        admin = AdminClient({"bootstrap.servers": address})
        topics = [NewTopic(f"{self.name}-{end}", 1) for end in ("in", "out")]
        for creation in admin.create_topics(topics).values():
            creation.result()
        self._producer = Producer({"bootstrap.servers": address, "enable.idempotence": True})
        self._offsets = consumer(address, self.name)
        self._reader = consumer(address, f"{self.name}-reader")
        self.process = start(address, self.name)

    def close(self):
        self.process.kill()
        self._producer.flush()
        self._offsets.close()
        self._reader.close()

    def send(self, count):
        for _ in range(count):
            self._producer.produce(f"{self.name}-in", self._records[self.sent % len(self._records)])
            self.sent += 1
            if self.sent % 50_000 == 0:
                self._producer.flush()
        self._producer.poll(0)

    def wait_until_committed(self):
        deadline, place = time.monotonic() + 300, [TopicPartition(f"{self.name}-in", 0)]
        while time.monotonic() < deadline:
            with contextlib.suppress(KafkaException):  # a new broker has no coordinator yet
                if self._offsets.committed(place, 60)[0].offset == self.sent:
                    return
            time.sleep(0.1)
        sys.exit("the program under test has stalled")

    def throughput(self, backlog=BACKLOG):
        """Records a CPU-second over a backlog, once start-up is behind it."""
        self.send(20_000)
        self.wait_until_committed()
        before = cpu_seconds(self.process)
        self.send(backlog)
        self.wait_until_committed()
        return backlog / (cpu_seconds(self.process) - before)

    def latencies(self, covered_by, when_warm=lambda: None):
        """For each record at a steady rate, the time until its output is visible, and CPU load."""
        self.send(20_000)
        self.wait_until_committed()
        self._reader.assign([TopicPartition(f"{self.name}-out", 0, 0)])
        first, covered, sent_at, waits = self.sent, 0, [], []
        while covered < first:
            covered = covered_by(self._reader.poll(60), covered)
        when_warm()
        started, cpu = time.monotonic(), cpu_seconds(self.process)
        while len(waits) < RATE * RATE_SECONDS:
            now = time.monotonic()
            if now - started > 5 * RATE_SECONDS:
                sys.exit("the program under test cannot keep up")
            due = int(min(now - started, RATE_SECONDS) * RATE) - len(sent_at)
            self.send(due)
            sent_at += [now] * due
            for message in self._reader.consume(5000, 0.002):
                covered = covered_by(message, covered)
            now = time.monotonic()
            waits += [now - then for then in sent_at[len(waits) : max(0, covered - first)]]
        return waits, (cpu_seconds(self.process) - cpu) / (time.monotonic() - started)


def programs(data):
    """Each one's name, how to start it, its records, and how many of them an output covers."""
    lines = (data / "itemsets" / "retail.dat").read_text().splitlines()
    retail = [json.dumps({"items": line.split()}).encode() for line in lines]
    yield "itemstream", start_worker, retail, lambda each, _: json.loads(each.value())["offset"] + 1
    yield "copy loop", start_copy_loop, retail, lambda _, covered: covered + 1

    rows, labels = read_set(data / "labelled" / "adult.csv")
    whole = ({k: v if isinstance(v, str) else int(v) for k, v in row.items()} for row in rows)
    adult = [json.dumps(x | {"class": y}).encode() for x, y in zip(whole, labels, strict=True)]
    for method in ("ac-ds", "weighted"):
        start = functools.partial(start_predicting, method, rows[0])
        yield f"with {method}", start, adult, lambda _, covered: covered + 1


def measure(address, start, records, method, *arguments):
    trial = Trial(address, start, records)
    try:
        return method(trial, *arguments)
    finally:
        trial.close()


def main():
    if not os.environ.get("ITEMSTREAM_DATA"):
        sys.exit("Set ITEMSTREAM_DATA to the folder with itemsets/ and labelled/.")
    print(f"| program | records a CPU-second | p50 ms | p99 ms | CPU at {RATE:,}/s |")
    print("|" + " --- |" * 5)
    with local_broker(*free_ports(2)) as (address, _):
        for name, start, records, covered_by in programs(Path(os.environ["ITEMSTREAM_DATA"])):
            rate = measure(address, start, records, Trial.throughput)
            waits, load = measure(address, start, records, Trial.latencies, covered_by)
            cuts = [cut * 1000 for cut in statistics.quantiles(waits, n=100)]
            print(f"| {name} | {rate:,.0f} | {cuts[49]:.0f} | {cuts[98]:.0f} | {load:.0%} |")


if __name__ == "__main__":
    main()
