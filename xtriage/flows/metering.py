"""Packets to the flow table: runs the meter, turns each flow to its initiator's side, and numbers the flows."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np
import polars as pl

from xtriage.capture.packet import ACK, RST, SECOND, SKIP_REASONS, TCP, Batch
from xtriage.cores import in_slices
from xtriage.flows.broadcast import is_multicast, may_be_broadcast, to_group
from xtriage.flows.direction import sent_by_responder
from xtriage.flows.flow_record import FLOW
from xtriage.flows.grouping import number_pairs
from xtriage.flows.messages import Messages
from xtriage.flows.meter import Meter, Metered
from xtriage.flows.segments import segments
from xtriage.flows.table import FlowTable, Intake
from xtriage.protocols.columns import address_texts
from xtriage.protocols.hosts import MACS

SIDED = {
    "port": np.uint16,
    "packets": np.int64,
    "bytes": np.int64,
    "payload": np.int64,
    "flags": np.uint8,
    "data_packets": np.uint32,
}
COUNTERS = ("protocol", "turns", "size_changes", "beats", "like_beats", "steadiness", "app", "vlan", "link")
BLOCK = 4096


class Observer(Protocol):
    """Sees every batch as it is metered, and may add columns to the table."""

    def observe(self, metered: Metered) -> None: ...

    def columns(self, order: np.ndarray, initiator: np.ndarray) -> dict[str, np.ndarray]:
        """Row i of the table is metered flow order[i], and its initiator is side initiator[i]."""


def meter_batches(
    batches: Iterable[Batch], observers: Sequence[Observer] = (), problems: list[str] | None = None
) -> FlowTable:
    meter, messages = Meter(), Messages()
    for metered in meter.run(batches):
        messages.observe(metered)
        for observer in observers:
            observer.observe(metered)
    messages.close()
    skipped = {reason: int(meter.frames[code]) for code, reason in SKIP_REASONS.items() if meter.frames[code]}
    intake = Intake(int(meter.frames.sum()), skipped, [] if problems is None else problems)

    order = numbering(meter.flows)
    columns = _columns(meter.flows, order)
    del meter
    link = columns.pop("link")
    columns["segment"] = segments(columns.pop("place"), columns["mac"])
    initiator = columns.pop("initiator")
    high, low, macs = (columns.pop(name).ravel() for name in ("high", "low", "mac"))
    hosts, first_rows = number_pairs(high, low)
    halves = pl.DataFrame({"high": high[first_rows], "low": low[first_rows]})
    del high, low
    flow = np.arange(1, len(order) + 1, dtype=np.uint32)
    ends = hosts.view(np.uint32).reshape(-1, 2)
    frame = pl.DataFrame({"flow": flow, "src": ends[:, 0], "dst": ends[:, 1], **columns})
    addresses = halves["high"].to_numpy(), halves["low"].to_numpy()
    frame = frame.with_columns(to_group=to_group(frame, *addresses, link))
    for observer in observers:
        frame = frame.hstack(pl.DataFrame(observer.columns(order, initiator)))

    frame, events = messages.finish(frame, order, initiator, halves, intake)
    seen = number_pairs(hosts, macs)[1]
    events[MACS] = pl.DataFrame({"host": ends.ravel()[seen], "mac": macs[seen]}).filter(pl.col("mac") != 0)
    return FlowTable(frame, address_texts(*addresses), "capture", intake, events, addresses)


def numbering(flows: np.ndarray) -> np.ndarray:
    """The metered flows in order of their numbers: by first packet's time, and as read among equals."""
    return np.argsort(flows["first"], kind="stable")


def _columns(flows: np.ndarray, order: np.ndarray) -> dict[str, np.ndarray]:
    """Records to columns, a block at a time, so that each record is fetched from memory once."""
    records = flows.view(f"V{FLOW.itemsize}")
    columns = {
        name: np.empty((len(order), *values.shape[1:]), values.dtype) for name, values in _oriented(flows[:0]).items()
    }

    def convert(rows: slice) -> None:
        for start in range(rows.start, rows.stop, BLOCK):
            block = slice(start, min(start + BLOCK, rows.stop))
            for name, values in _oriented(records.take(order[block]).view(FLOW)).items():
                columns[name][block] = values

    in_slices(convert, len(order), least=1 << 16)
    return columns


def _oriented(flows: np.ndarray) -> dict[str, np.ndarray]:
    initiator = initiator_sides(flows)

    def turned(field: str) -> tuple[np.ndarray, np.ndarray]:
        first, second = flows[field][:, 0], flows[field][:, 1]
        return np.where(initiator, second, first), np.where(initiator, first, second)

    columns = {
        "initiator": initiator.view(np.uint8),
        "start": flows["first"],
        "fragmented": flows["fragmented"] > 0,
        "duration": (flows["last"] - flows["first"]) / SECOND,
    }
    for field, dtype in SIDED.items():
        columns[f"src_{field}"], columns[f"dst_{field}"] = (side.astype(dtype) for side in turned(field))
    columns |= {field: np.column_stack(turned(field)) for field in ("high", "low", "mac", "place")}
    return columns | {field: flows[field] for field in COUNTERS}


def initiator_sides(flows: np.ndarray) -> np.ndarray:
    """True where it is side 1."""
    first = flows["first_side"] > 0
    ports, flags = flows["port"], flows["flags"]
    src_port, dst_port = np.where(first, ports[:, 1], ports[:, 0]), np.where(first, ports[:, 0], ports[:, 1])
    answered = (flows["packets"][:, 0] > 0) & (flows["packets"][:, 1] > 0)
    was_reply = sent_by_responder(flows["protocol"], src_port, dst_port, flows["first_flags"], answered)
    # A bare ACK that only a reset answers is a probe, even from a service's port.
    is_probe = (flows["protocol"] == TCP) & (flows["first_flags"] == ACK) & (flows["beats"] == 0)
    is_probe &= np.where(first, flags[:, 0], flags[:, 1]) == RST
    unanswered = np.flatnonzero(was_reply & ~answered)
    was_reply[unanswered] = ~_is_announcement(flows[unanswered])
    return np.where(flows["opener"] >= 0, flows["opener"] == 1, first ^ (was_reply & ~is_probe))


def _is_announcement(flows: np.ndarray) -> np.ndarray:
    high, low = flows["high"][:, 1], flows["low"][:, 1]
    return is_multicast(high, low) | may_be_broadcast(flows["low"][:, 0], high, low, flows["protocol"], flows["link"])
