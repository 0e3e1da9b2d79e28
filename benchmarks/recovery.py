"""Time restores, hand-overs and a second worker, on a broker with stock timeouts.

See docs/benchmarks.md.
"""

import contextlib
import json
import os
import signal
import statistics
import sys
import tempfile
import time
from pathlib import Path

from confluent_kafka import TopicPartition

from broker import free_ports
from broker.local import local_broker
from itemstream import NewMoment
from kafka_worker.ledger import SETTINGS, Ledger
from kafka_worker.rig import PROTOCOLS, Rig, wait_for
from labelled import read_set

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
    return map(statistics.median, zip(*rounds, strict=True))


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


def throughput(rig, records, workers):
    """Records a second of wall time, over a backlog on four partitions."""
    settings = DEFAULTS | {"classifier__label": "class", "window__min_support": 0.1}
    settings["input__fields"] = ",".join(json.loads(records[0]))
    rig.create(rig.input, 4)
    running = [rig.start(**settings) for _ in range(workers)]

    def total(name):
        return [worker.metrics()[(f"itemstream_{name}",)] for worker in running]

    wait_for(lambda: all(total("restore_seconds_count")))
    for worker in running:
        worker.process.send_signal(signal.SIGSTOP)
    for partition in [0, 1, 2, 3] * 3:
        rig.send(records, partition)
    for worker in running:
        worker.process.send_signal(signal.SIGCONT)
    wanted = 12 * len(records)
    return wanted / seconds(wait_for, lambda: sum(total("predictions_total")) == wanted)


def main():
    if not os.environ.get("ITEMSTREAM_DATA"):
        sys.exit("Set ITEMSTREAM_DATA to the folder with itemsets/ and labelled/.")
    data, misses = Path(os.environ["ITEMSTREAM_DATA"]), []
    with (
        local_broker(*free_ports(2), quick=False) as (address, _),
        tempfile.TemporaryDirectory() as logs,
    ):

        def measure(method, *arguments):
            with contextlib.closing(Rig(address, Path(logs))) as rig:
                return method(rig, *arguments)

        print("| window | restore ms | load ms | read ms | restore / (3 x load + read) |")
        for name, min_count in ("T10I10D200K", 100), ("T10I10D200K", 1000), ("T10I4D100K", 100):
            lines = (data / "itemsets" / f"{name}.dat").read_text().splitlines()[:WINDOW]
            times = list(measure(restore, [line.split() for line in lines], min_count))
            ratio = times[0] / (3 * times[1] + times[2])
            cells = " | ".join(f"{1000 * each:.0f}" for each in times)
            print(f"| {name}, count {min_count:,} | {cells} | {ratio:.2f} |", flush=True)
            misses += [name] * (ratio > 1)

        print(f"\n| protocol | {' | '.join(LIMITS)} |")
        for protocol in PROTOCOLS:
            waits = {ending: measure(hand_over, protocol, ending) for ending in LIMITS}
            print(
                f"| {protocol} | {' | '.join(f'{each:.1f} s' for each in waits.values())} |",
                flush=True,
            )
            misses += [e for e in LIMITS if protocol == "classic" and waits[e] > LIMITS[e]]

        rows, labels = read_set(data / "labelled" / "adult.csv")
        adult = [json.dumps(x | {"class": y}).encode() for x, y in zip(rows, labels, strict=True)]
        for workers in (1, 2):
            print(
                f"{workers} worker(s): {measure(throughput, adult, workers):,.0f} records a second"
            )
    if misses:
        sys.exit(f"Over the target: {misses}")


if __name__ == "__main__":
    main()
