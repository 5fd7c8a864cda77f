"""What SMB 1 and SMB 2 have in common: sessions, shares and open files, and the events that they give."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import polars as pl

from xtriage.capture.octets import mix
from xtriage.capture.reassembly_openings import matching
from xtriage.kernels import kernel, subkernel
from xtriage.protocols import smb_operations as op
from xtriage.protocols.events import IN_FLOW, EventKind
from xtriage.protocols.smb_lookup import SEED, Lookup, find, key_of, put, remove
from xtriage.protocols.smb_status import BUFFER_OVERFLOW

SMB = EventKind(
    "smb",
    IN_FLOW
    | {
        # connect, open, create, read, write, delete, rename, list, encrypted, compressed or invalid transaction
        "action": pl.String,
        "share": pl.String,  # as \\server\share
        "path": pl.String,  # within the share, with no leading backslash
        "result": pl.String,  # success, or the name of an NT status; null if no answer was seen
        "user": pl.String,
        "bytes": pl.Int64,  # read or written while the file was open
        "file_type": pl.String,  # by the content at offset 0
        "new_path": pl.String,  # of a rename
        "version": pl.UInt8,
    },
)

MOST_WAITING = 65_521
"""Of one connection. An unanswered request gives way to one whose number is greater by a multiple of this."""
UNKNOWN, LARGEST_FILE = -1, (1 << 62) - 1
USER, SHARE, HANDLE, REQUEST, VERSION, OPAQUE = np.arange(6)
"""What a connection looks up. They are numpy's, as numba would compile a function for each literal."""
ROWS, FILES = range(2)

ROW = np.dtype(
    [
        ("time", "i8"),
        ("bytes", "i8"),
        ("status", "i8"),  # or UNKNOWN
        ("flow", "i4"),
        ("file", "i4"),
        ("new_path", "i4"),
        ("action", "u1"),
        ("version", "u1"),
        ("is_typed", "?"),
    ],
    align=True,
)
FILE = np.dtype(
    [
        ("size", "i8"),  # as it was opened, or as the client then set it; or UNKNOWN
        ("share", "i4"),
        ("path", "i4"),  # 0 if it was opened before the capture began
        ("user", "i4"),
        ("rows", "i4", 3),  # of all its reads, writes and listings
        ("on_disk", "?"),  # its share is known, and holds no pipes
        ("is_rpc", "?"),
        ("closed", "?"),
    ],
    align=True,
)


class Tracked(NamedTuple):
    """Row 0 and file 0 stand for none."""

    rows: np.ndarray
    files: np.ndarray
    counts: np.ndarray
    rpc_opening: np.ndarray


@kernel
def track(
    operations: np.ndarray, chunks: np.ndarray, data: np.ndarray, family: int, state: Tracked, lookup: Lookup
) -> None:
    """`family` is 1 or 2. Each operation adds at most one row, one file and two entries."""
    for index in range(len(operations)):
        operation, chunk = operations[index], chunks[operations[index]["chunk"]]
        kind, connection = operation["kind"], mix(lookup.counts[SEED] + family, np.int64(chunk["flow"]))
        operation["use"] = operation["row"] = operation["file"] = 0
        if kind == op.LOGGED_IN:
            put(lookup, key_of(connection, USER, operation["session"]))["value"] = operation["name"]
        elif kind == op.NEGOTIATED:
            put(lookup, key_of(connection, VERSION, family))["value"] = operation["size"]
        elif kind == op.CLOSE:
            held = find(lookup, key_of(connection, HANDLE, operation["handle"]))
            if held:
                remove(lookup, held)
                state.files[lookup.entries[held]["value"]]["closed"] = True
        elif kind == op.OPAQUE:
            key = key_of(connection, OPAQUE, np.int64(operation["action"]))
            if not find(lookup, key):
                put(lookup, key)["value"] = _add_row(state, operation, chunk, np.int64(3))
            state.rows[lookup.entries[find(lookup, key)]["value"]]["bytes"] += operation["size"]
        elif kind >= op.CONNECT:
            request = key_of(connection, REQUEST, operation["number"] % MOST_WAITING)
            if kind < op.ANSWER:
                _request(operation, connection, state, lookup)
            elif not _response(operation, request, connection, state, lookup):
                continue
            version = lookup.entries[find(lookup, key_of(connection, VERSION, family))]["value"] or family
            if _apply(operation, chunk, data, version, state) and kind < op.ANSWER:
                waiting = put(lookup, request)
                waiting["number"], waiting["offset"] = operation["number"], operation["offset"]
                waiting["value"], waiting["row"] = operation["file"], operation["row"]


