"""Bounded reassembly: the start of each TCP turn or message, and datagrams, as blocks of chunks.

A flow has at most one window, which gathers what one side says until the other side speaks or a new message opens.
Where segments overlap, the bytes seen first are kept. Positions are offsets in a side's stream, which never wrap.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from xtriage.capture.octets import u8
from xtriage.capture.packet import FIN, LATER_FRAGMENT, RST, SYN, TCP, UDP, Batch
from xtriage.capture.reassembly_openings import matching
from xtriage.capture.reassembly_windows import (
    CHAINED,
    CHUNK,
    CHUNKS,
    DATAGRAM,
    FREE,
    MAX_RUNS,
    MESSAGE,
    PACKETS,
    STREAM,
    TAKEOVER,
    USED_BYTES,
    WINDOW,
    WINDOW_BYTES,
    State,
    close,
    emit,
    kin,
    shift,
    write,
)
from xtriage.kernels import kernel, subkernel

WINDOWS = 1 << 13
"""When all are in use, the quarter that has been quiet longest is closed, ended connections first."""
BLOCK_BYTES, BLOCK_CHUNKS = 12 << 20, 1 << 17
MAX_PAYLOAD = 1 << 16
UNKNOWN_DATAGRAM_BYTES = 96
FAR = 1 << 20


class Rules(NamedTuple):
    """What tells protocols apart, as bits of one table of openings."""

    openings: np.ndarray
    roles: np.ndarray
    """The bits of each role, by TURN, MESSAGE and so on."""
    kin: np.ndarray
    """For each bit, all the bits of its protocol."""
    ports: np.ndarray
    """For each UDP port, the bits of the protocols that are offered all its datagrams."""


class Block(NamedTuple):
    """Valid until the next but one is begun: two sets of buffers take turns. Each flow's chunks are in order."""

    chunks: np.ndarray
    data: np.ndarray


