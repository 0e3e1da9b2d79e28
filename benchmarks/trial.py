"""Programs on Apache Kafka, each between two new topics. Linux only."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
import uuid

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from broker import free_ports
from broker.local import local_broker
from common import ITEMSTREAM, PEERS, PEERS_PYTHON, cpu_seconds

RATE, RATE_SECONDS = 10_000, 20
COMMIT_SECONDS = 0.1
WARM_UP = 20_000


@contextlib.contextmanager
def broker(**options):
    with local_broker(*free_ports(2), **options) as (address, _):
        yield address


def worker(program=ITEMSTREAM, output=None, **settings):
    """Gives a function that starts one. In a setting, {} stands for the trial's name."""

    def start(address, name):
        own = {"kafka__bootstrap_servers": address, "kafka__group": name, "kafka__topics": "{}-in"}
        own |= {"deltas__topic": "{}-out", "metrics__listen": "127.0.0.1:0"} | settings
        variables = {f"ITEMSTREAM_{k.upper()}": str(v).format(name) for k, v in own.items()}
        pipes = {"stdout": output, "stderr": subprocess.DEVNULL}
        return subprocess.Popen([*program, "run"], env=os.environ | variables, **pipes)

    return start


def predicting(method, fields):
    """A worker whose predictions are the trial's output. It publishes deltas as well."""
    return worker(
        classifier__label="class",
        classifier__method=method,
        classifier__topic="{}-out",
        deltas__topic="{}-deltas",
        input__fields=",".join(fields),
        window__min_support=0.1,
    )


def quix(address, name):
    command = PEERS_PYTHON, PEERS / "quix_pass_through.py", address, name
    folder = tempfile.gettempdir()  # where it may keep state
    return subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)


def copy_loop(address, name):
    return subprocess.Popen([sys.executable, __file__, address, name])


def _copy(address, name):
    """The least that an exactly-once program with one output a record can do."""
    source = _consumer(address, name)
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


def _consumer(address, group):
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


def up_to_its_offset(delta, _covered):
    """How many records the output so far covers, if it is deltas."""
    return json.loads(delta.value())["offset"] + 1


def one_more(_message, covered):
    return covered + 1


class Trial(contextlib.AbstractContextManager):
    """It starts once the program has had its first records, so start-up is behind it."""

    def __init__(self, address, start, records, partitions=1, warm_up=WARM_UP):
        self.name, self.sent = f"bench-{uuid.uuid4().hex[:8]}", 0
        self._records, self._partitions, self._input = records, partitions, f"{self.name}-in"
        self._admin = AdminClient({"bootstrap.servers": address})
        topics = [NewTopic(self._input, partitions), NewTopic(f"{self.name}-out", 1)]
        for creation in self._admin.create_topics(topics).values():
            creation.result()
        self._producer = Producer(
            {"bootstrap.servers": address, "enable.idempotence": True, "log_level": 3}
        )
        self._offsets = _consumer(address, self.name)
        self._reader = _consumer(address, f"{self.name}-reader")
        self.process = start(address, self.name)
        try:
            self.throughput(warm_up)
        except BaseException:
            self.process.kill()
            raise

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self._producer.flush()
        self._offsets.close()
        self._reader.close()
        topics = [name for name in self._admin.list_topics().topics if name.startswith(self.name)]
        for deletion in self._admin.delete_topics(topics).values():
            deletion.result()

    def send(self, count):
        produce, records, partitions = self._producer.produce, self._records, self._partitions
        for number in range(self.sent, self.sent + count):
            produce(self._input, records[number % len(records)], None, number % partitions)
            if number % 50_000 == 49_999:
                self._producer.flush()
        self.sent += count
        self._producer.poll(0)

    def wait_until_committed(self):
        deadline = time.monotonic() + 120
        places = [TopicPartition(self._input, number) for number in range(self._partitions)]
        while time.monotonic() < deadline and self.process.poll() is None:
            with contextlib.suppress(KafkaException):  # a new broker has no coordinator yet
                committed = self._offsets.committed(places, 60)
                if sum(max(0, each.offset) for each in committed) == self.sent:
                    return
            time.sleep(0.1)
        sys.exit("the program under test has stalled or ended")

    def throughput(self, backlog):
        """Records a CPU-second, when they are sent as fast as possible."""
        before = cpu_seconds(self.process)
        self.send(backlog)
        self.wait_until_committed()
        return backlog / (cpu_seconds(self.process) - before)

    def load(self, rate, seconds=RATE_SECONDS):
        """The share of a core that a steady rate takes."""
        started, before, first = time.monotonic(), cpu_seconds(self.process), self.sent
        while (elapsed := time.monotonic() - started) < seconds:
            self.send(first + int(rate * elapsed) - self.sent)
            time.sleep(0.005)
        self.wait_until_committed()
        return (cpu_seconds(self.process) - before) / elapsed

    def latencies(self, covered_by, when_warm=lambda: None):
        """For each record at a steady rate, the time until its output is visible, and the load."""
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


if __name__ == "__main__":
    _copy(*sys.argv[1:])
