"""The API's routes, with the types of their parameters and answers."""

import time
from collections.abc import Callable, Iterable
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta

from itemstream.messages import PredictionMessage
from itemstream.view import queries
from itemstream.view.reader import Reader
from itemstream.view.results import (
    AssociationRule,
    Counted,
    PartitionStatus,
    Suggestion,
    Support,
    Trends,
)
from itemstream.web.sparklines import Sparklines


class ItemsetsQuery(queries.ItemsetsQuery, kw_only=True, frozen=True):
    history: Annotated[bool, Meta(description="Also give the first itemsets' recent counts")] = (
        False
    )


class Itemsets(msgspec.Struct, omit_defaults=True):
    """`history` has lower bounds, about a second apart, for each of the first itemsets."""

    itemsets: list[Counted]
    history: list[list[int]] | None = None


class Rules(msgspec.Struct):
    rules: list[AssociationRule]


class Suggestions(msgspec.Struct):
    suggestions: list[Suggestion]


class Predictions(msgspec.Struct):
    predictions: list[PredictionMessage]


class Partitions(msgspec.Struct):
    """`now` is the server's clock, in the milliseconds of a timestamp."""

    partitions: list[PartitionStatus]
    now: int


class Problem(msgspec.Struct, omit_defaults=True):
    """With `min_count`, the same query for rules would succeed with that parameter."""

    error: str
    min_count: int | None = None


class Api:
    """A method's name is its route, and its docstring the summary."""

    def __init__(self, reader: Reader, sparklines: Sparklines) -> None:
        self._reader, self._sparklines = reader, sparklines

    def itemsets(self, item: Iterable[str], history: bool, **options: Any) -> Itemsets:
        """The commonest closed itemsets"""
        found = self._reader.itemsets(item, **options)
        where = options["topic"], options["partition"]
        return Itemsets(found, self._sparklines.of(found, *where) if history else None)

    def support(self, item: Iterable[str], **options: Any) -> Support:
        """How many transactions hold an itemset"""
        return self._reader.support(item, **options)

    def rules(self, item: Iterable[str], **options: Any) -> Rules:
        """The most confident association rules"""
        return Rules(self._reader.rules(item, **options))

    def suggest(self, item: Iterable[str], **options: Any) -> Suggestions:
        """What goes with a basket"""
        return Suggestions(self._reader.suggest(item, **options))

    def trending(self, **options: Any) -> Trends:
        """What grew or shrank most against an earlier window"""
        return self._reader.trending(**options)

    def items(self, **options: Any) -> Itemsets:
        """Frequent items whose names hold some text"""
        return Itemsets(self._reader.search(**options))

    def predictions(self, **options: Any) -> Predictions:
        """The latest predictions"""
        return Predictions(self._reader.predictions(**options))

    def partitions(self, **options: Any) -> Partitions:
        """Where each partition stands"""
        return Partitions(self._reader.partitions(**options), int(1000 * time.time()))


class Route(NamedTuple):
    query: type[queries.Where]
    method: Callable[..., msgspec.Struct]


ROUTES = {
    f"/api/{method.__name__}": Route(query, method)
    for query, method in [
        Route(ItemsetsQuery, Api.itemsets),
        Route(queries.SupportQuery, Api.support),
        Route(queries.RulesQuery, Api.rules),
        Route(queries.SuggestQuery, Api.suggest),
        Route(queries.TrendingQuery, Api.trending),
        Route(queries.SearchQuery, Api.items),
        Route(queries.PredictionsQuery, Api.predictions),
        Route(queries.Where, Api.partitions),
    ]
}
