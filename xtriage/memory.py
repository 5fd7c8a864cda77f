"""Keeping the allocators from holding memory that has been freed. glibc's serves numpy, and jemalloc serves Polars."""

from __future__ import annotations

import ctypes
import os
import sys
from typing import Any

TRIM_THRESHOLD, MMAP_THRESHOLD, ARENA_MAX = -1, -3, -8
"""glibc's numbers for those settings."""


def share_one_heap() -> None:
    """Let each thread reuse what another has freed. For a process of xtriage's own, before it imports Polars."""
    os.environ.setdefault("_RJEM_MALLOC_CONF", "narenas:1,muzzy_decay_ms:0")
    if glibc := _glibc():
        glibc.mallopt(ARENA_MAX, 1)
        # Within a stage, a column that was freed is soon wanted again, and new pages cost more than filling them.
        glibc.mallopt(MMAP_THRESHOLD, 32 << 20)
        glibc.mallopt(TRIM_THRESHOLD, 256 << 20)


def release_freed() -> None:
    """Between the stages of a scan, as neither allocator can reuse what the other holds."""
    if glibc := _glibc():
        glibc.malloc_trim(0)


def _glibc() -> Any:
    return library if sys.platform == "linux" and hasattr(library := ctypes.CDLL(None), "malloc_trim") else None
