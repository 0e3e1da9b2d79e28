"""Metrics, probes, logs and `check`, on Apache Kafka."""

import json
import signal
import time

import pytest

from kafka_worker.rig import PROTOCOLS, wait_for

pytestmark = pytest.mark.kafka


def test_the_metrics_tell_of_committed_work_only_and_the_log_is_quiet(rig):
    rig.create(rig.input)
    rig.send(["ab", "ab", "a", b"bad"])
    worker = rig.start("HANG:output-offsets:2", window__size=4, window__min_count=2)
    rig.chain(until=2)
    wait_for(lambda: worker.metrics().get(("itemstream_lag_records", "0", rig.input)) == 0)
    rig.send(["b", b"bad"])
    worker.wait_for_log("hanging")
    metrics = worker.metrics()
    for name, value in {
        "window_fill_ratio": 0.75,
        "closed_itemsets": 2,
        "effective_threshold": 2,
    }.items():
        assert metrics[f"itemstream_{name}", "0", rig.input] == value
    assert 0 < metrics["itemstream_window_age_seconds", "0", rig.input] < 100
    for (name, *labels), value in {
        ("records_total",): 3,
        ("dead_letters_total", "malformed"): 1,
        ("changes_total", "added"): 2,
        ("delta_bytes_total",): len(rig.read(rig.deltas)[0].value()),
        ("commit_seconds_count", "output"): 1,
        ("rebalances_total", "assigned"): 1,
        ("partitions", "working"): 1,
    }.items():
        assert metrics[f"itemstream_{name}", *labels] == value, name
    assert metrics[("itemstream_process_resident_memory_bytes",)] > 10**7
    entries = [json.loads(line) for line in worker.raw_log().splitlines()[:-1]]
    assert {entry["level"] for entry in entries} == {"INFO"}


def test_the_latency_lies_between_what_the_producer_and_a_consumer_see(rig):
    rig.create(rig.input)
    worker = rig.start()
    wait_for(lambda: worker.probe("readyz") == 200)
    sent = time.time()
    for number in range(3000):  # from 30 s old down to new
        rig.queue(b'["a"]', timestamp=int(1000 * sent) - 30_000 + 10 * number)
    rig.send([])
    rig.chain(until=2999)
    name = "itemstream_record_to_commit_seconds"
    metrics = wait_for(lambda: (found := worker.metrics())[(f"{name}_count",)] == 3000 and found)
    passed = time.time() - sent
    assert 15 - 0.1 < metrics[(f"{name}_sum",)] / 3000 < 15 + passed + 0.1
    assert 100 * (10 - passed) - 100 < metrics[f"{name}_bucket", "10.0"] < 1000 + 100


def test_lag_shows_a_backlog_that_is_held_up(rig, registry):
    rig.create(rig.input)
    registry.fault = 503
    rig.send(["a", b"\0\0\0\0\1{}", "a", "a"])
    worker = rig.start(registry__url=registry.url)
    wait_for(lambda: worker.metrics().get(("itemstream_lag_records", "0", rig.input)) == 3)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_ready_after_assignment_and_restore_and_series_go_with_their_partition(rig, protocol):
    def owned(worker):
        return {key[1] for key in worker.metrics() if rig.input in key}

    settings = PROTOCOLS[protocol] | {"kafka__client__topic_metadata_refresh_interval_ms": 300}
    first = rig.start("HANG:restore:1", **settings, metrics__stuck_seconds=0.5)
    first.wait_for_log("does not exist")
    assert first.probe("readyz") == 503
    rig.create(rig.input, partitions=2)
    first.wait_for_log("hanging")
    time.sleep(1)
    assert (first.probe("readyz"), first.probe("healthz")) == (503, 200)
    first.process.send_signal(signal.SIGUSR1)
    wait_for(lambda: first.probe("readyz") == 200 and owned(first) == {"0", "1"})

    workers = [first, rig.start(**settings), rig.start(**settings)]
    wait_for(lambda: sorted(map(sorted, map(owned, workers))) == [[], ["0"], ["1"]])
    wait_for(lambda: [worker.probe("readyz") for worker in workers] == [200] * 3)
    assert first.metrics()["itemstream_rebalances_total", "revoked"] >= 1


def test_a_stuck_poll_loop_is_unhealthy(rig):
    rig.create(rig.input)
    worker = rig.start("HANG:take:1", metrics__stuck_seconds=2)
    wait_for(lambda: worker.probe("readyz") == worker.probe("healthz") == 200)
    rig.send(["a"])
    wait_for(lambda: worker.probe("healthz") == 503)
    worker.process.send_signal(signal.SIGUSR1)
    wait_for(lambda: worker.probe("healthz") == 200)


def test_check_shows_records_and_names_what_is_wrong(rig, registry, itemstream, monkeypatch):
    for name, value in rig.variables().items():
        monkeypatch.setenv(name, value)
    missing = itemstream("check")
    assert (missing.returncode, f"{rig.input} does not exist" in missing.stderr) == (1, True)

    rig.create(rig.input, partitions=2)
    rig.send([{"lines": [{"sku": "tea"}, {"sku": "\x1b[2J"}]}, None, b"bad"])
    barren = itemstream("check")
    assert (barren.returncode, "paths: 'lines[].sku'" in barren.stderr) == (2, True)
    fine = itemstream("check", "--items", "lines[].sku")
    assert (fine.returncode, fine.stderr) == (0, "")
    for part in r"[0] at 0: '\x1b[2J', tea", "at 2: a dead letter", "created, with 2 partition(s)":
        assert part in fine.stdout
    assert [name for name in rig.topics() if name.startswith(rig.group)] == [rig.input]

    aborter = rig.producer({"transactional.id": rig.group})
    aborter.init_transactions()
    for finish in aborter.abort_transaction, aborter.flush:  # the second stays open
        aborter.begin_transaction()
        for _ in range(99):
            aborter.produce(rig.input, b"[1]", partition=0)
        aborter.flush()
        finish()
    noted = itemstream("check", "--items", "lines[].sku", "--field", "shop").stdout
    assert ("at 0: " in noted, "none of these has 'shop'" in noted) == (True, True)
    aborter.abort_transaction()

    registry.fault = 401
    monkeypatch.setenv("ITEMSTREAM_REGISTRY__URL", registry.url)
    assert "HTTP status 401" in itemstream("check").stderr
    rig.create(rig.state)
    assert "set its cleanup.policy to compact" in itemstream("check").stderr


def test_a_session_that_the_broker_refuses_stops_the_worker(rig):
    rig.create(rig.input)
    lengths = dict.fromkeys(
        ["kafka__client__session_timeout_ms", "kafka__client__max_poll_interval_ms"], 3_000_000
    )
    worker = rig.start(**lengths)
    assert (worker.process.wait(60), "set a session.timeout.ms" in worker.log()) == (1, True)
