"""The evidence as rules see it: tables of events, each with who sent it to whom."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from xtriage.flows.inside import inside_hosts
from xtriage.flows.table import FlowTable
from xtriage.protocols.events import EventKind

FLOW_COLUMNS = {
    "src": pl.UInt32,
    "dst": pl.UInt32,
    "src_port": pl.UInt16,
    "dst_port": pl.UInt16,
    "segment": pl.UInt32,
    "src_payload": pl.Int64,
    "dst_payload": pl.Int64,
    "src_flags": pl.UInt8,
}


@dataclass(frozen=True, eq=False)
class View:
    """Events of one kind, perhaps with columns that compare them with others."""

    kind: EventKind
    derive: Callable[[pl.DataFrame, Scene], pl.DataFrame] | None = None
    pick: Callable[[pl.DataFrame, Scene], pl.DataFrame] | None = None
    """Runs first, on events that have their `row` but nothing of their flows, and so spares most of them that work."""


class Scene:
    def __init__(self, table: FlowTable) -> None:
        self.table = table
        self._events: dict[EventKind, pl.DataFrame] = {}
        self._views: dict[View, pl.DataFrame] = {}

    @cached_property
    def flows(self) -> pl.DataFrame:
        """FLOW_COLUMNS, null where a log lacks one."""
        frame = self.table.frame
        absent = (pl.lit(None, dtype).alias(name) for name, dtype in FLOW_COLUMNS.items() if name not in frame)
        return frame.with_columns(absent).select("flow", *FLOW_COLUMNS)

    @cached_property
    def _inside(self) -> pl.Series:
        return pl.Series(inside_hosts(self.table), dtype=pl.Boolean)

    def is_inside(self, hosts: pl.Series) -> pl.Series:
        return self._inside.gather(hosts)

    def is_outbound(self, events: pl.DataFrame) -> pl.Series:
        """From inside to outside. A web request that names another server is on its way out through a proxy."""
        leaves = ~self.is_inside(events["dst"])
        if "uri" in events:
            leaves |= events["uri"].str.contains(r"^https?://[^/:]*\.[a-zA-Z]").fill_null(False)
        return self.is_inside(events["src"]) & leaves

    def has(self, kind: EventKind) -> bool:
        return kind in self.table.events and not self.table.events[kind].is_empty()

    def events(self, kind: EventKind) -> pl.DataFrame:
        if kind not in self._events:
            self._events[kind] = self._located(self._numbered(kind))
        return self._events[kind]

    def view(self, view: View) -> pl.DataFrame:
        if view not in self._views:
            events = self._located(view.pick(self._numbered(view.kind), self)) if view.pick else self.events(view.kind)
            self._views[view] = view.derive(events, self) if view.derive else events
        return self._views[view]

    def _numbered(self, kind: EventKind) -> pl.DataFrame:
        return self.table.events.get(kind, kind.empty()).with_row_index("row")

    def _located(self, events: pl.DataFrame) -> pl.DataFrame:
        """With each event's `flow_row`, its flow's FLOW_COLUMNS, and their addresses as `client` and `server`."""
        numbers = self.flows["flow"]
        found = numbers.search_sorted(events["flow"].fill_null(0)).to_frame("at").with_columns(events["flow"])
        at = pl.when(pl.col("at") < len(numbers)).then("at")
        rows = found.select(pl.when(pl.lit(numbers).gather(at) == pl.col("flow")).then("at")).to_series()
        flows = self.flows.select(pl.exclude("flow").gather(rows))
        return events.with_columns(
            *flows.with_columns(pl.col("segment").fill_null(0)),
            flow_row=rows,
            client=self.table.addresses(flows["src"]),
            **{"receiver" if "server" in events else "server": self.table.addresses(flows["dst"])},
        )
