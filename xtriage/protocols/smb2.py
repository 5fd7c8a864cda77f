"""SMB's framing over TCP, and the messages of SMB 2 and 3 (MS-SMB2). Offsets count from a message's header."""

from __future__ import annotations

import numpy as np

from xtriage.capture.octets import be32, mix, u8
from xtriage.kernels import kernel, subkernel
from xtriage.protocols import smb_operations as op
from xtriage.protocols.smb_status import BUFFER_OVERFLOW, PENDING

COMPRESSED, ENCRYPTED, VERSION_2, VERSION_1 = (int.from_bytes(bytes([first]) + b"SMB") for first in range(0xFC, 0x100))
FIRST_SERVICE, LAST_SERVICE = 0x81, 0x85  # NetBIOS asks for a session, grants or refuses it, and keeps it alive
NEGOTIATE, SESSION_SETUP, TREE_CONNECT, CREATE, CLOSE, READ, WRITE, IOCTL = 0, 1, 3, 5, 6, 8, 9, 11
QUERY_DIRECTORY, SET_INFO = 14, 17
HEADER, IS_RESPONSE, IS_RELATED = 64, 1, 4
PIPE_TRANSCEIVE = 0x11C017
FILE_INFO, RENAME, DISPOSITION, END_OF_FILE, DISPOSITION_EX = 1, 10, 13, 20, 64

# For a request and for a successful response: its kind, the fewest bytes that it can be read from, and the places of
# its handle and of its buffer's offset and size, with their widths.
_LAYOUTS = {
    NEGOTIATE: [(op.NOTHING, 64, 0, 0, 0, 0, 0), (op.NEGOTIATED, 70, 0, 0, 0, 0, 0)],
    SESSION_SETUP: [(op.TOKEN, 80, 0, 76, 2, 78, 2), (op.LOGIN_ANSWER, 64, 0, 0, 0, 0, 0)],
    TREE_CONNECT: [(op.CONNECT, 72, 0, 68, 2, 70, 2), (op.CONNECTED, 64, 0, 0, 0, 0, 0)],
    CREATE: [(op.OPEN, 112, 0, 108, 2, 110, 2), (op.OPENED, 64, 128, 0, 0, 0, 0)],
    CLOSE: [(op.CLOSE, 64, 72, 0, 0, 0, 0), (op.NOTHING, 64, 0, 0, 0, 0, 0)],
    READ: [(op.READ, 96, 80, 0, 0, 0, 0), (op.WAS_READ, 72, 0, 66, 1, 68, 4)],
    WRITE: [(op.WRITE, 96, 80, 66, 2, 68, 4), (op.ANSWER, 64, 0, 0, 0, 0, 0)],
    IOCTL: [(op.TRANSCEIVE, 96, 72, 88, 4, 92, 4), (op.TRANSCEIVED, 104, 0, 96, 4, 100, 4)],
    QUERY_DIRECTORY: [(op.BY_HANDLE, 64, 72, 0, 0, 0, 0), (op.ANSWER, 64, 0, 0, 0, 0, 0)],
    SET_INFO: [(op.BY_HANDLE, 96, 80, 72, 2, 68, 4), (op.ANSWER, 64, 0, 0, 0, 0, 0)],
}
LAYOUTS = np.array([_LAYOUTS.get(command, [(0,) * 7] * 2) for command in range(SET_INFO + 1)])
KIND, SHORTEST, HANDLE, START_AT, START_WIDTH, SIZE_AT, SIZE_WIDTH = range(7)

OPERATIONS, NAMES, NAME_BYTES, UNPARSED = range(4)
"""What `parse` counts."""


@kernel
def parse(
    chunks: np.ndarray,
    data: np.ndarray,
    contexts: np.ndarray,
    operations: np.ndarray,
    names: np.ndarray,
    counts: np.ndarray,
) -> None:
    """`contexts` has each flow's last session and tree. `names` gets each name as UTF-16, with a terminator."""
    for index in range(len(chunks)):
        at = np.int64(chunks[index]["at"])
        last, context = at + chunks[index]["size"], contexts[chunks[index]["flow"]]
        while at + 8 <= last:
            magic, start, stop = be32(data, at + 4), at + 4, at + 4 + (be32(data, at) & 0xFFFFFF)
            end = stop if stop < last else last
            is_smb = magic & 0xFCFFFFFF == COMPRESSED
            if not is_smb and not FIRST_SERVICE <= u8(data, at) <= LAST_SERVICE:
                break
            while is_smb and start + (HEADER if magic == VERSION_2 else 4) <= end:
                found, step = operations[counts[OPERATIONS]], np.int64(0)
                found["chunk"], found["flag"], found["name"], found["new_name"] = index, stop <= last, 0, 0
                if magic == VERSION_2:
                    step = _number(data, start + 20, np.int64(4), end)
                    message_end = start + step if 0 < step < end - start else end
                    if not _message(found, data, start, message_end, context, names, counts):
                        counts[UNPARSED] += stop <= last  # the last message of a chunk may just be cut short
                        step = np.int64(0)
                else:
                    found["kind"] = op.SMB1_MESSAGE if magic == VERSION_1 else op.OPAQUE
                    found["action"] = op.ENCRYPTED if magic == ENCRYPTED else op.COMPRESSED
                    found["start"], found["end"], found["size"] = start, end, stop - start
                counts[OPERATIONS] += found["kind"] != op.NOTHING
                start = start + step if step >= HEADER else end
            at = stop


