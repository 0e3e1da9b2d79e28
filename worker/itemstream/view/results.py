"""What queries return. The docstrings also describe the HTTP API's answers."""

import msgspec

from itemstream.view.answer import Itemset


class Support(msgspec.Struct, frozen=True):
    """Bounds on how many transactions hold an itemset. They are equal when it is known."""

    at_least: int
    at_most: int


class Counted(msgspec.Struct, frozen=True, omit_defaults=True):
    """An itemset. With `at_most`, its `count` is only a lower bound."""

    items: Itemset
    count: int
    at_most: int | None = None


class Strength(msgspec.Struct, frozen=True):
    """The figures of a rule."""

    count: int
    confidence: float
    lift: float


class AssociationRule(msgspec.Struct, frozen=True, omit_defaults=True):
    """Of the transactions with `if`, a share of `confidence` have `then` too: `count` of them.

    That is `lift` times the share of all transactions. With `at_most`, these are lower bounds.
    """

    antecedent: Itemset = msgspec.field(name="if")
    consequent: Itemset = msgspec.field(name="then")
    count: int
    confidence: float
    lift: float
    at_most: Strength | None = None


class Suggestion(msgspec.Struct, frozen=True, omit_defaults=True):
    """An item, with the most confident rule that leads to it from some of the basket: `because`."""

    item: str
    confidence: float
    lift: float
    because: Itemset
    count: int
    at_most: Strength | None = None


class Trend(msgspec.Struct, frozen=True):
    """An itemset whose share has changed by at least `score` standard errors."""

    items: Itemset
    before: Support
    now: Support
    score: float


class Trends(msgspec.Struct, frozen=True):
    """What has changed most. The sizes are those of the windows compared, or 0 without any."""

    rising: list[Trend]
    falling: list[Trend]
    size_before: int
    size_now: int


class PartitionStatus(msgspec.Struct, frozen=True):
    """A partition's last delta. Without one, `ready` is false and the rest is null."""

    topic: str
    partition: int
    ready: bool
    seq: int | None = None
    offset: int | None = None
    timestamp: int | None = None
    window: int | None = None
    size: int | None = None
    min_count: int | None = None
    itemsets: int | None = None
