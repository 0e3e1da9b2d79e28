"""What a model answers."""

import msgspec

from itemstream.spelling import Scalar


class Rule(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """A reason for a label. Its figures are as of the end of the last block."""

    items: tuple[str, ...]
    confidence: float  # the share of `count` that had the label
    count: int  # labelled records that the rule has matched
    weight: float | None = None


class Prediction(msgspec.Struct, frozen=True, gc=False):
    label: Scalar | None
    confidence: float | None
    fallback: bool  # no rule matched, so the label is the commonest so far
    rules: tuple[Rule, ...] = ()
    other_weight: float | None = None  # of the matching rules that are not listed
