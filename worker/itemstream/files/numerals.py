"""Rewrite numbers with decimal commas or thousands separators to the plain form."""

import re
from collections.abc import Callable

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
    """Learns each column's decimal mark. Once settled, a mark holds for the whole file."""

    def __init__(self, separator: str, refuse: Callable[[str, str, str], Exception]) -> None:
        self._separator = separator
        self._refuse = refuse
        self._numeric: dict[str, bool] = {}
        self._marks: dict[str, str] = {}
        self._proven: set[str] = set()

    def rewrites(self, columns: dict[str, list[str]]) -> dict[str, dict[str, str]]:
        """Given a batch's distinct cells by column, give the new spellings by column."""
        for name, cells in columns.items():
            if cells and name not in self._numeric:
                self._numeric[name] = all(map(_marks, cells))
        odd = {
            name: {cell: marks for cell in cells if (marks := _marks(cell))}
            for name, cells in columns.items()
            if self._numeric.get(name) and not self._is_plain(name, "\n".join(cells))
        }
        for name, numbers in odd.items():
            if evidence := [marks for marks in numbers.values() if len(marks) == 1]:
                self._proven.add(self._marks.setdefault(name, evidence[0]))
        return {
            name: {cell: self._plain(name, cell, marks) for cell, marks in numbers.items()}
            for name, numbers in odd.items()
        }

    def _is_plain(self, name: str, text: str) -> bool:
        return not _NOT_PLAIN.search(text) and ("." not in text or self._marks.get(name) == ".")

    def _plain(self, name: str, cell: str, marks: str) -> str:
        if name not in self._marks and ("." in cell or "," in cell):
            self._marks[name] = self._mark_of_file(name, cell)
        mark = self._marks.get(name, ".")
        if mark not in marks:
            raise self._refuse(name, cell, f"is in a column whose decimal mark is {mark!r}")
        return cell.translate(_PLAIN[mark])

    def _mark_of_file(self, name: str, cell: str) -> str:
        if len(self._proven) == 1:
            return min(self._proven)
        # Semicolons are the separator of the locales in which 1.234 is a whole number.
        if "." in cell and self._separator != ";":
            return "."
        whole, fraction = (cell.translate(_PLAIN[mark]) for mark in (".," if "," in cell else ",."))
        raise self._refuse(name, cell, f"could be {whole} or {fraction}")
