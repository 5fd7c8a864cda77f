"""What some data is, judged by its first bytes and never by a name or a header."""

from __future__ import annotations

import re
from functools import cache

import numpy as np
import polars as pl

from xtriage.capture.bitmaps import lowest_bit
from xtriage.capture.octets import u8
from xtriage.capture.reassembly_openings import matching, opening_table
from xtriage.kernels import kernel, unchecked_kernel
from xtriage.protocols.columns import LINES, texts

JUDGED_BYTES = 512

MAGIC = {
    "Windows program": (rb"MZ[^ -~]", rb"MZ.[^ -~]", rb"MZ[AR][ER]"),
    "Linux program": (rb"\x7fELF",),
    "macOS program": (rb"[\xce\xcf]\xfa\xed\xfe", rb"\xca\xfe\xba\xbe\x00\x00\x00[\x01-\x10]"),
    "Windows shortcut": (rb"L\x00\x00\x00\x01\x14\x02\x00",),
    "Java class": (rb"\xca\xfe\xba\xbe",),
    "Java object": (rb"\xac\xed\x00\x05",),
    "Flash": (rb"[CFZ]WS[\x01-\x1f]", rb"[CZ]WS[ -\x32]..[\x00-\x1f]"),
    "OLE document": (rb"\xd0\xcf\x11\xe0",),
    "RTF document": (rb"\{\\rt",),
    "PDF": (rb"%PDF-",),
    "zip archive": (rb"PK\x03\x04",),
    "RAR archive": (rb"Rar!\x1a",),
    "7z archive": (rb"7z\xbc\xaf",),
    "gzip archive": (rb"\x1f\x8b\x08",),
    "bzip2 archive": (rb"BZh[1-9]1AY",),
    "xz archive": (rb"\xfd7zXZ",),
    "zstd archive": (rb"\x28\xb5\x2f\xfd",),
    "cabinet": (rb"MSCF\x00",),
    "Debian package": (rb"!<arch>\x0adebian",),
    "RPM package": (rb"\xed\xab\xee\xdb",),
    "browser extension": (rb"Cr24",),
    "image": (rb"\x89PNG", rb"\xff\xd8\xff", rb"GIF8[79]a", rb"RIFF....WEBP", rb"\x00\x00[\x01\x02]\x00[\x01-\x20]\x00",
              rb"BM...\x00\x00\x00\x00\x00", rb"II\*\x00", rb"MM\x00\*"),
    "media": (rb"\x00\x00..ftyp", rb"\x00\x00..[sm][to][yo][pf]", rb"ID3[\x02-\x04]", rb"OggS", rb"FLV\x01",
              rb"RIFF....[WA][AV][VI]", rb"\x1a\x45\xdf\xa3", rb"\x30\x26\xb2\x75", rb"G\x40[\x00\x11][\x10-\x3f]"),
    "font": (rb"wOF[F2]", rb"OTTO\x00", rb"\x00\x01\x00\x00\x00.\x00", rb"\x00\x01\x00\x00\x00.\x01\x00"),
    "certificate data": (rb"\x30\x82..[\x30\x06\x0a]", rb"\x30\x83...[\x30\x06]", rb"\x30[\x42-\x7f]\x30.\x30.\x30",
                         rb"-----BEGIN CERT"),
    "private key": (rb"-----BEGIN [ROPED][SPRCN]",),
    "registry hive": (rb"regf",),
    "memory dump": (rb"MDMP\x93\xa7",),
    "SQLite database": (rb"SQLite format 3",),
}  # fmt: skip
TEXT_MAGIC = {
    "PHP script": (rb"<\?[Pp][Hh][Pp]", rb"<\?="),
    "server page": (rb"<%",),
    "shell script": (rb"#![ /]",),
    "batch script": (rb"@[Ee][Cc][Hh][Oo] ",),
    "HTML": (rb"<![Dd][Oo][Cc][Tt][Yy][Pp][Ee] [Hh]", rb"<!--", rb"<[Hh][TtEe1-6][MmAa>]", rb"<[Bb][Oo][Dd][Yy]",
             rb"<[Ss][Cc][Rr][Ii]", rb"<[Ii][Ff][Rr]", rb"<[Dd][Ii][Vv]", rb"<[Mm][Ee][Tt][Aa] ", rb"<[APap][ >]"),
    "image": (rb"<svg",),
    "XML": (rb"<[?!A-Za-z]",),
    "JSON": (rb'\{[\s"}]', rb'\[[\s"{\[\]0-9]'),
}  # fmt: skip
"""These apply to text, after any byte order mark and white space."""
REFINEMENTS = (
    ("zip archive", "Office document", r"\[Content_Types\]\.xml|_rels/|word/|docProps/|mimetypeapplication/vnd\.oasis"),
    ("zip archive", "Java archive", r"META-INF/|\.class"),
    ("HTML", "HTML application", r"(?i)<hta:|wscript\.shell"),
    ("XML", "HTML application", r"(?i)<hta:|<scriptlet|wscript\.shell"),
    ("text", "PowerShell script", r"(?i)(invoke|new|set|get|add|start|write)-(expression|object|item|type|process|"
     r"host|wmi|webrequest|strictmode)|iex ?\(|\[(system\.|ref\]|cmdletbinding)|\$env:|function \w+-\w+|powershell"),
    ("text", "Windows script", r"(?i)wscript\.|createobject\(|on error resume next|(^|\n) *dim \w"),
    ("text", "shell script", r"(^|[\n;&|]) *(wget |curl |chmod [+0-7]|cd /tmp|export PATH=)"),
    ("text", "JavaScript", r"function ?\w*\(|var [\w$]+ ?[=,;]|use strict|window\.\w|document\.\w"),
)  # fmt: skip
"""What a type becomes if a pattern is found in its first bytes. The first that applies wins."""

