"""Runs of bits in an array of uint64, inside kernels. Nothing here checks bounds."""

from __future__ import annotations

import numpy as np

from xtriage.kernels import subkernel, unchecked_kernel

ALL, ONE = ~np.uint64(0), np.uint64(1)
DE_BRUIJN = np.uint64(0x03F79D71B4CB0A89)
"""Its top six bits are different after each shift to the left, so they tell which power of two multiplied it."""
BIT_OF_PRODUCT = np.argsort(DE_BRUIJN << np.arange(64, dtype=np.uint64) >> np.uint64(58))


@subkernel
def lowest_bit(word: np.uint64) -> int:
    """Of a word that is not 0."""
    return BIT_OF_PRODUCT[(word & (~word + ONE)) * DE_BRUIJN >> np.uint64(58)]


@unchecked_kernel
def run_end(bits: np.ndarray, at: int, end: int, value: bool) -> int:
    """Where, from `at`, a bit is first not `value`; or `end`."""
    while at < end:
        others = (bits[np.uint64(at >> 6)] ^ ALL * np.uint64(np.int64(value))) >> np.uint64(at & 63)
        if others:
            at += lowest_bit(others)
            return at if at < end else end
        at = (at | 63) + 1 if at | 63 < end else end
    return at


@unchecked_kernel
def set_range(bits: np.ndarray, at: int, end: int, value: bool) -> None:
    while at < end:
        word, mask = np.uint64(at >> 6), ALL << np.uint64(at & 63)
        at = (at | 63) + 1
        if at > end:
            mask &= ALL >> np.uint64(at - end)
        bits[word] = bits[word] | mask if value else bits[word] & ~mask


@unchecked_kernel
def shift_up(bits: np.ndarray, at: int, end: int, distance: int) -> None:
    """Move the bits between two multiples of 64 toward `end`. Those that pass it are lost."""
    first, rest = at >> 6, np.uint64(distance & 63)
    for word in range((end >> 6) - 1, first - 1, -1):
        source = word - (distance >> 6)
        moved = bits[source] << rest if source >= first else np.uint64(0)
        bits[word] = moved | bits[source - 1] >> np.uint64(64) - rest if source > first and rest else moved
