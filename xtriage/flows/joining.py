"""Joining the records of a log into flows: the two directions of a conversation, and the pieces of a long one."""

from __future__ import annotations

import numpy as np
import polars as pl

from xtriage.capture.packet import ACK, FIN, ICMP, RST, SECOND, SYN, TCP, UDP
from xtriage.flows.direction import sent_by_responder
from xtriage.flows.grouping import Groups, pair_ids
from xtriage.flows.pieces import TOTALS, Places, added_up
from xtriage.kernels import kernel

RECORD = "_record"
"""What a row is. One with no such column, or null in it, is a whole flow."""
SESSION, INTERVAL, ONE_WAY = range(3)
"""Both directions until the monitor's time-out; both directions for a while; one direction for a while."""
OPENS, CLOSES = "_opens", "_closes"
"""Whether a record opens or closes a connection, in a log that says so without TCP flags."""
SENSOR = "_sensor"
"""The VLAN or sensor, as the log names it. It becomes `segment`."""
THREAD = "_thread"
"""A number that tells conversations apart where the ports do not."""

SIDED = ("", "_port", "_local", *TOTALS)
NEW, HANDSHAKE, MORE, UNSURE, FEW_PACKETS, DATAGRAMS = range(6)
REPLY_WAIT, RETRY_SPAN, CLOSED_IDLE = 60 * SECOND, 130 * SECOND, 120 * SECOND
UNSURE_IDLE, OPEN_IDLE = 900 * SECOND, 86400 * SECOND
SHORTEST_PAUSE = 5 * SECOND

col = pl.col


def turned(frame: pl.DataFrame, where: pl.Expr) -> pl.DataFrame:
    """Exchange the two sides of the rows that meet `where`."""
    pairs = [(f"src{part}", f"dst{part}") for part in SIDED if f"src{part}" in frame and f"dst{part}" in frame]
    if not frame.select(where.any()).item():
        return frame
    return frame.with_columns(
        pl.when(where).then(other).otherwise(own).alias(own) for pair in pairs for own, other in (pair, pair[::-1])
    )


def join_records(records: pl.DataFrame) -> tuple[pl.DataFrame, np.ndarray]:
    """The flows, in the order of their first rows, and each record's place among them."""
    records = _with_both_sides(records)
    leaders, is_opposite = _leaders(records)
    rows = np.arange(len(records))
    # A flow stands where the first of its records does in the file, which need not be the earliest.
    firsts = rows.copy()
    np.minimum.at(firsts, leaders, rows)
    firsts = firsts[leaders]
    places = (np.cumsum(firsts == rows) - 1)[firsts]
    records = records.with_columns(_reply=pl.when(pl.Series(is_opposite)).then("start"))
    if len(records) > places.max(initial=-1) + 1:
        heads = np.flatnonzero(firsts == rows)
        pieces = turned(records, col("_reply").is_not_null())
        records = added_up(pieces, Places(places, heads, leaders[heads]), _filled(records, OPENS, 0) > 0, SENSOR)
    flows = from_initiator(records)
    return flows.drop("_reply", RECORD, OPENS, CLOSES, THREAD, strict=False), places


def from_initiator(flows: pl.DataFrame) -> pl.DataFrame:
    """Turn the one-way rows whose sender is the responder. `_reply` is when the other side first sent."""
    flows = flows if "dst_packets" in flows else _with_both_sides(flows)
    if not (is_one_way := (flows[RECORD] == ONE_WAY).fill_null(False)).any():
        return flows
    protocol, src_port, dst_port = (_filled(flows, name, 0) for name in ("protocol", "src_port", "dst_port"))
    own, other = (_filled(flows, f"{side}_flags", 0) for side in ("src", "dst"))
    start, reply = _filled(flows, "start", 0), _filled(flows, "_reply", -1)
    is_answered = reply >= 0
    # Whole seconds do not show who spoke first.
    is_tie = is_answered & ((reply == start) | ((reply % SECOND == 0) & (start % SECOND == 0)))
    is_tcp, is_flagless = protocol == TCP, own == 0
    # With no flags, one direction alone is a reply only if it comes from a service's port, as for UDP.
    as_if = np.where(is_tie & (protocol == UDP), TCP, np.where(is_tcp & is_flagless & ~is_answered, UDP, protocol))
    is_reply = sent_by_responder(as_if, src_port, dst_port, np.where(is_flagless, ACK, own), is_answered)
    is_reply &= ~((protocol == ICMP) & (src_port == dst_port))  # the log has no ICMP types
    is_reply &= ~((own & other & SYN > 0) & ~is_tie)
    is_reply |= (own == SYN | ACK) & (_filled(flows, "src_packets", 0) == 1) & (other & SYN == 0)
    is_reply |= (other & (SYN | ACK) == SYN) & (own & (SYN | ACK) != SYN)
    return turned(flows, pl.lit(is_one_way & pl.Series(is_reply)))


def _with_both_sides(records: pl.DataFrame) -> pl.DataFrame:
    """The other side sent nothing in a one-way record."""
    if not (records[RECORD] == ONE_WAY).any():
        return records
    sides = [(records[f"src{part}"], f"dst{part}") for part in TOTALS if f"src{part}" in records]
    return records.with_columns(
        pl.when(col(RECORD) == ONE_WAY)
        .then(0)
        .otherwise(other if other in records else None)
        .cast(own.dtype)
        .alias(other)
        for own, other in sides
    )


