"""The files in a MIME message or a multipart form. The standard library reads the headers.

Its parser of whole messages goes line by line, and has no limit on nesting.
"""

from __future__ import annotations

import binascii
import re
import secrets
from collections.abc import Iterator
from email.message import Message
from email.parser import HeaderParser
from typing import NamedTuple

from xtriage.protocols.mail import header_text
from xtriage.protocols.sasl import from_base64
from xtriage.protocols.transfers.transfer import NOT_CAPTURED, last_part

MOST_BYTES, MOST_DEPTH, MOST_HEAD = 512 << 20, 16, 1 << 16
GAP = secrets.token_hex(16).encode()
"""Stands in a message for bytes that were not captured."""
RE_BLANK_LINE = re.compile(rb"(?:\A|\n)\r?\n")
RE_LONG_HEADER = re.compile(rb"^(\S(?:[^\n]|\n[ \t]){4095})(?:[^\n]|\n[ \t])*+", re.MULTILINE)


class Part(NamedTuple):
    name: str | None
    data: bytes
    fault: str | None


def split_head(entity: bytes) -> tuple[Message, bytes]:
    blank = RE_BLANK_LINE.search(entity, 0, MOST_HEAD)
    head, body = (entity[: blank.start() + 1], entity[blank.end() :]) if blank else (b"", entity)
    return headers_of(head.replace(GAP, b"")), body


def headers_of(head: bytes) -> Message:
    """Each is read up to 4 KiB, as the library takes quadratic time over its parameters and encoded words."""
    return HeaderParser().parsestr(RE_LONG_HEADER.sub(rb"\1", head).decode("utf-8", "replace"))


def as_text(header: str | None) -> str | None:
    return header_text(header.replace("\r", "").encode("utf-8", "replace")) if header else None


def file_name(headers: Message) -> str | None:
    try:
        name = headers.get_filename()
    except (TypeError, ValueError, LookupError):  # it trusts the parts of a continued or encoded name
        return None
    return as_text(last_part(name or ""))


def attachments(headers: Message, body: bytes, fault: str | None, depth: int = 0) -> Iterator[Part]:
    """Every part that has a file name or is not text. `fault` says why the body may lack its end."""
    kind, name = headers.get_content_maintype(), file_name(headers)
    if kind in ("multipart", "message") and depth == MOST_DEPTH:
        yield Part(name, body.partition(GAP)[0], f"its parts are nested past the limit of {MOST_DEPTH}")
    elif kind == "multipart" and (boundary := _boundary(headers)):
        delimiter = re.compile(b"\n--" + re.escape(boundary) + rb"(--)?[ \t]*(?:\r?\n|\Z)")
        _, *rest = delimiter.split(b"\n" + body)
        for index, (is_last, entity) in enumerate(zip(rest[::2], rest[1::2], strict=True), 1):
            if is_last:
                return
            is_cut = 2 * index == len(rest)
            entity = entity if is_cut else entity.removesuffix(b"\r")
            yield from attachments(*split_head(entity), (fault or NOT_CAPTURED) if is_cut else None, depth + 1)
    elif headers.get_content_type() == "message/rfc822":
        yield from attachments(*split_head(_decoded(headers, body)), fault, depth + 1)
    elif name or (kind not in ("text", "message") and "form-data" not in str(headers["content-disposition"]).lower()):
        body, gap, _ = body.partition(GAP)
        yield Part(name, _decoded(headers, body), NOT_CAPTURED if gap else fault)


def _boundary(headers: Message) -> bytes:
    try:
        return (headers.get_boundary() or "").encode("utf-8", "replace")
    except (TypeError, ValueError, LookupError):
        return b""


def _decoded(headers: Message, body: bytes) -> bytes:
    encoding = str(headers["content-transfer-encoding"]).strip().lower()
    if encoding == "base64":
        return from_base64(body)
    return binascii.a2b_qp(body) if encoding == "quoted-printable" else body
