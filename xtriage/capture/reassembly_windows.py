"""The records of reassembly, and how a window is written and turned into chunks."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from xtriage.capture.bitmaps import run_end, set_range, shift_up
from xtriage.capture.octets import u8
from xtriage.capture.reassembly_openings import matching
from xtriage.kernels import subkernel, unchecked_kernel

TURN_BYTES, WINDOW_BYTES = 2048, 8192
"""What is read of a turn or message, and of one with a LONG opening."""
SIDE_BYTES, LATE_BYTES = 48_000, 300
"""Once so much of a side has been read, only so much of each later turn is."""
MAX_RUNS = 16
"""Of a turn with gaps. Of an unknown protocol only the first is read."""
FIRST_TURNS = 4
"""So many are read of each side of an unknown protocol."""

TURN, MESSAGE, DATAGRAM, TAKEOVER, LONG, LAST, CHAINED = range(7)
"""The roles of an opening, which `protocols.protocol.Protocol` explains."""
CHUNKS, USED_BYTES, FREE, PACKETS = range(4)

STREAM = np.dtype(
    [
        ("next", "i8", 2),  # past the furthest byte seen
        ("hole_start", "i8", 2),
        ("hole_end", "i8", 2),
        ("claims", "i8"),  # the bits of the protocols that the flow goes to
        ("chain", "i8"),  # the openings that are looked for inside segments
        ("origin", "u4", 2),  # the sequence number of offset 0
        ("read", "u2", 2),  # up to SIDE_BYTES
        ("window", "u2"),  # its slot plus one, or 0
        ("started", "u1", 2),
        ("spoken", "u1", 2),  # turns
        ("sealed", "u1", 2),  # nothing more is read
        ("chaining", "u1", 2),  # its latest message had a CHAINED opening
        ("pipelined", "u1"),
    ],
    align=True,
)
WINDOW = np.dtype(
    [
        ("time", "i8"),
        ("base", "i8"),  # the offset of its first byte
        ("floor", "i8"),  # down to here, earlier bytes may still come
        ("end", "i8"),  # of the turn, on the wire
        ("have", "i8"),  # bytes from the start with no gap
        ("top", "i8"),  # past the furthest byte held
        ("touched", "i8"),
        ("flow", "i4"),
        ("ack", "u4"),
        ("src_port", "u2"),
        ("dst_port", "u2"),
        ("side", "u1"),
        ("is_open", "u1"),
    ],
    align=True,
)
CHUNK = np.dtype(
    [
        ("time", "i8"),
        ("offset", "i8"),  # in its side's stream
        ("length", "i8"),  # on the wire, to the end of the turn or message
        ("claims", "i8"),  # the bits of the protocols that it goes to
        ("found", "i8"),  # the openings that it matches
        ("flow", "i4"),
        ("at", "i4"),  # in the block's data
        ("size", "i4"),
        ("ack", "u4"),
        ("src_port", "u2"),
        ("dst_port", "u2"),
        ("side", "u1"),
        ("is_tcp", "?"),
        ("turn", "u1"),  # of its side, from 1 up to one more than FIRST_TURNS; 0 after a gap within a turn
    ],
    align=True,
)


class State(NamedTuple):
    openings: np.ndarray
    roles: np.ndarray
    kin: np.ndarray
    ports: np.ndarray
    windows: np.ndarray
    held: np.ndarray
    """WINDOW_BYTES for each window."""
    seen: np.ndarray
    """A bit for each byte of `held` that has come, between a window's `have` and `top`. All else is 0."""
    chunks: np.ndarray
    out: np.ndarray
    counts: np.ndarray


@unchecked_kernel
def copy(source: np.ndarray, at: int, target: np.ndarray, to: int, size: int) -> None:
    """The bounds are checked once, so that the loop can be vectorised."""
    if at < 0 or to < 0 or at + size > len(source) or to + size > len(target):
        raise IndexError
    for index in range(size):
        target[np.uint64(to + index)] = source[np.uint64(at + index)]


@subkernel
def kin(table: np.ndarray, found: int) -> int:
    claims, bit = 0, 0
    while found >> bit:
        claims |= table[np.uint64(bit)] * (found >> bit & 1)
        bit += 1
    return claims


