"""Where settings come from: a TOML file, then the environment, then flags."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from itemstream.errors import UsageError
from itemstream.settings import Settings

_PREFIX = "ITEMSTREAM_"
_CLIENTS = "kafka.client.", "registry.client."
_BINS = "input.bins."
_TABLES = *_CLIENTS, _BINS  # their keys are the user's, and may hold dots
_SECRET_FILE = re.compile(r"\.(username|password|passphrase|secret|token|user\.info)\.file$")
_THRESHOLDS = {"window.min_support", "window.min_count"}
_DEFAULTS: dict[str, Any] = {
    f"{section}.{key}": default
    for section, values in msgspec.structs.asdict(Settings()).items()
    for key, default in msgspec.structs.asdict(values).items()
    if f"{section}.{key}." not in _TABLES
}

Layer = dict[str, Any]
"""Values by dotted name."""


def load_settings(path: Path | None, flags: Layer) -> Settings:
    """Merge and check the settings. A flag whose value is None was not given."""
    merged: Layer = {}
    given = {name: value for name, value in flags.items() if value is not None}
    for layer in (_read_file(path) if path else {}, _read_environment(os.environ), given):
        # The two thresholds are one choice, so a later layer's replaces an earlier layer's.
        if layer.keys() & _THRESHOLDS:
            merged = {name: value for name, value in merged.items() if name not in _THRESHOLDS}
        merged |= dict(map(_with_secret_read, layer.items()))
    try:
        return msgspec.convert(_nest(merged), Settings, strict=False)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$.")
        problem = re.sub(r" \| null|`", "", problem)
        raise UsageError(f"bad setting{place and ' in '}{place.rstrip('`')}: {problem}") from None


def _with_secret_read(setting: tuple[str, Any]) -> tuple[str, Any]:
    name, value = setting
    if not (name.startswith(_CLIENTS) and _SECRET_FILE.search(name)):
        return setting
    try:
        return name.removesuffix(".file"), Path(str(value)).read_text("utf-8").rstrip("\r\n")
    except (OSError, ValueError) as error:
        # Not with the path, which may be the secret itself by mistake.
        reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise UsageError(f"cannot read the file that {name} names: {reason}") from None


def _read_file(path: Path) -> Layer:
    try:
        layer = dict(_flatten(tomllib.loads(path.read_text("utf-8-sig")), ""))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None
    for name in layer:
        if not _is_known(name):
            raise UsageError(f"unknown setting {name!r} in {path}; did you mean {_nearest(name)}?")
    return layer


def _flatten(table: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _read_environment(environment: Mapping[str, str]) -> Layer:
    layer: Layer = {}
    for variable, text in environment.items():
        if not (variable.startswith(_PREFIX) and "__" in variable):
            continue
        name = variable.removeprefix(_PREFIX).lower().replace("__", ".")
        if f"{name}." == _BINS:
            bins = _read_json(variable, text, dict[str, Any], "object")
            layer |= {_BINS + path: edges for path, edges in bins.items()}
        elif not _is_known(name):
            nearest = _PREFIX + _nearest(name).upper().replace(".", "__")
            raise UsageError(f"unknown setting {variable}; did you mean {nearest}?")
        elif name.startswith(_CLIENTS):
            layer[name.replace("_", ".")] = text
        elif name.startswith(_BINS) or isinstance(_DEFAULTS[name], tuple):
            layer[name] = _read_list(variable, text)
        else:
            layer[name] = text
    return layer


def _read_list(variable: str, text: str) -> Any:
    if text.startswith("[") and not text.startswith("[]."):
        return _read_json(variable, text, list[Any], "list")
    return [part.strip() for part in text.split(",") if part.strip()]


def _read_json(variable: str, text: str, kind: Any, what: str) -> Any:
    try:
        return msgspec.json.decode(text, type=kind)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise UsageError(f"{variable} is not a JSON {what}: {error}") from None


def _is_known(name: str) -> bool:
    return name in _DEFAULTS or name.startswith(_TABLES)


def _nearest(name: str) -> str:
    return difflib.get_close_matches(
        name, [*_DEFAULTS, *(f"{each}NAME" for each in _TABLES)], 1, 0
    )[0]


def _nest(layer: Layer) -> dict[str, Any]:
    sections: dict[str, Any] = {}
    for name, value in layer.items():
        *tables, key = name.split(".", 2)
        table = sections
        for each in tables:
            table = table.setdefault(each, {})
        table[key] = value
    return sections
