"""The paper's worked example, inputs that have broken other miners, and the library's manners."""

import copy
import doctest
import itertools
import pickle
import random
from unittest import mock

import numpy as np
import pytest

from itemstream import Entry, NewMoment
from itemstream.mining import miner as miner_module
from itemstream.mining import rebuild
from itemstream.mining.tree import Tree

PAPER = [list(items) for items in ("abc", "bcd", "abc", "bc", "bd", "cd")]


def answer(**counts):
    return {frozenset(items): count for items, count in counts.items()}


def wide(count):
    return [f"w{number}" for number in range(count)]


@pytest.mark.parametrize(
    ("seen", "table_1", "closed"),
    [
        (4, ["1010", "1111", "1111", "0100"], answer(abc=2, bc=4)),
        (5, ["0100", "1111", "1110", "1001"], answer(b=4, bc=3, bd=2)),
        (6, ["1000", "1110", "1101", "0011"], answer(b=3, bc=2, c=3, d=2)),
    ],
)
def test_the_papers_three_windows(seen, table_1, closed):
    miner = NewMoment(window=4, min_count=2)
    for transaction in PAPER[:seen]:
        miner.update([transaction])
    assert [miner.bit_sequence([item]).to01() for item in "abcd"] == table_1
    assert miner.closed() == closed


def test_the_papers_second_slide_and_its_reasons():
    miner = NewMoment(window=4, min_count=2)
    miner.update(PAPER[:4])
    assert miner.bit_sequence(["a", "b"]).to01() == "1010"
    delta = miner.update([PAPER[4]])
    assert delta.added == [Entry(("b",), 4, "split"), Entry(("b", "d"), 2, "frequent")]
    assert delta.changed == [Entry(("b", "c"), 3)]
    assert delta.removed == [Entry(("a", "b", "c"), 1, "infrequent")]


CASES = {
    "a deletion ties a set to an earlier item": (
        {"window": 2, "min_count": 1},
        ["yz", "yz", "xz", "xyz", "xy"],
        answer(xy=2, xyz=1),
    ),
    "0.07 of 100 is 7, though floats make it a little more": (
        {"window": 100, "min_support": 0.07},
        ["ab"] * 7 + ["c"] * 93,
        answer(ab=7, c=93),
    ),
    "the threshold is that of the full window while it fills": (
        {"window": 100, "min_support": 0.03},
        ["ab", "ab", "a"],
        answer(a=3),
    ),
    "a repeat counts once": ({"window": 3, "min_count": 3}, ["aab", "aaa", "bba"], answer(a=3)),
    "items in every transaction": ({"window": 3, "min_count": 2}, ["xyz"] * 3, answer(xyz=3)),
    "one wide basket is one closed set": (
        {"window": 5, "min_count": 1},
        [wide(300)],
        {frozenset(wide(300)): 1},
    ),
    "no cap on length": (
        {"window": 10, "min_count": 3},
        [[*wide(70), own] for own in "abc"],
        {frozenset(wide(70)): 3},
    ),
    "baskets nested deeply": (
        {"window": 200, "min_count": 1},
        [wide(length) for length in range(1, 201)],
        {frozenset(wide(length)): 201 - length for length in range(1, 201)},
    ),
    "empty baskets take a place": ({"window": 3, "min_count": 2}, ["ab", "ab", "", "", ""], {}),
    "an empty window": ({"window": 3, "min_count": 1}, [], {}),
}


@pytest.mark.parametrize("step", [1, 2, 1000])
@pytest.mark.parametrize("name", CASES)
def test_awkward_input(name, step):
    arguments, transactions, closed = CASES[name]
    miner = NewMoment(**arguments)
    for start in range(0, len(transactions), step):
        miner.update(map(list, transactions[start : start + step]))
    assert miner.closed() == closed


def test_an_answer_far_larger_than_the_window_gets_the_room_it_needs():
    items = set(wide(16))
    miner = NewMoment(window=16, min_count=1)
    for item in items:
        miner.update([items - {item}])
    closed = miner.closed()
    assert len(closed) == 2**16 - 2
    assert all(count == 16 - len(itemset) for itemset, count in closed.items())


def test_itemsets_with_the_same_hash_stay_apart():
    miner = NewMoment(window=2000, min_count=1)
    miner.update([[str(item)] for item in range(1, 521)])
    pairs = [("267", "53"), ("310", "520")]
    assert [entry.items for entry in miner.update(pairs).added] == pairs
    catalog = miner._tree.catalog
    hashes = catalog.itemsets["hash"][1 : catalog.itemset_count]
    assert len(set(hashes)) < len(hashes), "the hash has changed: find another collision"


def test_support_of_infrequent_unknown_and_empty_itemsets():
    miner = NewMoment(window=4, min_count=2)
    miner.update(PAPER[:3])
    assert [miner.support(each) for each in (["c", "d"], ["b", "never"], [])] == [1, 0, 3]
    assert miner.bit_sequence(["never"]).to01() == "000"


def test_names_are_told_apart_whatever_their_length_and_characters():
    names = ["", "\0", "a", "a\0", "a\0\0", "abcdefg", "abcdefg\7", "abcdefgh", "abcdefghi", "é"]
    names += ["\u0161", "a\1", "\U0001f600", "\ud800", "x" * 500, "x" * 501]
    names += [f"{stem}{number}" for stem in ("", "a long name ") for number in range(3000)]
    miner = NewMoment(window=len(names), min_count=1)
    for start in range(0, len(names), 200):
        miner.update([[name] for name in names[start : start + 200]])
    assert miner.closed() == {frozenset([name]): 1 for name in names}
    copies = pickle.loads(pickle.dumps(names))
    assert {miner.support([copy]) for copy in copies} == {1}


