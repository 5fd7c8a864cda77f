"""The shape of what an unknown protocol says first. Its bytes are not kept, as they may hold a password."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from xtriage.capture.reassembly import UNKNOWN_DATAGRAM_BYTES
from xtriage.capture.reassembly_windows import TURN_BYTES
from xtriage.protocols.events import IN_FLOW, EventKind, Events
from xtriage.protocols.file_types import JUDGED_BYTES, file_types, shapes
from xtriage.protocols.payload_contents import CODE, STAGE, clues, content, openings
from xtriage.protocols.protocol import Output, Reader

PAYLOADS = EventKind(
    "payloads",
    {
        **IN_FLOW,  # a row for the first turn of each side, and for the next three if they have a `content`
        "turn": pl.UInt8,  # of its side, from 1
        "from_client": pl.Boolean,  # from the flow's initiator
        "size": pl.UInt32,  # of the turn or datagram, on the wire
        "content": pl.String,  # a category of `payload_contents`, or null; TCP only
        "file_type": pl.String,
        "entropy": pl.Float32,  # bits a byte, of the bytes read
        "printable_share": pl.Float32,
        "zero_share": pl.Float32,
        "length_prefixed": pl.Boolean,  # a number in its first bytes gives its size
        "sampled": pl.UInt16,  # bytes read; entropy cannot pass their logarithm
    },
)

OUTLASTS_RECOGNITION = pl.col("content").is_in([STAGE, CODE]).fill_null(False)
"""Code that is sent to be run may go on to speak TLS on the same connection."""
PREFIX_BYTES = 8
WAITING_TURNS = 100_000


class PayloadReader(Reader):
    """It is given the first turns of the flows that no protocol has recognised so far."""

    def __init__(self, out: Output) -> None:
        super().__init__(out)
        self._frames: list[pl.DataFrame] = []
        self._waiting: list[pl.DataFrame] = []

    def read(self, chunks: np.ndarray, data: np.ndarray) -> None:
        starts = np.column_stack([chunks["at"], chunks["at"] + np.minimum(chunks["size"], JUDGED_BYTES)])
        found = clues(data, starts, np.minimum(chunks["length"], 0xFFFFFFFF)) * chunks["is_tcp"]
        kept = (chunks["turn"] == 1) | (found > 0)
        chunks, starts, found = chunks.compress(kept), starts.compress(kept, axis=0), found[kept]
        sampled = np.minimum(chunks["size"], np.where(chunks["is_tcp"], TURN_BYTES, UNKNOWN_DATAGRAM_BYTES))
        spans = np.column_stack([chunks["at"], chunks["at"] + sampled])
        shape = shapes(data, spans)
        columns: dict[str, Any] = {
            **{name: chunks[name] for name in ("time", "flow", "side", "turn")},
            **{name: shape[name] for name in ("entropy", "printable_share", "zero_share")},
            "size": np.minimum(chunks["length"], 0xFFFFFFFF),
            "sampled": sampled,
            "file_type": file_types(data, spans),
            "length_prefixed": _length_prefixed(data, chunks),
        }
        frame, has_clue = pl.DataFrame(columns), found > 0
        self._frames.append(frame.filter(~has_clue).with_columns(content=pl.lit(None, pl.String)))
        if has_clue.any():
            self._waiting.append(frame.filter(has_clue).hstack(openings(data, starts[has_clue], found[has_clue])))
        if sum(map(len, self._waiting)) > WAITING_TURNS:
            self._name_contents()

    def _name_contents(self) -> None:
        """For many turns at once, as the patterns take long to compile."""
        if self._waiting and len(turns := pl.concat(self._waiting)):
            turns = turns.with_columns(content()).drop("text", "masked")
            self._frames.append(turns.filter((pl.col("turn") == 1) | pl.col("content").is_not_null()))
        self._waiting = []

    def tables(self) -> Events:
        self._name_contents()
        return {PAYLOADS: pl.concat(self._frames)} if self._frames else {}


def _length_prefixed(data: np.ndarray, chunks: np.ndarray) -> np.ndarray:
    """Whether a 16 or 32-bit number at the start, in either byte order, is the size less a header of up to 8 bytes."""
    first = data.take(chunks["at"][:, None] + np.arange(PREFIX_BYTES), mode="clip")
    found = np.zeros(len(chunks), bool)
    for at, width in ((0, 2), (2, 2), (0, 4), (1, 4), (4, 4)):
        field = np.ascontiguousarray(first[:, at : at + width])
        for order in "<>":
            number = field.view(f"{order}u{width}")[:, 0]
            header = chunks["length"] - number
            found |= (header >= 0) & (header <= PREFIX_BYTES) & (number >= 4) & (chunks["size"] >= at + width)
    return found