def _filled(frame: pl.DataFrame, name: str, unknown: int) -> np.ndarray:
    if name not in frame:
        return np.full(len(frame), unknown, np.int64)
    return frame[name].cast(pl.Int64).fill_null(unknown).to_numpy()


def _states(records: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """How each record can follow another, and whether it closes its connection."""
    own, other = (_filled(records, f"{side}_flags", 0) for side in ("src", "dst"))
    sent, received = (_filled(records, f"{side}_packets", 3) for side in ("src", "dst"))
    flags, opens, kind = own | other, _filled(records, OPENS, -1), _filled(records, RECORD, -1)
    is_tcp = _filled(records, "protocol", 0) == TCP
    is_half = ((sent == 0) | (received == 0)) & (flags & ACK > 0)
    choices = {
        NEW: (kind < 0) | (opens == 1) | (kind == SESSION) & ((flags == 0) | (flags & SYN > 0) & ~is_half),
        HANDSHAKE: flags & SYN > 0,
        MORE: (opens == 0) | (flags > 0),
        DATAGRAMS: ~is_tcp,
        FEW_PACKETS: np.maximum(sent, received) < 3,
    }
    closes = (flags & (FIN | RST) > 0) | (_filled(records, CLOSES, 0) > 0)
    return np.select(list(choices.values()), list(choices), UNSURE), closes


def _leaders(records: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """For each record, the earliest record of its flow, and whether that one runs the other way."""
    leaders = np.arange(len(records))
    states, closes = _states(records)
    if not (can_follow := states != NEW).any():
        return leaders, can_follow
    sender, receiver = (_filled(records, end, 0) << 16 | _filled(records, f"{end}_port", 0) for end in ("src", "dst"))
    low, high = np.minimum(sender, receiver), np.maximum(sender, receiver)
    ids = pair_ids(low << 8 | _filled(records, "protocol", 0), high << 16 | _filled(records, THREAD, 0))
    own = np.where(sender == low, 1, 2)
    sides = own * (_filled(records, "src_packets", 1) > 0) | (3 - own) * (_filled(records, "dst_packets", 0) > 0)
    if "segment" in records and records["segment"].n_unique() > 1:
        ids = pair_ids(ids, _segments(ids, records["segment"], sides))
    start = _filled(records, "start", 0)
    end = start + (
        (records["duration"].fill_null(0).to_numpy() * SECOND).astype(np.int64) if "duration" in records else 0
    )
    rows = np.flatnonzero(((np.bincount(ids, can_follow) > 0) & (np.bincount(ids) > 1))[ids])
    rows = rows[np.argsort(start[rows], kind="stable")]
    rows = rows[Groups(ids[rows], start[rows]).order]
    firsts = np.empty(len(rows), np.int64)
    _cut_into_flows(*(np.array(values[rows], np.int64) for values in (ids, start, end, sides, states, closes)), firsts)
    leaders[rows] = rows[firsts]
    return leaders, sender != sender[leaders]


def _segments(ids: np.ndarray, segments: pl.Series, sides: np.ndarray) -> np.ndarray:
    """A conversation that is seen on two segments, a direction on each, is on one."""
    frame = pl.DataFrame({"id": ids, "segment": segments.fill_null(0), "sides": sides})
    seen = frame.with_columns(col("sides").bitwise_or().over("id", "segment"))
    is_split = (col("sides").min() == 1) & (col("sides").max() == 2) & (col("segment").n_unique() == 2)
    return seen.select(pl.when(is_split.over("id")).then(0).otherwise("segment")).to_series().to_numpy()


@kernel
def _cut_into_flows(
    ids: np.ndarray,
    start: np.ndarray,
    end: np.ndarray,
    sides: np.ndarray,
    states: np.ndarray,
    closes: np.ndarray,
    leaders: np.ndarray,
) -> None:
    """The records are by conversation and then in time order. Finds the first record of each one's flow."""
    leader, last, seen, closed = 0, 0, 0, 0
    for row in range(len(ids)):
        state = states[row]
        # An exporter's time-out cuts a busy flow into pieces that are longer than the gaps between them.
        span = max(end[row] - start[row], end[row - 1] - start[row - 1]) if row else 0
        wait = min(max(span, SHORTEST_PAUSE), CLOSED_IDLE)
        if state == MORE or (state == FEW_PACKETS and seen == 3):
            wait = CLOSED_IDLE if closed else OPEN_IDLE
        elif sides[row] & seen == 0:
            wait = max(wait, REPLY_WAIT)
        elif closed and state != DATAGRAMS:
            state = NEW
        elif state == HANDSHAKE and start[row] - start[leader] < RETRY_SPAN:
            wait = RETRY_SPAN
        elif state == UNSURE:
            wait = UNSURE_IDLE
        if row == 0 or ids[row] != ids[row - 1] or state == NEW or start[row] - last > wait:
            leader, last, seen, closed = row, 0, 0, 0
        leaders[row] = leader
        last, seen, closed = max(last, end[row]), seen | sides[row], closed | closes[row]
