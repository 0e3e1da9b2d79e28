"""Exact closed frequent itemsets over a sliding window of a stream, and rules that predict."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from itemstream.classify.acds import ACDS
    from itemstream.classify.prediction import Prediction, Rule
    from itemstream.classify.weighted import WeightedRules
    from itemstream.mining.budget import OverBudgetError
    from itemstream.mining.delta import Delta
    from itemstream.mining.entry import Entry
    from itemstream.mining.miner import NewMoment
    from itemstream.view.reader import Reader
    from itemstream.view.rules import TooManyRulesError

__all__ = [
    "ACDS",
    "Delta",
    "Entry",
    "NewMoment",
    "OverBudgetError",
    "Prediction",
    "Reader",
    "Rule",
    "TooManyRulesError",
    "WeightedRules",
]

_HOMES = {
    "ACDS": "classify.acds",
    "Prediction": "classify.prediction",
    "Rule": "classify.prediction",
    "WeightedRules": "classify.weighted",
    "Delta": "mining.delta",
    "Entry": "mining.entry",
    "NewMoment": "mining.miner",
    "OverBudgetError": "mining.budget",
    "Reader": "view.reader",
    "TooManyRulesError": "view.rules",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that commands that do not mine need not wait for numba."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
