"""Recent counts of the itemsets that someone is looking at, or is likely to."""

import threading
from collections import deque

from itemstream.view.answer import Itemset
from itemstream.view.reader import Reader, UnknownPartitionError
from itemstream.view.results import Counted

_POINTS = 120
_MOST_SERIES = 200
_ROWS = 20

_Key = tuple[Itemset, str | None, int | None]


class Sparklines:
    def __init__(self, reader: Reader) -> None:
        self._reader, self._lock = reader, threading.Lock()
        self._series: dict[_Key, deque[int]] = {}  # the one last asked for is last

    def of(self, found: list[Counted], topic: str | None, partition: int | None) -> list[list[int]]:
        """Oldest first, and up to now. An itemset that is new here is followed from now on."""
        with self._lock:
            lines = []
            for each in found[:_ROWS]:
                key = each.items, topic, partition
                series = self._series[key] = self._series.pop(key, deque(maxlen=_POINTS))
                lines.append([*series, each.count])
            for key in list(self._series)[:-_MOST_SERIES]:
                del self._series[key]
        return lines

    def sample(self) -> None:
        for size in 1, 2:
            self.of(self._reader.itemsets(min_size=size, limit=_ROWS), None, None)
        with self._lock:
            for (items, topic, partition), series in list(self._series.items()):
                try:
                    support = self._reader.support(items, topic=topic, partition=partition)
                except UnknownPartitionError:  # its chain has been retired
                    del self._series[items, topic, partition]
                else:
                    series.append(support.at_least)
