"""What CICFlowMeter's features need: the lengths, gaps, flags and bursts of a flow's packets."""

from __future__ import annotations

import numpy as np

from xtriage.capture.packet import ACK, CWR, ECE, FIN, LATER_FRAGMENT, PSH, RST, SYN, URG
from xtriage.flows.statistics.series import GAP_FIELDS, count_gap, series_adder, series_fields
from xtriage.kernels import kernel, subkernel

PAUSE = 1_000_000
"""Microseconds. A longer gap ends a subflow, and a run of data."""
IDLE = 5_000_000
BULK_PACKETS = 4

FLOW = np.dtype(
    [
        *GAP_FIELDS,
        ("pauses", "u4"),
        ("_run_start", "i8"),  # a run is successive data packets from one side
        ("_run_last", "i8"),
        ("_run_bytes", "i8"),
        ("_run_packets", "u4"),
        ("_run_side", "u1"),
        ("first_flags", "u1"),
        ("_active_since", "i8"),
        ("active_count", "u4"),
        ("idle_count", "u4"),
        *series_fields("active"),
        *series_fields("idle"),
    ],
    align=True,
)
SIDE = np.dtype(
    [
        *GAP_FIELDS,
        ("later_data_packets", "u4"),
        ("length_squares", "f8"),
        ("header_bytes", "i8"),
        ("length_min", "u4"),
        ("length_max", "u4"),
        *((f"{flag}_count", "u4") for flag in ("fin", "syn", "rst", "psh", "ack", "urg", "ece", "cwr")),
        ("first_window", "u2"),
        ("last_window", "u2"),
        ("header_min", "u1"),
        ("bulk_bytes", "i8"),
        ("bulk_time", "i8"),
        ("bulk_packets", "u4"),
        ("bulks", "u4"),
    ],
    align=True,
)
_add_active, _add_idle = series_adder("active"), series_adder("idle")


@kernel
def count_packets(
    packets: np.ndarray,
    data: np.ndarray,
    flow_of: np.ndarray,
    side_of: np.ndarray,
    flows: np.ndarray,
    sides: np.ndarray,
) -> None:
    for index in range(len(packets)):
        position = np.int64(flow_of[index])
        if position < 0:
            continue
        packet, flow, side = packets[index], flows[position], sides[2 * position + side_of[index]]
        time = packet["time"] // 1000
        if flow["_packets"] == 0:
            flow["first_flags"], flow["_active_since"] = packet["flags"], time
        elif packet["payload"]:
            side["later_data_packets"] += 1
        _count_headers(side, packet)
        count_gap(side, time)
        gap = count_gap(flow, time)
        if gap > PAUSE:
            _count_pause(flow, time, gap)
        if packet["payload"]:
            _count_run(flow, side, side_of[index], flow["_last"], np.int64(packet["payload"]))


@subkernel
def _count_headers(side: np.void, packet: np.void) -> None:
    length, flags, is_first = packet["payload"], packet["flags"], side["_packets"] == 0
    side["length_squares"] += np.float64(length) * length
    if is_first or length < side["length_min"]:
        side["length_min"] = length
    if length > side["length_max"]:
        side["length_max"] = length
    if packet["fragment"] == LATER_FRAGMENT:
        return
    if side["header_bytes"] == 0:
        side["first_window"], side["header_min"] = packet["window"], packet["header"]
    elif packet["header"] < side["header_min"]:
        side["header_min"] = packet["header"]
    side["header_bytes"] += packet["header"]
    side["last_window"] = packet["window"]
    side["fin_count"] += flags & FIN > 0
    side["syn_count"] += flags & SYN > 0
    side["rst_count"] += flags & RST > 0
    side["psh_count"] += flags & PSH > 0
    side["ack_count"] += flags & ACK > 0
    side["urg_count"] += flags & URG > 0
    side["ece_count"] += flags & ECE > 0
    side["cwr_count"] += flags & CWR > 0


@subkernel
def _count_pause(flow: np.void, time: int, gap: int) -> None:
    flow["pauses"] += 1
    if gap > IDLE:
        active = time - gap - flow["_active_since"]
        if active > 0:
            _add_active(flow, active, flow["active_count"] == 0)
            flow["active_count"] += 1
        _add_idle(flow, gap, flow["idle_count"] == 0)
        flow["idle_count"] += 1
        flow["_active_since"] = time


@subkernel
def _count_run(flow: np.void, side: np.void, sender: int, time: int, length: int) -> None:
    """A run becomes a bulk at its fourth packet."""
    if flow["_run_packets"] == 0 or sender != flow["_run_side"] or time - flow["_run_last"] > PAUSE:
        flow["_run_side"], flow["_run_start"], flow["_run_packets"], flow["_run_bytes"] = sender, time, 0, 0
    flow["_run_packets"] += 1
    flow["_run_bytes"] += length
    if flow["_run_packets"] == BULK_PACKETS:
        side["bulks"] += 1
        side["bulk_packets"] += BULK_PACKETS
        side["bulk_bytes"] += flow["_run_bytes"]
        side["bulk_time"] += time - flow["_run_start"]
    elif flow["_run_packets"] > BULK_PACKETS:
        side["bulk_packets"] += 1
        side["bulk_bytes"] += length
        side["bulk_time"] += time - flow["_run_last"]
    flow["_run_last"] = time
