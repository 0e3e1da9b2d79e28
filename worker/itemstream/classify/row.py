"""The form in which a stream's plain records reach a classifier."""

from collections.abc import Callable

import msgspec

_KEPT_CELLS = 20_000


class Row(msgspec.Struct, frozen=True, gc=False):
    """A record whose every field is one text. No field's name has an equals sign."""

    pairs: list[str]  # each is name=text


class KnownCells(dict[str, bytes]):
    """Cells by a row's pairs, so that one that has been seen before takes no step in Python."""

    __slots__ = "_cell_of", "_learning"

    def __init__(self, cell_of: Callable[[str, str, bool], bytes], *, learning: bool) -> None:
        self._cell_of, self._learning = cell_of, learning

    def __missing__(self, pair: str) -> bytes:
        name, _, text = pair.partition("=")
        if len(self) == _KEPT_CELLS:
            self.clear()
        if cell := self._cell_of(name, text, self._learning):  # or it may get one later
            self[pair] = cell
        return cell
