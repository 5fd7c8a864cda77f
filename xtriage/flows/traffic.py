"""A flow table as findings read it: numpy columns, each row from a client to a server."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import polars as pl

from xtriage.capture.packet import ICMP, ICMP6, SECOND, SYN, TCP
from xtriage.flows.context.view import conversations
from xtriage.flows.far_end import far_ends
from xtriage.flows.grouping import Groups, distinct, pair_ids
from xtriage.flows.inside import inside_hosts
from xtriage.flows.records import Records
from xtriage.flows.table import FlowTable
from xtriage.protocols.events import EventKind
from xtriage.protocols.http import HTTP
from xtriage.protocols.socks import SOCKS


class Traffic:
    def __init__(self, table: FlowTable) -> None:
        self.table = table
        self._columns: dict[str, np.ndarray] = {}
        self.frame = conversations(table)
        self.flow, self.start, self.client, self.server = (self[name] for name in ("flow", "start", "src", "dst"))
        self.duration = self["duration"] if "duration" in self.frame else np.zeros(len(self.flow))
        self.end = self.start + (self.duration * SECOND).astype(np.int64)
        self.protocol = self["protocol"]
        self.is_tcp = self.protocol == TCP
        self.is_icmp = (self.protocol == ICMP) | (self.protocol == ICMP6)
        self.port = np.where(self.is_icmp, 0, self["dst_port"])
        self.sent, self.received = self["sent"], self["received"]
        self.unasked, self.answered = self["src_packets"] == 0, self["dst_packets"] > 0
        self.has_flags = "dst_flags" in self.frame
        self.accepted = self.is_tcp & (self.received > 0)
        if self.has_flags:
            self.accepted |= self["dst_flags"] & SYN > 0
        self.is_served = np.where(self.is_tcp, self.received > 0, self.answered)
        self._by_row: dict[EventKind, Groups] = {}

    def __getitem__(self, column: str) -> np.ndarray:
        if column not in self._columns:
            self._columns[column] = self.frame[column].to_numpy()
        return self._columns[column]

    def addresses(self, hosts: np.ndarray) -> list[str]:
        return (
            self.table.hosts[pl.Series(hosts.astype(np.uint32))].to_list()
            if len(hosts) > 20
            else [self.table.hosts[host] for host in hosts.tolist()]
        )

    def rows_to(self, servers: np.ndarray | int) -> np.ndarray:
        """Every row with one of these servers."""
        return _members(self._by_server, np.atleast_1d(servers))

    def rows_from(self, clients: np.ndarray | int) -> np.ndarray:
        return _members(self._by_client, np.atleast_1d(clients))

    def around(self, rows: np.ndarray) -> np.ndarray:
        """Every row between the same two hosts as one of these, whichever connected, on any segment."""
        return _members(self._by_pair, distinct(self._by_pair.ids[rows]))

    def events(self, kind: EventKind, rows: np.ndarray) -> Records:
        """The events of these rows, in the table's order."""
        events = self.table.events.get(kind)
        if events is None or events.is_empty() or not len(rows):
            return Records(kind.empty(), rows[:0], rows[:0])
        if kind not in self._by_row:
            rows_of = np.searchsorted(self.flow, events["flow"].fill_null(self.flow[-1] + 1).to_numpy())
            self._by_row[kind] = Groups(rows_of, np.zeros(len(events), np.int64))
        positions = np.sort(_members(self._by_row[kind], rows))
        return Records(events, positions, self._by_row[kind].ids[positions])

    def far_of(self, rows: np.ndarray) -> Records:
        return Records(self.far, rows, rows)

    def has_events(self, kind: EventKind) -> bool:
        return len(self.table.events.get(kind, ())) > 0

    @cached_property
    def inside(self) -> np.ndarray:
        """For each host."""
        return inside_hosts(self.table)

    @cached_property
    def far(self) -> pl.DataFrame:
        """Each row's far end."""
        return far_ends(self.table, self.inside)

    @cached_property
    def relayed(self) -> np.ndarray:
        """For each row, whether its server is a proxy."""
        return self.far["relayed"].to_numpy()

    @cached_property
    def far_port(self) -> np.ndarray:
        return np.where(self.is_icmp, 0, self.far["port"].fill_null(0).to_numpy())

    @cached_property
    def proxies(self) -> np.ndarray:
        """The hosts that were asked to connect on to others."""
        return (
            distinct(self.server[self.relayed]) if self.has_events(HTTP) or self.has_events(SOCKS) else self.server[:0]
        )

    def optional(self, column: str) -> np.ndarray:
        """A column that reads as zeros where the input lacks it."""
        frame = self.table.frame
        if column not in self._columns:
            values = frame[column].cast(pl.UInt32).fill_null(0).to_numpy() if column in frame else None
            self._columns[column] = np.zeros(len(frame), np.uint32) if values is None else values
        return self._columns[column]

    @cached_property
    def is_one_sided(self) -> bool:
        """Whether hardly any conversation shows both directions."""
        packets = (self["src_packets"] + self["dst_packets"]) * (self.optional("denied") == 0)
        return bool(
            packets[self.answered & ~self.unasked].sum() < 0.02 * packets.sum() and "dst_packets" in self.table.frame
        )

    @cached_property
    def last_time(self) -> int:
        return int(self.end.max(initial=0))

    @cached_property
    def _by_server(self) -> Groups:
        return Groups(self.server, self.start)

    @cached_property
    def _by_client(self) -> Groups:
        return Groups(self.client, self.start)

    @cached_property
    def _by_pair(self) -> Groups:
        return Groups(pair_ids(np.minimum(self.client, self.server), np.maximum(self.client, self.server)), self.start)


def _members(groups: Groups, ids: np.ndarray) -> np.ndarray:
    """The rows of these groups, one group after another."""
    ids = ids[ids < len(groups.edges) - 1]
    if len(ids) == 1:
        return groups.order[groups.edges[ids[0]] : groups.edges[ids[0] + 1]]
    starts = groups.edges[ids]
    sizes = groups.edges[ids + 1] - starts
    return groups.order[np.repeat(starts - sizes.cumsum() + sizes, sizes) + np.arange(sizes.sum())]
