"""After a restart the deltas are still right."""

import itertools
import random

import pytest

import streams
from kafka_worker.rig import PROTOCOLS, wait_for
from oracles.brute_force import closed_itemsets
from oracles.paper import PaperMiner

pytestmark = pytest.mark.kafka

SMALL = {"window__size": 50, "window__min_count": 4}
SENT = list(itertools.islice(streams.patterns(random.Random(0)), 400))


def run_until(rig, offset, **settings):
    worker = rig.start(**SMALL | settings)
    chain = rig.chain(until=offset)
    worker.stop()
    return worker, chain


def resets(chain):
    return [delta["seq"] for delta, _ in chain if delta["reset"]]


@pytest.fixture(params=["generated", "retail"])
def transactions(request):
    if request.param == "generated":
        return list(itertools.islice(streams.many_bundles(random.Random(0)), 45_000))
    text = (request.getfixturevalue("data") / "itemsets" / "retail.dat").read_text()
    return [line.split() for line in text.splitlines()]


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_three_partitions_fold_to_an_independent_miners_answer(rig, transactions, ending):
    rig.create(rig.input, partitions=3)
    shares = [transactions[partition::3] for partition in range(3)]
    half = len(shares[0]) * 3 // 4
    settings = {"window__min_count": 50, "kafka__client__session_timeout_ms": 2000}
    for partition, share in enumerate(shares):
        rig.send(share[: half - 2000], partition)
    first = rig.start(**settings)
    rig.chain(until=half - 2001, partition=2)
    for partition, share in enumerate(shares):
        rig.send(share[half - 2000 : half], partition)
    first.stop() if ending == "stop" else first.process.kill()

    rig.start(**settings)
    for partition, share in enumerate(shares):
        rig.send(share[half:], partition)
    for partition, share in enumerate(shares):
        chain = rig.chain(len(share) - 1, partition)
        assert resets(chain) == [0]
        for delta, answer in chain:
            window = share[: delta["offset"] + 1][-10_000:]
            assert answer == PaperMiner(10_000, 50, window).closed()


def test_records_that_were_committed_but_paced_get_their_delta_and_no_second_dead_letter(rig):
    rig.create(rig.input)
    quick_exit = {"kafka__client__session_timeout_ms": 2000}
    worker = rig.start(**SMALL, **quick_exit, deltas__max_bytes_per_second=1)
    rig.send([b"bad"])
    rig.send(SENT[:1])
    rig.chain(until=1)
    rig.send([*SENT[1:80], b"worse"])
    wait_for(lambda: len(rig.read(rig.dead)) == 2)
    worker.process.kill()
    _, chain = run_until(rig, 80)
    assert (resets(chain), chain[-1][1]) == ([0], closed_itemsets(SENT[30:80], 4))
    assert [letter.value() for letter in rig.read(rig.dead)] == [b"bad", b"worse"]


def test_aborted_input_and_its_gaps_stay_out_of_the_window(rig):
    rig.create(rig.input)
    producer = rig.producer({"transactional.id": rig.group})
    producer.init_transactions()
    for basket, finish in (b'["a"]', "commit"), (b'["x"]', "abort"), (b'["a"]', "commit"):
        producer.begin_transaction()
        producer.produce(rig.input, basket)
        producer.flush()
        getattr(producer, f"{finish}_transaction")()
    run_until(rig, 4, window__size=3, window__min_count=1)
    rig.send(["a"])
    _, chain = run_until(rig, 6, window__size=3, window__min_count=1)
    assert (resets(chain), chain[-1][1]) == ([0], {frozenset("a"): 3})


def test_a_larger_window_is_filled_from_further_back_and_announced_by_a_reset(rig):
    rig.create(rig.input)
    rig.send([record for basket in SENT[:200] for record in (None, None, None, basket)])
    _, before = run_until(rig, 799)
    worker = rig.start(**SMALL | {"window__size": 120})
    worker.wait_for_log("is a reset")
    rig.send(SENT[200:201])
    chain = rig.chain(until=800)
    assert resets(chain) == [0, len(before)]
    assert chain[-1][1] == closed_itemsets(SENT[81:201], 4)


def test_offsets_moved_by_an_operator_give_a_reset_over_the_right_window(rig):
    rig.create(rig.input)
    rig.send(SENT[:100])
    run_until(rig, 99)
    rig.send(SENT[100:300])
    rig.move_offset(290)
    _, chain = run_until(rig, 299)
    assert (len(resets(chain)), chain[-1][1]) == (2, closed_itemsets(SENT[250:300], 4))


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_input_deleted_under_a_running_worker_gives_a_warning_and_a_reset(rig, protocol):
    rig.create(rig.input)
    rig.send(SENT[:100])
    worker = rig.start(**SMALL, **PROTOCOLS[protocol])
    rig.chain(until=99)
    with worker.frozen():
        rig.send(SENT[100:200])
        rig.delete_before(170)
    chain = rig.chain(until=199)
    assert (len(resets(chain)), chain[-1][1]) == (2, closed_itemsets(SENT[170:200], 4))
    assert "no longer has" in worker.log()


def test_a_deleted_delta_topic_stops_the_worker_and_a_new_one_starts_with_a_reset(rig):
    rig.create(rig.input)
    rig.send(SENT[:100])
    worker = rig.start(**SMALL)
    wait_for(lambda: worker.metrics()[("itemstream_records_total",)] == 100)
    rig.admin.delete_topics([rig.deltas])[rig.deltas].result()
    assert worker.process.wait(60) == 1
    assert f"topic {rig.deltas} was deleted" in worker.log()
    _, chain = run_until(rig, 99)
    assert [answer for _, answer in chain] == [closed_itemsets(SENT[50:100], 4)]
