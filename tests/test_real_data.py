"""Published answers on real data, through the library and through `replay`."""

import csv
import json
import re

import pytest

from itemstream import NewMoment
from oracles.fold import digest, fold

NAMES = ["quest-low", "quest-high", "t10i4", "retail", "clicks", "mushroom", "chess"]


@pytest.fixture(params=NAMES)
def workload(request, data):
    workloads = json.loads((data / "workloads.json").read_text())
    found = next(each for each in workloads if each["name"] == request.param)
    lines = (data / found["file"]).read_text().splitlines()
    return found | {"lines": lines[: found["window"] + found["slides"]]}


@pytest.mark.parametrize("step", [1, 337])
def test_library(workload, step):
    rows, size = [line.split() for line in workload["lines"]], workload["window"]
    miner = NewMoment(size, min_count=workload["min_count"])
    miner.update(rows[:size])
    assert digest(miner.closed()) == workload["first_window"]["digest"]
    for start in range(size, len(rows), step):
        miner.update(rows[start : start + step])
    assert digest(miner.closed()) == workload["last_window"]["digest"]


def test_replay(workload, itemstream):
    size = workload["window"]
    flags = "--window", size, "--min-count", workload["min_count"], "--every", size // 10
    result = itemstream("replay", "-", *flags, stdin="\n".join(workload["lines"]))
    deltas = fold(map(json.loads, result.stdout.splitlines()))
    digests = {delta["offset"] + 1: digest(answer) for delta, answer in deltas}
    assert digests[size] == workload["first_window"]["digest"]
    assert digests[len(workload["lines"])] == workload["last_window"]["digest"]


def test_recorded_cases(data):
    for case in json.loads((data / "cases.json").read_text()):
        threshold = {name: case[name] for name in ("min_count", "min_support") if name in case}
        miner = NewMoment(case["window"], **threshold)
        for transaction in case["transactions"]:
            miner.update([transaction])
        expected = {frozenset(entry["items"]): entry["count"] for entry in case["closed"]}
        assert miner.closed() == expected, case["name"]


def test_groceries_as_it_is(data, itemstream):
    path = data / "itemsets" / "groceries.csv"
    rows = [[cell.strip() for cell in line.split(",")] for line in path.read_text().splitlines()]
    miner = NewMoment(10_000, min_support=0.01)
    miner.update(rows)
    result = itemstream("replay", path, "--as", "baskets", "--final")
    ((delta, answer),) = fold(map(json.loads, result.stdout.splitlines()))
    assert (delta["size"], result.stderr) == (9835, "")
    assert answer == miner.closed()
    assert (answer[frozenset(["whole milk"])], answer[frozenset(["cream cheese"])]) == (2513, 390)


def test_chess_at_five_percent_is_refused_with_a_threshold_that_fits(data, itemstream):
    flags = "replay", data / "itemsets" / "chess.dat", "--window", 3196
    refused = itemstream(*flags, "--min-support", 0.05)
    assert (refused.returncode, refused.stdout) == (2, "")
    fitting = re.search(r"--min-count (\d+) fits$", refused.stderr)[1]
    assert json.loads(itemstream(*flags, "--min-count", fitting, "--final").stdout)["added"]


@pytest.mark.parametrize(("min_count", "min_confidence"), [(99, 0), (10, 0.5)])
def test_the_rules_of_groceries_are_mlxtends(data, itemstream, min_count, min_confidence):
    from mlxtend.frequent_patterns import association_rules, fpgrowth
    from pandas import DataFrame

    path = data / "itemsets" / "groceries.csv"
    rows = [set(map(str.strip, line.split(","))) for line in path.read_text().splitlines()]
    table = DataFrame({item: [item in row for row in rows] for item in set().union(*rows)})
    frequent = fpgrowth(table, (min_count - 0.5) / len(rows), use_colnames=True)
    expected = {
        (rule.antecedents, rule.consequents): (rule.support, rule.confidence, rule.lift)
        for rule in association_rules(frequent, min_threshold=min_confidence - 1e-9).itertuples()
    }
    flags = "--as", "baskets", "--min-count", min_count, "--min-confidence", min_confidence
    _, *found = csv.reader(itemstream("replay", path, *flags, "--csv", "-").stdout.splitlines())
    assert len(found) == len(expected) > 500
    for antecedent, consequent, _, *figures in found:
        sides = frozenset(antecedent.split(" + ")), frozenset(consequent.split(" + "))
        assert tuple(map(float, figures)) == pytest.approx(expected.pop(sides))
