"""A capture held in memory with a label on each packet, and the ways to rewrite it. Nothing here is sent or saved."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from xtriage.capture.packet import ARP, PACKET, RAW_PACKET, SECOND, TCP, USED, Batch
from xtriage.capture.reader import BATCH_PACKETS, read_batches
from xtriage.capture.source import open_sources
from xtriage.errors import InputError
from xtriage.families import FAMILIES
from xtriage.flows.evidence import read_sources
from xtriage.flows.meter import Metered
from xtriage.flows.metering import Observer, meter_batches
from xtriage.flows.table import NORMAL, FlowTable
from xtriage.training.corpus import Entry, labels_of

UNKNOWN, BENIGN = -2, -1
"""Any other label is a position in FAMILIES."""
MOST_BYTES = 2_000_000_000

Address = tuple[int, int]


class FlowOfPacket:
    """An observer that learns each packet's row in the table (-1 if none), and whether the initiator sent it."""

    def __init__(self) -> None:
        self._flows, self._sides = [np.empty(0, np.int32)], [np.empty(0, np.uint8)]

    def observe(self, metered: Metered) -> None:
        self._flows.append(metered.flow)
        self._sides.append(metered.side)

    def columns(self, order: np.ndarray, initiator: np.ndarray) -> dict[str, np.ndarray]:
        self.rows = np.append(np.argsort(order), -1)[np.concatenate(self._flows)]
        self.outbound = np.concatenate(self._sides) == np.append(initiator, 0)[self.rows]
        return {}


@dataclass(frozen=True)
class Recording:
    packets: np.ndarray
    """IP and ARP packets only."""
    data: np.ndarray
    labels: np.ndarray
    outbound: np.ndarray
    """Whether each packet came from its flow's initiator."""

    @property
    def is_attack(self) -> np.ndarray:
        return self.labels >= 0

    @property
    def server_ports(self) -> np.ndarray:
        return np.where(self.outbound, self.packets["dst_port"], self.packets["src_port"])

    def batches(self) -> Iterator[Batch]:
        for start in range(0, len(self.packets), BATCH_PACKETS):
            yield Batch(self.packets[start : start + BATCH_PACKETS], self.data)

    def meter(self, observers: Sequence[Observer] = ()) -> tuple[FlowTable, np.ndarray]:
        """The flow table, without context, and each flow's label."""
        table = meter_batches(self.batches(), [placed := FlowOfPacket(), *observers])
        labels = np.full(len(table.frame) + 1, UNKNOWN, np.int8)
        np.maximum.at(labels, placed.rows, self.labels)
        return table, labels[:-1]

    def take(self, which: np.ndarray) -> Recording:
        """The packets of a mask, or of positions."""
        packets = self.packets.view(RAW_PACKET)[which].view(PACKET)
        return Recording(packets, self.data, self.labels[which], self.outbound[which])

    def changed(self, where: np.ndarray | slice = slice(None), **fields: np.ndarray | int) -> Recording:
        """With these packet fields set, on all packets or on those of a mask."""
        packets = self.packets.view(RAW_PACKET).copy().view(PACKET)
        for field, values in fields.items():
            packets[field][where] = values
        return replace(self, packets=packets)

    def in_time_order(self) -> Recording:
        return self.take(np.argsort(self.packets["time"], kind="stable"))

    def stretched(self, factor: float, where: np.ndarray | slice = slice(None)) -> Recording:
        """With the chosen packets `factor` times as far apart."""
        times = self.packets["time"][where]
        return self.changed(where, time=times.min() + ((times - times.min()) * factor).astype(np.int64)).in_time_order()

    def starting_at(self, time: int) -> Recording:
        return self.changed(time=self.packets["time"] + (time - self.packets["time"].min()))

    def headers_only(self) -> Recording:
        return self.changed(payload_captured=0)

    def one_direction(self, outbound: bool) -> Recording:
        return self.take(self.outbound == outbound)

    def readdressed(self, old: Address, new: Address) -> Recording:
        moved = self.changed()
        for side in ("src", "dst"):
            high, low = moved.packets[f"{side}_high"], moved.packets[f"{side}_low"]
            matches = (high == old[0]) & (low == old[1])
            high[matches], low[matches] = new
        return moved

    def with_tcp_port(self, old: int, new: int) -> Recording:
        """With a server's port moved."""
        is_tcp = self.packets["protocol"] == TCP
        moved = self.changed(is_tcp & self.outbound & (self.packets["dst_port"] == old), dst_port=new)
        return moved.changed(is_tcp & ~self.outbound & (self.packets["src_port"] == old), src_port=new)

    def seconds(self) -> float:
        return float(np.ptp(self.packets["time"])) / SECOND


