"""The packets of some flows of a table, found in the capture by their endpoints and times."""

from __future__ import annotations

from collections.abc import Collection, Generator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np
import polars as pl

from xtriage.capture.fragments import Fragments
from xtriage.capture.packet import PACKET, RAW_PACKET, SECOND, USED, Batch
from xtriage.capture.reader import read_batches
from xtriage.capture.source import Source
from xtriage.flows.identity import ENDPOINTS
from xtriage.flows.meter import Meter, Metered, endpoints_key
from xtriage.flows.table import FlowTable
from xtriage.kernels import kernel, subkernel

COLUMNS = ENDPOINTS | {"flow", "start", "duration", "src_packets", "dst_packets", "segment"}
"""What is needed of the table. A case of format 1 has no `segment`, and is read by the rules that made it."""
SPAN = np.dtype([(name, "i8") for name in ("key", "start", "end", "left", "flow", "src_low", "src_port", "taken")])
MOST_STEPS, KEYS = 256, 1 << 62


class Numbered(NamedTuple):
    """A batch of frames, and where each belongs."""

    batch: Batch
    flow: np.ndarray
    """The number that the flow table gives its flow."""
    outbound: np.ndarray
    """Whether the flow's initiator sent it."""
    frame: np.ndarray
    """Its number, from 1 as in Wireshark, and through all files as if they were merged."""


def packets_of(
    sources: Sequence[Source], table: FlowTable, flows: Collection[int] | pl.Series
) -> Generator[Numbered, None, None]:
    """Only the packets of these flows, in the capture's order. `table` holds all flows, with at least COLUMNS."""
    spans = _spans(table, pl.Series(flows, dtype=pl.UInt32))
    left, is_format_1 = int(spans["left"][spans["flow"] > 0].sum()), "segment" not in table.frame
    claims = _claims_by_start(sources, spans) if _overlap(spans) and not is_format_1 else np.zeros(0, np.int32)
    with closing(_metered(sources, spans, Meter(), is_format_1)) as batches:
        for ((packets, data), flow, _, flow_count), firsts, frames in batches:
            if flow_count > len(claims):
                claims.resize(2 * flow_count, refcheck=False)
            numbers, outbound = np.empty(len(flow), np.uint32), np.empty(len(flow), bool)
            _assign(packets, flow, firsts, spans, claims, numbers, outbound)
            if len(kept := np.flatnonzero(numbers)):
                batch = Batch(packets.view(RAW_PACKET)[kept].view(PACKET), data)
                yield Numbered(batch, numbers[kept], outbound[kept], frames[kept])
            if (left := left - len(kept)) <= 0:
                return


def _metered(
    sources: Sequence[Source], spans: np.ndarray, meter: Meter, is_format_1: bool
) -> Generator[tuple[Metered, np.ndarray, np.ndarray], None, None]:
    """Only the packets with the spans' endpoints; the first span with each one's endpoints; and their frame numbers.

    What the meter makes of some endpoints does not depend on others, so it tells their flows apart as in the scan.
    """
    fragments, first_frame, buckets = Fragments(), 1, _buckets(spans)
    with closing(read_batches(sources, as_format_1=is_format_1)) as batches:
        for packets, data in batches:
            fragments.join(packets)
            firsts = np.empty(len(packets), np.int32)
            _find_endpoints(packets, spans, buckets, firsts)
            if len(rows := np.flatnonzero(firsts >= 0)):
                chosen = Batch(packets.view(RAW_PACKET)[rows].view(PACKET), data)
                yield meter.add(chosen), firsts[rows], first_frame + rows
            first_frame += len(packets)


