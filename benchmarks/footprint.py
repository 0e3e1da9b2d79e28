"""One miner in a process of its own, so that its memory can be told apart. Linux only."""

import gc
import multiprocessing
import time
from pathlib import Path
from typing import NamedTuple

from common import baskets_in, megabytes
from itemstream import NewMoment
from oracles.paper import PaperMiner

PATIENCE_SECONDS = 40


class Footprint(NamedTuple):
    megabytes: float  # at the peak, beyond those of the process with its input and its kernels
    first_seconds: float
    slide_seconds: float


def alone(name, path, size, min_count, slides):
    """None if it takes too long. The file repeats if it is too short."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        result = pool.apply_async(_measure, (MINERS[name], path, size, min_count, slides))
        result.wait(PATIENCE_SECONDS)
        return result.get() if result.ready() else None


def _ours(size, min_count, window):
    miner = NewMoment(size, min_count=min_count)
    miner.update(window)
    return lambda transaction: miner.update([transaction])


def _literal(size, min_count, window):
    return PaperMiner(size, min_count, window).slide


MINERS = {"NewMoment": _ours, "the paper, literally": _literal}


def _measure(load, path, size, min_count, slides):
    rows = baskets_in(path)
    window, later = rows[:size], [rows[at % len(rows)] for at in range(size, size + slides)]
    load(2, 2, rows[:2])(rows[2])  # which loads the kernels
    gc.freeze()
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    idle, started = megabytes(), time.process_time()
    slide = load(size, min_count, window)
    loaded = time.process_time()
    for transaction in later:
        slide(transaction)
    seconds = loaded - started, (time.process_time() - loaded) / slides
    return Footprint(megabytes(name="VmHWM") - idle, *seconds)
