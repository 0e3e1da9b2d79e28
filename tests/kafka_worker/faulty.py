"""`itemstream run`, with faults at exact moments. An argument is `SIGNAL:moment:n` or `unfenced`.

The process sends itself the signal the nth time that it comes to the moment. With `HANG` in its
place, only the calling thread stops, until SIGUSR1; with `FAIL`, the consumer reports that it has
failed. A moment is `lookup`, `take`, `restore`, or `output`, `checkpoint` or `snapshot` followed by
a step of its transaction: `-begin`, `-half` (of its records are written), `-offsets` (are sent) or
`-end`.
"""

import collections
import os
import signal
import sys
import time

from confluent_kafka import Consumer, KafkaError

from itemstream.cli.main import main
from itemstream.kafka import transactions
from itemstream.kafka.restore import Restore
from itemstream.kafka.task import Task
from itemstream.kafka.worker import Worker

FAULTS = [argument.split(":") for argument in sys.argv[1:] if ":" in argument]
visits = collections.Counter()
released, workers = [], []
signal.signal(signal.SIGUSR1, lambda *_: released.append(True))
real_commit = transactions.Transactions.commit


def come_to(moment):
    visits[moment] += 1
    for name, wanted, visit in FAULTS:
        if (wanted, int(visit)) == (moment, visits[moment]):
            strike(name)


def strike(name):
    if name == "HANG":
        hang()
    elif name == "FAIL":
        text = "ConsumerGroupHeartbeat fatal error: Broker: Invalid request"
        workers[0]._on_event(None, None, KafkaError(KafkaError._FATAL, text))
    else:
        os.kill(os.getpid(), signal.Signals[f"SIG{name}"])


def hang():
    print("hanging", file=sys.stderr, flush=True)
    while not released:
        time.sleep(0.05)


class Producer:
    def __init__(self, real, kind, records):
        self._real, self._kind, self._until_half = real, kind, (records + 1) // 2

    def __getattr__(self, name):
        return getattr(self._real, name)

    def produce(self, *arguments, **keywords):
        self._real.produce(*arguments, **keywords)
        self._until_half -= 1
        if not self._until_half:
            self._real.flush(5)
            come_to(f"{self._kind}-half")

    def commit_transaction(self):
        come_to(f"{self._kind}-offsets")
        self._real.commit_transaction()
        come_to(f"{self._kind}-end")


def commit(self, batches, offsets, membership):
    batches = list(batches)
    suffix = batches[0].topic.rpartition("-")[2] if batches else ""
    kind = {"state": "checkpoint", "snapshots": "snapshot"}.get(suffix, "output")
    come_to(f"{kind}-begin")
    if "unfenced" in sys.argv:  # the broker does not check a consumer that has never joined
        stranger = Consumer({"group.id": os.environ["ITEMSTREAM_KAFKA__GROUP"], "log_level": 0})
        membership = stranger.consumer_group_metadata()
        stranger.close()
    real = self._producer
    self._producer = spy = Producer(real, kind, sum(len(batch.keys) for batch in batches))
    try:
        return real_commit(self, batches, offsets, membership)
    finally:
        if self._producer is spy:
            self._producer = real


def then(moment, real):
    def step(*arguments):
        real(*arguments)
        come_to(moment)

    return step


transactions.Transactions.commit = commit
Restore.__init__ = then("lookup", Restore.__init__)
Restore._replay = then("restore", Restore._replay)
Restore._finish = then("restore", Restore._finish)
Task.take = then("take", Task.take)
real_run = Worker.run
Worker.run = lambda worker: workers.append(worker) or real_run(worker)
sys.exit(main(["run"]))