def test_any_collection_of_any_kind_of_string_will_do():
    class Basket(list):
        pass

    miner = NewMoment(window=9, min_count=1)
    kinds = list, tuple, set, iter, dict.fromkeys, np.array, Basket
    miner.update(Basket(kind(["a", "b"]) for kind in kinds))
    miner.update([kind(["b", "a"]) for kind in (iter, np.array)])
    assert miner.entries() == [Entry(("a", "b"), 9)]
    assert miner.support(np.array(["a"])) == 9
    assert {type(item) for item in miner.entries()[0].items} == {str}


def test_transactions_may_be_iterators_that_expire():
    sales = [(1, "a"), (1, "b"), (2, "a"), (2, "b")]
    orders = itertools.groupby(sales, key=lambda sale: sale[0])
    miner = NewMoment(window=4, min_count=2)
    miner.update((item for _, item in order) for _, order in orders)
    assert miner.closed() == answer(ab=2)


@pytest.mark.parametrize(
    ("transactions", "complaint"),
    [
        (["milk", "eggs"], "not the string 'milk'"),
        (("milk", "eggs"), "not the string 'milk'"),
        ([["a"], ["new", 7]], "must be a string, not 7"),
        ([["a"], None], "not iterable"),
    ],
)
def test_a_bad_transaction_is_refused_and_changes_nothing(transactions, complaint):
    miner = NewMoment(window=4, min_count=2)
    miner.update(PAPER[:4])
    with pytest.raises(TypeError, match=complaint):
        miner.update(transactions)
    assert "new" not in miner._vocabulary.names
    miner.update([PAPER[4]])
    assert miner.closed() == answer(b=4, bc=3, bd=2)


@pytest.mark.parametrize("ask_first", [False, True])
def test_a_hop_that_cannot_get_memory_changes_nothing(monkeypatch, ask_first):
    def no_memory(*_):
        raise MemoryError

    miner = NewMoment(window=4, min_count=2)
    miner.update(PAPER[:4])
    with monkeypatch.context() as patch:
        patch.setattr(rebuild, "Tree", no_memory)
        with pytest.raises(MemoryError):
            miner.update([["a", "d"], ["d"] * 500, wide(3000)])
    assert (miner.size, miner.closed()) == (4, answer(abc=2, bc=4))
    if ask_first:
        assert miner.bit_sequence(["d"]).to01() == "0100"
    assert miner.update([PAPER[4]]).changed == [Entry(("b", "c"), 3)]
    assert miner.closed() == answer(b=4, bc=3, bd=2)


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))]
)
def test_a_copy_goes_its_own_way(duplicate):
    miner = NewMoment(window=4, min_count=2)
    miner.update([[], *PAPER[:2], []])
    twin = duplicate(miner)
    assert duplicate(duplicate(miner).update([["b"]])).added == [Entry(("b",), 3, "split")]
    miner.update(PAPER[2:])
    assert twin.bit_sequence(["b"]).to01() == "0110"
    assert (twin.window, twin.min_count, twin.closed()) == (4, 2, answer(bc=2))


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"window": 0, "min_count": 1}, "window size"),
        ({"window": 2.5, "min_count": 1}, "window size"),
        ({"window": 10**9, "min_count": 1}, "window size"),
        ({"window": 5}, "min_support or min_count"),
        ({"window": 5, "min_count": 1, "min_support": 0.5}, "not both"),
        ({"window": 5, "min_count": 0}, "min_count must"),
        ({"window": 5, "min_count": 6}, "min_count must"),
        ({"window": 5, "min_count": 1, "max_itemsets": 0}, "max_itemsets must"),
        ({"window": 5, "min_support": 0}, "min_support must"),
        ({"window": 5, "min_support": True}, "min_support must"),
        ({"window": 5, "min_support": 1.01}, "min_support must"),
        ({"window": 5, "min_support": float("nan")}, "min_support must"),
    ],
)
def test_bad_arguments(arguments, complaint):
    with pytest.raises(ValueError, match=complaint):
        NewMoment(**arguments)


def test_the_docstrings_example():
    result = doctest.testmod(miner_module)
    assert result.attempted
    assert not result.failed


def test_a_lack_of_memory_leaves_the_miner_as_it_was(monkeypatch):
    miner, names = NewMoment(4, min_count=1), [f"a long name {n}" for n in range(5000)]
    miner.update([["a"]])
    with monkeypatch.context() as patch:
        patch.setattr("itemstream.mining.vocabulary.Table", mock.Mock(side_effect=MemoryError))
        with pytest.raises(MemoryError):
            miner.update([names])
    assert miner.support(names[:1]) == 0
    miner.update([names[1:3]])
    assert miner.closed() == {frozenset("a"): 1, frozenset(names[1:3]): 1}


def test_a_first_window_with_a_large_answer_is_built_in_one_try():
    chance, miner = random.Random(0), NewMoment(5000, min_count=5)
    baskets = [[str(item) for item in chance.sample(range(300), 10)] for _ in range(5000)]
    with mock.patch("itemstream.mining.rebuild.Tree", wraps=Tree) as make:
        miner.update(baskets)
    assert (make.call_count, miner.itemset_count > 16_384) == (1, True)
