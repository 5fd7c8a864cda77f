"""What web requests carried each way, and the words for it."""

from __future__ import annotations

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from xtriage.families.common import CODE, unique
from xtriage.flows.features.feature import show_quantity
from xtriage.flows.records import Records
from xtriage.flows.traffic import Traffic
from xtriage.protocols.file_types import COMPRESSED, PAGE_PARTS, UNMARKED
from xtriage.results.scan import File
from xtriage.wording import counted, listing, shortened

LEAST_PAYLOAD = 256
"""In bytes. A shorter answer of no known type is an address, a token or an order."""
LEAST_HIDING_PAGE = 64_000
"""A page or picture of this size may be a payload's disguise."""
PAGES = (PAGE_PARTS - {"JavaScript"}) | {"JSON", "XML"}
OPAQUE = {"random": "random-looking data", "binary": "binary data", "form": "form data", COMPRESSED: "compressed data"}
RE_FILE_NAME = re.compile(
    r"(?i)\.(exe|dll|scr|com|msi|ps1|vb[se]|wsf|hta|bat|cmd|lnk|jar|sh|elf|bin|apk|dmg|zip|rar|7z|gz|iso|img|cab"
    r"|(doc|xls|ppt)[xm]?|rtf)$"
)
RE_ORIGIN = re.compile(r"(?i)https?://[^/]*")
RE_WHOLE_SIZE = re.compile(r"(?im)^content-range: bytes \d+-\d+/(\d{1,15})\s*$")
PARTIAL_CONTENT = 206


class Exchange(NamedTuple):
    """A request and its response."""

    row: int
    flow: int
    method: str | None
    uri: str
    status: int
    """0 with no response."""
    sent: int
    """The bytes of the request's body."""
    kind: str | None
    """Of the response's body, by its content."""
    size: int | None
    """Of the whole file, if a part of it was asked for."""
    claimed_type: str
    referer: str | None

    @property
    def path(self) -> str:
        return path_of(self.uri)

    @property
    def is_served(self) -> bool:
        return self.status // 100 == 2 and self.size != 0 and self.method != "HEAD"

    @property
    def brings_code(self) -> bool:
        return self.is_served and self.kind in CODE

    @property
    def brings_file(self) -> bool:
        """Whether the response is, or could hide, a payload."""
        least = LEAST_HIDING_PAGE if self.kind in PAGES else LEAST_PAYLOAD
        return self.brings_code or (self.is_served and (self.size is None or self.size >= least))

    @property
    def file(self) -> File:
        name = self.uri.partition("?")[0].rpartition("/")[2] or self.uri
        return File(self.flow, shortened(name), self.kind, self.size)

    @property
    def names_file(self) -> bool:
        return bool(RE_FILE_NAME.search(self.path))


def exchanges_of(requests: Records) -> list[Exchange]:
    """Less those that only open a tunnel through a proxy."""
    columns = ("flow", "method", "uri", "status", "request_length", "response_type", "response_length")
    rows = zip(requests.row.tolist(), requests.rows(*columns, "content_type", "referer"), strict=True)
    exchanges = [
        Exchange(row, flow, method, uri or "", status or 0, sent or 0, kind, size, claim or "", referer)
        for row, (flow, method, uri, status, sent, kind, size, claim, referer) in rows
    ]
    parts = [place for place, each in enumerate(exchanges) if each.status == PARTIAL_CONTENT]
    for place, headers in zip(parts, requests.take(parts)["response_headers"], strict=True):
        if whole := RE_WHOLE_SIZE.search(headers or ""):
            exchanges[place] = exchanges[place]._replace(size=int(whole[1]))
    return [each for each in exchanges if each.method != "CONNECT"]


def path_of(uri: str) -> str:
    """Without its query, and without the host that a proxy is told."""
    origin = RE_ORIGIN.match(uri)
    return uri[origin.end() if origin else 0 :].partition("?")[0]


def path_text(uri: str, most: int = 48) -> str:
    """A long path keeps its end, which names the file."""
    path = path_of(uri) or "/"
    text = path if len(path) <= most else f"{path[: most // 2]}…{path[-most // 2 + 1 :]}"
    return text + "?…" * bool(uri.partition("?")[2])


def content_text(kind: str | None, size: int | None) -> str:
    """Such as "Windows program of 412 kB", or "15 B of text"."""
    amount = show_quantity(size, "bytes") if size else ""
    if kind is None or kind in OPAQUE or kind in UNMARKED or kind in PAGES - {"image"}:
        return " of ".join(filter(None, (amount, OPAQUE.get(kind or "", kind or "data"))))
    return " of ".join(filter(None, ("Flash file" if kind == "Flash" else kind, amount)))


def files_text(files: list[File]) -> str:
    return listing(unique(f"{file.name} ({content_text(file.type, file.bytes)})" for file in files), 2)


def uploads_of(requests: Records) -> Records:
    """Those with a body, the largest first."""
    if not len(requests):
        return requests
    sizes = np.nan_to_num(requests.series("request_length").to_numpy())
    return requests.take(np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes > 0)])


def uploads_text(traffic: Traffic, uploads: Records) -> str:
    """Such as "408 B of binary data in 2 POSTs to /gate.php". The paths that took most come first."""
    by_path: Counter[str] = Counter()
    # A request declares its length, but the server may hang up before all of it has left.
    room = dict(zip(uploads.row.tolist(), traffic.sent[uploads.row].tolist(), strict=True))
    for row, (uri, size) in zip(uploads.row.tolist(), uploads.rows("uri", "request_length"), strict=True):
        left = min(size, int(room[row])) if traffic["is_sized"][row] else size
        by_path[(uri or "").partition("?")[0]] += left
        room[row] -= left
    kinds, methods = set(uploads["request_type"]), set(uploads["method"])
    content = content_text(kinds.pop() if len(kinds) == 1 else None, by_path.total())
    count = counted(len(uploads), shortened(methods.pop() or "request", 12) if len(methods) == 1 else "request")
    return f"{content} in {count} to {listing([path_text(path) for path, _ in by_path.most_common()], 2)}"
