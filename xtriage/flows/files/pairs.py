"""Lines of key=value, as Fortinet writes them: apart by spaces or commas, and perhaps each pair a quoted cell."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from xtriage.kernels import kernel

TAB, NEWLINE, SPACE, QUOTE, COMMA, EQUALS, ANGLE, BACKSLASH = b'\t\n ",=>\\'
LONGEST_VALUE, KEY_BITS = 64, (1 << 55) - 1


def as_tab_separated(block: bytes, keys: Sequence[str]) -> bytes:
    """A row for each line, with a cell for each key. What a quoted value holds is never taken for a key."""
    hashes = np.zeros(len(keys), np.int64)
    for place, key in enumerate(keys):
        for byte in key.encode():
            hashes[place] = (int(hashes[place]) * 131 + byte) & KEY_BITS
    text = np.frombuffer(block + b"\n" * (not block.endswith(b"\n")), np.uint8)
    rows = np.empty(len(text) + (block.count(b"\n") + 1) * len(keys), np.uint8)
    return rows[: _write_rows(text, hashes, np.zeros((len(keys), 2), np.int64), rows)].tobytes()


@kernel
def _write_rows(text: np.ndarray, hashes: np.ndarray, spans: np.ndarray, rows: np.ndarray) -> int:
    at, written, key, quotes = 0, 0, 0, 1
    while at < len(text):
        byte = text[at]
        at += 1
        if byte == EQUALS:
            # In a cell that is quoted whole, the value's own quotes are doubled.
            is_quoted = text[at] == QUOTE and (quotes == 1 or text[at + 1] == QUOTE)
            start = at = at + quotes * is_quoted
            while text[at] != NEWLINE and text[at] != QUOTE and (is_quoted or SPACE != text[at] != COMMA):
                at += 1 + (text[at] == BACKSLASH and text[at + 1] != NEWLINE)
            for place in range(len(hashes)):
                if hashes[place] == key and spans[place, 0] == 0:
                    spans[place, 0], spans[place, 1] = start, min(at, start + LONGEST_VALUE)
                    break
        elif byte == NEWLINE:
            for place in range(len(hashes)):
                for source in range(spans[place, 0], spans[place, 1]):
                    rows[written] = text[source] if SPACE <= text[source] < 127 else SPACE
                    written += 1
                rows[written] = TAB
                written += 1
                spans[place, 0] = spans[place, 1] = 0
            rows[written - 1] = NEWLINE
            key, quotes = 0, 1
        elif byte == SPACE or byte == COMMA or byte == ANGLE:
            key, quotes = 0, 1
        elif byte == QUOTE:
            key, quotes = 0, 2
        else:
            key = (key * 131 + byte) & KEY_BITS
    return written
