import json
import logging
import threading
import time
import urllib.request

import pytest
from prometheus_client import Histogram

from itemstream import NewMoment, OverBudgetError
from itemstream.cli import logs
from itemstream.kafka.job import Source
from itemstream.metrics import latency
from itemstream.metrics.catalogue import Metrics
from itemstream.metrics.server import serving_metrics
from itemstream.mining import rebuild
from itemstream.settings import LogSettings, MetricsSettings


def test_latency_exposes_what_the_librarys_own_histogram_would(monkeypatch):
    monkeypatch.setattr(latency.time, "time", lambda: 100)
    buckets, ages = (0.25, 0.5, 1), [0, 0.25, 0.375, 0.5, 1, 7]
    ours, stamps = latency.Latency("t", "", buckets), latency.Stamps()
    timestamps = [-1, 200_000, *(100_000 - 1000 * age for age in ages[1:])]
    stamps.add(range(len(timestamps)), timestamps.__getitem__)
    ours.observe(stamps)
    theirs = Histogram("t", "", buckets=buckets, registry=None)
    for age in ages:
        theirs.observe(age)
    assert next(ours.collect()).samples == theirs.collect()[0].samples


@pytest.mark.parametrize("count", [0, 1, 15, 16, 17, 1999])
def test_a_few_timestamps_stand_for_all(count):
    (stamps := latency.Stamps()).add(range(count), lambda position: position)
    assert (sum(n for _, n in stamps.samples), len(stamps.samples) <= 16) == (count, True)
    assert abs(sum(stamp * n for stamp, n in stamps.samples) - sum(range(count))) <= count / 2


def test_probes_are_answered_during_a_kernel_call(monkeypatch):
    calls, native = [], rebuild.native

    def noting(function):
        def call(*arguments):
            calls.append([time.monotonic(), 0])
            try:
                return compiled(*arguments)
            finally:
                calls[-1][1] = time.monotonic()

        compiled = native(function)
        return call

    def explode():
        items = set(map(str, range(40)))
        with pytest.raises(OverBudgetError):
            NewMoment(40, min_count=1).update([items - {each} for each in items])

    NewMoment(1, min_count=1)
    monkeypatch.setattr(rebuild, "native", noting)
    opener, answers = urllib.request.build_opener(urllib.request.ProxyHandler({})), []
    with serving_metrics(Metrics(), MetricsSettings("127.0.0.1:0")) as url:
        (mining := threading.Thread(target=explode)).start()
        while mining.is_alive():
            asked = time.monotonic()
            opener.open(url.replace("metrics", "healthz")).close()
            answers.append((asked, time.monotonic()))
    start, stop = max(calls, key=lambda call: call[1] - call[0])
    assert sum(start < asked and answered < stop for asked, answered in answers) >= 3


@pytest.fixture
def logged(capsys):
    handlers = logging.root.handlers[:]
    yield lambda: capsys.readouterr().err.splitlines()
    logging.root.handlers = handlers


def test_the_log_is_json_with_the_partition_and_counts_repeats(logged, monkeypatch):
    logs.start_logging(LogSettings())
    for now in 0, 1, 2, 16:
        monkeypatch.setattr(logs.time, "monotonic", lambda now=now: now)
        logging.getLogger("librdkafka").warning("refused (after %dms)", now)
    logging.getLogger("itemstream.x").info("%s has %s", Source("in", 3), "\n\udc80")
    first, second, third = map(json.loads, logged())
    assert (first.get("repeats"), second["repeats"]) == (None, 2)
    assert (third["topic"], third["partition"], third["level"]) == ("in", 3, "INFO")


def test_in_a_text_log_users_text_stays_on_its_line(logged):
    logs.start_logging(LogSettings("text"))
    logging.getLogger("itemstream").warning("a\n\x1b[2J")
    (line,) = logged()
    assert line.endswith(r"WARNING a\n\x1b[2J")
