"""SMB 1 to 3 over TCP, with or without a NetBIOS session.

Messages become operations, and one kernel follows those. Python reads what is rare: SMB 1, logins and RPC.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np
import polars as pl

from xtriage.capture.reassembly_openings import opening_table
from xtriage.protocols import rpc, smb2
from xtriage.protocols import smb_operations as op
from xtriage.protocols.columns import grown, where
from xtriage.protocols.events import Events
from xtriage.protocols.file_types import file_types
from xtriage.protocols.hosts import NAMES
from xtriage.protocols.logins import LOGINS, wide_texts
from xtriage.protocols.protocol import PLACE_FIELDS, Chunk, Output, Protocol, Reader
from xtriage.protocols.smb1 import Smb1
from xtriage.protocols.smb_files import FILE, FILES, ROW, ROWS, SMB, UNKNOWN, Tracked, track
from xtriage.protocols.smb_logins import Logins, Names
from xtriage.protocols.smb_lookup import new_lookup, with_room
from xtriage.protocols.smb_status import status_name

__all__ = ["PROTOCOL", "SMB"]

CONTEXT = np.dtype([("session", "i8"), ("tree", "i8")])
SHORTEST_MESSAGE = 8


class SmbReader(Reader):
    def __init__(self, out: Output) -> None:
        super().__init__(out)
        self.names = Names()
        self.state = Tracked(np.zeros(1, ROW), np.zeros(1, FILE), np.zeros(2, np.int64), _rpc_opening())
        self._lookup, self._contexts = new_lookup(), np.zeros(0, CONTEXT)
        self._operations = np.empty(0, op.OPERATION)
        self._logins, self._first = Logins(out, self.names), Smb1(Logins(out, self.names), self.names)
        self._pipes: dict[int, rpc.Association] = {}
        self._types: list[pl.DataFrame] = []

    def read(self, chunks: np.ndarray, data: np.ndarray) -> None:
        self.out.recognised.append(chunks["flow"])
        for operations in self.operations(chunks, data):
            self._in_python(operations[operations["use"] == op.FOR_PIPE], chunks, data, self._to_pipe)
            if len(firsts := np.flatnonzero(operations["use"] == op.MOVED_FIRST)):
                types = file_types(data, np.column_stack([operations[edge][firsts] for edge in ("start", "end")]))
                self._types.append(pl.DataFrame({"row": operations["row"][firsts], "type": types}))

    def operations(self, chunks: np.ndarray, data: np.ndarray) -> Iterator[np.ndarray]:
        """Those of SMB 1 and those of SMB 2, each tied to its file."""
        second, first = self._parsed(chunks, data), list[op.Operation]()
        kinds = second["kind"]
        self._in_python(second[kinds == op.SMB1_MESSAGE], chunks, data, partial(self._first.read, first))
        logins, accepted = (kinds == op.TOKEN) | (kinds == op.LOGIN_ANSWER), dict[int, int]()
        second["row"][logins] = np.flatnonzero(logins)
        self._in_python(second[logins], chunks, data, partial(self._log_in, accepted))
        kinds[list(accepted)], second["name"][list(accepted)] = op.LOGGED_IN, list(accepted.values())
        for family, operations in enumerate((np.array(first, op.OPERATION), second), 1):
            if len(operations):
                self._track(operations, chunks, data, family)
                yield operations

    def _parsed(self, chunks: np.ndarray, data: np.ndarray) -> np.ndarray:
        size = int(chunks["size"].sum())
        if size // SHORTEST_MESSAGE >= len(self._operations):
            self._operations = np.empty(2 * size // SHORTEST_MESSAGE + 1, op.OPERATION)
        names, counts = np.empty(2 * size, np.uint8), np.array([0, len(self.names) - 1, 0, 0])
        smb2.parse(chunks, data, grown(self._contexts, chunks["flow"]), self._operations, names, counts)
        self.out.unparsed["smb"] += int(counts[smb2.UNPARSED])
        self.names.extend(wide_texts(names[: counts[smb2.NAME_BYTES]].tobytes()))
        return self._operations[: counts[smb2.OPERATIONS]]

    def _track(self, operations: np.ndarray, chunks: np.ndarray, data: np.ndarray, family: int) -> None:
        if len(connects := np.flatnonzero(operations["kind"] == op.CONNECT)):
            shares = self.names.gather(operations["name"][connects])
            operations["flag"][connects] = shares.str.to_uppercase().str.ends_with("IPC$") | (shares == "")
            operations["name"][connects[(shares == "").to_numpy()]] = 0  # it was not captured
        for records, count in ((self.state.rows, ROWS), (self.state.files, FILES)):
            grown(records, self.state.counts[count, None] + len(operations))
        self._lookup = with_room(self._lookup, 2 * len(operations))
        track(operations, chunks, data, family, self.state, self._lookup)

    def _in_python(
        self, operations: np.ndarray, chunks: np.ndarray, data: np.ndarray, read: Callable[[Chunk, op.Operation], None]
    ) -> None:
        """`read` is given each operation, with its data as a chunk."""
        view = data.data
        places = chunks[PLACE_FIELDS][operations["chunk"]].tolist()
        for place, operation in zip(places, map(op.Operation._make, operations.tolist()), strict=True):
            try:
                read(Chunk._make((*place, view[operation.start : operation.end].tobytes())), operation)
            except (struct.error, IndexError):
                self.out.unparsed["smb"] += operation.flag  # or else it may just be cut short
            except Exception:  # whatever bad bytes cause
                self.out.unparsed["smb"] += 1

    def _log_in(self, accepted: dict[int, int], chunk: Chunk, operation: op.Operation) -> None:
        self._logins.of(chunk).read(chunk, chunk.data)
        if operation.kind == op.LOGIN_ANSWER and (user := self._logins.answer(chunk, operation.status)) is not None:
            accepted[operation.row] = user

    def _to_pipe(self, chunk: Chunk, operation: op.Operation) -> None:
        if operation.file not in self._pipes:
            file = self.state.files[operation.file]
            path, user = self.names[file["path"]], self.names[file["user"]]
            self._pipes[operation.file] = rpc.Association(self.out, path and path.lstrip("\\"), user)
        self._pipes[operation.file].read(chunk, chunk.data)

    def paths(self, names: np.ndarray) -> pl.Series:
        return self.names.gather(names).str.strip_chars_start("\\")

    def tables(self) -> Events:
        if not len(rows := self.state.rows[1 : self.state.counts[ROWS] + 1]):
            return {}
        files, actions = self.state.files, rows["action"]
        statuses = pl.Series(rows["status"])
        results = {code: status_name(code) for code in statuses.unique() if code != UNKNOWN}
        types = pl.repeat(None, len(rows), dtype=pl.String, eager=True)
        if self._types:
            typed = pl.concat(self._types).sort("row")
            types = typed["type"].gather(where(rows["is_typed"], np.cumsum(rows["is_typed"]) - 1))
        columns = {
            "time": rows["time"],
            "flow": rows["flow"],
            "action": pl.Series(op.ACTIONS).gather(actions),
            "share": self.names.gather(files["share"][rows["file"]]),
            "path": self.paths(files["path"][rows["file"]]),
            "result": statuses.replace_strict(results, default=None, return_dtype=pl.String),
            "user": self.names.gather(files["user"][rows["file"]]),
            "bytes": where(np.isin(actions, (op.READS, op.WRITES, op.ENCRYPTED, op.COMPRESSED)), rows["bytes"]),
            "file_type": types,
            "new_path": self.paths(rows["new_path"]),
            "version": rows["version"],
        }
        return {SMB: pl.DataFrame(columns)}


@cache
def _rpc_opening() -> np.ndarray:
    return opening_table([rpc.OPENING])


PROTOCOL = Protocol(
    "smb",
    (SMB, rpc.RPC, LOGINS, NAMES),
    reader=SmbReader,
    tcp=(rb"\x81\x00\x00.\x20[A-P][A-P]",),
    messages=(rb"\x00...[\xfc-\xff]SMB",),
)