def merged(recordings: Sequence[Recording]) -> Recording:
    """All the packets, in time order."""
    return _joined(recordings).in_time_order()


def record(batches: Sequence[Batch], kept: tuple[int, ...] = (USED,)) -> tuple[Recording, FlowTable, np.ndarray]:
    """Batches as a recording of unknown labels, with its flow table and each packet's row in that."""
    parts = []
    for packets, data in batches:
        unset = np.zeros(len(packets), bool)
        parts.append(
            Recording(packets, data, np.full(len(packets), UNKNOWN, np.int8), unset).take(
                np.isin(packets["skip"], kept)
            )
        )
    whole = _joined(parts)
    whole = whole.changed(whole.packets["skip"] != USED, protocol=0, src_port=0, dst_port=0)  # they were left unset
    table = meter_batches(whole.batches(), [placed := FlowOfPacket()])
    return replace(whole, outbound=placed.outbound), table, placed.rows


def load_recording(entry: Entry) -> Recording:
    return load_capture(entry)[0]


def load_capture(entry: Entry) -> tuple[Recording, FlowTable, np.ndarray]:
    """With its flow table, and each flow's label."""
    batches = list(read_batches(open_sources([entry.path])))
    if not any(np.isin(batch.packets["skip"], (USED, ARP)).any() for batch in batches):
        raise InputError(f"{entry.path}: holds no IP packets")
    recording, table, rows = record(batches, (USED, ARP))
    labels = _label_codes(entry, table)
    return replace(recording, labels=np.append(labels, np.int8(UNKNOWN))[rows]), table, labels


def read_entry(entry: Entry) -> tuple[FlowTable, np.ndarray]:
    """A capture or a log as a scan reads it, without context, and each flow's label."""
    table = read_sources(open_sources([entry.path]), ())
    return table, _label_codes(entry, table)


def _label_codes(entry: Entry, table: FlowTable) -> np.ndarray:
    names = labels_of(entry, table)
    codes = {NORMAL: BENIGN} | {family: position for position, family in enumerate(FAMILIES)}
    if strange := set(names.drop_nulls().unique()) - codes.keys():
        raise InputError(f"{entry.labels}: {min(strange)} is not one of the families {', '.join(FAMILIES)}")
    return names.replace_strict(codes, default=UNKNOWN).to_numpy().astype(np.int8)


def _joined(recordings: Sequence[Recording]) -> Recording:
    starts = np.cumsum([0, *(len(recording.data) for recording in recordings)])
    if starts[-1] > MOST_BYTES:
        raise InputError(f"a capture to be rewritten in memory may hold {MOST_BYTES // 10**9} GB at most")
    packets = np.concatenate([recording.packets.view(RAW_PACKET) for recording in recordings]).view(PACKET)
    shift = np.repeat(starts[:-1], [len(recording.packets) for recording in recordings]).astype(np.int32)
    packets["frame_at"] += shift
    packets["payload_at"] += shift
    data, labels, outbound = (
        np.concatenate([getattr(recording, part) for recording in recordings])
        for part in ("data", "labels", "outbound")
    )
    return Recording(packets, data, labels, outbound)
