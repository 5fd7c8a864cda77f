"""All that the two sides of a flow said, reassembled. A scan reads only the start of each turn; this is on demand."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from functools import partial
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from xtriage.capture.packet import FIN, IPV4_HIGH, LATER_FRAGMENT, RST, SYN, TCP, Batch
from xtriage.capture.reassembly_windows import copy
from xtriage.capture.streams import Block, Store, Stream
from xtriage.kernels import kernel

WINDOW = 1 << 30
"""No TCP window is larger, so no data is further than this from what came before."""


class Turn(NamedTuple):
    """A datagram, or the bytes by which a side's stream grew at one time."""

    time: int
    side: int
    start: int
    stop: int


class Conversation:
    def __init__(self, flow: int, is_tcp: bool) -> None:
        self.flow, self.is_tcp = flow, is_tcp
        self.sides = Stream(), Stream()
        self.turns: list[Turn] = []
        self.opened = [False, False]
        """Whether each side's SYN was seen, so that its stream is known from the first byte."""
        self.closed = [False, False]
        """Likewise its FIN, and the last byte."""
        self._starts: tuple[list[int], list[int]] = [], []
        self._positions: tuple[list[int], list[int]] = [], []

    def add_turn(self, time: int, side: int, start: int, stop: int) -> None:
        self._starts[side].append(start)
        self._positions[side].append(len(self.turns))
        self.turns.append(Turn(time, side, start, stop))
        self.sides[side].end = stop

    def turn_at(self, side: int, offset: int) -> int:
        """The position in `turns` of the one that brought this byte."""
        return self._positions[side][bisect_right(self._starts[side], offset) - 1]

    def time_at(self, side: int, offset: int) -> int:
        return self.turns[self.turn_at(side, offset)].time


class _Segment(NamedTuple):
    """A packet, or a run of TCP packets that follow one another."""

    time: int
    side: int
    seq: int
    size: int
    flags: int
    datagram: int
    """0 unless it is a fragment."""
    place: int
    """Where its data is in the datagram."""
    is_later: int
    data: Block


_as_segment = partial(tuple.__new__, _Segment)  # `_make` is written in Python, and is slower
RUN_FIELDS = 11
TIME, SIDE, SEQ, SIZE, FLAGS, DATAGRAM, PLACE, IS_LATER, FLOW, START, STOP = range(RUN_FIELDS)
"""A segment as the kernel gives it: its fields, its flow, and the span of its data."""


class Reassembler:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._segments: dict[int, list[_Segment]] = defaultdict(list)

    def add(self, batch: Batch, flow: np.ndarray, outbound: np.ndarray) -> None:
        runs, joined = np.empty((len(flow), RUN_FIELDS), np.int64), np.empty(len(batch.data), np.uint8)
        count = _join_runs(*batch, np.argsort(flow, kind="stable"), flow, outbound, runs, joined)
        view, keep, (*fields, flows, starts, stops) = joined.data, self._store.keep, runs[:count].T.tolist()
        blocks = [
            keep(view[start:stop].tobytes(), number) if stop > start else b""
            for number, start, stop in zip(flows, starts, stops, strict=True)
        ]
        for number, segment in zip(flows, map(_as_segment, zip(*fields, blocks, strict=True)), strict=True):
            self._segments[number].append(segment)

    def finish(self, flow: int, is_tcp: bool) -> Conversation:
        segments, conversation = self._segments.pop(flow, []), Conversation(flow, is_tcp)
        if any(map(itemgetter(DATAGRAM), segments)):
            segments = _defragmented(segments)
        (_place_segments if is_tcp else _place_datagrams)(conversation, segments)
        return conversation