@subkernel
def _number(data: np.ndarray, at: int, width: int, end: int) -> np.int64:
    """Little-endian, and without the bytes past `end`."""
    value, place = np.int64(0), at + width if at + width < end else end
    while place > at:
        place -= 1
        value = value << 8 | u8(data, place)
    return value


@subkernel
def _message(
    found: np.void, data: np.ndarray, at: int, end: int, context: np.void, names: np.ndarray, counts: np.ndarray
) -> bool:
    """False if it is too short."""
    two, four, eight = np.int64(2), np.int64(4), np.int64(8)  # numba would compile `_number` for each literal
    command, flags, status = _number(data, at + 12, two, end), u8(data, at + 16), _number(data, at + 8, four, end)
    found["kind"], is_response = op.NOTHING, flags & IS_RESPONSE
    if command > SET_INFO or (is_response and status == PENDING):
        return True
    layout = LAYOUTS[command, is_response]
    kind, is_long_enough = layout[KIND], end - at >= layout[SHORTEST]
    found["number"], found["status"] = _number(data, at + 24, eight, end), status
    found["session"], found["tree"] = _number(data, at + 40, eight, end), _number(data, at + 36, four, end)
    if not is_response:
        if not flags & IS_RELATED:
            context["session"], context["tree"] = found["session"], found["tree"]
        found["session"], found["tree"] = context["session"], context["tree"]
    is_refused = is_response and status != 0 and status != BUFFER_OVERFLOW and kind != op.LOGIN_ANSWER
    if is_refused or not is_long_enough:
        found["kind"] = op.ANSWER if kind >= op.ANSWER else op.NOTHING
        return is_refused

    place = at + layout[HANDLE]
    if layout[HANDLE]:
        found["handle"] = mix(_number(data, place, eight, end), _number(data, place + 8, eight, end))
    start = at + _number(data, at + layout[START_AT], layout[START_WIDTH], end)
    size = _number(data, at + layout[SIZE_AT], layout[SIZE_WIDTH], end)
    start, stop = start if start < end else end, start + size if start + size < end else end
    action, name_at, name_end = op.LISTS, start, stop
    if kind == op.READ or kind == op.WRITE:
        found["offset"] = _number(data, at + 72, eight, end)
    elif kind == op.OPEN:
        is_existing = _number(data, at + 100, four, end) == op.OPEN_EXISTING
        deletes = _number(data, at + 104, four, end) & op.DELETE_ON_CLOSE > 0
        action = op.OPEN_ACTIONS[np.int64(is_existing), np.int64(deletes)]
        found["handle"] = mix(np.int64(-1), np.int64(-1))  # what the rest of a compound request calls the file
    elif kind == op.OPENED:
        size = _number(data, at + 112, eight, end)
    elif kind == op.LOGIN_ANSWER:
        start, stop = at + 72, end
    elif kind == op.NEGOTIATED:
        size = 3 if u8(data, at + 69) == 3 else 2
    elif kind == op.TRANSCEIVE and _number(data, at + 68, four, end) != PIPE_TRANSCEIVE:
        kind = op.NOTHING
    elif kind == op.BY_HANDLE and command == SET_INFO:
        info = u8(data, at + 67) * (u8(data, at + 66) == FILE_INFO)
        if info == RENAME:
            action, name_at = op.RENAMES, start + 20
            name_end = name_at + _number(data, start + 16, four, stop)
        elif info == END_OF_FILE:
            kind, size = op.RESIZE, _number(data, start, eight, stop)
        elif (info == DISPOSITION or info == DISPOSITION_EX) and _number(data, start, two, stop) & 1:
            action = op.DELETES
        else:
            kind = op.NOTHING
    if kind == op.OPEN or kind == op.CONNECT or action == op.RENAMES:
        _add_name(data, name_at, name_end if name_end < stop else stop, names, counts)
        found["name"], found["new_name"] = (0, counts[NAMES]) if action == op.RENAMES else (counts[NAMES], 0)
    found["kind"], found["action"] = kind, op.CONNECTS if kind == op.CONNECT else action
    found["start"], found["end"], found["size"] = start, stop, size
    return True


@subkernel
def _add_name(data: np.ndarray, at: int, end: int, names: np.ndarray, counts: np.ndarray) -> None:
    used = counts[NAME_BYTES]
    while at < end:
        low, high = (u8(data, at), u8(data, at + 1)) if at + 1 < end else (0xFD, 0xFF)  # half a character
        if not low | high:
            break
        names[used], names[used + 1] = low, high
        at, used = at + 2, used + 2
    names[used] = names[used + 1] = 0
    counts[NAME_BYTES], counts[NAMES] = used + 2, counts[NAMES] + 1