PROGRAMS = frozenset({"Windows program", "Linux program", "macOS program"})
SCRIPTS = frozenset(
    {"PowerShell script", "Windows script", "HTML application", "batch script", "shell script", "Windows shortcut"}
)
SERVER_SCRIPTS = frozenset({"PHP script", "server page"})
OFFICE_DOCUMENTS = frozenset({"OLE document", "Office document", "RTF document"})
"""A Windows installer is an OLE document too: its first bytes do not tell it apart."""
ARCHIVES = frozenset(f"{name} archive" for name in ("zip", "RAR", "7z", "gzip", "bzip2", "xz", "zstd"))
JAVA = frozenset({"Java class", "Java object", "Java archive"})
SECRETS = frozenset({"private key", "registry hive", "memory dump"})
PAGE_PARTS = frozenset({"HTML", "JavaScript", "image", "media", "font"})
COMPRESSED = "compressed"
"""An HTTP body whose content encoding could not be undone."""
UNMARKED = ("form", "base64", "text", "random", "binary")
"""With no magic. "base64" is one long run, or hex; "random" has the entropy of encrypted or packed data."""
FORM, BASE64, TEXT, RANDOM, BINARY = range(len(UNMARKED))

_NAMES = [name for table in (MAGIC, TEXT_MAGIC) for name, openings in table.items() for _ in openings]
MAGIC_AT = len(UNMARKED)
TEXT_MAGIC_AT = MAGIC_AT + sum(map(len, MAGIC.values()))
NAMES = (*UNMARKED, *_NAMES)

SHAPE = np.dtype([("entropy", "f4"), ("printable_share", "f4"), ("zero_share", "f4"), ("type", "u1")], align=True)
IS_PRINTABLE, IS_BASE64, IS_FORM, IS_HIGH = 1, 2, 4, 8
_BYTES = [bytes([byte]) for byte in range(256)]
CLASSES = np.array(
    [
        (b" " <= byte <= b"~" or byte in b"\t\n\r") * IS_PRINTABLE
        + (byte.isalnum() or byte in b"+/=_-\r\n") * IS_BASE64
        + (b" " < byte <= b"~") * IS_FORM
        + (byte > b"\x7f") * IS_HIGH
        for byte in _BYTES
    ],
    np.uint8,
)
MAX_MEASURED = 2048
_WEIGHTS = np.arange(MAX_MEASURED + 1) * np.log2(np.maximum(np.arange(MAX_MEASURED + 1), 1))
"""n log n, by n."""
_RANDOM_ENTROPY = np.interp(
    np.log2(np.maximum(np.arange(MAX_MEASURED + 1), 1)), range(4, 12), (3.7, 4.6, 5.45, 6.3, 6.95, 7.4, 7.7, 7.8)
)
"""By size, a little under what random bytes have."""


@cache
def _tables() -> tuple[np.ndarray, ...]:
    return tuple(opening_table([each for some in table.values() for each in some]) for table in (MAGIC, TEXT_MAGIC))


