"""The flow meter: puts each packet in its flow."""

from __future__ import annotations

import secrets
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from xtriage.capture.fragments import Fragments
from xtriage.capture.octets import mix
from xtriage.capture.packet import (
    SKIP_REASONS,
    USED,
    Batch,
)
from xtriage.flows.flow_record import FLOW, add_packet, open_flow
from xtriage.flows.membership import HERE, MOVED, OTHER_IDLE, continues, is_closed, precedes, side_in, where_seen
from xtriage.kernels import kernel, prefetch, subkernel

LOOK_AHEAD = 8
MAX_STEPS_BACK = 16
MAX_PLACES = 64
"""Past so many places with the same addresses and ports, no directions or files are joined in further ones."""


class Metered(NamedTuple):
    """A batch, and where each of its packets went."""

    batch: Batch
    flow: np.ndarray
    """Position in Meter.flows, or -1 for a skipped frame."""
    side: np.ndarray
    flow_count: int
    """Flows so far."""


class Meter:
    def __init__(self) -> None:
        self._flows = np.zeros(0, FLOW)
        self._slots = np.zeros(1024, np.int64)
        self._count = 0
        self._seed = secrets.randbits(62)  # so that no capture can be made to collide
        self._fragments = Fragments()
        self.frames = np.zeros(len(SKIP_REASONS) + 1, np.int64)
        """Frames read, by their `skip` value."""

    @property
    def flows(self) -> np.ndarray:
        return self._flows[: self._count]

    def run(self, batches: Iterable[Batch]) -> Iterator[Metered]:
        for batch in batches:
            self._fragments.join(batch.packets)
            yield self.add(batch)

    def add(self, batch: Batch) -> Metered:
        """For a batch whose fragments have been joined."""
        packets = batch.packets
        self._make_room(self._count + len(packets))
        flow, side = np.empty(len(packets), np.int32), np.empty(len(packets), np.uint8)
        state = (self._flows, self._count, self._slots, self._seed, self.frames)
        self._count = _meter(packets, batch.data, flow, side, *state)
        return Metered(batch, flow, side, self._count)

    def _make_room(self, flows: int) -> None:
        if flows > len(self._flows):
            self._flows.resize(flows + flows // 8, refcheck=False)  # in place: a copy would double the peak
        if 2 * flows > len(self._slots):
            larger = np.full(1 << (3 * flows).bit_length(), 0, np.int64)
            _rehash(self._slots, larger)
            self._slots = larger


@kernel
def _rehash(slots: np.ndarray, larger: np.ndarray) -> None:
    """A slot holds a key's 31-bit hash above its newest flow's position plus one."""
    mask = len(larger) - 1
    for index in range(len(slots)):
        if slots[index]:
            slot = slots[index] >> 32 & mask
            while larger[slot]:
                slot = slot + 1 & mask
            larger[slot] = slots[index]


@kernel
def _meter(
    packets: np.ndarray,
    data: np.ndarray,
    flow_of: np.ndarray,
    side_of: np.ndarray,
    flows: np.ndarray,
    count: int,
    slots: np.ndarray,
    seed: int,
    frames: np.ndarray,
) -> int:
    mask, keys = len(slots) - 1, flow_of  # each key is read before its packet's flow takes its place
    for index in range(len(packets)):
        keys[index] = endpoints_key(packets[index], seed) & 0x7FFFFFFF
    for index in range(len(packets)):
        # With many flows each look-up would wait for memory twice: for the slot, and then for the flow.
        if index + 2 * LOOK_AHEAD < len(packets):
            prefetch(slots, keys[index + 2 * LOOK_AHEAD] & mask)
            prefetch(flows, (slots[keys[index + LOOK_AHEAD] & mask] & 0xFFFFFFFF) - 1)
        packet = packets[index]
        frames[packet["skip"]] += 1
        if packet["skip"] != USED:
            flow_of[index], side_of[index] = -1, 0
            continue
        key = keys[index] & 0x7FFFFFFF
        # The same addresses and ports have a slot for each place that they are seen in.
        slot, home, older, moved, places = key & mask, -1, -1, -1, 0
        while slots[slot]:
            position = (slots[slot] & 0xFFFFFFFF) - 1
            flow = flows[position]
            side = side_in(flow, packet) if slots[slot] >> 32 == key else -1
            if side >= 0:
                where = where_seen(flow, packet, side)
                if where == HERE and (older < 0 or flow["last"] > flows[older]["last"]):
                    home, older = slot, position
                    if packet["time"] - flow["last"] <= OTHER_IDLE and not is_closed(flow):
                        break
                elif where == MOVED and (moved < 0 or flow["last"] > flows[moved]["last"]):
                    moved = position
                places += 1
                if places == MAX_PLACES:
                    key = mix(key ^ seed, packet["place"]) & 0x7FFFFFFF
                    slot = key - 1
            slot = slot + 1 & mask
        # A packet out of time order falls between two flows of its key, and may belong to either.
        newer, steps = -1, 0
        while older >= 0 and packet["time"] < flows[older]["first"] and steps < MAX_STEPS_BACK:
            newer, older, steps = older, flows[older]["previous"], steps + 1
        if older >= 0 and continues(flows[older], packet):
            position = older
        elif newer >= 0 and precedes(flows[newer], packet):
            position = newer
        elif moved >= 0:
            position = moved
            flows[moved]["place"][side_in(flows[moved], packet)] = packet["place"]
        else:
            position, count = count, count + 1
            open_flow(flows[position], packet, older)
            if newer >= 0:
                flows[newer]["previous"] = position
            elif home >= 0:
                slots[home] = slots[home] & ~0xFFFFFFFF | position + 1
            else:
                slots[slot] = key << 32 | position + 1
        side = side_in(flows[position], packet)
        add_packet(flows[position], packet, side, data)
        flow_of[index], side_of[index] = position, side
    return count


@subkernel
def endpoints_key(packet: np.void, seed: int) -> int:
    """A hash of the protocol, addresses and ports, the same in both directions."""
    sender = mix(mix(packet["src_high"] ^ seed, packet["src_low"]), np.int64(packet["src_port"]))
    receiver = mix(mix(packet["dst_high"] ^ seed, packet["dst_low"]), np.int64(packet["dst_port"]))
    return sender + receiver + packet["protocol"]
