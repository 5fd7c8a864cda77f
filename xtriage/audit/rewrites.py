"""What an attacker can change at no cost, done to the attack's packets in memory."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from xtriage.capture.packet import SECOND, TCP
from xtriage.errors import InputError
from xtriage.training.recording import Recording

RATES, PADDINGS, TTLS = ("50-90", "30-70", "10-50", "1"), (100, 1000), (32, 64, 128, 255)
RE_RATE = re.compile(r"(\d*\.?\d+)(?:\s*(?:-|to)\s*(\d*\.?\d+))?")
SLOWEST, FASTEST = 0.001, 1e6
MTU = 1500


class Rewrite(NamedTuple):
    kind: Literal["none", "rate", "padding", "ttl"]
    change: str
    apply: Callable[[Recording, np.ndarray], Recording]
    """Takes a recording and each packet's flow, and keeps the packets in their places."""


def rewrites(rates: Sequence[str], paddings: Sequence[int], ttls: Sequence[int], seed: int) -> list[Rewrite]:
    """The capture as it is, then the changes asked for, or the usual ones if none is."""
    if not (rates or paddings or ttls):
        rates, paddings, ttls = RATES, PADDINGS, TTLS
    for option, values, most in (("--pad", paddings, MTU), ("--ttl", ttls, 255)):
        if wrong := [value for value in values if not 1 <= value <= most]:
            raise InputError(f"{option} {wrong[0]}: give a number from 1 to {most}")
    return [
        Rewrite("none", "as recorded", lambda recording, _: recording),
        *(_slowing(rate, seed) for rate in rates),
        *(_padding(most, seed) for most in paddings),
        *map(_ttl, ttls),
    ]


def _slowing(rate: str, seed: int) -> Rewrite:
    """Each family's packets queue behind a limit that is drawn anew every second. No packet is sent earlier."""
    match = RE_RATE.fullmatch(str(rate).strip())
    low, high = (float(match[1]), float(match[2] or match[1])) if match else (0, 0)
    if not SLOWEST <= low <= high <= FASTEST:
        raise InputError(f"--rate {rate}: give packets a second, from {SLOWEST} to {FASTEST:,.0f}, such as 5 or 10-50")

    def apply(recording: Recording, _: np.ndarray) -> Recording:
        times, random = recording.packets["time"].copy(), np.random.default_rng(seed)
        for family in np.unique(recording.labels[recording.is_attack]):
            own = np.flatnonzero(recording.labels == family)
            own = own[np.argsort(times[own], kind="stable")]
            limits = random.uniform(low, high, int(len(own) / max(low, 1)) + 1)
            gaps = SECOND / limits[np.ceil(limits).cumsum().searchsorted(np.arange(len(own)), "right")]
            slots = np.ceil(gaps).astype(np.int64).cumsum()
            times[own] = slots + np.maximum.accumulate(times[own] - slots)
        return recording.changed(time=times)

    return Rewrite("rate", f"slowed to {low:g}{f'-{high:g}' * (high > low)} packet{'s' * (high != 1)}/s", apply)


def _padding(most: int, seed: int) -> Rewrite:
    """The initiator's data grows, and so does the first packet of a flow without any, as with nmap's --data-length."""

    def apply(recording: Recording, flow: np.ndarray) -> Recording:
        packets, outbound, flow = recording.packets, recording.outbound, flow + 1  # ARP's is -1
        has_data, is_tcp = packets["payload"] > 0, packets["protocol"] == TCP
        is_first = np.zeros(len(flow), bool)
        is_first[np.unique(flow, return_index=True)[1]] = True
        can_grow = has_data | ~is_tcp | (is_first & (np.bincount(flow, has_data)[flow] == 0))
        room = (MTU - packets["ip_length"].astype(np.int64)).clip(0) * (recording.is_attack & outbound & can_grow)
        room[flow == 0] = 0
        added = np.minimum(np.random.default_rng(seed).integers(1, most + 1, len(flow)), room)
        # Sequence numbers move with the data, or it would read as sent twice.
        stream = pl.DataFrame({"flow": flow, "added": added * (has_data & is_tcp)})
        before = stream.select((pl.col("added").cum_sum() - pl.col("added")).over("flow")).to_series().to_numpy()
        return recording.changed(
            **{field: packets[field] + added for field in ("payload", "ip_length", "frame_length")},
            seq=packets["seq"] + before * outbound & 0xFFFFFFFF,
            ack=packets["ack"] + before * ~outbound & 0xFFFFFFFF,
        )

    return Rewrite("padding", f"padded by up to {most} B", apply)


def _ttl(ttl: int) -> Rewrite:
    return Rewrite("ttl", f"TTL {ttl}", lambda own, _: own.changed(own.is_attack & own.outbound, ttl=ttl))
