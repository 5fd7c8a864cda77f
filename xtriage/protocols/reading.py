"""Packets to events: reassembles, and hands each chunk to the protocols that claim it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache

import numpy as np
import polars as pl

from xtriage.capture import reassembly_windows as roles
from xtriage.capture.packet import Batch
from xtriage.capture.reassembly import Block, Reassembler, Rules
from xtriage.capture.reassembly_openings import opening_table
from xtriage.cores import CORES
from xtriage.protocols.columns import grown
from xtriage.protocols.events import EventKind, Events
from xtriage.protocols.payloads import OUTLASTS_RECOGNITION, PAYLOADS, PayloadReader
from xtriage.protocols.protocol import PLACE_FIELDS, Chunk, MismatchError, Output, Parser, Protocol, Row

OPEN_ROWS = 100_000
"""At least so many of a kind's latest rows can still be changed by their parser. Earlier ones become columns."""
PLACES = {"flow": pl.Int32, "side": pl.UInt8, "high": pl.Int64, "low": pl.Int64}


class EventReader:
    def __init__(self, protocols: Sequence[Protocol]) -> None:
        self.out = Output()
        self._protocols = protocols
        rules, self._bits = _rules(tuple(protocols))
        self._reassembler = Reassembler(rules)
        self._readers = {each.name: each.reader(self.out) for each in protocols if each.reader}
        self._parsers: dict[str, dict[int, Parser | None]] = defaultdict(dict)
        self._payloads = PayloadReader(self.out)
        self._is_known = np.zeros(0, bool)
        self._frames: dict[EventKind, list[pl.DataFrame]] = defaultdict(list)
        self._worker = ThreadPoolExecutor(1)
        self._reading: Future[None] | None = None

    def observe(self, batch: Batch, flows: np.ndarray, sides: np.ndarray, flow_count: int) -> None:
        for reader in self._readers.values():
            reader.observe(batch, flows)
        for block in self._reassembler.take(batch, flows, sides, flow_count):
            self._wait()
            self._reading = self._worker.submit(self._read, block)

    def finish(self) -> Events:
        """A table for each kind that has rows. `flow` is still the position in the meter."""
        self._wait()
        self._worker.shutdown()
        for block in self._reassembler.finish():
            self._read(block)
        del self._reassembler
        with ThreadPoolExecutor(CORES) as pool:
            for tables in pool.map(lambda reader: reader.tables(), (*self._readers.values(), self._payloads)):
                for kind, frame in tables.items():
                    self._frames[kind].append(frame)
        self._readers.clear()
        self._hand_over_credentials()
        self._settle_rows(0)
        events = {kind: pl.concat(self._frames.pop(kind), how="diagonal_relaxed") for kind in list(self._frames)}
        if PAYLOADS in events:
            is_unknown = pl.Series(~self._recognised(events[PAYLOADS]["flow"].to_numpy()))
            events[PAYLOADS] = events[PAYLOADS].filter(OUTLASTS_RECOGNITION | is_unknown)
        return events

    def _wait(self) -> None:
        """One block is read on another core while the next is filled."""
        if self._reading:
            self._reading.result()

    def _read(self, block: Block) -> None:
        chunks, data = block
        if not len(chunks):
            return
        claims = chunks["claims"].copy()
        for protocol, bits in zip(self._protocols, self._bits, strict=True):
            if len(claimed := chunks.compress(claims & bits != 0)):
                if protocol.reader:
                    self._readers[protocol.name].read(claimed, data)
                else:
                    self._parse(protocol, claimed, data)
        grown(self._is_known, chunks["flow"])
        is_early = (chunks["turn"] > 0) & (chunks["turn"] <= np.where(chunks["is_tcp"], roles.FIRST_TURNS, 1))
        if len(unknown := chunks.compress(is_early & ((claims == 0) | ~self._recognised(chunks["flow"])))):
            self._payloads.read(unknown, data)
        self._hand_over_credentials()
        self._settle_rows(OPEN_ROWS)
        for reader in self._readers.values():
            reader.wait()

    def _recognised(self, flows: np.ndarray) -> np.ndarray:
        while self.out.recognised:
            self._is_known[self.out.recognised.pop()] = True
        return self._is_known[flows]

    def _parse(self, protocol: Protocol, chunks: np.ndarray, data: np.ndarray) -> None:
        assert protocol.parser
        parsers, view, make = self._parsers[protocol.name], data.data, tuple.__new__
        starts = chunks["at"]
        pieces = (
            view[at:end].tobytes() for at, end in zip(starts.tolist(), (starts + chunks["size"]).tolist(), strict=True)
        )
        for fields in zip(*(chunks[name].tolist() for name in PLACE_FIELDS), pieces, strict=True):
            if (flow := fields[1]) not in parsers:
                parsers[flow] = protocol.parser(self.out)
            if (parser := parsers[flow]) and not parser.done:
                try:
                    parser.read(make(Chunk, fields))
                except MismatchError:
                    parsers[flow] = None
                except Exception:  # whatever bad bytes cause
                    self.out.unparsed[protocol.name] += 1
        flows = np.unique(chunks["flow"])
        self.out.recognised.append(flows[[parsers[flow] is not None for flow in flows.tolist()]])

    def _hand_over_credentials(self) -> None:
        for protocol in self._protocols:
            for request, response in self.out.credentials if protocol.headers else ():
                try:
                    protocol.headers(self.out, request, response)  # type: ignore[misc]
                except Exception:
                    self.out.unparsed[protocol.name] += 1
        self.out.credentials.clear()

    def _settle_rows(self, keep: int) -> None:
        for kind, rows in self.out.rows.items():
            if len(rows) > 2 * keep:
                self._frames[kind].append(_frame(kind, rows[: len(rows) - keep]))
                del rows[: len(rows) - keep]


def _frame(kind: EventKind, rows: list[Row]) -> pl.DataFrame:
    return pl.from_dicts(rows, schema={**kind.columns, **PLACES}, strict=False)


@cache
def _rules(protocols: tuple[Protocol, ...]) -> tuple[Rules, list[int]]:
    """The reassembler's rules, and the bits of each protocol."""
    openings: list[bytes] = []
    by_role, ports = np.zeros(7, np.int64), np.zeros(1 << 16, np.int64)
    kin: list[int] = []
    bits = []
    for each in protocols:
        declared = {
            roles.TURN: each.tcp + each.messages + each.takeover,
            roles.MESSAGE: each.messages,
            roles.DATAGRAM: each.udp,
            roles.TAKEOVER: each.takeover,
            roles.LONG: each.long,
            roles.LAST: each.last,
            roles.CHAINED: each.chained,
        }
        # one that is found by its port alone still needs a bit
        own = dict.fromkeys(opening for some in declared.values() for opening in some) or [b""][: len(each.udp_ports)]
        bit = {opening: 1 << place for place, opening in enumerate(own, len(openings))}
        for role, some in declared.items():
            by_role[role] |= sum({bit[opening] for opening in some})
        bits.append(sum(bit.values()))
        ports[list(each.udp_ports)] |= bits[-1]
        openings += own
        kin += [bits[-1]] * len(own)
    return Rules(opening_table(openings), by_role, np.array(kin), ports), bits