class Reassembler:
    def __init__(self, rules: Rules) -> None:
        self._streams = np.zeros(0, STREAM)
        self._free = np.arange(WINDOWS)[::-1].copy()
        self._state = State(
            *rules,
            windows=np.zeros(WINDOWS, WINDOW),
            held=np.empty(WINDOWS * WINDOW_BYTES, np.uint8),
            seen=np.zeros(WINDOWS * WINDOW_BYTES // 64, np.uint64),
            chunks=np.empty(BLOCK_CHUNKS + MAX_PAYLOAD + 2 * MAX_RUNS, CHUNK),
            out=np.empty(BLOCK_BYTES + MAX_PAYLOAD + 3 * WINDOW_BYTES, np.uint8),
            counts=np.zeros(4, np.int64),
        )
        self._state.counts[FREE] = WINDOWS
        self._spare = {"chunks": np.empty_like(self._state.chunks), "out": np.empty_like(self._state.out)}

    def take(self, batch: Batch, flows: np.ndarray, sides: np.ndarray, flow_count: int) -> Iterator[Block]:
        """Take in packets, with the flow and side of each. Gives the blocks that they fill."""
        if flow_count > len(self._streams):
            self._streams.resize(flow_count + flow_count // 8, refcheck=False)
        done = 0
        while (done := _take(*batch, flows, sides, done, self._streams, self._free, self._state)) < len(flows):
            if self._state.counts[FREE]:
                yield self._block()
            else:
                quiet = np.argpartition(self._state.windows["touched"], WINDOWS // 4)[: WINDOWS // 4]
                yield from self._close(np.sort(quiet))

    def finish(self) -> Iterator[Block]:
        yield from self._close(np.flatnonzero(self._state.windows["is_open"]))
        yield self._block()

    def _close(self, slots: np.ndarray) -> Iterator[Block]:
        while len(slots := slots[_release(slots, self._streams, self._free, self._state) :]):
            yield self._block()

    def _block(self) -> Block:
        counts = self._state.counts
        block = Block(self._state.chunks[: counts[CHUNKS]], self._state.out[: counts[USED_BYTES]])
        counts[CHUNKS] = counts[USED_BYTES] = 0
        used = {name: getattr(self._state, name) for name in self._spare}
        self._state, self._spare = self._state._replace(**self._spare), used
        return block


@subkernel
def _is_full(counts: np.ndarray) -> bool:
    return (counts[CHUNKS] >= BLOCK_CHUNKS) | (counts[USED_BYTES] >= BLOCK_BYTES)


@kernel
def _release(slots: np.ndarray, streams: np.ndarray, free: np.ndarray, state: State) -> int:
    """Close and free windows until the block is full. Gives how many."""
    done = 0
    while done < len(slots) and not _is_full(state.counts):
        stream = streams[state.windows[slots[done]]["flow"]]
        close(state, stream, slots[done])
        stream["window"] = 0
        free[state.counts[FREE]] = slots[done]
        state.counts[FREE] += 1
        done += 1
    return done


@kernel
def _take(
    packets: np.ndarray,
    data: np.ndarray,
    flows: np.ndarray,
    sides: np.ndarray,
    start: int,
    streams: np.ndarray,
    free: np.ndarray,
    state: State,
) -> int:
    """Take packets from `start` until the block is full or no window is free. Gives the first that was not taken."""
    counts = state.counts
    for index in range(start, len(packets)):
        packet, flow, side = packets[index], np.int64(flows[index]), np.int64(sides[index])
        if flow < 0 or packet["fragment"] == LATER_FRAGMENT:
            continue
        if not packet["payload"] and not packet["flags"] & (SYN | FIN | RST):
            continue
        if _is_full(counts) or not counts[FREE]:
            return index
        stream, source = streams[flow], np.int64(packet["payload_at"])
        captured = np.int64(packet["payload_captured"]) if packet["payload_captured"] < MAX_PAYLOAD else MAX_PAYLOAD
        counts[PACKETS] += 1
        if packet["protocol"] == UDP:
            _datagram(state, stream, packet, flow, side, data, source, captured)
        elif packet["protocol"] == TCP:
            at, size = _position(stream, packet, side), np.int64(packet["payload"])
            while size:
                cut = _next_message(state, stream, side, data, source, captured)
                part = cut if cut < captured else size
                _segment(state, stream, free, packet, flow, side, data, source, cut, at, at + part)
                source, captured, at, size = source + cut, captured - cut, at + part, size - part
            if stream["window"]:
                state.windows[stream["window"] - 1]["touched"] = 0 if packet["flags"] & (FIN | RST) else counts[PACKETS]
    return len(packets)


@subkernel
def _datagram(
    state: State, stream: np.void, packet: np.void, flow: int, side: int, data: np.ndarray, source: int, size: int
) -> None:
    found = matching(state.openings, data, source, size, state.roles[DATAGRAM])
    claims = kin(state.kin, found) | state.ports[packet["src_port"]] | state.ports[packet["dst_port"]]
    if size and (claims or not stream["spoken"][side]):
        size = size if claims or size < UNKNOWN_DATAGRAM_BYTES else UNKNOWN_DATAGRAM_BYTES
        chunk = emit(state, stream, flow, side, data, source, size, np.bool_(True))
        chunk["time"], chunk["offset"], chunk["length"], chunk["ack"] = packet["time"], 0, packet["payload"], 0
        chunk["src_port"], chunk["dst_port"] = packet["src_port"], packet["dst_port"]
        chunk["claims"], chunk["found"], chunk["is_tcp"] = claims, found, False


@subkernel
def _position(stream: np.void, packet: np.void, side: int) -> int:
    """Where the packet's data starts in its side's stream."""
    seq = np.int64(packet["seq"]) + (packet["flags"] & SYN > 0)
    if not stream["started"][side] and (packet["payload"] or packet["flags"] & SYN):
        # in mid-stream, leave room for earlier segments that come late
        stream["started"][side], stream["origin"][side] = 1, seq if packet["flags"] & SYN else seq - WINDOW_BYTES
    following = stream["next"][side]
    return following + (seq - np.int64(stream["origin"][side]) - following + (1 << 31) & 0xFFFFFFFF) - (1 << 31)


@subkernel
def _next_message(state: State, stream: np.void, side: int, data: np.ndarray, source: int, size: int) -> int:
    """How far into a segment another message opens, or else its size. Only pipelining puts one there."""
    found = matching(state.openings, data, source, size, state.roles[MESSAGE])
    if found:
        chained = found & state.roles[CHAINED]
        stream["chain"] = kin(state.kin, chained) & state.roles[MESSAGE] if chained else stream["chain"]
        stream["chaining"][side] = chained != 0
    if stream["chaining"][side] or stream["pipelined"]:
        for cut in range(1, size):
            may_open = u8(data, source + cut - 1) == 10 or not stream["chaining"][side]
            if may_open and matching(state.openings, data, source + cut, size - cut, stream["chain"]):
                stream["pipelined"] = 1
                return cut
    return size


@subkernel
def _segment(
    state: State,
    stream: np.void,
    free: np.ndarray,
    packet: np.void,
    flow: int,
    side: int,
    data: np.ndarray,
    source: int,
    captured: int,
    at: int,
    end: int,
) -> None:
    following, hole_start, hole_end = stream["next"][side], stream["hole_start"][side], stream["hole_end"][side]
    in_hole = (hole_start < hole_end) & (at < hole_end) & (end > hole_start)
    is_new, floor = in_hole | (end > following), hole_start if in_hole else following
    _advance(stream, side, at, end, in_hole)
    if not stream["window"]:
        if not is_new or stream["sealed"][side]:
            return
        state.counts[FREE] -= 1
        stream["window"] = free[state.counts[FREE]] + 1
    slot = np.int64(stream["window"]) - 1
    window = state.windows[slot]
    is_mine = window["is_open"] and window["side"] == side
    if not is_new and not (is_mine and end > window["floor"]):
        return

    openers = state.roles[TAKEOVER] | state.roles[MESSAGE] & (stream["claims"] if stream["claims"] else -1)
    opens = at >= floor and matching(state.openings, data, source, captured, openers) != 0
    reopens = not is_mine or (opens and is_new and at != window["base"])
    earliest = at if at > window["floor"] else window["floor"]
    is_early = is_mine and at < window["base"]
    if is_early and not matching(state.openings, state.held, slot * WINDOW_BYTES, window["have"], openers):
        reopens = is_new and (end <= window["floor"] or window["base"] - earliest >= WINDOW_BYTES)
        if not reopens and 0 < window["base"] - earliest < WINDOW_BYTES:
            shift(state, slot, window["base"] - earliest)
    if reopens:
        stream["pipelined"] |= is_mine and stream["chaining"][side] and packet["ack"] == window["ack"]
        if window["is_open"]:
            close(state, stream, slot)
        window["is_open"], window["flow"], window["side"] = 1, flow, side
        window["base"] = window["end"] = at if at > floor else floor
        window["floor"], window["time"], window["ack"] = floor, packet["time"], packet["ack"]
        window["src_port"], window["dst_port"] = packet["src_port"], packet["dst_port"]
    if end > window["end"]:
        window["end"] = end
    if not stream["sealed"][side]:
        write(state, slot, data, source, at - window["base"], captured)


@subkernel
def _advance(stream: np.void, side: int, at: int, end: int, in_hole: bool) -> None:
    """A side remembers its latest gap, so that what fills it is not taken for a repeat."""
    following = stream["next"][side]
    if in_hole:
        if at <= stream["hole_start"][side]:
            stream["hole_start"][side] = end
        elif end >= stream["hole_end"][side]:
            stream["hole_end"][side] = at
    # A segment with a wild number must not hide the true stream, which lies in the far gap before it.
    elif at > following and stream["hole_end"][side] - stream["hole_start"][side] < FAR:
        stream["hole_start"][side], stream["hole_end"][side] = following, at
    if end > following:
        stream["next"][side] = end
