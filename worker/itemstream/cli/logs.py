"""The log: lines for a person or JSON for a machine, without endless repeats."""

import logging
import re
import sys
import time
from datetime import UTC, datetime

import msgspec

from itemstream.settings import LogSettings

_QUIET_SECONDS = 15  # after a warning, in which the same is only counted
_MOST_REMEMBERED = 1000


class _Repeats(logging.Filter):
    """A client that has lost its broker says so twenty times a second."""

    def __init__(self) -> None:
        self._seen: dict[str, tuple[float, int]] = {}  # when each was shown, and repeats since

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        key, now = record.getMessage(), time.monotonic()
        if record.name == "librdkafka":  # its lines differ in their counts and times
            key = re.sub(r"\(after .*|\d+", "", key)
        shown, repeats = self._seen.get(key, (-_QUIET_SECONDS, 0))
        if now < shown + _QUIET_SECONDS:
            self._seen[key] = shown, repeats + 1
            return False
        if len(self._seen) >= _MOST_REMEMBERED:
            self._seen.clear()
        self._seen[key], record.repeats = (now, 0), repeats
        return True


class _Lines(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        repeats = vars(record).get("repeats")
        text = record.message if record.message.isprintable() else repr(record.message)[1:-1]
        line = f"{self.formatTime(record)} {record.levelname} {text}"
        return f"{line} ({repeats} more since it was last shown)" if repeats else line


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname,
            "logger": record.name,
            "message": record.getMessage().encode(errors="backslashreplace").decode(),
        }
        for argument in record.args or ():
            if getattr(argument, "_fields", None) == ("topic", "number"):
                entry["topic"], entry["partition"] = argument  # type: ignore[misc]
        if repeats := vars(record).get("repeats"):
            entry["repeats"] = repeats
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return msgspec.json.encode(entry).decode()


def start_logging(settings: LogSettings) -> None:
    handler = logging.StreamHandler()
    is_json = settings.format == "json" or (settings.format == "auto" and not sys.stderr.isatty())
    handler.setFormatter(_Json() if is_json else _Lines())
    handler.addFilter(_Repeats())
    logging.basicConfig(handlers=[handler], force=True)
    for name in "itemstream", "librdkafka":
        logging.getLogger(name).setLevel(settings.level.upper())
    if settings.level == "info":
        logging.getLogger("librdkafka").setLevel(logging.WARNING)  # idle connections come and go
