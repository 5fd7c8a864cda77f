"""What an SMB message asks or answers, in terms that all versions share."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

NOTHING, SMB1_MESSAGE, TOKEN, LOGIN_ANSWER = range(4)
"""Python reads these first. A login that is accepted becomes LOGGED_IN."""
LOGGED_IN, NEGOTIATED, OPAQUE, CLOSE = range(4, 8)
CONNECT, OPEN, BY_PATH = range(8, 11)
"""Requests that hold a name."""
BY_HANDLE, READ, WRITE, TRANSCEIVE, RESIZE = range(11, 16)
"""Requests on an open file."""
ANSWER, CONNECTED, OPENED, WAS_READ, TRANSCEIVED = range(16, 21)

ACTIONS = (
    "read", "write", "list", "connect", "open", "create", "delete", "rename", "encrypted", "compressed",
    "invalid transaction",
)  # fmt: skip
READS, WRITES, LISTS, CONNECTS, OPENS, CREATES, DELETES, RENAMES, ENCRYPTED, COMPRESSED, INVALID = range(len(ACTIONS))
"""An open file has one row for each of the first three."""

OPEN_EXISTING = 1  # the one disposition that can neither create nor empty a file
DELETE_ON_CLOSE = 0x1000
OPEN_ACTIONS = np.array([[CREATES, CREATES], [OPENS, DELETES]])
"""By whether it has that disposition, and that option."""

UNUSED, FOR_PIPE, MOVED, MOVED_FIRST = range(4)
"""What became of an operation's data. MOVED_FIRST is the start of a file, which tells its type."""


class Operation(NamedTuple):
    kind: int
    chunk: int
    session: int
    tree: int
    number: int
    """The same in a request and its response."""
    status: int
    action: int = 0
    handle: int = 0
    offset: int = 0
    size: int = 0
    start: int = 0
    end: int = 0
    """Of its data in the block, as far as it was read."""
    name: int = 0
    new_name: int = 0
    """Positions in the reader's names, of which the first is null."""
    flag: int = 0
    """For CONNECT, that the share holds pipes. Otherwise, that the message was read whole."""
    use: int = UNUSED
    row: int = 0
    file: int = 0
    file_size: int = 0
    """Tracking fills in these last four."""


_WIDE = ("session", "tree", "number", "status", "handle", "offset", "size", "file_size")
OPERATION = np.dtype([(name, "i8" if name in _WIDE else "i4") for name in Operation._fields], align=True)
