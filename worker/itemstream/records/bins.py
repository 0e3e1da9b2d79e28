"""Fixed bins, which make a numeric field's values into a few items."""

import bisect
import itertools
import re
from collections.abc import Sequence
from decimal import Decimal

from itemstream.spelling import spell

_is_number = re.compile(r"[+-]?(\d++\.?\d*+|\.\d++)([eE][+-]?\d{1,9})?", re.ASCII).fullmatch


class Bins:
    def __init__(self, path: str, edges: Sequence[float]) -> None:
        texts = list(map(spell, edges))
        between = (f"{low}<={path}<{high}" for low, high in itertools.pairwise(texts))
        self.items = [f"{path}<{texts[0]}", *between, f"{path}>={texts[-1]}"]
        self._path, self._edges = path, list(map(Decimal, texts))

    def item(self, text: str) -> str:
        """The bin of a number, compared exactly. Other text is a value like any other."""
        if _is_number(text):
            return self.items[bisect.bisect_right(self._edges, Decimal(text))]
        return f"{self._path}={text}"
