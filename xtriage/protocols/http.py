"""HTTP/1."""

from __future__ import annotations

import zlib
from concurrent.futures import Future, ThreadPoolExecutor, wait

import numpy as np
import polars as pl

from xtriage.cores import CORES
from xtriage.protocols import http_messages as wire
from xtriage.protocols.columns import LINES, LOWER, binaries, grown, spread, texts, where
from xtriage.protocols.events import IN_FLOW, EventKind, Events
from xtriage.protocols.file_types import COMPRESSED, JUDGED_BYTES, file_types
from xtriage.protocols.passwords import masked, masked_bodies
from xtriage.protocols.protocol import PLACE_FIELDS, Chunk, Output, Protocol, Reader

HTTP = EventKind(
    "http",
    {
        **IN_FLOW,  # the time is the request's, if it was seen
        "method": pl.String,  # null if only the response was seen
        "host": pl.String,  # as claimed, in lower case, with any port
        "uri": pl.String,  # as sent: absolute to a proxy, and host:port in CONNECT
        "status": pl.UInt16,  # null with no response
        "user_agent": pl.String,
        "content_type": pl.String,  # that the response claims
        "version": pl.String,  # "1.1"
        "referer": pl.String,
        "location": pl.String,
        "upgrade": pl.String,  # asked for or granted: "websocket"
        "request_length": pl.Int64,  # of the body
        "request_type": pl.String,  # of the body, by its content
        "response_length": pl.Int64,
        "response_type": pl.String,
        "response_time": pl.Int64,  # when the response came, like `time`
        "request_headers": pl.String,  # "Name: value" lines in order, joined by \n
        "response_headers": pl.String,
        "request_body": pl.Binary,  # its start
        "response_body": pl.Binary,
    },
)

ZLIB_ENCODINGS = ("gzip", "x-gzip", "deflate")
ANY_HEADER, NO_HEADER = 47, -15


