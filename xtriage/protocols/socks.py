"""SOCKS 4, 4a and 5: the host and port that a proxy is asked to connect to."""

from __future__ import annotations

import ipaddress

import polars as pl

from xtriage.protocols.events import IN_FLOW, EventKind
from xtriage.protocols.protocol import Chunk, MismatchError, Output, Parser, Protocol, printable

SOCKS = EventKind(
    "socks", {**IN_FLOW, "from_client": pl.Boolean, "version": pl.UInt8, "host": pl.String, "port": pl.UInt16}
)
"""A row for each request to connect."""
CONNECT_4, CONNECT_5 = b"\x04\x01", b"\x05\x01\x00"
ADDRESS_SIZES = {1: 4, 4: 16}
"""By SOCKS 5's address type. Any other address is a name, after its length."""
TURNS_BEFORE_REQUEST = 4


class SocksParser(Parser):
    def __init__(self, out: Output) -> None:
        super().__init__(out)
        self._client: int | None = None
        self._turns = 0

    def read(self, chunk: Chunk) -> None:
        data = chunk.data
        if self._client is None:
            self._client = chunk.side
            if data.startswith(CONNECT_4):
                return self._read_version_4(chunk)
            # A client may send its request without waiting for the answer to its greeting.
            greeting = 2 + data[1] if len(data) > 1 else len(data) + 1
            if len(data) < greeting or data[greeting : greeting + 1] not in (b"", b"\x05"):
                raise MismatchError
            data = data[greeting:]
        if chunk.side == self._client:
            self._turns += 1
            self.done = self._turns > TURNS_BEFORE_REQUEST
            if data.startswith(CONNECT_5):
                size = ADDRESS_SIZES.get(data[3])
                start, end = (4, 4 + size) if size else (5, 5 + data[4])
                host = str(ipaddress.ip_address(data[start:end])) if size else printable(data[start:end])
                self._emit(chunk, 5, host, data[end] << 8 | data[end + 1])
        return None

    def _read_version_4(self, chunk: Chunk) -> None:
        """The address 0.0.0.x says that a name follows the user."""
        address, fields = chunk.data[4:8], chunk.data[8:].split(b"\0")
        is_named = address.startswith(bytes(3))
        if len(fields) != 2 + is_named or fields[-1] or not all(field.isascii() for field in fields):
            raise MismatchError
        host = printable(fields[1]) if is_named else str(ipaddress.ip_address(address))
        self._emit(chunk, 4, host, int.from_bytes(chunk.data[2:4]))

    def _emit(self, chunk: Chunk, version: int, host: str, port: int) -> None:
        self.out.emit(SOCKS, chunk, side=chunk.side, version=version, host=host, port=port)
        self.done = True


PROTOCOL = Protocol("socks", (SOCKS,), parser=SocksParser, tcp=(rb"\x04\x01", rb"\x05[\x01-\x04][\x00-\x02]"))
