"""What a protocol's module declares: how it is recognised, and who reads it.

A common protocol has a `Reader`, which takes many chunks at once to a kernel. Any other has a Python `Parser`.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from xtriage.capture.packet import Batch
from xtriage.protocols.events import EventKind, Events

Row = dict[str, Any]


class Chunk(NamedTuple):
    """A datagram, or bytes in order from the start of a TCP turn or message. It may hold several messages, or part."""

    time: int
    flow: int
    """The flow's position in the meter. Rows get its number at the end."""
    side: int
    """0 or 1. Which of them is the client is for the parser to tell."""
    offset: int
    """Where `data` starts in this side's stream. Past the end of the side's last chunk, there is a gap."""
    length: int
    """Bytes on the wire from `offset` to the end of the turn or message. More than `data` if the rest was not read."""
    is_tcp: bool
    src_port: int
    dst_port: int
    data: bytes


PLACE_FIELDS = [name for name in Chunk._fields if name != "data"]
"""What a Chunk takes from a CHUNK record."""


class MismatchError(Exception):
    """The flow only looked like this protocol. Its parser is dropped, and nothing is counted."""


class Output:
    """What the readers and parsers of one scan have found."""

    def __init__(self) -> None:
        self.rows: dict[EventKind, list[Row]] = defaultdict(list)
        self.unparsed: Counter[str] = Counter()
        """Messages that could not be parsed, by protocol."""
        self.recognised: list[np.ndarray] = []
        """Flows that a reader has understood."""
        self.credentials: list[tuple[Chunk, Chunk | None]] = []
        """The heads of HTTP requests with credentials and of their responses, until `Protocol.headers` has them."""
        self.shared: dict[str, Any] = {}
        """For what a parser must remember from one flow to the next, under its protocol's name."""

    def emit(self, kind: EventKind, chunk: Chunk, **columns: Any) -> Row:
        """Add an event. The row can still be changed when the answer comes."""
        columns["time"], columns["flow"] = chunk.time, chunk.flow
        self.rows[kind].append(columns)
        return columns


class Parser:
    """Reads one flow. Any error but MismatchError counts one message as unparsable, and the next chunk still comes."""

    done = False
    """Set it when nothing more can be read, as when encryption starts."""

    def __init__(self, out: Output) -> None:
        self.out = out

    def read(self, chunk: Chunk) -> None:
        raise NotImplementedError


class Reader:
    """Reads every flow of its protocol."""

    def __init__(self, out: Output) -> None:
        self.out = out

    def observe(self, batch: Batch, flows: np.ndarray) -> None:
        """For a protocol that is not carried by TCP or UDP: every packet, and its flow or -1.

        It runs while another thread reads chunks, so it must not touch `out`.
        """

    def read(self, chunks: np.ndarray, data: np.ndarray) -> None:
        """`chunks` are CHUNK records that point into `data`, which is reused once `wait` has returned."""

    def wait(self) -> None:
        """For whatever `read` left running beside the other protocols."""

    def tables(self) -> Events:
        """Besides a kind's columns, a table may have `side`, and NAMES the `high` and `low` halves of an address."""
        raise NotImplementedError


@dataclass(frozen=True)
class Protocol:
    """An opening is a regular expression for up to 16 first bytes, made only of bytes, dots and [classes]."""

    name: str
    kinds: tuple[EventKind, ...]
    parser: Callable[[Output], Parser] | None = None
    reader: Callable[[Output], Reader] | None = None
    tcp: tuple[bytes, ...] = ()
    """Openings of a side's first turn. A flow goes to every protocol that the first recognised turn matches."""
    messages: tuple[bytes, ...] = ()
    """Openings sure enough to be trusted in mid-stream. In a flow of this protocol, each starts a new chunk."""
    takeover: tuple[bytes, ...] = ()
    """Openings that take a flow from any other protocol, as after STARTTLS."""
    long: tuple[bytes, ...] = ()
    """Openings of a turn of which 8 kB are read, not 2."""
    last: tuple[bytes, ...] = ()
    """Openings of a turn after which its side is encrypted, and no longer read."""
    chained: tuple[bytes, ...] = ()
    """Those of `messages` that end with a line, so that the next may follow within the segment."""
    udp: tuple[bytes, ...] = ()
    """Openings of a datagram. Each is matched by itself."""
    udp_ports: tuple[int, ...] = ()
    """Ports whose every datagram is offered too."""
    headers: Callable[[Output, Chunk, Chunk | None], None] | None = None
    """Given each HTTP request that has credentials and its response, before they are masked."""
    finish: Callable[[Events, pl.DataFrame, pl.Series], Events] | None = None
    """If its first kind has rows: given the events, flows and hosts at the end, it gives the tables that it changes."""


_PRINTABLE = {code: f"\\x{code:02x}" for code in (*range(32), 92, *range(127, 160))}


def printable(text: bytes | str) -> str:
    """Text from the wire with control characters, backslashes and, in bytes, all that is not ASCII as \\xNN."""
    if isinstance(text, str):
        return text.translate(_PRINTABLE).encode("utf-8", "replace").decode()
    return text.decode("latin-1").translate(_PRINTABLE).encode("ascii", "backslashreplace").decode()
