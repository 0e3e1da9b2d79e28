"""AC-DS's Supp, and how entries compete for the budget."""

import numpy as np

from itemstream.kernels.jit import inline_kernel, native
from itemstream.kernels.structs import Doubles, Longs, LongTable, Struct

INFREQUENT = -1


class Standard(Struct):
    """What an entry must reach. The arrays are by class."""

    by_class: int  # 0 for the paper's definitions
    least_count: int
    min_support: Doubles
    per_block: Doubles  # the records a block that support is a share of
    prior: Doubles  # the class's share of the stream
    rarity: Doubles  # the square root of the odds against it

    def judge(self, counts: LongTable, ages: Longs) -> tuple[Longs, Doubles]:
        """Each entry's own class, or INFREQUENT, and its strength for that class."""
        own, strengths = np.empty(len(counts), np.int64), np.zeros(len(counts))
        native(_judge_all)(self, counts, ages, own, strengths)
        return own, strengths


def _judge_all(
    standard: Standard, counts: LongTable, ages: Longs, own: Longs, strengths: Doubles
) -> None:
    for entry in range(len(counts)):
        matched = counts[entry].sum()
        label = own[entry] = own_class(standard, counts[entry], matched, ages[entry])
        if label != INFREQUENT:
            strengths[entry] = strength(standard, label, counts[entry, label], matched)


@inline_kernel
def own_class(standard: Standard, counts: Longs, matched: int, age: int) -> int:
    """Of the classes that have had enough support over `age` blocks, the most over-represented.

    With the paper's definitions, this is INFREQUENT exactly when Decay's inequality 4 holds.
    """
    own, most = INFREQUENT, -np.inf
    for label in range(len(standard.prior)):
        count, prior = counts[label], standard.prior[label]
        # A quotient, so that a support that equals the threshold in decimals does so in binary.
        if (
            count >= standard.least_count
            and count / (age * standard.per_block[label]) >= standard.min_support[label]
        ):
            excess = count - matched * prior
            if excess * abs(excess) / prior > most:
                own, most = label, excess * abs(excess) / prior
    return own


@inline_kernel
def strength(standard: Standard, label: int, count: int, matched: int) -> float:
    """A rule's odds of being right, with one more hit and one more miss, scaled by rarity.

    If rules for two classes are independent evidence about a record, the stronger one is then the
    likelier to be right. By plain confidence, a class with 99% of the stream would win with rules
    that say nothing.
    """
    return float((count + 1) / (matched - count + 1) * standard.rarity[label])