def shapes(data: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """A SHAPE for each span, none of which is empty or longer than MAX_MEASURED."""
    found = np.empty(len(spans), SHAPE)
    _measure(data, spans.astype(np.int64), *_tables(), _WEIGHTS, _RANDOM_ENTROPY, np.zeros((4, 256), np.uint16), found)
    return found


def file_types(data: np.ndarray, spans: np.ndarray) -> pl.Series:
    """The type of each span, none of which is empty."""
    spans = np.column_stack([spans[:, 0], np.minimum(spans[:, 1], spans[:, 0] + JUDGED_BYTES)])
    codes = shapes(data, spans)["type"]
    types = pl.Series(NAMES).gather(codes)
    for base in dict.fromkeys(base for base, _, _ in REFINEMENTS):
        rows = np.flatnonzero((np.array(NAMES) == base)[codes])
        if len(rows):
            text = pl.col("text").str
            cases = [pl.when(text.contains(mark)).then(pl.lit(name)) for old, name, mark in REFINEMENTS if old == base]
            found = texts(data, spans[rows], LINES).to_frame("text").select(pl.coalesce(*cases, pl.lit(base)))
            types.scatter(rows, found.to_series())
    return types


def file_type(start: bytes) -> str | None:
    """The type of one file; None if it is empty."""
    if not (start := bytes(start[:JUDGED_BYTES])):
        return None
    base = NAMES[shapes(np.frombuffer(start, np.uint8).copy(), np.array([[0, len(start)]]))["type"][0]]
    return next((name for old, name, mark in REFINEMENTS if old == base and re.search(mark.encode(), start)), base)


@kernel
def _measure(
    data: np.ndarray,
    spans: np.ndarray,
    magic: np.ndarray,
    text_magic: np.ndarray,
    weights: np.ndarray,
    random_entropy: np.ndarray,
    counts: np.ndarray,
    found: np.ndarray,
) -> None:
    for index in range(len(spans)):
        start, end, shape = spans[index, 0], spans[index, 1], found[index]
        size = end - start
        if start < 0 or end > len(data) or size > MAX_MEASURED:
            raise IndexError
        weight, zeros, equals, printable, high, common = _tally(data, start, end, weights, counts)
        entropy = np.log2(np.float64(size)) - weight / size
        shape["entropy"], shape["printable_share"], shape["zero_share"] = abs(entropy), printable / size, zeros / size
        marks = matching(magic, data, start, size, np.int64(-1))
        if marks:
            shape["type"] = MAGIC_AT + lowest_bit(np.uint64(marks))
        elif printable + high == size and printable >= size * (0.6 if size >= 64 else 0.9):
            at = start
            while at < end and not CLASSES[u8(data, at)] & IS_FORM:
                at += 1
            marks = matching(text_magic, data, at, end - at, np.int64(-1))
            if marks:
                shape["type"] = TEXT_MAGIC_AT + lowest_bit(np.uint64(marks))
            elif common & IS_BASE64 and size >= 24 and equals <= (u8(data, end - 1) == 61) * 2:
                shape["type"] = BASE64
            else:
                shape["type"] = FORM if common & IS_FORM and equals else TEXT
        else:
            shape["type"] = RANDOM if size >= 16 and entropy >= random_entropy[size] else BINARY


@unchecked_kernel
def _tally(
    data: np.ndarray, start: int, end: int, weights: np.ndarray, counts: np.ndarray
) -> tuple[float, np.int64, np.int64, np.int64, np.int64, np.int64]:
    """The sum of each byte's weight; how many are 0, "=", printable and high; and the classes that all are of."""
    # Four counts of each byte take turns, or each of a run of equal bytes would wait for the one before.
    at = start
    while at + 4 <= end:
        for lane in range(4):
            counts[lane, data[np.uint64(at + lane)]] += 1
        at += 4
    for place in range(at, end):
        counts[0, data[np.uint64(place)]] += 1
    printable, high, common = np.int64(0), np.int64(0), np.int64(-1)
    for byte in range(256):
        count = counts[0, byte] = counts[0, byte] + counts[1, byte] + counts[2, byte] + counts[3, byte]
        kind = np.int64(CLASSES[byte])
        printable, high = printable + count * (kind & IS_PRINTABLE), high + count * (kind >> 3)
        common &= kind if count else -1
    weight, zeros, equals = 0.0, np.int64(counts[0, 0]), np.int64(counts[0, 61])
    for byte in range(0, 256, 4):
        first, second = weights[counts[0, byte]], weights[counts[0, byte + 1]]
        weight += first + second + (weights[counts[0, byte + 2]] + weights[counts[0, byte + 3]])
    for lane in range(4):
        for byte in range(256):
            counts[lane, byte] = 0
    return weight, zeros, equals, printable, high, common