@subkernel
def _request(operation: np.void, connection: int, state: Tracked, lookup: Lookup) -> None:
    """Find its file, or make one."""
    kind, entries, handle = operation["kind"], lookup.entries, key_of(connection, HANDLE, operation["handle"])
    if kind >= op.BY_HANDLE:
        operation["file"] = entries[find(lookup, handle)]["value"]
    if operation["file"]:
        return
    operation["file"] = state.counts[FILES] = state.counts[FILES] + 1
    file = state.files[operation["file"]]
    file["user"] = entries[find(lookup, key_of(connection, USER, operation["session"]))]["value"]
    file["size"] = UNKNOWN
    if kind == op.CONNECT:
        file["share"], file["on_disk"] = operation["name"], not operation["flag"]
        return
    tree = state.files[entries[find(lookup, key_of(connection, SHARE, operation["tree"]))]["value"]]
    file["share"], file["on_disk"], file["path"] = tree["share"], tree["on_disk"], operation["name"]
    if kind != op.BY_PATH:
        put(lookup, handle)["value"] = operation["file"]


@subkernel
def _response(operation: np.void, request: int, connection: int, state: Tracked, lookup: Lookup) -> bool:
    """Conclude its request, and take that one's file and offset. False unless it succeeded."""
    place = find(lookup, request)
    asked, kind = lookup.entries[place], operation["kind"]
    if not place or asked["number"] != operation["number"]:
        return False
    remove(lookup, place)
    operation["file"], operation["offset"] = asked["value"], asked["offset"]
    row, status = state.rows[asked["row"]], 0 if operation["status"] == BUFFER_OVERFLOW else operation["status"]
    if row["status"]:  # reading on to the end of a file does not undo the success of the reads before
        row["status"] = status
    if status:
        return False
    # A compound request closes its file before the handle is known.
    if kind == op.CONNECTED or (kind == op.OPENED and not state.files[operation["file"]]["closed"]):
        subject, value = (SHARE, operation["tree"]) if kind == op.CONNECTED else (HANDLE, operation["handle"])
        put(lookup, key_of(connection, subject, value))["value"] = operation["file"]
    return True


@subkernel
def _apply(operation: np.void, chunk: np.void, data: np.ndarray, version: int, state: Tracked) -> bool:
    """Change the file and its rows. Gives whether an answer would add anything."""
    kind, file = operation["kind"], state.files[operation["file"]]
    start, size = np.int64(operation["start"]), np.int64(operation["end"] - operation["start"])
    moves = kind == op.WRITE or kind == op.WAS_READ
    if moves or kind == op.TRANSCEIVE or kind == op.TRANSCEIVED:
        if not file["is_rpc"] and not file["on_disk"]:
            file["is_rpc"] = matching(state.rpc_opening, data, start, size, np.int64(-1)) != 0
        operation["use"] = op.FOR_PIPE if file["is_rpc"] else op.MOVED if moves else op.UNUSED
    if kind == op.OPENED or kind == op.RESIZE:
        file["size"] = operation["size"] & LARGEST_FILE
    operation["file_size"] = file["size"]
    if moves or kind == op.READ:
        if file["is_rpc"]:
            return True
        operation["action"] = op.WRITES if kind == op.WRITE else op.READS
    elif kind > op.BY_HANDLE:
        return kind == op.TRANSCEIVE
    is_shared = operation["action"] <= op.LISTS
    earlier = file["rows"][operation["action"]] if is_shared else 0
    operation["row"] = earlier if earlier else _add_row(state, operation, chunk, version)
    if is_shared:
        file["rows"][operation["action"]] = operation["row"]
    if moves:
        row = state.rows[operation["row"]]
        row["bytes"] += operation["size"]
        if size > 0 and not operation["offset"] and not row["is_typed"]:
            row["is_typed"], operation["use"] = True, op.MOVED_FIRST
    return not (earlier and operation["action"] == op.LISTS)


@subkernel
def _add_row(state: Tracked, operation: np.void, chunk: np.void, version: int) -> np.int64:
    number = state.counts[ROWS] = state.counts[ROWS] + 1
    row = state.rows[number]
    row["time"], row["flow"], row["status"], row["version"] = chunk["time"], chunk["flow"], UNKNOWN, version
    row["file"], row["action"], row["new_path"] = operation["file"], operation["action"], operation["new_name"]
    return np.int64(number)
