"""Transactions that wait for a hop, however many come before it."""

from collections import deque

import numpy as np

from itemstream.kernels.structs import Items
from itemstream.mining.vocabulary import Vocabulary
from itemstream.mining.window import END

_LOOSE = 200
"""More than this many are turned into ids at once, while their strings are still in the cache."""

_SPARE_NAMES = 10_000


class Backlog:
    """It keeps the newest `capacity` of them, which is all that a window can take."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._loose: list[list[str]] = []  # the newest
        self._runs: deque[tuple[int, Items]] = deque()  # the others, each stream with its count
        self._count = 0  # in the runs
        self._vocabulary: Vocabulary | None = None  # of the runs
        self._most_names = _SPARE_NAMES

    def __len__(self) -> int:
        return min(self._count + len(self._loose), self._capacity)

    def extend(self, transactions: list[list[str]]) -> None:
        self._loose += transactions
        if len(self._loose) >= self._capacity:  # nothing older matters
            del self._loose[: -self._capacity]
            self._runs.clear()
            self._count = 0
        if len(self._loose) > _LOOSE:
            self._encode_loose()

    def encode_by(self, vocabulary: Vocabulary) -> None:
        """Make these transactions the batch of a miner's vocabulary."""
        if not self._runs:
            return vocabulary.encode(self._loose)
        own = self._encode_loose()
        stream = np.concatenate([stream for _, stream in self._runs])
        if excess := max(0, self._count - self._capacity):
            stream = stream[np.flatnonzero(self._runs[0][1] == END)[excess - 1] + 1 :]
        return vocabulary.translate(stream, own)

    def _encode_loose(self) -> Vocabulary:
        vocabulary = self._vocabulary = self._vocabulary or Vocabulary()
        vocabulary.encode(self._loose)
        self._runs.append((len(self._loose), vocabulary.stream().copy()))
        self._count, self._loose = self._count + len(self._loose), []
        while self._count - self._runs[0][0] >= self._capacity:
            self._count -= self._runs.popleft()[0]
        if len(vocabulary.names) > self._most_names:
            vocabulary, new_ids = vocabulary.pruned(*(stream for _, stream in self._runs))
            self._runs = deque((count, new_ids[stream]) for count, stream in self._runs)
            self._vocabulary = vocabulary
            self._most_names = 2 * len(vocabulary.names) + _SPARE_NAMES
        return vocabulary
