"""A broker of its own, since these tests freeze and restart it."""

import signal
import time

import pytest

from broker import free_ports
from broker.local import local_broker, what_is_missing
from kafka_worker.ledger import Ledger
from kafka_worker.rig import wait_for

pytestmark = pytest.mark.kafka


@pytest.fixture(scope="module")
def own_broker(no_kafka):
    if missing := what_is_missing():
        no_kafka(f"freezing a broker needs a local one: install {missing}")
    with local_broker(*free_ports(2)) as address_and_process:
        yield address_and_process


@pytest.fixture
def broker(own_broker):
    return own_broker[0]


def test_the_chain_goes_on_after_an_outage_longer_than_a_transaction(rig, own_broker):
    _, jvm = own_broker
    rig.create(rig.input)
    worker = rig.start(
        window__size=1000,
        window__min_count=1,
        deltas__max_delay_ms=1500,
        kafka__client__transaction_timeout_ms=2000,
        kafka__client__session_timeout_ms=2000,
    )
    rig.send(["a"])
    rig.chain(until=0)
    rig.send(["a", b"bad"])
    time.sleep(0.5)  # read by now, but not yet published
    jvm.freeze(10)
    rig.send(["a"])
    chain = rig.chain(until=3)
    assert [delta["reset"] for delta, _ in chain].count(True) == 1
    assert chain[-1][1] == {frozenset("a"): 3}
    worker.stop()
    assert len(wait_for(lambda: rig.read(rig.dead))) == 1
    assert "WARNING" in worker.log()


def test_workers_under_load_carry_on_through_a_broker_restart_and_a_freeze(rig, own_broker):
    _, jvm = own_broker
    ledger = Ledger(rig, partitions=2)
    workers = [ledger.start() for _ in range(2)]
    with ledger.flowing():
        ledger.wait_for_progress()
        jvm.stop(signal.SIGKILL)
        jvm.start()
        ledger.wait_for_progress()
        jvm.freeze(4)
    ledger.check()
    assert [worker.process.poll() for worker in workers] == [None, None]
