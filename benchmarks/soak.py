"""Three workers on eight partitions, under load and random faults; then check all of their output.

See docs/recovery.md. It needs no data set, and takes about ten minutes.
"""

import argparse
import random
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

from broker import free_ports
from broker.local import local_broker
from kafka_worker.ledger import Ledger
from kafka_worker.rig import PROTOCOLS, Rig

WORKERS, PARTITIONS = 3, 8
STEPS = ("begin", "half", "offsets", "end")
MOMENTS = ["restore", *(f"{kind}-{step}" for kind in ("output", "checkpoint") for step in STEPS)]
FROZEN_SECONDS = 4  # twice the session


class Soak:
    """Each fault returns once it has struck, and not once the workers are over it."""

    def __init__(self, ledger, jvm, chance, always, kill_broker):
        self._ledger, self._jvm, self._chance, self._always = ledger, jvm, chance, always
        self._workers = [ledger.start(*always) for _ in range(WORKERS)]
        self.retired = []
        self.weights = {
            self.kill: 20,
            self.stop: 20,
            self.freeze: 15,
            self.kill_at_a_step: 20,
            self.freeze_at_a_step: 15,
            self.restart_all: 4,
            self.kill_broker: 2 * kill_broker,
            self.stop_broker: 4 - 2 * kill_broker,
            self.freeze_broker: 2,
        }

    def strike(self):
        if gone := [worker for worker in self._workers if worker.process.poll() is not None]:
            sys.exit(f"A worker exited by itself:\n{gone[0].log()[-3000:]}")
        (fault,) = self._chance.choices(list(self.weights), list(self.weights.values()))
        self._chance.shuffle(self._workers)
        fault()
        return fault.__name__

    def kill(self):
        self._replace(signal.SIGKILL)

    def stop(self):
        self._replace(signal.SIGTERM)

    def freeze(self):
        self._workers[0].process.send_signal(signal.SIGSTOP)
        self._thaw_later()

    def kill_at_a_step(self):
        self._replace(signal.SIGTERM, self._fault("KILL"))
        self._workers[0].process.wait(120)
        self._replace(signal.SIGKILL)

    def freeze_at_a_step(self):
        self._replace(signal.SIGTERM, self._fault("STOP"))
        self._workers[0].wait_until_frozen()
        self._thaw_later()

    def restart_all(self):
        for _ in self._workers:
            self._workers.append(self._workers.pop(0))
            self._replace(signal.SIGKILL)

    def kill_broker(self):
        self._jvm.stop(signal.SIGKILL)
        self._jvm.start()

    def stop_broker(self):
        self._jvm.stop(signal.SIGTERM)
        self._jvm.start()

    def freeze_broker(self):
        self._jvm.freeze(FROZEN_SECONDS)

    def _fault(self, name):
        return f"{name}:{self._chance.choice(MOMENTS)}:1"

    def _replace(self, how, *faults):
        self._workers[0].process.send_signal(how)
        self.retired.append(self._workers[0])
        self._workers[0] = self._ledger.start(*self._always, *faults)

    def _thaw_later(self):
        thaw = self._workers[0].process.send_signal
        threading.Timer(FROZEN_SECONDS, thaw, [signal.SIGCONT]).start()


def soak(rig, jvm, options):
    rig.shorten_session(2)
    ledger = Ledger(rig, PARTITIONS, **PROTOCOLS[options.protocol])
    chance, struck = random.Random(options.seed), Counter()
    faults = Soak(ledger, jvm, chance, ["unfenced"] * options.unfenced, options.kill_broker)
    with ledger.flowing(batch=5, pause=0.05):
        for number in range(options.faults):
            if number % 10 == 0:
                ledger.wait_for_progress()
                print(f"{number} faults so far", flush=True)
            struck[faults.strike()] += 1
            time.sleep(chance.uniform(0, 2))
        ledger.wait_for_progress()
    ledger.check()
    if crashed := [worker for worker in faults.retired if "Traceback" in worker.log()]:
        sys.exit(f"A worker crashed on its way out:\n{crashed[0].log()[-3000:]}")
    accepted, rejected = (sum(map(len, book.values())) for book in (ledger.orders, ledger.bad))
    print(f"Faults: {dict(struck)}")
    print(f"All right: {accepted:,} predictions, {len(rig.read(rig.deltas)):,} deltas, ", end="")
    print(f"{rejected:,} dead letters.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--protocol", choices=PROTOCOLS, default="classic")
    parser.add_argument("--unfenced", action="store_true", help="break fencing, so that it fails")
    parser.add_argument("--kill-broker", action="store_true", help="Kafka itself may then hang")
    options = parser.parse_args()
    logs = Path(tempfile.mkdtemp(prefix="itemstream-soak-"))
    print(f"The workers' logs are in {logs}.")
    with local_broker(*free_ports(2)) as (address, jvm):
        rig = Rig(address, logs)
        try:
            soak(rig, jvm, options)
        finally:
            rig.close()


if __name__ == "__main__":
    main()