class HttpReader(Reader):
    def __init__(self, out: Output) -> None:
        super().__init__(out)
        self._connections = np.zeros(0, wire.CONNECTION)
        self._parts: dict[int, list[Future[pl.DataFrame]]] = {wire.REQUEST: [], wire.RESPONSE: [], wire.LATE_BODY: []}
        self._builders = ThreadPoolExecutor(CORES)
        self._unanswered: dict[int, Chunk] = {}

    def read(self, chunks: np.ndarray, data: np.ndarray) -> None:
        size = int(chunks["size"].sum())
        messages = np.empty(size // wire.SHORTEST + len(chunks) + 1, wire.MESSAGE)
        bodies, counts = np.empty(size, np.uint8), np.zeros(3, np.int64)
        wire.parse(chunks, data, grown(self._connections, chunks["flow"]), messages, bodies, counts)
        self.out.unparsed["http"] += int(counts[wire.UNPARSED])
        messages, bodies = messages[: counts[wire.MESSAGES]], bodies[: counts[wire.WRITTEN]]
        self.out.recognised.append(chunks["flow"][messages["chunk"]])
        self._note_credentials(messages, chunks, data)
        for kind, parts in self._parts.items():
            if len(found := messages.compress(messages["kind"] == kind)):
                parts.append(self._builders.submit(_columns, kind, found, chunks, data, bodies))

    def wait(self) -> None:
        wait([parts[-1] for parts in self._parts.values() if parts])

    def _note_credentials(self, messages: np.ndarray, chunks: np.ndarray, data: np.ndarray) -> None:
        starts, keys = messages["spans"][:, :, 0], messages["key"]
        has_any = (starts[:, wire.AUTHORIZATION] >= 0) | (starts[:, wire.PROXY_AUTHORIZATION] >= 0)
        has_any &= messages["kind"] == wire.REQUEST
        if not (self._unanswered or has_any.any()):
            return
        answers = np.isin(keys, [*self._unanswered, *keys[has_any]]) & (messages["kind"] == wire.RESPONSE)
        rows = np.flatnonzero(has_any | answers)
        places = chunks[PLACE_FIELDS]
        heads, places = messages["spans"][rows, wire.HEAD_BYTES], places[messages["chunk"][rows]]
        for key, (start, end), place in zip(keys[rows].tolist(), heads.tolist(), places.tolist(), strict=True):
            head = Chunk._make((*place, data[start:end].tobytes()))
            if request := self._unanswered.pop(key, None):
                self.out.credentials.append((request, head))
            else:
                self._unanswered[key] = head

    def tables(self) -> Events:
        self.out.credentials += [(request, None) for request in self._unanswered.values()]
        self._builders.shutdown()
        requests, responses, late = (
            pl.concat(map(Future.result, parts), rechunk=True) if parts else None
            for parts in map(self._parts.pop, list(self._parts))
        )
        if requests is not None and late is not None:
            late = late.select("key", "request_body", "request_type", late_length="request_length")
            requests = requests.update(late.drop("late_length"), on="key").join(
                late.select("key", "late_length"), on="key", how="left"
            )
            declared = pl.col("request_length")
            requests = requests.with_columns(
                declared.replace(0, None).fill_null(pl.col("late_length")).fill_null(declared)
            )
        if requests is None:
            return {} if responses is None else {HTTP: responses}
        if responses is None:
            return {HTTP: requests}
        joined = requests.join(responses, on="key", how="full", maintain_order="left_right")
        shared = ("time", "flow", "version", "upgrade")
        return {HTTP: joined.with_columns(pl.coalesce(name, f"{name}_right") for name in shared)}


def _columns(kind: int, messages: np.ndarray, chunks: np.ndarray, data: np.ndarray, bodies: np.ndarray) -> pl.DataFrame:
    spans, half = messages["spans"], "response" if kind == wire.RESPONSE else "request"
    body, body_type = _bodies(bodies, spans[:, wire.BODY], texts(data, spans[:, wire.ENCODING], LOWER), kind)
    columns = {
        "key": messages["key"],
        "time": chunks["time"][messages["chunk"]],
        "flow": chunks["flow"][messages["chunk"]],
        "version": texts(data, spans[:, wire.VERSION]),
        "upgrade": texts(data, spans[:, wire.UPGRADE]).str.to_lowercase(),
        f"{half}_headers": masked(texts(data, spans[:, wire.FIELDS], LINES)),
        f"{half}_length": where(messages["length"] >= 0, messages["length"]),
        f"{half}_body": masked_bodies(body),
        f"{half}_type": body_type,
    }
    if kind == wire.REQUEST:
        columns["method"] = texts(data, spans[:, wire.METHOD])
        columns["host"] = texts(data, spans[:, wire.HOST], LOWER)
        columns["uri"] = masked(texts(data, spans[:, wire.URI]))
        columns["user_agent"] = texts(data, spans[:, wire.USER_AGENT])
        columns["referer"] = masked(texts(data, spans[:, wire.REFERER]))
    elif kind == wire.RESPONSE:
        columns["status"], columns["response_time"] = messages["status"], columns["time"]
        columns["content_type"] = texts(data, spans[:, wire.CONTENT_TYPE])
        columns["location"] = masked(texts(data, spans[:, wire.LOCATION]))
    return pl.DataFrame(columns)


def _bodies(bodies: np.ndarray, spans: np.ndarray, encodings: pl.Series, kind: int) -> tuple[pl.Series, pl.Series]:
    """The start of each body with gzip or deflate undone, and its type."""
    spans, present = spans.astype(np.int64), spans[:, 0] >= 0
    is_opaque = present & encodings.is_in([*ZLIB_ENCODINGS, "br", "zstd"]).fill_null(False).to_numpy()
    rows = np.flatnonzero(present & encodings.is_in(ZLIB_ENCODINGS).fill_null(False).to_numpy())
    if len(rows):
        inflated = [_inflate(bodies.data[start:end]) for start, end in spans[rows].tolist()]
        sizes = np.fromiter(map(len, inflated), np.int64)
        ends = len(bodies) + np.cumsum(sizes)
        bodies = np.concatenate([bodies, np.frombuffer(b"".join(inflated), np.uint8)])
        spans[rows[sizes > 0]], is_opaque[rows] = np.column_stack([ends - sizes, ends])[sizes > 0], sizes == 0
    if kind == wire.RESPONSE:
        spans[:, 1] = np.minimum(spans[:, 1], spans[:, 0] + JUDGED_BYTES)
    types = spread(file_types(bodies, spans[present]), present)
    unread = pl.Series(is_opaque) & types.is_in(["random", "binary", "gzip archive", "zstd archive"])
    return binaries(bodies, spans), types.set(unread.fill_null(False), COMPRESSED)


def _inflate(start: memoryview) -> bytes:
    """Servers send "deflate" both with zlib's header and without."""
    try:
        header = ANY_HEADER if start[0] in (0x1F, 0x78) else NO_HEADER
        return zlib.decompressobj(header).decompress(start, JUDGED_BYTES)
    except zlib.error:
        return b""


_OPENINGS = {
    method: method + (b"[/h]" if len(method) < 6 and method.endswith(b" ") else b"") for method in wire.METHODS
}
_OPENINGS[b"PROP"] += b"[FP][IA][NT][DC]"
PROTOCOL = Protocol(
    "http",
    (HTTP,),
    reader=HttpReader,
    tcp=(rb"[A-Z][A-Z-][A-Z_][A-Z_ -]", rb"\r\n[A-Z][A-Z][A-Z]", rb"[a-z][a-z][a-z][a-z ][ /]"),
    messages=(*_OPENINGS.values(), rb"HTTP/1\.[01] "),
    chained=(_OPENINGS[b"GET "], _OPENINGS[b"HEAD "]),
)
