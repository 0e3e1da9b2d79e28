"""Readers that are fed by real partitions, without a broker."""

import json
import time
import urllib.error
import urllib.request

from itemstream import Reader
from itemstream.partition import Partition
from itemstream.settings import Settings, WindowSettings


class Feed:
    def __init__(self, size, min_count, reader=None, number=0):
        self.reader, self.sent, self._size = reader or Reader(), [], size
        settings = Settings(window=WindowSettings(size, min_count=min_count))
        self._partition = Partition(settings, "orders", number)

    @property
    def window(self):
        return self.sent[-self._size :]

    def parts(self, baskets, max_bytes=10**9):
        """The next delta, which the reader is not given."""
        baskets = list(map(frozenset, baskets))
        values = [json.dumps(sorted(basket)).encode() for basket in baskets]
        offsets = range(len(self.sent), len(self.sent) + len(values))
        self._partition.accept(values, offsets, lambda _: int(1000 * time.time()))
        self.sent += baskets
        return self._partition.next_delta().encode_parts(max_bytes)

    def send(self, baskets):
        for part in self.parts(baskets):
            self.reader.apply(part)
        return self


def get(url, **headers):
    """The status and the JSON."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        response = opener.open(urllib.request.Request(url, headers=headers))
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return response.status, json.load(response)
