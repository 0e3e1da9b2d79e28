"""numba's disk cache, also where it is in a read-only image."""

import contextlib
import os
from typing import Any

from numba import config
from numba.core import caching


class _ReadOnlyLocator(caching.UserProvidedCacheLocator):  # type: ignore[misc]
    def ensure_cache_path(self) -> None:
        """numba's own passes over a folder that it cannot write to."""


class _ReadOnlyImplementation(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_ReadOnlyLocator,)


class _ReadOnlyCache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _ReadOnlyImplementation

    def save_overload(self, *_: Any) -> None:
        """What is missing is compiled at each start."""


def use_cache(dispatcher: Any) -> None:
    if os.access(config.CACHE_DIR, os.R_OK) and not os.access(config.CACHE_DIR, os.W_OK):
        dispatcher._cache = _ReadOnlyCache(dispatcher.py_func)
        return
    with contextlib.suppress(RuntimeError):  # no folder is writable, so each start compiles
        dispatcher.enable_caching()
