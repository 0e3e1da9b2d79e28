"""Rewrite numbers with decimal commas or thousands separators to the plain form."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Literal

Kind = Literal["name", "measured", "number"]
"""A number is measured too, and is known to be numeric whatever else its column holds."""

Refuse = Callable[[str, str, str], Exception]
"""From a column, a cell and a cause."""

_SPACERS = " \u00a0\u2009\u202f'\u2019"
_GROUPERS = {".": "," + _SPACERS, ",": "." + _SPACERS}
_NUMBER = {
    mark: re.compile(
        rf"[-+\u2212]?(?:(?:\d+|[1-9]\d?\d?([{groupers}])\d{{3}}(?:\1\d{{3}})*)(?:[{mark}]\d*)?"
        rf"|[{mark}]\d+)(?:[eE][-+]?\d+)?",
        re.ASCII,
    )
    for mark, groupers in _GROUPERS.items()
}
_PLAIN = {mark: str.maketrans(mark + "\u2212", ".-", drop) for mark, drop in _GROUPERS.items()}
_NOT_PLAIN = re.compile(f"[,\u2212{_SPACERS}]|\\.\\d{{3}}\\.")


def _marks(cell: str) -> str:
    """The decimal marks with which a cell is a number: both for 12 or 1,234, none for text."""
    return "".join(mark for mark, number in _NUMBER.items() if number.fullmatch(cell))


class Numerals:
    """Learns each column's decimal mark. Once settled, a mark holds for the whole file.

    The numbers of a *measured* column are computed with, so one in doubt is an error. In any other
    column they are only names, and may be ids, so those in doubt stay as typed.
    """

    def __init__(
        self, separator: str, decimal: str | None, kinds: Mapping[str, Kind], refuse: Refuse
    ) -> None:
        """Columns without a kind are left alone."""
        self._separator, self._kinds, self._refuse = separator, kinds, refuse
        self._numeric = {name: True for name, kind in kinds.items() if kind == "number"}
        self._marks = dict.fromkeys(kinds, decimal) if decimal else {}
        self._proven: set[str] = set()  # the marks that any column has shown before a fraction

    def rewrites(self, columns: Mapping[str, Collection[str]]) -> dict[str, dict[str, str]]:
        """Given a batch's distinct cells by column, give the new spellings by column."""
        for name, cells in columns.items():
            if cells and name in self._kinds and name not in self._numeric:
                self._numeric[name] = 2 * sum(map(bool, map(_marks, cells))) > len(cells)
        odd = {
            name: {cell: marks for cell in cells if (marks := _marks(cell))}
            for name, cells in columns.items()
            if self._numeric.get(name) and not self._is_plain(name, "\n".join(cells))
        }
        for name, numbers in odd.items():
            self._learn(name, numbers)
        return {name: self._plain(name, numbers) for name, numbers in odd.items()}

    def _is_plain(self, name: str, text: str) -> bool:
        return not _NOT_PLAIN.search(text) and ("." not in text or self._marks.get(name) == ".")

    def _learn(self, name: str, numbers: dict[str, str]) -> None:
        """Grouping alone, as in 192.168.100.200, says nothing of other columns."""
        telling = {cell: marks for cell, marks in numbers.items() if len(marks) == 1}
        if fractions := [mark for cell, mark in telling.items() if mark in cell]:
            self._proven.add(self._marks.setdefault(name, fractions[0]))
        elif telling and self._kinds[name] != "name":
            self._marks.setdefault(name, next(iter(telling.values())))

    def _plain(self, name: str, numbers: dict[str, str]) -> dict[str, str]:
        is_measured = self._kinds[name] != "name"
        doubtful = next((c for c, marks in numbers.items() if len(marks) == 2 and _has_mark(c)), "")
        if name not in self._marks and doubtful and (mark := self._mark_of_file(doubtful)):
            self._marks[name] = mark
        if name not in self._marks and not is_measured:
            self._numeric[name] = False
            return {}
        if name not in self._marks and doubtful:
            readings = " or ".join(
                sorted({doubtful.translate(_PLAIN[each]) for each in ".,"})[::-1]
            )
            raise self._refuse(
                name, doubtful, f"could be {readings}; give --decimal . or --decimal ,"
            )
        mark = self._marks.get(name, ".")
        if is_measured and (
            unfit := [cell for cell, marks in numbers.items() if mark not in marks]
        ):
            raise self._refuse(name, unfit[0], f"is in a column whose decimal mark is {mark!r}")
        return {cell: cell.translate(_PLAIN[mark]) for cell in numbers if mark in numbers[cell]}

    def _mark_of_file(self, cell: str) -> str | None:
        """Semicolons are the separator of the locales in which 1.234 is whole, and commas not."""
        if "." in cell and self._separator == ",":
            return "."
        if len(self._proven) == 1:
            return min(self._proven)
        return "." if "." in cell and self._separator != ";" else None


def _has_mark(cell: str) -> bool:
    return "." in cell or "," in cell
