"""SMTP (RFC 5321): envelopes, the start of each message, and logins."""

from __future__ import annotations

import re
from collections import deque

import polars as pl

from xtriage.protocols.events import IN_FLOW, EventKind
from xtriage.protocols.file_types import file_type
from xtriage.protocols.hosts import NAMES
from xtriage.protocols.logins import LOGINS, windows_text
from xtriage.protocols.mail_lines import MAX_PIPELINED, RE_REPLY, SaslParser
from xtriage.protocols.protocol import Chunk, MismatchError, Output, Protocol, Row, printable
from xtriage.protocols.sasl import from_base64

MAIL = EventKind(
    "mail",
    IN_FLOW
    | {
        "helo": pl.String,
        "sender": pl.String,  # of the envelope
        "recipients": pl.List(pl.String),
        "subject": pl.String,
        "attachments": pl.List(pl.String),  # the names that the start of the message shows
        "attachment_types": pl.List(pl.String),  # by content
        "bytes": pl.Int64,
        "result": pl.String,  # the code of the server's last reply, such as 250
        "user": pl.String,
    },
)

GREETINGS = (b"EHLO", b"HELO", b"LHLO")
RE_COMPUTER_NAME = re.compile(rb"(?i)(?!(localhost|user|unknown)$)[a-z][a-z0-9-]{2,14}")
"""A program on Windows greets with its computer's name."""
RE_ADDRESS = re.compile(rb":\s*(?:<([^>]*)>|(\S*))")
RE_SUBJECT = re.compile(rb"^subject:[ \t]*(.*(?:\n[ \t].*)*)", re.IGNORECASE | re.MULTILINE)
RE_PART_HEAD = re.compile(rb"^content-(?:type|disposition):.*\n(?:.+\n)*\n?", re.IGNORECASE | re.MULTILINE)
RE_FILE_NAME = re.compile(
    rb'[;\s](?:file)?name(?:\*0?\*?)?=\s*(?:"([^"]*)"|(?:[\w-]+\'\w*\')?([^\s;]+))', re.IGNORECASE
)
MAX_RECIPIENTS = 1000


def header_text(raw: bytes) -> str:
    """With its encoded words decoded, if they are well formed."""
    from email.errors import MessageError
    from email.header import decode_header, make_header

    text = raw.replace(b"\n", b"").decode("utf-8", "replace")
    try:
        return printable(str(make_header(decode_header(text))))
    except (MessageError, LookupError, ValueError):
        return printable(text)


def describe_message(start: bytes) -> Row:
    """The subject and attachments in the start of a message. MIME parsers need a whole one to find its parts."""
    start = start.replace(b"\r\n", b"\n")
    subject = RE_SUBJECT.search(start.partition(b"\n\n")[0])
    names, types = [], []
    for head in RE_PART_HEAD.finditer(start):
        if name := RE_FILE_NAME.search(head[0]):
            content = start[head.end() :].partition(b"\n--")[0]
            names.append(header_text(name[1] or name[2] or b""))
            if b"base64" in head[0].lower():
                content = from_base64(content.replace(b"\n", b""))
            types.append(file_type(content) if content else None)
    return {"subject": header_text(subject[1]) if subject else None, "attachments": names, "attachment_types": types}


class SmtpParser(SaslParser):
    protocol = "smtp"

    def __init__(self, out: Output) -> None:
        super().__init__(out)
        self.waiting: deque[tuple[bytes, Row]] = deque(maxlen=MAX_PIPELINED)
        self.helo: str | None = None
        self.mail: Row = {}
        self.body: bytes | None = None
        """The start of the message that is being sent."""
        self.body_offset = 0

    def read(self, chunk: Chunk) -> None:
        if self.body is None or chunk.side != self.client or chunk.data[:10].upper() == b"MAIL FROM:":
            super().read(chunk)
            return
        # The client's turn ends with its message, but for commands that it sends without waiting.
        content, end, rest = chunk.data.partition(b"\r\n.\r\n")
        if not self.body:
            self.body, self.body_offset = content, chunk.offset
            self.mail |= describe_message(content)
        size = len(content) + 2 if end else chunk.length - 3
        self.mail["bytes"] = max(chunk.offset - self.body_offset + size, 0)
        if end:
            self.body = None
            super().read(chunk._replace(data=rest, length=len(rest)))

    def line(self, chunk: Chunk, line: bytes) -> None:
        if chunk.side != self.client and (reply := RE_REPLY.match(line)):
            self.server = chunk.side
            if reply[2] != b"-":
                self.reply(chunk, reply[1].decode(), line[4:])
        elif chunk.side != self.server and not self.continues_login(chunk, line):
            self.command(chunk, line[:4].upper(), line[5:].strip())

    def command(self, chunk: Chunk, verb: bytes, argument: bytes) -> None:
        if self.client is None:
            if verb not in (*GREETINGS, b"MAIL"):
                raise MismatchError
            self.client = chunk.side
        address = RE_ADDRESS.search(argument)
        mailbox = windows_text(address[1] or address[2] or b"") if address else None
        if verb in GREETINGS:
            self.helo = windows_text(argument)
            if RE_COMPUTER_NAME.fullmatch(argument):
                self.out.emit(NAMES, chunk, side=chunk.side, name=self.helo, source=self.protocol)
        elif verb == b"AUTH":
            self.start_login(chunk, argument)
            return
        elif verb == b"MAIL":
            self.body = None
            self.mail = self.out.emit(MAIL, chunk, helo=self.helo, sender=mailbox, recipients=[], user=self.user)
        elif verb == b"RCPT" and len(self.mail.get("recipients", ())) < MAX_RECIPIENTS:
            self.mail.setdefault("recipients", []).append(mailbox)
        elif verb == b"DATA":
            self.body = b""
        elif verb == b"BDAT":
            self.chunked(chunk, argument)
        self.waiting.append((verb, self.mail))

    def chunked(self, chunk: Chunk, argument: bytes) -> None:
        """BDAT's data follows its command without a pause."""
        if "bytes" not in self.mail:
            self.mail |= describe_message(chunk.data.partition(argument + b"\r\n")[2])
        self.mail["bytes"] = self.mail.get("bytes", 0) + int(argument.partition(b" ")[0][:15])
        self.skip_rest = True

    def reply(self, chunk: Chunk, code: str, text: bytes) -> None:
        if code == "334":
            self.challenged(chunk, text)
        elif self.mechanism is not None and not self.waiting:
            self.end_login(code == "235", code)
        elif self.waiting and code != "354" and not (code == "220" and self.waiting[0][0] in GREETINGS):
            verb, mail = self.waiting.popleft()
            if verb in (b"DATA", b"BDAT") or (verb in (b"MAIL", b"RCPT") and code >= "4"):
                mail["result"] = code
            if verb == b"DATA":
                self.body = None


PROTOCOL = Protocol(
    "smtp", (MAIL, LOGINS, NAMES), parser=SmtpParser, tcp=(rb"220[ \-]", rb"[EeHh][HhEe][Ll][Oo] ", rb"MAIL FROM:")
)
