"""Relationships: all of one client's flows to one port of one far end, which may be a name on many addresses."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import polars as pl

from xtriage.flows.context.view import View
from xtriage.flows.far_end import far_ends
from xtriage.flows.grouping import number_pairs, pair_ids, text_ids
from xtriage.flows.inside import inside_hosts
from xtriage.protocols.events import EventKind, Events

Columns = dict[str, np.ndarray]


class Relationships:
    """`ids` has a value for each of the view's rows. Every other array has one for each relationship."""

    def __init__(self, view: View) -> None:
        self.view, inside = view, inside_hosts(view.table)
        far = far_ends(view.table, inside)
        relayed, far_end = far["relayed"].to_numpy(), view.server.astype(np.int64)
        if len(named := far["name"].is_not_null().arg_true().to_numpy()):
            far_end[named] = len(inside) + text_ids(far["name"].gather(named))[0]
        far_end = _with_roaming_names(view, far["claimed"], far_end)
        port = np.where(relayed, far["port"].fill_null(0).to_numpy(), view.port).astype(np.int64)
        segment = view["segment"].astype(np.int64) if "segment" in view.frame else 0
        ids, first = number_pairs(
            far_end << 32 | view.client, segment << 24 | view.protocol.astype(np.int64) << 16 | port
        )
        self.ids, self.firsts = ids.astype(np.intp), first  # numpy would convert them at every look-up
        self.client, self.server, self.far_end = view.client[first], view.server[first], far_end[first]
        self.port, self.relayed, self.start = port[first], relayed[first], view.time[first]
        claiming, claims = first.copy(), far["claimed"].is_not_null().arg_true().to_numpy()[::-1]
        claiming[self.ids[claims]] = claims  # its first flow may have failed, or begun before the evidence
        self.name, self.claimed = far["name"].gather(first), far["claimed"].gather(claiming)
        self.from_inside, self.to_inside = inside[self.client], inside[self.server] & ~self.relayed
        self._events: Events = {}
        self.flows = np.bincount(self.ids).astype(np.float32)

    def __len__(self) -> int:
        return len(self.firsts)

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.ids, values, len(self)).astype(np.float32)

    def largest(self, values: np.ndarray) -> np.ndarray:
        """Of values that are never negative."""
        result = np.zeros(len(self), np.float32)
        np.maximum.at(result, self.ids, values.astype(np.float32))
        return result

    def peers(self, where: np.ndarray, key: np.ndarray | None = None) -> np.ndarray:
        """How many of its client's relationships meet `where`, and share its `key`."""
        group = self.client if key is None else pair_ids(self.client, key)
        return np.bincount(group, where)[group].astype(np.float32)

    def events(self, kind: EventKind) -> pl.DataFrame:
        """Those that are in a flow, each with its `row` and `relationship`."""
        if kind not in self._events:
            events = self.view.table.events.get(kind, kind.empty())
            events = events.drop_nulls("flow") if events["flow"].has_nulls() else events
            rows = events["flow"].to_numpy().astype(np.int64) - 1
            self._events[kind] = events.hstack([pl.Series("row", rows), pl.Series("relationship", self.ids[rows])])
        return self._events[kind]

    def has(self, kind: EventKind) -> np.ndarray:
        return np.bincount(self.events(kind)["relationship"].to_numpy(), minlength=len(self)) > 0

    def spread(self, frame: pl.DataFrame) -> Columns:
        """Give each flow its `relationship`'s row of the frame, or NaN."""
        return {name: values.take(self.ids) for name, values in scattered(frame, "relationship", len(self)).items()}

    @cached_property
    def shown_name(self) -> pl.Series:
        """What the far end is called, on whatever authority; null for a bare address."""
        name = self.name.fill_null(self.claimed)
        return name.set(name.str.contains(r"^[\d.]+$|:").fill_null(False), None)


def _with_roaming_names(view: View, claimed: pl.Series, far_end: np.ndarray) -> np.ndarray:
    """A name that a client claims for several addresses is one far end. Many names for one address never split it."""
    rows = claimed.is_not_null().arg_true().to_numpy()
    if len(rows):
        names = text_ids(claimed.gather(rows))[0]
        uses = pair_ids(view.client[rows], names)
        roams = np.bincount(uses[number_pairs(uses, view.server[rows])[1]])[uses] > 1
        far_end[rows[roams]] = far_end.max() + 1 + names[roams]
    return far_end


def scattered(frame: pl.DataFrame, index: str, length: int) -> Columns:
    """The frame's other columns as arrays of this length, each value at its `index`, and NaN elsewhere."""
    if frame.is_empty():
        return {}
    values = np.full((frame.width - 1, length), np.nan, np.float32)
    numbers = frame.drop(index).cast(pl.Float32)
    values[:, frame[index].to_numpy()] = numbers.to_numpy().T
    return dict(zip(numbers.columns, values, strict=True))
