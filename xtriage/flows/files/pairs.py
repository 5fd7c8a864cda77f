"""Lines of key=value, as Fortinet writes them: apart by spaces or commas, and perhaps each pair a quoted cell."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from xtriage.kernels import kernel, subkernel

TAB, NEWLINE, SPACE, QUOTE, COMMA, EQUALS, ANGLE, BACKSLASH = b'\t\n ",=>\\'
LONGEST_VALUE, KEY_BITS = 64, (1 << 55) - 1
ENDS_KEY, ENDS_QUOTED, ENDS_BARE = 1, 2, 4
CLASSES = np.zeros(256, np.uint8)
"""One look-up a byte is faster than several comparisons."""
CLASSES[[NEWLINE, SPACE, QUOTE, COMMA, EQUALS, ANGLE]] |= ENDS_KEY
CLASSES[[NEWLINE, QUOTE, BACKSLASH]] |= ENDS_QUOTED
CLASSES[[NEWLINE, QUOTE, BACKSLASH, SPACE, COMMA]] |= ENDS_BARE
PRINTED = np.array([byte if SPACE <= byte < 127 else SPACE for byte in range(256)], np.uint8)


def as_tab_separated(block: bytes, keys: Sequence[str]) -> bytes:
    """A row for each line, with a cell for each key. What a quoted value holds is never taken for a key."""
    hashes = np.zeros(len(keys), np.int64)
    for place, key in enumerate(keys):
        for byte in key.encode():
            hashes[place] = (int(hashes[place]) * 131 + byte) & KEY_BITS
    text = np.frombuffer(block + b"\n" * (not block.endswith(b"\n")), np.uint8)
    rows = np.empty(len(text) + np.count_nonzero(text == NEWLINE) * len(keys), np.uint8)
    return rows[: _write_rows(text, hashes, np.zeros((len(keys), 2), np.int64), rows)].tobytes()


@kernel
def _write_rows(text: np.ndarray, hashes: np.ndarray, spans: np.ndarray, rows: np.ndarray) -> int:
    at, written, quotes = 0, 0, 1
    while at < len(text):
        key = 0
        while not CLASSES[text[np.uint64(at)]] & ENDS_KEY:
            key, at = key * 131 + text[np.uint64(at)], at + 1
        byte, at = text[at], at + 1
        if byte == EQUALS:
            # In a cell that is quoted whole, the value's own quotes are doubled.
            is_quoted = text[at] == QUOTE and (quotes == 1 or text[at + 1] == QUOTE)
            start = at + quotes * is_quoted
            at = _value_end(text, start, ENDS_QUOTED if is_quoted else ENDS_BARE)
            for place in range(len(hashes)):
                if hashes[place] == key & KEY_BITS and spans[place, 0] == 0:
                    spans[place, 0], spans[place, 1] = start, min(at, start + LONGEST_VALUE)
                    break
        elif byte == NEWLINE:
            for place in range(len(hashes)):
                for source in range(spans[place, 0], spans[place, 1]):
                    rows[np.uint64(written)] = PRINTED[text[np.uint64(source)]]
                    written += 1
                rows[written] = TAB
                written += 1
                spans[place, 0] = spans[place, 1] = 0
            rows[written - 1] = NEWLINE
        quotes = 1 + (byte == QUOTE)
    return written


@subkernel
def _value_end(text: np.ndarray, at: int, ends: int) -> int:
    while True:
        while not CLASSES[text[np.uint64(at)]] & ends:
            at += 1
        if text[at] != BACKSLASH:
            return at
        at += 1 + (text[at + 1] != NEWLINE)
