"""From a kernel's spans of bytes to columns.

A span is a start and an end. A negative start is a null. Text is printable ASCII, with any other byte as \\xNN.
"""

from __future__ import annotations

import socket

import numpy as np
import polars as pl

from xtriage.capture.octets import u8
from xtriage.capture.packet import IPV4_HIGH
from xtriage.capture.reassembly_windows import copy
from xtriage.kernels import subkernel, unchecked_kernel

ESCAPED, DROPPED = 0, 1
DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)
BACKSLASH, LETTER_X, SPACE = b"\\x "
_DECIMALS = np.frombuffer(b"".join(b"%3d." % byte for byte in range(256)), np.uint32)
_HEX_PAIRS = np.frombuffer(b"".join(b" %02x:" % byte for byte in range(256)), np.uint32)


def _spelling(changes: dict[int, int]) -> np.ndarray:
    table = np.zeros(256, np.uint8)
    table[32:127] = range(32, 127)
    for byte, written in {BACKSLASH: ESCAPED, **changes}.items():
        table[byte] = written
    return table


AS_SENT = _spelling({})
LOWER = _spelling({32: ESCAPED} | {byte: byte | 32 for byte in range(65, 91)})
LINES = _spelling({9: 32, 10: 10, 13: DROPPED})


def texts(data: np.ndarray, spans: np.ndarray, spelling: np.ndarray = AS_SENT) -> pl.Series:
    starts, sizes = _sized(data, spans)
    written, offsets = np.empty(4 * int(sizes.sum()), np.uint8), np.zeros(len(spans) + 1, np.int64)
    _spell(data, starts, sizes, spelling, written, offsets)
    written.resize(offsets[-1], refcheck=False)
    return _column("large_string", starts >= 0, offsets, written)


def binaries(data: np.ndarray, spans: np.ndarray) -> pl.Series:
    starts, sizes = _sized(data, spans)
    offsets = np.append(0, sizes.cumsum())
    written = np.empty(offsets[-1], np.uint8)
    _gather(data, starts, offsets, written)
    return _column("large_binary", starts >= 0, offsets, written)


def _sized(data: np.ndarray, spans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    starts = spans[:, 0].astype(np.int64)
    sizes = np.maximum(spans[:, 1] - starts, 0) * (starts >= 0)
    if (starts + sizes).max(initial=0) > len(data):
        raise IndexError("a span lies outside its data")
    return starts, sizes


def _column(kind: str, present: np.ndarray, *buffers: np.ndarray | bytes) -> pl.Series:
    """Polars takes Arrow's buffers as they are, which is ten times as fast as any way to cut a text up."""
    import nanoarrow as na  # a command that only reads a case does without it

    validity = np.packbits(present, bitorder="little")
    return pl.Series(na.c_array_from_buffers(getattr(na, kind)(), len(present), [validity, *buffers]))


@unchecked_kernel
def _spell(
    data: np.ndarray,
    starts: np.ndarray,
    sizes: np.ndarray,
    spelling: np.ndarray,
    written: np.ndarray,
    offsets: np.ndarray,
) -> None:
    size = 0
    for index in range(len(starts)):
        for at in range(starts[index], starts[index] + sizes[index]):
            byte = data[np.uint64(at)]
            written[np.uint64(size)] = letter = spelling[byte]
            if letter > DROPPED:
                size += 1
            elif letter == ESCAPED:
                written[np.uint64(size)], written[np.uint64(size + 1)] = BACKSLASH, LETTER_X
                written[np.uint64(size + 2)], written[np.uint64(size + 3)] = DIGITS[byte >> 4], DIGITS[byte & 15]
                size += 4
        offsets[index + 1] = size


@unchecked_kernel
def _gather(data: np.ndarray, starts: np.ndarray, offsets: np.ndarray, written: np.ndarray) -> None:
    for index in range(len(starts)):
        if starts[index] >= 0:
            copy(data, starts[index], written, offsets[index], offsets[index + 1] - offsets[index])


def spread(values: pl.Series, present: np.ndarray) -> pl.Series:
    """The values in order where `present`, and null elsewhere."""
    return values.gather(where(present, np.cumsum(present, dtype=np.uint32) - np.uint32(1)))


def where(present: np.ndarray, values: np.ndarray) -> pl.Series:
    """The values, and null where they are not `present`."""
    if values.dtype == bool:
        return _column("bool_", present, np.packbits(values, bitorder="little"))
    return _column(values.dtype.name, present, np.ascontiguousarray(values))


def address_texts(high: np.ndarray, low: np.ndarray) -> pl.Series:
    found = _joined(_DECIMALS, low.astype(">u4").view(np.uint8).reshape(-1, 4), high == IPV4_HIGH)
    rows = np.flatnonzero(high != IPV4_HIGH)
    if len(rows):
        packed = np.column_stack([high[rows], low[rows]]).astype(">i8").view("V16").ravel().tolist()
        found.scatter(rows, [socket.inet_ntop(socket.AF_INET6, address) for address in packed])
    return found.alias("address")


def mac_texts(numbers: np.ndarray) -> pl.Series:
    """Null for 0."""
    macs = np.sort(pl.Series(numbers).unique().to_numpy())  # they repeat, and rows can share a text
    found = _joined(_HEX_PAIRS, macs.astype(">u8").view(np.uint8).reshape(-1, 8)[:, 2:], macs != 0)
    return found.gather(np.searchsorted(macs, numbers))


def _joined(spellings: np.ndarray, octets: np.ndarray, present: np.ndarray) -> pl.Series:
    """A text for each row of octets. An octet is spelled in four bytes: padded with spaces, then a separator."""
    letters = spellings.take(octets).view(np.uint8)
    letters[:, -1] = SPACE
    offsets = np.append(0, np.einsum("ij->i", (letters != SPACE).view(np.uint8)).cumsum(dtype=np.int64))
    return _column("large_string", present, offsets, letters.tobytes().translate(None, b" "))


def grown(by_flow: np.ndarray, flows: np.ndarray) -> np.ndarray:
    """With a record for each of these flows; new ones are zero."""
    if (needed := int(flows.max()) + 1) > len(by_flow):
        by_flow.resize(needed + needed // 8, refcheck=False)
    return by_flow


@subkernel
def find(data: np.ndarray, at: int, end: int, byte: int) -> int:
    """Where the byte next stands, or `end`."""
    while at < end and u8(data, at) != byte:
        at += 1
    return at
