"""The attachments of mail that is sent by SMTP, or fetched by POP3 or IMAP."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from xtriage.capture.conversations import Conversation
from xtriage.capture.packet import TCP
from xtriage.capture.streams import Stream
from xtriage.protocols.logins import LOGINS
from xtriage.protocols.mail import MAIL
from xtriage.protocols.sasl import from_base64
from xtriage.protocols.transfers import mime
from xtriage.protocols.transfers.transfer import NOT_CAPTURED, FileReader, Transfer, doubted

MAILBOX_PORTS = (110, 143)
"""A connection that was open before the capture began shows no login."""
RE_MESSAGE = re.compile(
    rb"^(?:(?P<smtp>DATA\r?\n(?!RSET|QUIT|MAIL FROM:))"
    rb"|BDAT (?P<chunk>\d{1,12})(?P<last> LAST)?\r?\n"
    rb"|(?P<pop3>\+OK[^\n]{0,500}\n(?=[\w-]{1,80}:))"
    rb"|(?:\* \d+ FETCH |\S{1,40} APPEND | )(?P<items>[^\n{]{0,1000})\{(?P<literal>\d{1,12})\+?\}\r?\n)",
    re.IGNORECASE | re.MULTILINE,
)
RE_LATER_PART = re.compile(rb"\]<0*[1-9]\d*> ~?$")
RE_BASE64 = re.compile(rb"[A-Za-z0-9+/]{60,}+\r?\n[A-Za-z0-9+/=\r\n]*+")
RE_END = re.compile(rb"\r\n\.\r\n")
MOST_LINE = 1100


class MailFiles(FileReader):
    name = "mail"

    def wanted(self) -> pl.DataFrame:
        logins = self.events[LOGINS].filter(pl.col("protocol").is_in(["pop3", "imap", "smtp"]))
        mailboxes = self.flows.filter(pl.col("dst_port").is_in(MAILBOX_PORTS), protocol=TCP)
        return pl.concat(frame.select("flow") for frame in (self.events[MAIL], logins, mailboxes))

    def read(self, conversation: Conversation) -> Iterator[Transfer]:
        for side, stream in enumerate(conversation.sides):
            for protocol, start, message, fault in self._messages(stream):
                time = conversation.time_at(side, start)
                if protocol == "imap" and RE_BASE64.fullmatch(message):  # one part, fetched without its headers
                    subject, parts = None, iter([mime.Part(None, from_base64(message), fault)])
                else:
                    headers, body = mime.split_head(message)
                    subject, parts = mime.as_text(headers["subject"]), mime.attachments(headers, body, fault)
                for name, data, why in parts:
                    yield Transfer(conversation.flow, time, side, protocol, name, subject, doubted([data], why))

    def _messages(self, stream: Stream) -> Iterator[tuple[str, int, bytes, str | None]]:
        """Each with its protocol and offset, and why it may lack its end. It may have come in several chunks."""
        protocol, first, chunks, fault = "", 0, [b""], None
        for each in self._chunks(stream):
            if not each.continues:
                if protocol:
                    yield protocol, first, b"".join(chunks), fault
                protocol, first, chunks = each.protocol, each.start, []
            chunks.append(each.data)
            fault = None if each.is_ended else NOT_CAPTURED
        if protocol:
            yield protocol, first, b"".join(chunks), fault

    def _chunks(self, stream: Stream) -> Iterator[_Chunk]:
        at, is_chunking = 0, False
        while (found := stream.find(RE_MESSAGE, at, MOST_LINE)) is not None:
            line = RE_MESSAGE.match(stream.read(found, found + MOST_LINE))
            if not line or (found > at and stream.read(found - 1, found) not in (b"", b"\n")):
                at = found + 1
                continue
            start = found + line.end()
            if size := line["chunk"] or line["literal"]:
                stop = at = start + int(size)
            else:
                end = stream.find(RE_END, start - 2)
                stop, at = (stream.end, stream.end) if end is None else (end + 2, end + 5)
            if stop - start > mime.MOST_BYTES:
                self.unparsed[self.name] += 1
                continue
            data = _with_gaps(stream, start, stop)
            if line["chunk"]:
                yield _Chunk("smtp", found, data, is_chunking, bool(line["last"]) and stop <= stream.end)
                is_chunking = not line["last"]
            elif line["literal"]:
                yield _Chunk("imap", found, data, bool(RE_LATER_PART.search(line["items"])), stop <= stream.end)
            else:
                data = (b"\n" + data).replace(b"\n.", b"\n")[1:]
                yield _Chunk("smtp" if line["smtp"] else "pop3", found, data, False, end is not None)


class _Chunk(NamedTuple):
    protocol: str
    start: int
    data: bytes
    continues: bool
    is_ended: bool


def _with_gaps(stream: Stream, start: int, stop: int) -> bytes:
    blocks = []
    for offset, piece in stream.pieces(start, stop):
        blocks += [piece] if offset == start else [mime.GAP, piece]
        start = offset + len(piece)
    return b"".join(blocks) + mime.GAP * (start < stop)
