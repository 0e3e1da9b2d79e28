import itertools
import random

import pytest

from itemstream import Reader
from itemstream.traffic.quest import Quest, quest_baskets
from itemstream.view import history
from views import Feed

SIZE, PATTERN = 5000, ("x", "y", "z")


def quest(chance):
    return (
        set(map(str, each)) for each in quest_baskets(Quest(8, 4, 300, 200), chance.randrange(99))
    )


def skewed(chance):
    """A few items are in half of all baskets, and the pattern's own occur by themselves too."""
    odds = {f"i{rank}": 0.8 / rank for rank in range(1, 30)} | {"x": 0.2, "y": 0.03, "z": 0.004}
    while True:
        yield {item for item, odd in odds.items() if chance.random() < odd}


class Stream:
    def __init__(self, background, seed, min_count=50, partitions=1):
        self._chance, self.reader = random.Random(seed), Reader()
        self._background = background(self._chance)
        self._feeds = [Feed(SIZE, min_count, self.reader, number) for number in range(partitions)]

    def window(self, shares):
        for feed, _ in itertools.product(self._feeds, range(10)):
            feed.send(
                basket.union(
                    *(items for items, share in shares.items() if self._chance.random() < share)
                )
                for basket in itertools.islice(self._background, SIZE // 10)
            )
        return self.reader.trending()


@pytest.mark.parametrize(("min_count", "partitions"), [(50, 1), (10, 1), (50, 3)])
@pytest.mark.parametrize("background", [quest, skewed])
@pytest.mark.parametrize("seed", range(2))
def test_a_pattern_that_jumps_is_first_and_comes_once(background, seed, min_count, partitions):
    stream = Stream(background, seed, min_count, partitions)
    stream.window({PATTERN: 0.001})
    first, *others = stream.window({PATTERN: 0.03}).rising
    assert first.items == PATTERN
    assert first.before.at_most < first.now.at_least
    assert not [each for each in others if {"y", "z"} & set(each.items)]
    first, *others = stream.window({PATTERN: 0.001}).falling
    assert first.items == PATTERN
    assert not [each for each in others if {"y", "z"} & set(each.items)]


def test_a_pattern_may_hold_an_item_that_is_in_most_baskets():
    stream, pattern = Stream(skewed, 0), ("i1", "v", "w")
    stream.window({})
    assert stream.window({pattern: 0.15}).rising[0].items == pattern


def test_two_patterns_that_share_an_item_are_both_reported():
    stream = Stream(quest, 0)
    stream.window({})
    rising = stream.window({PATTERN: 0.05, ("v", "w", "x"): 0.04}).rising
    assert [each.items for each in rising[:2]] == [PATTERN, ("v", "w", "x")]
    assert ("x",) not in [each.items for each in rising]


def test_one_item_that_grows_is_reported_without_its_company():
    stream = Stream(skewed, 0)
    stream.window({})
    rising = stream.window({("y",): 0.1}).rising
    assert [each.items for each in rising if "y" in each.items] == [("y",)]


def test_a_few_records_do_not_outrank_a_real_change():
    feed = Feed(1000, 1).send([["a"]] * 100 + [["b"]] + [[]] * 899)
    rising = feed.send([["a"]] * 200 + [["b"]] * 5 + [[]] * 795).reader.trending(min_score=1).rising
    assert [each.items for each in rising] == [("a",), ("b",)]


def test_older_windows_can_be_asked_for_and_few_are_kept(monkeypatch):
    monkeypatch.setattr(history.time, "monotonic", lambda: clock)
    feed, most = Feed(100, 5), 0
    for clock in range(0, 8000, 2):
        feed.send([["a"] * (clock > 7700)] * 100 if clock > 7690 else [[]] * 25)
        most = max(most, len(feed.reader._fold.chains["orders", 0].history._marks))
    assert not feed.reader.trending().rising
    assert not feed.reader.trending(seconds=60).rising
    assert feed.reader.trending(seconds=600).rising[0].items == ("a",)
    assert most < 35
