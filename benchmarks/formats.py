"""Time each form of file and of record, beside parsing alone. See docs/benchmarks.md."""

import csv
import functools
import gzip
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer

import worker
from broker import free_ports
from broker.local import local_broker
from registry import Registry, order, serializer

COPIES = 5


def files(baskets, data):
    """Each one's title, name, content, flags, and the standard library's way to parse it."""
    text = "".join(" ".join(basket) + "\n" for basket in baskets)
    split, parse = functools.partial(map, str.split), functools.partial(map, json.loads)
    yield "text", "x.dat", text, "", split
    yield "text, gzip", "x.dat.gz", text, "", split
    yield "JSON", "x.jsonl", "".join(json.dumps({"items": b}) + "\n" for b in baskets), "", parse
    nested = "".join(json.dumps(order(basket)) + "\n" for basket in baskets)
    yield "JSON, `lines[].sku`", "x.jsonl", nested, "--items lines[].sku", parse
    yield "CSV baskets", "x.csv", text.replace(" ", ","), "--as baskets", csv.reader
    sales = "".join(f"{n},{item}\n" for n, basket in enumerate(baskets) for item in basket)
    yield "CSV orders", "x.csv", f"o,i\n{sales}", "--group-by o --item i", csv.reader
    table = (data / "labelled" / "adult.csv").read_text() * COPIES
    yield "CSV table", "x.csv", table, "--as table --min-support 0.1", csv.reader


def replay_seconds(path, flags):
    command = [sys.executable, "-m", "itemstream", "replay", path, "--final", *flags.split()]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    last = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, (last["offset"] or 0) + 1


def show_files(baskets, data, folder):
    print(
        "| file | `replay --final`, records a CPU-second | time, as a multiple of parsing alone |"
    )
    print("|" + " --- |" * 3)
    start_up = min(replay_seconds(os.devnull, "")[0] for _ in range(3))
    for title, name, content, flags, parse in files(baskets * COPIES, data):
        opener = gzip.open if name.endswith(".gz") else open
        with opener(folder / name, "wt") as file:
            file.write(content)
        started = time.process_time()
        with opener(folder / name, "rt") as file:
            sum(1 for _ in parse(file))
        parsing = time.process_time() - started
        seconds, count = replay_seconds(folder / name, flags)
        seconds -= start_up
        print(f"| {title} | {count / seconds:,.0f} | {seconds / parsing:.1f} |", flush=True)


def topics(baskets, url):
    """Each one's title, records and settings."""
    yield "JSON", [json.dumps({"items": basket}).encode() for basket in baskets], {}
    yield "text", [" ".join(basket).encode() for basket in baskets], {"INPUT__FORMAT": "text"}
    nested = {"INPUT__ITEMS": "lines[].sku"}
    yield "JSON, `lines[].sku`", [json.dumps(order(basket)).encode() for basket in baskets], nested
    for title, kind in ("JSON Schema", "json"), ("Avro", "avro"), ("Protobuf", "protobuf"):
        records = list(map(serializer(url, kind), map(order, baskets)))
        yield title, records, nested | {"INPUT__FORMAT": kind, "REGISTRY__URL": url}


def show_topics(baskets):
    print("\n| topic | `run`, records a CPU-second |\n| --- | --- |")
    with local_broker(*free_ports(2)) as (address, _), Registry() as registry:
        for title, records, settings in topics(baskets[:20_000], registry.url):
            variables = {f"ITEMSTREAM_{name}": value for name, value in settings.items()}
            start = functools.partial(worker.start_worker, settings=variables)
            rate = worker.measure(address, start, records, worker.Trial.throughput, 300_000)
            print(f"| {title} | {rate:,.0f} |", flush=True)
            if title == "Avro":
                read = AvroDeserializer(SchemaRegistryClient({"url": registry.url}))
                started = time.process_time()
                rate = sum(1 for _ in map(read, records)) / (time.process_time() - started)
                print(f"| Confluent's Avro deserializer alone | {rate:,.0f} |")


def main():
    if not os.environ.get("ITEMSTREAM_DATA"):
        sys.exit("Set ITEMSTREAM_DATA to the folder with itemsets/ and labelled/.")
    data = Path(os.environ["ITEMSTREAM_DATA"])
    baskets = [line.split() for line in (data / "itemsets" / "retail.dat").read_text().splitlines()]
    with tempfile.TemporaryDirectory() as folder:
        show_files(baskets, data, Path(folder))
    show_topics(baskets)


if __name__ == "__main__":
    main()
