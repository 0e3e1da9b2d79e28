"""Exact closed frequent itemsets over a sliding window of a stream."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from itemstream.mining.delta import Delta
    from itemstream.mining.entry import Entry
    from itemstream.mining.miner import NewMoment

__all__ = ["Delta", "Entry", "NewMoment"]

_HOMES = {"Delta": "mining.delta", "Entry": "mining.entry", "NewMoment": "mining.miner"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that commands that do not mine need not wait for numba."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
