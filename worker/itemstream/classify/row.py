"""The form in which a stream's plain records reach a classifier."""

from collections.abc import Iterator, Sequence

import msgspec


class Row(msgspec.Struct, frozen=True, gc=False):
    """A record whose every field is one string or integer. A stream's rows share their names."""

    names: tuple[str, ...]
    values: Sequence[str | int]

    def items(self) -> Iterator[tuple[str, str | int]]:
        return zip(self.names, self.values, strict=True)
