"""The files that SMB reads and writes. The scan's own reader is given whole messages, and says whose their data is."""

from __future__ import annotations

import heapq
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from xtriage.capture.conversations import Conversation
from xtriage.capture.reassembly_windows import CHUNK
from xtriage.capture.streams import Block, Store, Stream
from xtriage.protocols import smb_operations as op
from xtriage.protocols.events import Events
from xtriage.protocols.protocol import Output
from xtriage.protocols.smb import PROTOCOL, SMB, SmbReader
from xtriage.protocols.smb2 import FIRST_SERVICE, LAST_SERVICE
from xtriage.protocols.smb_files import UNKNOWN
from xtriage.protocols.transfers.transfer import FileReader, Transfer, content_of, doubted, last_part

BLOCK_BYTES = 4 << 20
RE_MESSAGE = re.compile(PROTOCOL.messages[0], re.DOTALL)


@dataclass
class Copy:
    """What was read from one open file, or written to it."""

    file: int
    is_write: bool
    flow: int
    time: int
    side: int
    size_then: int = UNKNOWN
    """The file's size when the last data went by."""
    end: int = 0
    blocks: list[tuple[int, Block]] = field(default_factory=list)


class SmbFiles(FileReader):
    """Messages are read in blocks, so a short conversation's files come with those of later ones."""

    name = "smb"

    def __init__(self, flows: pl.DataFrame, events: Events, store: Store, unparsed: Counter[str]) -> None:
        super().__init__(flows, events, store, unparsed)
        self._reader = SmbReader(Output())
        self._places: list[tuple[int, int, int, int, int]] = []
        self._data = bytearray()
        self._copies: dict[int, Copy] = {}

    def wanted(self) -> pl.DataFrame:
        return self.events[SMB].filter(pl.col("action") != "encrypted").select("flow")

    def read(self, conversation: Conversation) -> Iterator[Transfer]:
        has_filled = False
        for turn, side, start, stop in heapq.merge(_messages(conversation, 0), _messages(conversation, 1)):
            data = conversation.sides[side].read(start, stop)
            self._places.append((conversation.flow, conversation.turns[turn].time, side, len(self._data), len(data)))
            self._data += data
            if len(self._data) >= BLOCK_BYTES:
                has_filled = True
                self._read_block()
        return self.finish() if has_filled else iter(())

    def finish(self) -> Iterator[Transfer]:
        self._read_block()
        copies, self._copies = list(self._copies.values()), {}
        files = self._reader.state.files[[copy.file for copy in copies]]
        shares, paths = self._reader.names.gather(files["share"]), self._reader.paths(files["path"])
        for copy, file, share, path in zip(copies, files, shares, paths, strict=True):
            location, name = "\\".join(filter(None, (share, path))) or None, last_part(path or "")
            yield Transfer(copy.flow, copy.time, copy.side, self.name, name, location, _content(copy, file))
        self.unparsed[self.name] = self._reader.out.unparsed[self.name]
        self.store.release(self)

    def _read_block(self) -> None:
        if not self._places:
            return
        chunks, places, data = np.zeros(len(self._places), CHUNK), self._places, np.frombuffer(self._data, np.uint8)
        for name, column in zip(("flow", "time", "side", "at", "size"), np.array(places).T, strict=True):
            chunks[name] = column
        self._places, self._data = [], bytearray()
        for operations in self._reader.operations(chunks, data):
            moved = operations[(operations["use"] >= op.MOVED) & (operations["size"] > 0)]
            files = self._reader.state.files[moved["file"]]
            for each in map(op.Operation._make, moved[files["on_disk"] | (files["share"] == 0)].tolist()):
                if each.row not in self._copies:
                    self._copies[each.row] = Copy(each.file, each.kind == op.WRITE, *places[each.chunk][:3])
                copy, offset = self._copies[each.row], each.offset % 2**64
                copy.blocks.append((offset, self.store.keep(data[each.start : each.end].tobytes(), self)))
                copy.size_then, copy.end = each.file_size, max(copy.end, offset + each.size)


def _messages(conversation: Conversation, side: int) -> Iterator[tuple[int, int, int, int]]:
    """Each with the turn that it started in, which orders requests and responses."""
    stream = conversation.sides[side]
    at: int | None = 0
    while at is not None and at < stream.end:
        head = stream.read(at, at + 8)
        stop = at + 4 + int.from_bytes(head[1:4])
        if RE_MESSAGE.match(head):
            yield conversation.turn_at(side, at), side, at, stop
            at = stop
        elif len(head) >= 4 and FIRST_SERVICE <= head[0] <= LAST_SERVICE and head[1:3] == b"\0\0":
            at = stop
        else:
            at = stream.find(RE_MESSAGE, at + 1)


def _content(copy: Copy, file: np.void) -> Iterator[bytes]:
    stream, size = Stream(), int(file["size"])
    for offset, block in reversed(copy.blocks) if copy.is_write else copy.blocks:
        stream.put(offset, block)
    # Windows may write whole pages, and then set the size.
    end = size if size not in (UNKNOWN, copy.size_then) else max(copy.end, size)
    doubt = None
    if not file["path"] or (size == UNKNOWN and not copy.is_write):
        doubt = "its opening, which would give its size, was not seen"
    elif copy.is_write and not file["closed"] and size != end:
        doubt = "it was not seen to be closed"
    return doubted(content_of(stream, 0, end), doubt)
