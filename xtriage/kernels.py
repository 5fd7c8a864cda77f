"""How a numba kernel is declared. numba is imported when one first runs, so a module of kernels is cheap to import.

numba caches beside the source, or in the user's cache folder where the install is read-only. A kernel is
compiled again when it changes, or any kernel or constant that it uses; numba itself watches only the kernel's file.
"""

from __future__ import annotations

import threading
import zlib
from collections.abc import Callable
from functools import cached_property
from types import CodeType, ModuleType
from typing import Any

import numpy as np

_declaring = threading.RLock()


class _Kernel:
    def __init__(self, function: Callable[..., Any], cached: bool, **options: bool) -> None:
        self._function, self._cached, self._options = function, cached, options
        self._dispatcher: Any = None

    def __call__(self, *arguments: Any) -> Any:
        return (self._dispatcher or self._declared())(*arguments)

    @property
    def _numba_type_(self) -> Any:
        """Lets one kernel call another."""
        return self._declared()._numba_type_

    def _declared(self) -> Any:
        from xtriage.compiler import dispatcher

        with _declaring:
            if self._dispatcher is None:
                self._dispatcher = dispatcher(self._function, self.stamp if self._cached else None, **self._options)
        return self._dispatcher

    @cached_property
    def stamp(self) -> int:
        return _checksum((self._function.__code__, repr(self._options)), self._function.__globals__)


def _checksum(value: Any, scope: dict[str, Any]) -> int:
    """Of a value and, for code, of all that it refers to."""
    if isinstance(value, _Kernel):
        return value.stamp
    if isinstance(value, CodeType):
        parts = [scope.get(name, name) for name in value.co_names]
        modules = [part for part in parts if isinstance(part, ModuleType) and part.__name__.startswith("xtriage.")]
        parts += [getattr(module, name, None) for module in modules for name in value.co_names]
        value = (value.co_code, value.co_consts, *parts)
    if isinstance(value, tuple):
        value = [_checksum(part, scope) for part in value]
    elif isinstance(value, np.ndarray):
        value = value.dtype, value.shape, zlib.crc32(value.tobytes())
    elif isinstance(value, ModuleType) or callable(value):
        value = getattr(value, "__name__", None), getattr(value, "_fields", None)
    return zlib.crc32(repr(value).encode())


def kernel(function: Callable[..., Any]) -> Any:
    """A cached, bounds-checked function that Python calls."""
    return _Kernel(function, True, boundscheck=True)


def subkernel(function: Callable[..., Any]) -> Any:
    """A bounds-checked function that only kernels call."""
    return _Kernel(function, False, boundscheck=True, no_cpython_wrapper=True, forceinline=True)


def unchecked_kernel(function: Callable[..., Any]) -> Any:
    """Without bounds checks, for inner loops whose indices were validated beforehand."""
    return _Kernel(function, True)


def fast_kernel(function: Callable[..., Any]) -> Any:
    """Unchecked, and free to reorder sums, which vectorises them. For finite numbers only."""
    return _Kernel(function, True, fastmath=True)


class _Prefetch:
    """`prefetch(array, index)` in a kernel starts to load an item into the processor's cache. Any index is safe."""

    __name__ = "prefetch"

    def __call__(self, array: np.ndarray, index: int) -> None:
        raise TypeError("only a kernel can prefetch")

    @property
    def _numba_type_(self) -> Any:
        from xtriage.compiler import prefetch_type

        return prefetch_type()


prefetch = _Prefetch()
