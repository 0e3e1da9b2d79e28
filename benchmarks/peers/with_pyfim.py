"""Mine a window from scratch with pyfim."""

import functools
import gc
import time
from pathlib import Path

import fim


@functools.lru_cache(1)
def _baskets(path):
    baskets = [line.split() for line in Path(path).read_text().splitlines()]
    gc.freeze()  # the input is not the miner's garbage
    return baskets


def seconds(path, start, size, min_count):
    """The CPU time that eclat and fpgrowth each take to find the closed itemsets."""
    window, times = _baskets(path)[start : start + size], []
    for mine in fim.eclat, fim.fpgrowth:
        started = time.process_time()
        mine(window, target="c", supp=-min_count)
        times.append(time.process_time() - started)
    return times
