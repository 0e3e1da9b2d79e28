"""Time the reader's fold and queries with about 100,000 closed itemsets. See docs/benchmarks.md."""

import functools
import heapq
import http.client
import json
import random
import statistics
import time
from urllib.parse import urlencode, urlsplit

from common import Targets, data, heading, row
from itemstream import Reader
from itemstream.partition import Partition
from itemstream.settings import InputSettings, Settings, WindowSettings
from itemstream.web.server import serving

# Each file with a window and a count that end at about 100,000 closed itemsets.
WORKLOADS = [("retail.dat", 52_000, 8), ("T10I4D100K.dat", 50_000, 10), ("chess.dat", 2000, 1080)]
HOPS, QUERIES = 20, 30


def timed(call):
    started = time.process_time()
    return call(), time.process_time() - started


def fold(lines, size, min_count):
    """The reader, and the seconds that a worker's pipeline and it took over the same deltas."""
    settings = Settings(
        input=InputSettings("text"), window=WindowSettings(size, min_count=min_count)
    )
    partition, reader, step = Partition(settings, "t", 0), Reader(), size // 50

    def produce(start, stop):
        partition.accept(lines[start:stop], range(start, stop), None)
        return partition.next_delta().encode_parts(10**6)

    times = []
    for stop in range(size, size + step * HOPS + 1, step):
        parts, making = timed(functools.partial(produce, stop - step if times else 0, stop))
        times.append((making, timed(lambda parts=parts: list(map(reader.apply, parts)))[1]))
    return reader, times[0], tuple(map(sum, zip(*times[1:], strict=True)))


def scan_itemsets(closed, items):
    found = ((count, each) for each, count in closed.items() if items <= each and len(each) >= 2)
    return [count for count, _ in heapq.nlargest(20, found, key=lambda pair: pair[0])]


def scan_support(closed, items):
    return max((count for each, count in closed.items() if items <= each), default=0)


def scan_suggest(closed, basket):
    """One pass, and one over the distinct antecedents for each that is not closed."""
    met = [(shared, each, count) for each, count in closed.items() if (shared := each & basket)]
    tops, best = {}, {}
    for shared, _, count in met:
        tops[shared] = max(tops.get(shared, 0), count)
    supports = {each: closed.get(each) or scan_support(tops, each) for each in tops}
    for shared, each, count in met:
        confidence = count / supports[shared]
        for item in each - shared:
            best[item] = max(best.get(item, 0), confidence)
    return heapq.nlargest(10, best.values())


def queries(reader, lines):
    """Each one's name, route and arguments, and how to answer it by the index and by a scan."""
    chance = random.Random(0)
    baskets = [line.decode().split() for line in chance.sample(lines, QUERIES)]

    def some(most):
        return [frozenset(chance.sample(each, min(most, len(each)))) for each in baskets]

    def top(items):
        return [each.count for each in reader.itemsets(items, min_size=2)]

    def suggest(items):
        return [each.confidence for each in reader.suggest(items)]

    yield "itemsets", "itemsets?min_size=2&", some(0), top, scan_itemsets
    yield "itemsets with an item", "itemsets?min_size=2&", some(1), top, scan_itemsets
    yield "support", "support?", some(2), lambda items: reader.support(items).at_least, scan_support
    yield "suggest", "suggest?", some(5), suggest, scan_suggest


def fetch(connection, route, items):
    connection.request("GET", f"/api/{route}{urlencode({'item': list(items)}, doseq=True)}")
    return json.load(connection.getresponse())


def mean_ms(call, arguments):
    answers, seconds = timed(lambda: list(map(call, arguments)))
    return answers, 1000 * seconds / len(arguments)


def compare(name, reader, lines):
    closed = reader.closed()
    with serving(reader, "127.0.0.1", 0) as url:
        connection = http.client.HTTPConnection(urlsplit(url).netloc)
        for query, route, arguments, indexed, scan in queries(reader, lines):
            expected, slow = mean_ms(functools.partial(scan, closed), arguments)
            runs = [mean_ms(indexed, arguments) for _ in range(5)]
            assert runs[0][0] == expected
            fast = statistics.median(ms for _, ms in runs)
            over_http = mean_ms(functools.partial(fetch, connection, route), arguments)[1]
            yield name, query, slow, fast, over_http


def main():
    heading("data", "closed itemsets", "first delta", "later deltas", "rules ms", "trending ms")
    timings, folds = [], []
    for name, size, min_count in WORKLOADS:
        lines = data(f"itemsets/{name}").read_bytes().splitlines()
        reader, first, later = fold(lines, size, min_count)
        calls = (f"{1000 * timed(call)[1]:,.0f}" for call in (reader.rules, reader.trending))
        folds += [first[0] / first[1], later[0] / later[1]]
        itemsets = f"{reader.partitions()[0].itemsets:,}"
        row(name, itemsets, f"{folds[-2]:.1f}x", f"{folds[-1]:.1f}x", *calls)
        timings += compare(name, reader, lines)
    heading("data", "query", "scan ms", "reader ms", "speed-up", "over HTTP ms")
    for name, query, slow, fast, over_http in timings:
        row(name, query, f"{slow:.1f}", f"{fast:.3f}", f"{slow / fast:,.0f}x", f"{over_http:.2f}")
    with Targets() as targets:
        targets.at_least("the fold, x the pipeline, least", min(folds), 1)
        least = min(slow / fast for _, _, slow, fast, _ in timings)
        targets.at_least("a query, x a scan, least", least, 20)


if __name__ == "__main__":
    main()
