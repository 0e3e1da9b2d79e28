"""The explosion budget: what an answer may hold, and what a Build may spend on finding it.

A few dense transactions can have billions of closed itemsets. The size of the answer is counted
exactly. Room and steps are limited too, since some data takes long to give a small answer.
"""

from itemstream.kernels.jit import OutOfRoomError, inline_kernel, kernel
from itemstream.kernels.structs import Ints, Items, Struct
from itemstream.mining.threshold import ITEMSET_CHARACTERS
from itemstream.mining.window import Window

_PUNCTUATION = len('"",')

# What a Build may have for each itemset of the budget, and for each item in the window.
_ROOM = 8, 2
_STEPS = 20_000, 1000  # a step is about one operation on a word


class OverBudgetError(RuntimeError):
    """The closed itemsets would not fit in `max_itemsets`. They would at the threshold `min_count`.

    If they would at none, `min_count` is one more than the window's size.
    """

    def __init__(self, message: str, min_count: int) -> None:
        super().__init__(message, min_count)
        self.min_count = min_count

    def __str__(self) -> str:
        return str(self.args[0])


class Budget(Struct):
    lengths: Ints  # by item: the characters in its name
    size: int  # of the answer, in characters; each itemset takes at least ITEMSET_CHARACTERS
    max_size: int
    max_steps: int  # in one hop
    max_room: int

    def __init__(self, lengths: Ints, occurrences: int, itemsets: float, effort: float) -> None:
        """`itemsets` limits the answer, and `effort`, in the same unit, the room and the steps."""
        super().__init__()
        self.lengths = lengths
        self.max_size = int(itemsets * ITEMSET_CHARACTERS)
        self.max_room = int(_ROOM[0] * effort + _ROOM[1] * occurrences)
        self.max_steps = int(_STEPS[0] * effort + _STEPS[1] * occurrences)

    def is_overspent(self, window: Window) -> bool:
        """Whether a hop that was cut short would be again, however much room it had."""
        return self.size > self.max_size or window.steps > self.max_steps


@kernel
def charge(budget: Budget, itemset: Items, sign: int) -> None:
    """Count an itemset into the answer, or out of it.

    A walk may count one in before it counts another out. A Build only ever counts in, so it has
    the last word.
    """
    size = 0
    for item in itemset:
        size += budget.lengths[item] + _PUNCTUATION
    budget.size += sign * max(size, ITEMSET_CHARACTERS)
    if budget.size > budget.max_size:
        raise OutOfRoomError


@inline_kernel
def spend(budget: Budget, window: Window, steps: int) -> None:
    window.steps += steps
    if window.steps > budget.max_steps:
        raise OutOfRoomError