def _buckets(spans: np.ndarray) -> np.ndarray:
    """Where the spans start in each of many equal ranges of keys. Most are empty, which rejects a packet at once."""
    count = 8 << len(spans).bit_length()
    return np.searchsorted(spans["key"] // (KEYS // count), np.arange(count + 1)).astype(np.int32)


def _overlap(spans: np.ndarray) -> bool:
    return bool(((spans["key"][1:] == spans["key"][:-1]) & (spans["start"][1:] < spans["end"][:-1])).any())


def _claims_by_start(sources: Sequence[Source], spans: np.ndarray) -> np.ndarray:
    """A packet that comes before its flow's earliest may lie in two spans, so the flows' starts are read first."""
    meter, firsts = Meter(), np.zeros(0, np.int32)
    for metered, own, _ in _metered(sources, spans, meter, False):
        if metered.flow_count > len(firsts):
            firsts.resize(2 * metered.flow_count, refcheck=False)
        firsts[metered.flow] = own
    count = len(meter.flows)
    earliest, claims = np.zeros(count, PACKET), np.zeros(count, np.int32)
    earliest["time"] = meter.flows["first"]
    unused = np.empty(count, np.uint32), np.empty(count, bool)
    _assign(earliest, np.arange(count, dtype=np.int32), firsts, spans.copy(), claims, *unused)
    return claims


def _spans(table: FlowTable, wanted: pl.Series) -> np.ndarray:
    """The wanted flows, and as flow 0 the others with the same endpoints, in order of endpoints and number."""
    frame = table.frame.with_columns(is_wanted=pl.col("flow").is_in(wanted.implode()))
    chosen = frame.filter("is_wanted")
    for pair in (("src", "dst"), ("src_port", "dst_port")):
        met = pl.concat(chosen.select(pair).iter_columns()).unique().implode()
        frame = frame.filter(pl.all_horizontal(pl.col(pair).is_in(met)))
    ends = np.zeros(len(frame), PACKET)
    for side in ("src", "dst"):
        ends[f"{side}_high"], ends[f"{side}_low"] = table.halves(frame[side].to_numpy())
        ends[f"{side}_port"] = frame[f"{side}_port"]
    ends["protocol"] = frame["protocol"]
    spans = np.zeros(len(frame), SPAN)
    _set_keys(ends, spans)
    spans["src_low"], spans["src_port"], spans["start"] = ends["src_low"], ends["src_port"], frame["start"]
    spans["end"] = spans["start"] + np.ceil(frame["duration"].to_numpy() * SECOND).astype(np.int64)
    spans["left"] = frame["src_packets"] + frame["dst_packets"]
    spans["flow"] = frame["flow"].to_numpy() * frame["is_wanted"].to_numpy()
    spans = spans[np.isin(spans["key"], spans["key"][spans["flow"] > 0])]
    return spans[np.argsort(spans["key"], kind="stable")]


@kernel
def _set_keys(ends: np.ndarray, spans: np.ndarray) -> None:
    for row in range(len(ends)):
        spans[row]["key"] = endpoints_key(ends[row], 0) & KEYS - 1


@subkernel
def _search(spans: np.ndarray, low: int, high: int, key: int, time: int) -> int:
    """The first span that does not come before this key and start."""
    while low < high:
        middle = (low + high) // 2
        if spans[middle]["key"] < key or (spans[middle]["key"] == key and spans[middle]["start"] < time):
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _find_endpoints(packets: np.ndarray, spans: np.ndarray, buckets: np.ndarray, firsts: np.ndarray) -> None:
    """For each packet, the first span with its endpoints, or -1."""
    shift = 0
    while KEYS >> shift >= len(buckets):
        shift += 1
    for index in range(len(packets)):
        firsts[index] = -1
        if packets[index]["skip"] == USED:
            key = endpoints_key(packets[index], 0) & KEYS - 1
            low, high = np.int64(buckets[key >> shift]), np.int64(buckets[(key >> shift) + 1])
            row = _search(spans, low, high, key, np.int64(-1 << 63))
            if row < high and spans[row]["key"] == key:
                firsts[index] = row


@kernel
def _assign(
    packets: np.ndarray,
    metered: np.ndarray,
    firsts: np.ndarray,
    spans: np.ndarray,
    claims: np.ndarray,
    numbers: np.ndarray,
    outbound: np.ndarray,
) -> None:
    """`claims` holds each metered flow's span, plus one."""
    for index in range(len(packets)):
        packet, row = packets[index], claims[metered[index]] - 1
        if row < 0 or not _holds(spans[row], packet["time"]):
            row = _claim(spans, np.int64(firsts[index]), packet["time"])
            claims[metered[index]] = row + 1
        numbers[index] = 0
        if row >= 0:
            span = spans[row]
            span["left"] -= 1
            numbers[index] = span["flow"]
            outbound[index] = packet["src_low"] == span["src_low"] and packet["src_port"] == span["src_port"]


@subkernel
def _holds(span: np.void, time: int) -> bool:
    return span["start"] <= time <= span["end"] and span["left"] > 0


@subkernel
def _claim(spans: np.ndarray, first: int, time: int) -> int:
    """The next span that starts at this time; for a packet out of order, the latest that holds it."""
    key = spans[first]["key"]
    after = _search(spans, first, len(spans), key, time)
    if after < len(spans):
        row = after + spans[after]["taken"]
        if row < len(spans) and spans[row]["key"] == key and spans[row]["start"] == time:
            spans[after]["taken"] += 1
            return row
        after = row
    for row in range(after - 1, first - 1 if after - first < MOST_STEPS else after - MOST_STEPS, -1):
        if _holds(spans[row], time):
            return row
    return -1
