"""A run of records that give no item, and what to tell the user about it."""

from collections import Counter
from collections.abc import Iterable, Sequence

from itemstream.records.decode import Decoder
from itemstream.records.rejection import RecordError

_SAMPLE = 20  # records whose paths are looked at
_SHOWN_PATHS = 30
_SHOWN_REASONS = 3


class Drought:
    """Keys are shown, but never a value."""

    def __init__(self, decoder: Decoder) -> None:
        self.records = 0
        self._decoder = decoder
        self._causes: Counter[str] = Counter()
        self._details: dict[str, str] = {}  # the first of each cause
        self._paths: dict[str, None] = {}

    def add(self, values: Sequence[bytes], errors: Iterable[RecordError]) -> None:
        """Take records that gave no item, and the errors of those that were rejected."""
        for value in values[: max(0, _SAMPLE - self.records)]:
            self._paths |= dict.fromkeys(self._decoder.paths_in(value))
        self.records += len(values)
        for error in errors:
            self._causes[error.cause] += 1
            self._details.setdefault(error.cause, str(error))

    @property
    def rejected(self) -> int:
        return self._causes.total()

    def explain(self) -> str:
        commonest = self._causes.most_common(_SHOWN_REASONS)
        reasons = [f"{count:,} rejected ({self._details[cause]})" for cause, count in commonest]
        if empty := self.records - self.rejected:
            reasons.append(f"{empty:,} with only empty or excluded values")
        if not (paths := list(map(repr, self._paths))):
            return ", ".join(reasons)
        shown = ", ".join(paths[:_SHOWN_PATHS]) + (", ..." if paths[_SHOWN_PATHS:] else "")
        return f"{', '.join(reasons)}. The records have these paths: {shown}"
