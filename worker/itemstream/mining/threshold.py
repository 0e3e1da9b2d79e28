"""The window's size, threshold and budget: what is valid, and how a support becomes a count."""

import math
from fractions import Fraction
from numbers import Integral

MAX_WINDOW = 100_000_000
"""Keeps the kernels' transaction numbers, which reach twice the window, well within 32 bits."""

DEFAULT_MAX_ITEMSETS = 1_000_000
MOST_ITEMSETS = 50_000_000
"""Keeps the numbers of the nodes that the budget allows within 32 bits."""

ITEMSET_CHARACTERS = 100
"""An itemset whose items take more than this counts for more than one against the budget."""


def check_max_itemsets(max_itemsets: int) -> int:
    if not (isinstance(max_itemsets, Integral) and 1 <= max_itemsets <= MOST_ITEMSETS):
        raise ValueError(
            f"max_itemsets must be a whole number from 1 to {MOST_ITEMSETS:,}, not {max_itemsets!r}"
        )
    return int(max_itemsets)


def resolve_min_count(window: int, min_support: float | None, min_count: int | None) -> int:
    """The count from which an itemset is frequent. Raises ValueError for invalid arguments."""
    if not (isinstance(window, Integral) and 1 <= window <= MAX_WINDOW):
        raise ValueError(
            f"the window size must be a whole number from 1 to {MAX_WINDOW:,}, not {window!r}"
        )
    if min_support is not None and min_count is not None:
        raise ValueError("give min_support or min_count, not both")
    if min_count is not None:
        if not (isinstance(min_count, Integral) and 1 <= min_count <= window):
            raise ValueError(
                f"min_count must be a whole number from 1 to the window size ({window}), "
                f"not {min_count!r}"
            )
        return int(min_count)
    if min_support is None:
        raise ValueError("give min_support or min_count")
    try:
        share = Fraction(str(min_support))  # as written: in binary, 0.28 * 25 is just over 7
    except ValueError:
        share = Fraction(0)
    if not 0 < share <= 1:
        raise ValueError(
            f"min_support must be above 0 and at most 1 (0.01 is 1%), not {min_support!r}"
        )
    return math.ceil(share * int(window))
