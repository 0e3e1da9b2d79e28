"""What the demo shows: a live table on a terminal, and plain lines elsewhere."""

import time
from collections import deque
from typing import Self

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from itemstream.messages import DeltaMessage, PredictionMessage
from itemstream.view.answer import Itemset
from itemstream.view.reader import Reader
from itemstream.view.table import combinations_first, itemset_table, itemset_text

_ROWS = 8
_TELLING = 50  # records that a rule must have matched to be shown
_RECENT = 1000  # predictions that the accuracy is over
_NEWSWORTHY = 3  # items; smaller sets cross the threshold by chance all the time


class Screen:
    def __init__(self, console: Console, reader: Reader, footer: str) -> None:
        self._console, self._footer = console, footer
        self._live = Live(console=console, auto_refresh=False) if console.is_terminal else None
        self._reader, self.started = reader, False  # once the window is full
        self._news: deque[Text] = deque(maxlen=2)
        self._new: set[Itemset] = set()
        self._next_line = 0.0
        self._labels: deque[object] = deque()  # of the records that await their predictions
        self._hits: deque[bool] = deque(maxlen=_RECENT)
        self._examples: dict[object, PredictionMessage] = {}  # the latest with a rule, by label

    def __enter__(self) -> Self:
        self._console.print(self._footer, style="dim")
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()

    def expect(self, label: object) -> None:
        self._labels.append(label)

    def note(self, prediction: PredictionMessage) -> None:
        self._hits.append(prediction.label == self._labels.popleft())
        if prediction.rules and prediction.rules[0].count >= _TELLING:
            is_new = prediction.label not in self._examples
            self._examples[prediction.label] = prediction
            if is_new and not self._live:
                self._console.print(
                    f"{prediction.offset + 1:>7,} baskets  predicted: {_reason(prediction)}",
                    markup=False,
                )

    def show(self, delta: DeltaMessage) -> None:
        """Take a delta that the reader has folded."""
        was_full, self.started = self.started, delta.size == delta.window
        if not self.started:
            return
        seen = (delta.offset or 0) + 1
        for entry in delta.added if was_full else ():
            if entry.reason == "frequent" and len(entry.items) >= _NEWSWORTHY:
                self._new.add(entry.items)
                self._announce(
                    f"{seen:>7,} baskets  appeared: {itemset_text(entry.items)}", "green"
                )
        for removal in delta.removed if was_full else ():
            if removal.reason == "infrequent" and len(removal.items) >= _NEWSWORTHY:
                self._announce(
                    f"{seen:>7,} baskets  faded: {itemset_text(removal.items)}", "yellow"
                )

        held, top = self._reader.partitions()[0].itemsets, combinations_first(self._reader, _ROWS)
        status = f"{seen:>7,} baskets  {held} closed itemsets in the last {delta.size:,}"
        share = f"{sum(self._hits) / len(self._hits):.0%}" if self._hits else "none yet"
        right = f"occasions predicted: {share}"
        if self._live:
            reasons = [Text(f"  {_reason(each)}") for each in self._examples.values()]
            table = itemset_table(top, delta.size, self._new)
            self._live.update(
                Group(
                    "", Text(status, "bold"), table, Text(right, "bold"), *reasons, "", *self._news
                ),
                refresh=True,
            )
        elif time.monotonic() >= self._next_line:
            self._next_line = time.monotonic() + 1
            leaders = ", ".join(f"{itemset_text(each.items)} ({each.count})" for each in top[:2])
            self._console.print(Text(f"{status}; {right}; top: {leaders}"))

    def _announce(self, news: str, style: str) -> None:
        self._news.append(Text(news, style))
        if not self._live:
            self._console.print(self._news[-1])


def _reason(prediction: PredictionMessage) -> str:
    rule = prediction.rules[0]
    evidence = f"{rule.confidence:.0%} of {rule.count:,}"
    return f"{prediction.label}, because {itemset_text(rule.items)} ({evidence})"
