"""What shapes a model, and its limits. See docs/classifiers.md."""

import difflib
from collections.abc import Collection
from typing import Any, Literal

import msgspec

MAX_LABEL_LENGTH = 200
MAX_ITEM_LENGTH = 1000
"""In characters. A longer label is refused, and a longer item or value is no feature."""

BASKET = ""
"""The name of the field whose values are a basket's items."""

Method = Literal["ac-ds", "weighted"]
Support = Literal["class", "stream"]

_RANGES = {
    "block_size": (1, 100_000),
    "max_classes": (2, 10_000),
    "max_items": (1, 100),
    "max_rules": (10, 100_000_000),
}


class Options(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """None stands for the method's own default."""

    block_size: int = 1000
    numeric: tuple[str, ...] = ()
    nominal: tuple[str, ...] = ()
    max_classes: int = 256
    max_items: int | None = None
    max_rules: int | None = None
    support: Support | None = None
    min_support: float | None = None

    def __post_init__(self) -> None:
        for name, (least, most) in _RANGES.items():
            if (value := getattr(self, name)) is not None and not least <= value <= most:
                raise ValueError(f"{name} must be from {least} to {most:,}, not {value}")
        if self.min_support is not None and not 0 < self.min_support <= 1:
            raise ValueError(
                f"min_support must be above 0 and at most 1 (0.01 is 1%), not {self.min_support}"
            )
        if both := set(self.numeric) & set(self.nominal):
            raise ValueError(f"{min(both)!r} is listed as both numeric and nominal")

    def check_kinds(self, fields: Collection[str], where: str) -> None:
        for kind, names in ("numeric", self.numeric), ("nominal", self.nominal):
            for name in names:
                if name not in fields:
                    nearest = difflib.get_close_matches(name, fields, n=1)
                    hint = f"; did you mean {nearest[0]!r}?" if nearest else ""
                    raise ValueError(
                        f"{name!r} is listed as {kind}, but is not among {where}{hint}"
                    )

    def check_for(self, method: Method) -> None:
        if method != "ac-ds" and (self.support or self.min_support):
            raise ValueError(f"support and min_support are settings of ac-ds, not of {method}")


def make_options(method: Method, given: dict[str, Any]) -> Options:
    try:
        # numpy's numbers and strings become Python's.
        plain = msgspec.to_builtins(given, enc_hook=lambda value: value.tolist())
        options = msgspec.convert(plain, Options)
    except (msgspec.ValidationError, AttributeError) as error:
        raise ValueError(str(error).replace("`$.", "`")) from None
    options.check_for(method)
    return options
