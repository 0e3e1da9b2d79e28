"""The form in which a stream's plain records reach a classifier."""

import msgspec


class Row(msgspec.Struct, frozen=True, gc=False):
    """A record whose every field is one text. No field's name has an equals sign."""

    pairs: list[str]  # each is name=text
