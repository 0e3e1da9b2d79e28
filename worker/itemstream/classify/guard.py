"""Keeps threads apart, as kernels run without the GIL, and keeps kernels from half-made state."""

import threading
from typing import Self


class Guard:
    def __init__(self) -> None:
        self.torn = False  # true throughout a step of learning, and for good if that is cut short
        self._lock = threading.RLock()

    def __enter__(self) -> Self:
        self._lock.acquire()
        if self.torn:
            self._lock.release()
            raise RuntimeError(
                "the model is half way through learning: either that was interrupted, and the "
                "model cannot be used again, or the records' own iterator is calling it"
            )
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()
