"""How numba compiles and caches a kernel. Importing this imports numba."""

from __future__ import annotations

import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, event

from xtriage.progress import notice

# Without numba's runtime a kernel cannot allocate, so its caller passes the arrays in. In return it counts no
# references, which makes calls between kernels free and halves the time to compile.
_njit: Any = numba.njit  # its stubs lack some of these options
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


class _CheckedFiles(caching.IndexDataCacheFile):
    """Each file ends with its checksum. A damaged one counts as absent, so its kernel is compiled and saved again."""

    @contextmanager
    def _open_for_write(self, filepath: str) -> Iterator[io.BytesIO]:
        yield (content := io.BytesIO())
        with super()._open_for_write(filepath) as file:
            file.write(content.getvalue() + zlib.crc32(content.getvalue()).to_bytes(4))

    def _load_index(self) -> Any:
        return super()._load_index() if _is_whole(self._index_path) else {}

    def _load_data(self, name: str) -> Any:
        return super()._load_data(name) if _is_whole(self._data_path(name)) else None


def _is_whole(path: str) -> bool:
    try:
        content = Path(path).read_bytes()
    except OSError:
        return False
    return len(content) > 4 and zlib.crc32(content[:-4]).to_bytes(4) == content[-4:]


class _QuickCache(caching.FunctionCache):
    """Loads a kernel without first importing numba's whole compiler, which is half of a small scan's time."""

    def __init__(self, function: Callable[..., Any], stamp: int) -> None:
        super().__init__(function)
        self._cache_file = _CheckedFiles(self._cache_path, self._impl.filename_base, (stamp, _OPTIONS))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # a full disk costs the next run some time, and is no fault of this one
            super().save_overload(sig, data)


def dispatcher(function: Callable[..., Any], stamp: int | None, **options: bool) -> Any:
    """It is cached if it has a `stamp`, and compiled again when that changes."""
    compiled = _njit(**_OPTIONS, **options)(function)
    if stamp is not None:
        with suppress(RuntimeError):  # no folder can be written, so it compiles on every run
            compiled._cache = _QuickCache(function, stamp)
    return compiled


@cache
def prefetch_type() -> Any:
    from llvmlite import ir
    from numba.core import cgutils
    from numba.core.registry import cpu_target

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        items = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(items, [arguments[1]]), cgutils.voidptr_t)
        flags = [cgutils.int32_t(flag) for flag in (0, 3, 1)]  # to read, to keep, and as data
        kind = ir.FunctionType(ir.VoidType(), [address.type, *(flag.type for flag in flags)])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [address, *flags])

    @numba.extending.intrinsic
    def prefetch(_: Any, array: Any, index: Any) -> Any:
        return numba.void(array, numba.int64), generate

    cpu_target.typing_context.refresh()
    return cpu_target.typing_context.resolve_value_type(prefetch)


@cache
def _announce_compiling() -> None:
    notice("Compiling for this machine, which later runs of this command will not need.")


class _CompileListener(event.Listener):
    def on_start(self, event: event.Event) -> None:
        _announce_compiling()

    def on_end(self, event: event.Event) -> None:
        pass


event.register("numba:compile", _CompileListener())
