"""A few of a chain's earlier windows, for trends."""

import itertools
import time

from itemstream.view.answer import Answer
from itemstream.view.scope import Window

_MARKS_A_WINDOW = 4
_RECENT_MARKS = _MARKS_A_WINDOW + 2
MOST_SECONDS = 3600


class Mark:
    """A copy of a window without its index, which is quick to make and small to keep."""

    def __init__(self, window: Window) -> None:
        self.last, self.time = window.last, time.monotonic()
        self.offset = window.last.offset or 0
        self.is_full = window.last.size == window.last.window
        self.opened: Window | None = None  # with its index, while it is the one in use
        self._itemsets, self._counts = window.answer.itemsets.copy(), window.answer.counts.copy()

    def window(self) -> Window:
        if not (window := self.opened):
            entries = zip(self._itemsets, self._counts.tolist(), strict=False)
            window = self.opened = Window(self.last, Answer(each for each in entries if each[1]))
        return window


class History:
    """Marks are a quarter of a window apart. Older ones are thinned out, so that ages double."""

    def __init__(self) -> None:
        self._marks: list[Mark] = []  # oldest first

    def note(self, window: Window) -> None:
        last, marks = window.last, self._marks
        offset, is_full = last.offset or 0, last.size == last.window
        # A full window replaces those that were filling, and another stream replaces them all.
        if marks and (offset < marks[-1].offset or is_full != marks[-1].is_full):
            marks.clear()
        if last.size and (not marks or offset >= marks[-1].offset + last.window / _MARKS_A_WINDOW):
            marks.append(Mark(window))
            self._thin_out()

    def before(self, window: Window, seconds: float) -> Mark | None:
        """The newest that is a window and so many seconds back, or else the oldest there is."""
        offset, now = window.last.offset or 0, time.monotonic()
        earlier = [mark for mark in self._marks if mark.offset < offset]
        apart = offset - window.last.window
        fitting = [mark for mark in earlier if mark.offset <= apart and mark.time <= now - seconds]
        chosen = next(itertools.chain(reversed(fitting), earlier), None)
        for mark in self._marks:
            mark.opened = mark.opened if mark is chosen else None
        return chosen

    def _thin_out(self) -> None:
        marks, now = self._marks, time.monotonic()
        while len(marks) > _RECENT_MARKS and marks[1].time < now - MOST_SECONDS:
            del marks[0]
        for place in reversed(range(1, len(marks) - _RECENT_MARKS)):
            if now - marks[place - 1].time < 2 * max(1, now - marks[place + 1].time):
                del marks[place]
