"""SMB 1 (MS-CIFS and MS-SMB). Offsets count from the start of a message's header."""

from __future__ import annotations

from struct import Struct, unpack_from
from typing import NamedTuple

from xtriage.protocols import smb_operations as op
from xtriage.protocols.logins import windows_text
from xtriage.protocols.protocol import Chunk
from xtriage.protocols.smb_logins import Logins, Names

MAKE_DIRECTORY, DELETE_DIRECTORY, CLOSE, DELETE, RENAME, WRITE, TRANSACTION = 0, 1, 4, 6, 7, 0x0B, 0x25
OPEN_X, READ_X, WRITE_X, TRANSACTION2, SESSION_SETUP_X, TREE_CONNECT_X = 0x2D, 0x2E, 0x2F, 0x32, 0x73, 0x75
NT_CREATE_X, TRANSACTION2_SECONDARY, NT_TRANSACT = 0xA2, 0x33, 0xA0
CHAINING = {OPEN_X, READ_X, WRITE_X, SESSION_SETUP_X, TREE_CONNECT_X, NT_CREATE_X}
BY_PATH = {MAKE_DIRECTORY: op.CREATES, DELETE_DIRECTORY: op.DELETES, DELETE: op.DELETES, RENAME: op.RENAMES}
ANSWERED = {*CHAINING, *BY_PATH, WRITE, TRANSACTION, TRANSACTION2, TRANSACTION2_SECONDARY}
TRANSACT_PIPE, FIND_FIRST, NEVER_IMPLEMENTED = 0x26, 1, 0x0E
IS_RESPONSE, IS_UNICODE = 0x80, 0x8000
CREATE_OR_EMPTY = 0x12  # bits of OPEN_X's mode

_header = Struct("<4xBIBH12xHHHH").unpack_from
Fields = dict[str, int]
"""Of an operation, besides those that the header gives."""


class Command(NamedTuple):
    """One of a message's chained commands."""

    code: int
    message: bytes
    words: bytes
    """Its parameters."""
    start: int
    """Where its data starts."""
    wide: bool
    at: int
    """Where the message starts in its block."""

    def word(self, index: int, count: int = 1) -> int:
        """Zero if the command has no such parameter."""
        return int.from_bytes(self.words[2 * index : 2 * (index + count)], "little")

    def span(self, start: int, size: int) -> Fields:
        end = len(self.message)
        return {"start": self.at + min(start, end), "end": self.at + min(start + size, end), "size": size}

    def text(self, at: int) -> tuple[str, int]:
        """A terminated string, and where it ends. Unicode is aligned."""
        message = self.message
        if not self.wide:
            end = message.find(b"\0", at)
            return windows_text(message[at:]), end + 1 or len(message)
        end = at = at + at % 2
        while message[end : end + 2].strip(b"\0"):
            end += 2
        return windows_text(message[at:end], wide=True), end + 2


