"""How kernels are compiled and cached."""

import functools
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast, get_type_hints

import numba

from itemstream.mining.structs import numba_type

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they do without numba's reference counting.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


class OutOfRoomError(Exception):
    """A kernel has filled one of its arrays. The caller builds the state again, with more room."""


def kernel(function: Function) -> Function:
    """Compile a function that only other kernels call."""
    return cast("Function", numba.njit(function, no_cpython_wrapper=True, **_OPTIONS))


def inline_kernel(function: Function) -> Function:
    """A kernel that is small and hot enough to be copied into each of its callers."""
    compiled = numba.njit(function, no_cpython_wrapper=True, forceinline=True, **_OPTIONS)
    return cast("Function", compiled)


def view_kernel(function: Function) -> Function:
    """A kernel that returns part of an array, which numba allows only in the caller's own body."""
    return cast("Function", numba.njit(function, inline="always", **_OPTIONS))


@functools.cache
def native(function: Function) -> Function:
    """Compile a function for calls from Python, or load it from numba's disk cache.

    The result skips numba's dispatch on argument types, so arguments must be as annotated.
    """
    hints = get_type_hints(function, include_extras=True)
    del hints["return"]
    # The cache is keyed by this name, and would not notice an edit to a callee in another file.
    function.__qualname__ += f"_{_fingerprint():08x}"
    dispatcher = numba.njit(function, cache=True, nogil=True, **_OPTIONS)
    return cast("Function", dispatcher.compile(tuple(map(numba_type, hints.values()))))


@functools.cache
def _fingerprint() -> int:
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return zlib.crc32(sources, bool(numba.config.BOUNDSCHECK))
