"""A text file as blocks of whole lines, and which of a block's lines are rows."""

from __future__ import annotations

import io
import mmap
from collections.abc import Iterator
from typing import Any

import numpy as np

from xtriage.capture.source import fill
from xtriage.errors import InputError
from xtriage.flows.files.layout import Layout
from xtriage.kernels import unchecked_kernel
from xtriage.progress import task

BLOCK_BYTES = 16 << 20
MOST_LINE_BYTES = 1 << 20
NEWLINE, QUOTE, SPACE = b'\n" '
OPEN_QUOTE = -1


def blocks(layout: Layout, problems: list[str]) -> Iterator[bytes]:
    """The file as UTF-8, in blocks that each end with a newline."""
    source = layout.source
    with source.open() as stored, task(f"Reading {source.name}", source.size) as progress:
        as_stored = layout.encoding.startswith("utf-8") and b"\n" in source.head
        stream = stored if as_stored else _Recoded(stored, layout.encoding)
        buffer = memoryview(mapped := mmap.mmap(-1, BLOCK_BYTES + MOST_LINE_BYTES + 1))  # no cost until touched
        kept, first = 0, True
        while True:
            count, cut = fill(stream, buffer[kept : kept + BLOCK_BYTES])
            progress.done = source.position()
            start = 3 if first and buffer[:3] == b"\xef\xbb\xbf" else 0
            filled, first = kept + count, False
            end = mapped.rfind(b"\n", 0, filled) + 1
            kept = filled - end
            if kept > MOST_LINE_BYTES:
                raise line_too_long(layout)
            if cut:
                problems.append(f"{source.name}: the compressed data is cut off")
            if count < BLOCK_BYTES:
                if kept:
                    buffer[filled], end = NEWLINE, filled + 1
                yield bytes(buffer[start:end])
                return
            yield bytes(buffer[start:end])
            buffer[:kept] = buffer[end:filled]


def line_too_long(layout: Layout) -> InputError:
    return InputError(f"{layout.source.name}: a line is longer than the limit of {MOST_LINE_BYTES >> 20} MB")


class _Recoded:
    """Text in another encoding, or with other line ends, as UTF-8."""

    def __init__(self, stream: Any, encoding: str) -> None:
        self.text = io.TextIOWrapper(stream, encoding, "replace")
        self.ready = io.BytesIO()

    def readinto1(self, buffer: memoryview) -> int:
        if count := self.ready.readinto(buffer):
            return count
        self.ready = io.BytesIO(self.text.read(1 << 16).encode())
        return self.ready.readinto(buffer)


def line_ends(layout: Layout, block: bytes) -> np.ndarray:
    """Where each line's newline is."""
    ends = np.flatnonzero(np.frombuffer(block, np.uint8) == NEWLINE)
    if len(ends) and np.diff(ends, prepend=-1).max() > MOST_LINE_BYTES:
        raise line_too_long(layout)
    return ends


def count_fields(block: bytes, ends: np.ndarray, separator: str) -> tuple[np.ndarray, np.ndarray]:
    """Each line's fields, or OPEN_QUOTE; and how many there are up to the last that is not empty."""
    fields, filled = np.empty((2, len(ends)), np.int32)
    _count_fields(np.frombuffer(block, np.uint8), ends, ord(separator), fields, filled)
    return fields, filled


# polars pads short rows and cuts long ones without a word, and one stray quote swallows the lines after it.
@unchecked_kernel
def _count_fields(text: np.ndarray, ends: np.ndarray, separator: int, fields: np.ndarray, filled: np.ndarray) -> None:
    start = 0
    mark, quote = np.uint8(separator), np.uint8(QUOTE)
    for row in range(len(ends)):
        line = text[start : ends[row]]
        start = ends[row] + 1
        marks, quotes = np.int32(0), np.int32(0)
        for at in range(len(line)):
            marks = np.int32(marks + (line[at] == mark))
            quotes = np.int32(quotes + (line[at] == quote))
        sound = quotes % 2 == 0
        if quotes:
            marks, inside = np.int32(0), False
            for at in range(len(line)):
                if line[at] == quote:
                    if inside:
                        after = line[at + 1] if at + 1 < len(line) else mark
                        sound &= after in (mark, quote) or (after == 13 and at + 2 == len(line))
                    elif at:
                        sound &= line[at - 1] == mark or line[at - 1] == quote
                    inside = not inside
                elif line[at] == mark and not inside:
                    marks = np.int32(marks + 1)
        fields[row] = marks + 1 if sound else OPEN_QUOTE
        at, used = len(line), marks + 1
        while at and (line[at - 1] == mark or line[at - 1] <= SPACE or line[at - 1] == quote):
            at -= 1
            used -= line[at] == mark
        filled[row] = used if at else 0