@kernel
def _join_runs(
    packets: np.ndarray,
    data: np.ndarray,
    order: np.ndarray,
    flows: np.ndarray,
    outbound: np.ndarray,
    runs: np.ndarray,
    joined: np.ndarray,
) -> int:
    """Most packets carry on from the one before in their flow, and are joined to it here so that Python sees few."""
    count, used, is_open = 0, np.int64(0), False
    for index in order:
        packet, side = packets[index], 1 - np.int64(outbound[index])
        is_end = packet["flags"] & (SYN | FIN) != 0
        if not is_end and (packet["payload"] == 0 or packet["flags"] & RST):
            continue
        is_plain = packet["protocol"] == TCP and not is_end and not packet["fragment"]
        run = runs[count - 1]
        carries_on = is_open and is_plain and run[FLOW] == flows[index] and run[SIDE] == side
        if not carries_on or (run[SEQ] + run[SIZE]) & 0xFFFFFFFF != packet["seq"]:
            run, count = runs[count], count + 1
            run[FLOW], run[START], run[TIME], run[SIDE] = flows[index], used, packet["time"], side
            run[SEQ], run[SIZE], run[FLAGS] = packet["seq"], 0, packet["flags"]
            run[DATAGRAM] = packet["datagram"] if packet["fragment"] else 0
            run[IS_LATER], run[PLACE] = packet["fragment"] == LATER_FRAGMENT, packet["header"]
            if run[IS_LATER]:
                offset = np.int64(packet["ident"])
                run[PLACE] = (offset & 0x1FFF) * 8 if packet["src_high"] == IPV4_HIGH else offset & 0xFFF8
        start, frame_end = np.int64(packet["payload_at"]), np.int64(packet["frame_at"]) + packet["captured"]
        size = max(min(np.int64(packet["payload_captured"]), frame_end - start), 0)
        copy(data, start, joined, used, size)
        used += size
        run[STOP], run[SIZE] = used, run[SIZE] + packet["payload"]
        is_open = is_plain and size == packet["payload"]
    return count


def _defragmented(segments: list[_Segment]) -> list[_Segment]:
    """A later fragment joins the last first fragment of its datagram, or else the next."""
    firsts: dict[int, list[_Segment]] = {}
    early: dict[int, list[_Segment]] = defaultdict(list)
    groups = []
    for segment in segments:
        if segment.is_later:
            (firsts.get(segment.datagram) or early[segment.datagram]).append(segment)
        else:
            firsts[segment.datagram] = [segment, *early.pop(segment.datagram, ())]
            groups.append(firsts[segment.datagram])
    whole = []
    for first, *rest in groups:
        stream = Stream()
        for each in (first, *rest):
            stream.put(each.place - first.place, each.data)
        size = max(each.place - first.place + each.size for each in (first, *rest))
        whole.append(first._replace(size=size, data=stream.read(0, size)) if rest else first)
    return whole


def _place_datagrams(conversation: Conversation, segments: list[_Segment]) -> None:
    for segment in segments:
        stream = conversation.sides[segment.side]
        start = stream.end
        stream.put(start, segment.data)
        conversation.add_turn(segment.time, segment.side, start, start + segment.size)


def _place_segments(conversation: Conversation, segments: list[_Segment]) -> None:
    offsets, origins = _unwrapped(segments)
    for (time, side, _, size, flags, _, _, _, data), offset in zip(segments, offsets, strict=True):
        if offset is None:
            continue
        stream = conversation.sides[side]
        start, before = offset - origins[side], stream.end
        if size:
            stream.put(start, data)
        if start + size > before:
            conversation.add_turn(time, side, before, start + size)
        if flags & SYN:
            conversation.opened[side] = True
        if flags & FIN:
            conversation.closed[side] = True


def _unwrapped(segments: list[_Segment]) -> tuple[list[int | None], dict[int, int]]:
    """Each segment's sequence number without wrapping, or None if it is far astray; and where each side starts."""
    latest: dict[int, int] = {}
    opening: dict[int, int] = {}
    least: dict[int, int] = {}
    offsets: list[int | None] = []
    for _, side, seq, size, flags, _, _, _, _ in segments:
        if flags & SYN:
            seq += 1
        if side not in latest:
            latest[side] = least[side] = seq
        step = (seq - latest[side] + 2**31) % 2**32 - 2**31
        if not -WINDOW <= step <= WINDOW:
            offsets.append(None)
            continue
        offsets.append(offset := latest[side] + step)
        if step + size > 0:
            latest[side] = offset + size
        if offset < least[side]:
            least[side] = offset
        if flags & SYN:
            opening.setdefault(side, offset)
    return offsets, least | opening
