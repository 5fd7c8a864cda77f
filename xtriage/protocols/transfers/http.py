"""The bodies of HTTP/1 requests and responses (RFC 9112), with byte ranges and multipart forms."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from urllib.parse import unquote

import polars as pl

from xtriage.capture.conversations import Conversation
from xtriage.capture.streams import Stream
from xtriage.protocols.http import HTTP
from xtriage.protocols.http_messages import METHODS
from xtriage.protocols.passwords import masked
from xtriage.protocols.protocol import printable
from xtriage.protocols.transfers import mime
from xtriage.protocols.transfers.encodings import Decoder
from xtriage.protocols.transfers.transfer import (
    NOT_CAPTURED,
    Content,
    FileReader,
    IncompleteError,
    Transfer,
    content_of,
    doubted,
    gathered,
    last_part,
)

USUAL_HEAD, MOST_HEAD, MOST_CHUNK_LINE, MOST_FORM = 1 << 11, 1 << 17, 256, 1 << 16
MOST_FALSE_OPENINGS = 1000
NO_ENCODING = ("identity", "chunked", "none", "binary", "8bit", "7bit", "utf-8")
"""Only the first is in the standard, but all are sent."""
RE_OPENING = re.compile(b"|".join([rb"HTTP/1\.[01] ", *METHODS]))
RE_START_LINE = re.compile(rb"[\r\n]{0,4}(?:HTTP/1\.[01] +(\d{3})|([A-Z][A-Z_-]{2,23}) ([^\r\n]*) HTTP/1\.[01]\r?\n)")
RE_HEAD_END = re.compile(rb"\n\r?\n")
RE_HEADER = re.compile(rb"\n(host|etag|transfer-encoding|content-[a-z]+)[ \t]*:[ \t]*([^\r\n]*)", re.IGNORECASE)
RE_CHUNK = re.compile(rb"(?:\r?\n)?([0-9a-fA-F]{1,15})[^\n]*\n")
RE_RANGE = re.compile(r"bytes[ =](\d{1,18})-\d+/(\d{1,18})$")
RE_LENGTH, RE_ENCODING, RE_PATH_END = re.compile("[0-9]{1,18}"), re.compile(r"[\w-]+"), re.compile(rb"[?#;]")
RE_ABSOLUTE = re.compile(r"\w+://(?:[^/]*@)?")


@dataclass(slots=True)
class Message:
    side: int
    start: int
    turn: int
    status: int | None
    method: bytes
    target: bytes
    headers: dict[str, str]
    body: int
    """Where it starts."""
    follows_gap: bool
    spans: list[tuple[int, int]]
    fault: str | None = None
    request: Message | None = None

    @property
    def encodings(self) -> list[str]:
        listed = f"{self.headers.get('content-encoding', '')},{self.headers.get('transfer-encoding', '')}"
        return [name for name in RE_ENCODING.findall(listed.lower()) if name not in NO_ENCODING]

    @property
    def location(self) -> str | None:
        """The host and path. A query or a user's name and password is left out."""
        if (request := self.request if self.status else self) is None:
            return None
        path = printable(RE_PATH_END.split(request.target, 1)[0])
        if absolute := RE_ABSOLUTE.match(path):
            return path[absolute.end() :]
        return printable(request.headers.get("host", "")) + path