@subkernel
def write(state: State, slot: int, data: np.ndarray, source: int, place: int, size: int) -> None:
    """Put bytes `place` past the window's base, as far as they may be needed."""
    window, held, seen, first = state.windows[slot], state.held, state.seen, slot * WINDOW_BYTES
    have, limit = window["have"], WINDOW_BYTES
    if have and window["floor"] == window["base"] and not state.openings[0, u8(held, first)] & state.roles[LONG]:
        limit = TURN_BYTES
    stop = place + size if place + size < limit else limit
    if stop <= have or stop <= place:
        return
    if place <= have and window["top"] == have:
        copy(data, source + have - place, held, first + have, stop - have)
        window["have"] = window["top"] = stop
        return
    start, last = first + (place if place > have else have), first + stop
    while start < last:
        until = run_end(seen, start, last, np.bool_(False))
        copy(data, source + start - first - place, held, start, until - start)
        set_range(seen, start, until, np.bool_(True))
        start = run_end(seen, until, last, np.bool_(True))
    if stop > window["top"]:
        window["top"] = stop
    window["have"] = run_end(seen, first + have, first + window["top"], np.bool_(True)) - first
    set_range(seen, first + have, first + window["have"], np.bool_(False))


@subkernel
def shift(state: State, slot: int, distance: int) -> None:
    """Make room for earlier bytes."""
    window, first = state.windows[slot], slot * WINDOW_BYTES
    top = window["top"] + distance if window["top"] + distance < WINDOW_BYTES else WINDOW_BYTES
    spare = state.counts[USED_BYTES]
    copy(state.held, first, state.out, spare, top - distance)
    copy(state.out, spare, state.held, first + distance, top - distance)
    set_range(state.seen, first, first + window["have"], np.bool_(True))
    shift_up(state.seen, first, first + WINDOW_BYTES, distance)
    window["base"], window["have"], window["top"] = window["base"] - distance, 0, top


@subkernel
def emit(
    state: State, stream: np.void, flow: int, side: int, data: np.ndarray, source: int, size: int, is_turn: bool
) -> np.void:
    counts = state.counts
    chunk = state.chunks[counts[CHUNKS]]
    copy(data, source, state.out, counts[USED_BYTES], size)
    chunk["flow"], chunk["side"], chunk["at"], chunk["size"] = flow, side, counts[USED_BYTES], size
    stream["spoken"][side] += stream["spoken"][side] <= FIRST_TURNS and is_turn
    chunk["turn"] = stream["spoken"][side] * is_turn
    counts[CHUNKS] += 1
    counts[USED_BYTES] += size
    return chunk


@subkernel
def close(state: State, stream: np.void, slot: int) -> None:
    """Recognise the turn, and give a chunk for each run of bytes within its budget."""
    window, roles, first = state.windows[slot], state.roles, slot * WINDOW_BYTES
    side, claims = np.int64(window["side"]), stream["claims"]
    is_first = not stream["spoken"][side]
    found = matching(state.openings, state.held, first, window["have"], roles[TURN])
    if found & roles[TAKEOVER]:
        claims, trusted = 0, roles[TAKEOVER]
    else:
        trusted = -1 if is_first or not claims else roles[MESSAGE]
    claims |= kin(state.kin, found & trusted)
    stream["claims"], found = claims, found & claims

    budget = WINDOW_BYTES if found & roles[LONG] else TURN_BYTES
    if found & roles[LAST] or stream["read"][side] >= SIDE_BYTES:
        budget = LATE_BYTES
    if not claims and (
        stream["spoken"][side] >= FIRST_TURNS or window["end"] - window["base"] < 2
    ):  # one byte is a keep-alive
        # It is not read, but counts as if it were, as it does where payloads are cut.
        stream["read"][side] += min(window["top"], budget) * (stream["read"][side] < SIDE_BYTES)
        budget = 0
    stream["sealed"][side] |= found & roles[LAST] != 0

    start, stop, runs = 0, window["have"], 0
    last = first + (window["top"] if window["top"] < budget else budget)
    while first + start < last and runs < (MAX_RUNS if claims else 1):
        stop = run_end(state.seen, first + stop, last, np.bool_(True)) - first
        size = (stop if stop < budget else budget) - start
        if size > 0:
            chunk = emit(state, stream, np.int64(window["flow"]), side, state.held, first + start, size, runs == 0)
            chunk["time"], chunk["offset"], chunk["ack"] = window["time"], window["base"] + start, window["ack"]
            chunk["length"] = window["end"] - window["base"] - start
            chunk["src_port"], chunk["dst_port"] = window["src_port"], window["dst_port"]
            chunk["claims"], chunk["found"], chunk["is_tcp"] = claims, 0 if start else found, True
            stream["read"][side] += size * (stream["read"][side] < SIDE_BYTES)
            runs += 1
        start = stop = run_end(state.seen, first + stop + 1, last, np.bool_(False)) - first
    set_range(state.seen, first + window["have"], first + window["top"], np.bool_(False))
    window["is_open"] = window["have"] = window["top"] = 0