class Smb1:
    """Reads every connection."""

    def __init__(self, logins: Logins, names: Names) -> None:
        self.logins, self.names = logins, names
        self.transactions: dict[int, int] = {}
        """The command that began a flow's last transaction, which only its own kind of secondary may continue."""

    def read(self, found: list[op.Operation], chunk: Chunk, place: op.Operation) -> None:
        data, at = chunk.data, 32
        code, status, flags, more_flags, tree, process, session, number = _header(data)
        while at < len(data):
            start = at + 3 + 2 * data[at]
            command = Command(code, data, data[at + 1 : start - 2], start, more_flags >= IS_UNICODE, place.start)
            if fields := self.response(chunk, command, status) if flags & IS_RESPONSE else self.request(chunk, command):
                header = place.chunk, session, tree, (code << 16 | process) << 16 | number, status
                found.append(op.Operation(fields.pop("kind"), *header, flag=place.flag, **fields))
            if code not in CHAINING or command.word(1) <= at or command.words[0] == 0xFF:
                return
            code, at = command.words[0], command.word(1)

    def named(self, kind: int, action: int, command: Command, at: int) -> Fields:
        return {"kind": kind, "action": action, "name": self.names.add(command.text(at)[0])}

    def request(self, chunk: Chunk, command: Command) -> Fields | None:
        code, word, span = command.code, command.word, command.span
        if code in (TRANSACTION, TRANSACTION2, NT_TRANSACT):
            self.transactions[chunk.flow] = code
        is_mixed = code == TRANSACTION2_SECONDARY and self.transactions.get(chunk.flow) == NT_TRANSACT
        if is_mixed or (code == TRANSACTION2 and word(14) == NEVER_IMPLEMENTED):
            del self.transactions[chunk.flow]
            return {"kind": op.BY_PATH, "action": op.INVALID}
        if code == WRITE_X:
            data = span(word(11), word(9) << 16 | word(10))
            return {"kind": op.WRITE, "handle": word(2), "offset": _offset(word(3, 2), word(12, 2)), **data}
        if code == WRITE:
            return {"kind": op.WRITE, "handle": word(0), "offset": word(2, 2), **span(command.start + 3, word(1))}
        if code == READ_X:
            return {"kind": op.READ, "handle": word(2), "offset": _offset(word(3, 2), word(10, 2))}
        if code == NT_CREATE_X:
            disposition, options = unpack_from("<II", command.words, 35)
            action = op.OPEN_ACTIONS[int(disposition == op.OPEN_EXISTING), int(options & op.DELETE_ON_CLOSE > 0)]
            return self.named(op.BY_PATH, action, command, command.start)
        if code == OPEN_X:
            return self.named(op.BY_PATH, op.CREATES if word(8) & CREATE_OR_EMPTY else op.OPENS, command, command.start)
        if code == TRANSACTION and word(14) == TRANSACT_PIPE:
            return {"kind": op.TRANSCEIVE, "handle": word(15), **span(word(12), word(11))}
        if code == TRANSACTION2 and word(14) == FIND_FIRST:
            return self.named(op.BY_PATH, op.LISTS, command, word(10) + 12)
        if code in BY_PATH:
            fields = self.named(op.BY_PATH, BY_PATH[code], command, command.start + 1)
            if code == RENAME:
                fields["new_name"] = self.names.add(command.text(command.text(command.start + 1)[1] + 1)[0])
            return fields
        if code == TREE_CONNECT_X:
            return self.named(op.CONNECT, op.CONNECTS, command, command.start + word(3))
        if code == SESSION_SETUP_X:
            self.session_setup(chunk, command)
        return {"kind": op.CLOSE, "handle": word(0)} if code == CLOSE else None

    def session_setup(self, chunk: Chunk, command: Command) -> None:
        exchange = self.logins.of(chunk)
        if len(command.words) == 24:
            exchange.read(chunk, command.message[command.start : command.start + command.word(7)])
            return
        # Without extended security, the names follow one or two passwords or responses.
        secrets = command.word(7) + (command.word(8) if len(command.words) == 26 else 0)
        user, end = command.text(command.start + secrets)
        exchange.attempt(chunk, "smb", {"user": user, "domain": command.text(end)[0] or None})

    def response(self, chunk: Chunk, command: Command, status: int) -> Fields | None:
        code, word, words = command.code, command.word, command.words
        if code == SESSION_SETUP_X:
            self.logins.of(chunk).read(chunk, command.message[command.start :])
            user = self.logins.answer(chunk, status)
            return None if user is None else {"kind": op.LOGGED_IN, "name": user}
        if code == READ_X:
            return {"kind": op.WAS_READ, **command.span(word(6), word(7) << 16 | word(5))}
        if code == NT_CREATE_X:
            size = int.from_bytes(words[55:63], "little", signed=len(words) >= 63)
            return {"kind": op.OPENED, "handle": int.from_bytes(words[5:7], "little"), "size": size}
        if code == OPEN_X:
            return {"kind": op.OPENED, "handle": word(2), "size": word(6, 2)}
        if code == TRANSACTION:
            return {"kind": op.TRANSCEIVED, **command.span(word(7), word(6))}
        return {"kind": op.CONNECTED if code == TREE_CONNECT_X else op.ANSWER} if code in ANSWERED else None


def _offset(low: int, high: int) -> int:
    """Signed, as the protocol has it."""
    return low | ((high ^ 1 << 31) - (1 << 31)) << 32
