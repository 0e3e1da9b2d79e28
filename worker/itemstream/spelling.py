"""How a value is written as text, so that equal values are one item or one label."""

import decimal
import re

MAX_EXPONENT = 400
"""Numbers are written out in full, so 1e999999999 must not be. Every double is within this."""

Scalar = str | int | float | bool

_is_decimal = re.compile(r"-?(0|[1-9][0-9]{0,99})\.[0-9]{1,99}").fullmatch


def spell(value: Scalar) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    return spell_number(repr(value)) if isinstance(value, float) else str(value)


def spell_number(literal: str) -> str:
    """Plain decimal notation without needless zeros. Raises ValueError if that is too long."""
    if "e" in literal or "E" in literal or len(literal) > MAX_EXPONENT:
        literal = _without_exponent(literal)
    text = literal.rstrip("0").rstrip(".") if "." in literal else literal
    return "0" if text == "-0" else text


def spell_if_decimal(text: str) -> str:
    return spell_number(text) if _is_decimal(text) else text


def _without_exponent(literal: str) -> str:
    # Without traps, an exponent too large for Decimal gives NaN.
    number = decimal.Decimal(literal, decimal.Context(traps=[]))
    if number.is_zero():
        return "0"
    if number.is_nan() or abs(number.adjusted()) > MAX_EXPONENT:
        raise ValueError(f"a number beyond 1e±{MAX_EXPONENT}")
    return f"{number:f}"
