"""How many cells each line of a table has. polars would pad a short row, and run on past a stray quote."""

from __future__ import annotations

import numpy as np

from xtriage.kernels import unchecked_kernel

NEWLINE, SPACE, QUOTE = b'\n "'
STRAY_QUOTE = -1


def widths_of(block: bytes, separator: str, has_quoting: bool) -> tuple[np.ndarray, np.ndarray]:
    """For each line: its cells, or STRAY_QUOTE; and how many of those at its end are empty."""
    text = np.frombuffer(block, np.uint8)
    ends = np.flatnonzero(text == NEWLINE)
    ends = ends if block.endswith(b"\n") or not block else np.append(ends, len(text))
    widths, spare = np.empty((2, len(ends)), np.int32)
    _count_cells(text, ends, ord(separator), has_quoting, widths, spare)
    return widths, spare


@unchecked_kernel
def _count_cells(
    text: np.ndarray, ends: np.ndarray, separator: int, has_quoting: bool, widths: np.ndarray, spare: np.ndarray
) -> None:
    start = 0
    for number in range(len(ends)):
        line, start = text[start : ends[number]], ends[number] + 1
        marks, quotes = np.int32(0), np.int32(0)
        for at in range(len(line)):  # it vectorises, and most lines need no more
            marks = np.int32(marks + (line[at] == np.uint8(separator)))
            quotes = np.int32(quotes + (line[at] == np.uint8(QUOTE)))
        is_quoted, is_stray = False, has_quoting and quotes % 2 == 1
        for at in range(len(line) if has_quoting and quotes else 0):
            if line[at] == QUOTE:
                # It opens or closes a cell, or is half of a doubled one.
                beside = at + 1 if is_quoted else at - 1
                is_stray |= 0 <= beside < len(line) and line[beside] != separator and line[beside] != QUOTE
                is_quoted = not is_quoted
            elif is_quoted and line[at] == separator:
                marks -= 1
        widths[number] = STRAY_QUOTE if is_stray else marks + 1

        at, spare[number] = len(line), 0
        while at:
            at -= 2 * (at > 1 and line[at - 1] == QUOTE and line[at - 2] == QUOTE)
            while at and line[at - 1] == SPACE != separator:
                at -= 1
            if not at or line[at - 1] != separator:
                break
            at -= 1
            spare[number] += 1
