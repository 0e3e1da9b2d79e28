"""Time restores and hand-overs, on a broker with stock timeouts. See docs/benchmarks.md."""

import contextlib
import json
import signal
import tempfile
import time
from pathlib import Path

from confluent_kafka import TopicPartition

from common import Targets, baskets_of, heading, medians, row
from itemstream import NewMoment
from kafka_worker.ledger import SETTINGS, Ledger
from kafka_worker.rig import PROTOCOLS, Rig, wait_for
from trial import broker

WINDOW = 100_000
DEFAULTS = {"kafka__client__heartbeat_interval_ms": None}
LIMITS = {"stopped": 10, "killed": 30, "killed mid-commit": 30}  # seconds, in a classic group


def seconds(call, *arguments):
    started = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - started


def read_checkpoint(rig):
    """What any program must do: connect, find the end, and read up to it."""
    with contextlib.closing(rig.consumer(f"{rig.group}-reader")) as reader:
        _, end = reader.get_watermark_offsets(TopicPartition(rig.state, 0), 30)
        reader.assign([TopicPartition(rig.state, 0, 0)])
        while reader.poll(30).offset() < end - 2:  # the last offset is a marker
            pass


def restore(rig, baskets, min_count):
    """Seconds for a restore, for loading from memory and for reading; medians of five."""
    settings = DEFAULTS | {"window__size": WINDOW, "window__min_count": min_count}
    rig.create(rig.input)
    for start in range(0, WINDOW, 50_000):
        rig.send(baskets[start : start + 50_000])
    first = rig.start(**settings)
    rig.chain(until=WINDOW - 1)
    first.stop()
    rounds = []
    for _ in range(5):
        worker = rig.start(**settings)
        worker.wait_for_log("restored")
        wait_for(lambda worker=worker: worker.metrics()[("itemstream_restore_seconds_count",)])
        restored = worker.metrics()[("itemstream_restore_seconds_sum",)]
        worker.stop()
        loaded = seconds(NewMoment(WINDOW, min_count=min_count).update, baskets)
        rounds.append((restored, loaded, seconds(read_checkpoint, rig)))
    return medians(rounds)


def hand_over(rig, protocol, ending):
    """Seconds until every partition has a visible delta for a record sent after the ending."""
    settings = dict.fromkeys(SETTINGS) | DEFAULTS | PROTOCOLS[protocol]
    ledger = Ledger(rig, 4, **settings | {"classifier__label": "label"})
    fault = ["STOP:output-offsets:150"] if "mid" in ending else []
    workers = ledger.start(*fault), ledger.start()
    with ledger.flowing():
        wait_for(lambda: [worker.owned() for worker in workers] == [2, 2])
        workers[0].wait_until_frozen() if fault else time.sleep(10)
        workers[0].process.send_signal(signal.SIGTERM if ending == "stopped" else signal.SIGKILL)
        started = time.monotonic()
        time.sleep(0.5)  # a stopping worker may still take what is sent now
        marks = {number: max(list(orders)) for number, orders in ledger.orders.items()}

        def caught_up():
            deltas = (json.loads(each.value()) for each in rig.read(rig.deltas)[-200:])
            return len({d["partition"] for d in deltas if d["offset"] > marks[d["partition"]]}) == 4

        wait_for(caught_up)
        return time.monotonic() - started


def main():
    with (
        broker(quick=False) as address,
        tempfile.TemporaryDirectory() as logs,
        Targets() as targets,
    ):

        def measure(method, *arguments):
            with contextlib.closing(Rig(address, Path(logs))) as rig:
                return method(rig, *arguments)

        heading("window", "restore ms", "load ms", "read ms", "restore / (3 x load + read)")
        for name, min_count in ("T10I10D200K", 100), ("T10I10D200K", 1000), ("T10I4D100K", 100):
            times = list(measure(restore, baskets_of(f"{name}.dat")[:WINDOW], min_count))
            title, ratio = f"{name}, count {min_count:,}", times[0] / (3 * times[1] + times[2])
            row(title, *(f"{1000 * each:.0f}" for each in times), f"{ratio:.2f}")
            targets.at_most(f"restore of {title}", ratio, 1)

        heading("protocol", *LIMITS)
        for protocol in PROTOCOLS:
            waits = {ending: measure(hand_over, protocol, ending) for ending in LIMITS}
            row(protocol, *(f"{each:.1f} s" for each in waits.values()))
            for ending, limit in LIMITS.items() if protocol == "classic" else ():
                targets.at_most(f"seconds until output, {ending}", waits[ending], limit)


if __name__ == "__main__":
    main()
