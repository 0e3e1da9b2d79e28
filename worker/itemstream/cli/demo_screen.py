"""What the demo shows: a live table on a terminal, and plain lines elsewhere."""

import time
from collections import deque
from typing import Self

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from itemstream.messages import DeltaMessage
from itemstream.view.chain import Chain
from itemstream.view.table import Itemset, itemset_table, spell, top

_ROWS = 9
_NEWSWORTHY = 3  # items; smaller sets cross the threshold by chance all the time


class Screen:
    def __init__(self, console: Console, footer: str) -> None:
        self._console, self._footer = console, footer
        self._live = Live(console=console, auto_refresh=False) if console.is_terminal else None
        self._chain = Chain()
        self._news: deque[Text] = deque(maxlen=4)
        self._new: set[Itemset] = set()
        self._next_line = 0.0

    def __enter__(self) -> Self:
        self._console.print(self._footer, style="dim")
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()

    @property
    def started(self) -> bool:
        return self._chain.last is not None

    def show(self, delta: DeltaMessage) -> None:
        if not self._chain.apply(delta):
            return
        seen = (delta.offset or 0) + 1
        for entry in delta.added:
            if entry.reason == "frequent" and len(entry.items) >= _NEWSWORTHY:
                self._new.add(entry.items)
                self._announce(f"{seen:>7,} baskets  appeared: {spell(entry.items)}", "green")
        for removal in delta.removed:
            if removal.reason == "infrequent" and len(removal.items) >= _NEWSWORTHY:
                self._announce(f"{seen:>7,} baskets  faded: {spell(removal.items)}", "yellow")

        counts = self._chain.counts
        status = f"{seen:>7,} baskets  {len(counts)} closed itemsets in the last {delta.size:,}"
        if self._live:
            table = itemset_table(counts, delta.size, _ROWS, self._new)
            self._live.update(Group("", Text(status, "bold"), table, *self._news), refresh=True)
        elif time.monotonic() >= self._next_line:
            self._next_line = time.monotonic() + 1
            leaders = ", ".join(f"{spell(each)} ({counts[each]})" for each in top(counts, 2))
            self._console.print(Text(f"{status}; top: {leaders}"))

    def _announce(self, news: str, style: str) -> None:
        self._news.append(Text(news, style))
        if not self._live:
            self._console.print(self._news[-1])
