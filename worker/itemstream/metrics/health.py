"""Whether the poll loop is alive, and whether the worker is ready."""

import contextlib
import time
from collections.abc import Iterator


class Health:
    """The poll loop writes it, and the server's threads read it."""

    def __init__(self) -> None:
        self.unready: str | None = "starting"  # why, or None if it is ready
        self.last_contact = time.monotonic()  # with Kafka
        self._beat: float | None = None  # None while the loop is not expected to turn

    def beat(self) -> None:
        self._beat = time.monotonic()

    @contextlib.contextmanager
    def excused(self) -> Iterator[None]:
        """For a restore, or a wait for Kafka. Each has its limits, and no restart would help."""
        self._beat = None
        try:
            yield
        finally:
            self.beat()

    def silence(self) -> float:
        """The seconds for which the loop should have turned, and has not."""
        beat = self._beat
        return 0 if beat is None else time.monotonic() - beat