class HttpFiles(FileReader):
    name = "http"

    @cached_property
    def _decoder(self) -> Decoder:
        return Decoder()

    @cached_property
    def _ranged(self) -> dict[tuple[object, ...], tuple[Transfer, Stream, list[str]]]:
        return {}

    def wanted(self) -> pl.DataFrame:
        opens_tunnel = (pl.col("method") == "CONNECT") & (pl.col("status") // 100 == 2) | (pl.col("status") == 101)
        return self.events[HTTP].filter(~opens_tunnel.fill_null(False)).select("flow")

    def read(self, conversation: Conversation) -> Iterator[Transfer]:
        # The side that asks is read first, as a response's length depends on its request.
        opening = RE_START_LINE.match(conversation.sides[0].read(0, 16))
        client = int(bool(opening and opening[1]))
        requests = list(self._messages(conversation, client, deque()))
        responses = self._messages(conversation, 1 - client, deque(each for each in requests if not each.status))
        for message in chain(requests, responses):
            if message.spans and _size(message):
                yield from self._transfers(conversation, message)

    def finish(self) -> Iterator[Transfer]:
        for transfer, stream, encodings in self._ranged.values():
            content = content_of(stream, 0, stream.end, not encodings)
            yield transfer._replace(content=self._decoder.decoded(content, encodings))

    def _messages(self, conversation: Conversation, side: int, waiting: deque[Message]) -> Iterator[Message]:
        stream, at, is_lost = conversation.sides[side], 0, not conversation.opened[side]
        failures = 0
        while at < stream.end:
            if (message := _head(conversation, side, at, is_lost)) is None:
                self.unparsed[self.name] += not is_lost or not at
                if failures == MOST_FALSE_OPENINGS or (found := stream.find(RE_OPENING, at + 1)) is None:
                    return
                at, is_lost, failures = found, True, failures + 1
                continue
            if message.status:
                message.request = _request_of(message, waiting)
            asked = (message.request or message).method
            if message.status == 101 or (asked == b"CONNECT" and (message.status or 200) // 100 == 2):
                # What follows is a tunnel's, which may be HTTP again.
                is_http = RE_START_LINE.match(stream.read(message.body, message.body + USUAL_HEAD))
                at = message.body if is_http else stream.end
            else:
                at = _frame_body(message, stream, conversation.closed[side])
            is_lost, failures = message.fault is not None, 0
            yield message

    def _transfers(self, conversation: Conversation, message: Message) -> Iterator[Transfer]:
        stream, headers, encodings = conversation.sides[message.side], message.headers, message.encodings
        location, time = message.location, conversation.turns[message.turn].time
        name = printable(last_part(unquote(location.partition("/")[2])) or "") or None if location else None
        if "content-disposition" in headers:
            name = mime.file_name(mime.headers_of(_line(headers, "content-disposition"))) or name
        transfer = partial(Transfer, conversation.flow, time, message.side, self.name)
        content: Content = _body(stream, message, not encodings)
        part = RE_RANGE.match(headers.get("content-range", "")) if message.status in (206, None) else None
        if part and location:
            key = (self._client(conversation.flow), message.side, location, part[2], headers.get("etag"))
            self._add_range(key, transfer(name, location, ()), content, int(part[1]), int(part[2]), encodings)
            return
        content = self._decoder.decoded(content, encodings)
        if message.status:
            is_part = message.status == 206 and not (part and part[1] == "0" and int(part[2]) == _size(message))
            yield transfer(name, location, doubted(content, "it is a range of a file") if is_part else content)
        elif headers.get("content-type", "").lower().startswith("multipart/"):
            body, fault = gathered(content, mime.MOST_BYTES)
            has_gap = any(stream.captured(*span) < span[1] - span[0] for span in message.spans)
            for each in mime.attachments(mime.headers_of(_line(headers, "content-type")), body, fault):
                why = each.fault or (NOT_CAPTURED if has_gap else None)
                yield transfer(each.name, location, doubted([each.data], why))
        elif message.method == b"PUT" or _size(message) > MOST_FORM:
            yield transfer(name, location, content)
        else:
            body, fault = gathered(content, mime.MOST_BYTES)
            if not _is_form(headers, body):
                yield transfer(name, location, doubted([body], fault))

    def _client(self, flow: int) -> int:
        return self.flows["src"][self.flows["flow"].search_sorted(flow)]

    def _add_range(
        self, key: tuple[object, ...], transfer: Transfer, content: Content, at: int, size: int, encodings: list[str]
    ) -> None:
        file = self._ranged.setdefault(key, (transfer, Stream(), encodings))[1]
        with suppress(IncompleteError):
            for block in content:
                file.put(at, self.store.keep(block, None))
                at += len(block)
        file.end = size


def _head(conversation: Conversation, side: int, at: int, follows_gap: bool) -> Message | None:
    stream = conversation.sides[side]
    head = stream.read(at, at + USUAL_HEAD)
    while not (end := RE_HEAD_END.search(head, 4)) and USUAL_HEAD <= len(head) < MOST_HEAD:
        if len(longer := stream.read(at, at + 4 * len(head))) == len(head) or not _may_open(head):
            break
        head = longer
    if not end or not (line := RE_START_LINE.match(head)):
        return None
    headers = {
        name.decode().lower(): value.decode("utf-8", "replace").strip()
        for name, value in RE_HEADER.findall(head, 0, end.start())
    }
    target = (line[3] or b"").lstrip(b" ")
    status, turn = int(line[1] or 0) or None, conversation.turn_at(side, at)
    return Message(side, at, turn, status, line[2] or b"", target, headers, at + end.end(), follows_gap, [])


def _may_open(head: bytes) -> bool:
    """So that data full of false openings is not read far from each."""
    return bool(RE_START_LINE.match(head)) or not RE_OPENING.search(head, 1)


def _request_of(response: Message, waiting: deque[Message]) -> Message | None:
    """Responses come in the order of their requests. After a gap, one answers the last request before it."""
    while response.follows_gap and len(waiting) > 1 and waiting[1].turn < response.turn:
        waiting.popleft()
    if not waiting or waiting[0].turn > response.turn:
        return None
    return waiting[0] if (response.status or 0) < 200 else waiting.popleft()


def _frame_body(message: Message, stream: Stream, is_closed: bool) -> int:
    """Find the spans of the body. Gives where the next message should start."""
    at, status, length = message.body, message.status, message.headers.get("content-length", "")
    if status and (status < 200 or status in (204, 304) or (message.request and message.request.method == b"HEAD")):
        return at
    if "chunked" in message.headers.get("transfer-encoding", "").lower():
        return _frame_chunks(message, stream)
    if status and not message.request and stream.read(at, at + 7) == b"HTTP/1.":  # it answers an unseen HEAD
        return at
    if RE_LENGTH.fullmatch(length):
        message.spans.append((at, at + int(length)))
    elif status:
        message.spans.append((at, stream.end))
        message.fault = None if is_closed else "the connection's end, which would be its end, was not seen"
    return message.spans[-1][1] if message.spans else at


def _frame_chunks(message: Message, stream: Stream) -> int:
    at = message.body
    while line := RE_CHUNK.match(stream.read(at, at + MOST_CHUNK_LINE)):
        at += line.end()
        if not (size := int(line[1], 16)):
            trailers = RE_HEAD_END.search(stream.read(at - 1, at + USUAL_HEAD))
            return at - 1 + trailers.end() if trailers else at
        message.spans.append((at, at + size))
        at += size
    message.fault = NOT_CAPTURED
    return at - 1


def _body(stream: Stream, message: Message, fill: bool) -> Iterator[bytes]:
    if len(message.spans) == 1 and not message.fault:
        yield from content_of(stream, *message.spans[0], fill and "content-range" not in message.headers)
        return
    try:
        for span in message.spans:
            yield from content_of(stream, *span, False)
    except IncompleteError:
        raise IncompleteError(NOT_CAPTURED) from None
    if message.fault:
        raise IncompleteError(message.fault)


def _size(message: Message) -> int:
    return sum(stop - start for start, stop in message.spans)


def _line(headers: dict[str, str], name: str) -> bytes:
    return f"{name}: {headers[name]}\n".encode()


def _is_form(headers: dict[str, str], body: bytes) -> bool:
    """A form is no file, and neither is a request that logs in: only `follow` shows a password."""
    if b"\0" in body or not (text := body.decode("utf-8", "replace")):
        return False
    is_fields = "urlencoded" in headers.get("content-type", "") and re.fullmatch(r"[^\s=]+=\S*\s*", text)
    return bool(is_fields) or masked(pl.Series([text]))[0] != text
