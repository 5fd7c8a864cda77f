"""`scan --model kitsune` on one core: packets a second, and how time and memory grow under a scan and a spoofed flood.

usage: python benchmarks/kitsune.py [PACKETS]

No other implementation is run: its authors' C++ is quoted at about 40,000 packets a second.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import SCRATCH, XTRIAGE, measure, print_table

RECORD = np.dtype(
    [
        ("seconds", "<u4"), ("microseconds", "<u4"), ("captured", "<u4"), ("length", "<u4"),
        ("version", ">u2"), ("ip_length", ">u2"), ("fragment", ">u4"), ("ttl", "u1"), ("protocol", "u1"),
        ("checksum", ">u2"), ("src", ">u4"), ("dst", ">u4"), ("ports", ">u2", 2), ("udp_length", ">u2"), ("sum", ">u2"),
    ]
)  # fmt: skip
RAW_IP_HEADER = np.array([0xA1B2C3D4, 0x40002, 0, 0, 28, 101], "<u4")
BASELINE_PACKETS, PACKETS_A_SECOND, PACKETS_A_FLOW = 50_000, 2000, 20


def capture(kind: str, count: int) -> Path:
    """Ordinary conversations. In a scan or a flood, the last fifth of the packets are the attack's, a flow each."""
    random = np.random.default_rng(count)
    flow = np.arange(count) // PACKETS_A_FLOW + random.integers(200, size=count)
    ends = np.column_stack([0x0A000000 + flow * 7919 % 2000, 0xC6120000 + flow * 31 % 500])
    ports = np.column_stack([1024 + flow % 60000, np.full(count, 443)])
    is_reply = random.random(count) < 0.5
    ends[is_reply], ports[is_reply] = ends[is_reply, ::-1], ports[is_reply, ::-1]
    sizes = np.where(is_reply, random.integers(400, 1500, count), random.integers(40, 400, count))
    attack = np.arange(count - count // 5, count)
    if kind != "ordinary":
        sizes[attack], ends[attack], ports[attack] = 40, (0x0A010001, 0x0A020001), (40000, 80)
    if kind == "scan":
        ends[attack, 1], ports[attack, 1] = 0x0A020000 + attack // 1000, 1 + attack % 1000
    elif kind == "spoofed flood":
        ends[attack, 0] = random.integers(1 << 24, 223 << 24, len(attack))
    records = np.zeros(count, RECORD)
    records["seconds"], records["microseconds"] = divmod(np.arange(count) * 10**6 // PACKETS_A_SECOND, 10**6)
    records["captured"], records["version"], records["ttl"], records["protocol"] = 28, 0x4500, 64, 17
    records["length"], records["ip_length"], records["udp_length"] = sizes, sizes, sizes - 20
    records["src"], records["dst"], records["ports"] = *ends.T, ports
    SCRATCH.mkdir(parents=True, exist_ok=True)
    path = SCRATCH / f"kitsune-{kind.replace(' ', '-')}-{count}.pcap"
    path.write_bytes(RAW_IP_HEADER.tobytes() + records.tobytes())
    return path


def rows(packets: int) -> Iterator[list[str]]:
    baseline = capture("ordinary", BASELINE_PACKETS)
    scan = f"{XTRIAGE} scan --model kitsune --baseline {baseline}"
    measure(f"{scan} {baseline}")  # compiles
    for kind in ("ordinary", "scan", "spoofed flood"):
        for count in (packets // 4, packets):
            cost = measure(f"{scan} {capture(kind, count)}")
            yield [kind, f"{count:,}", str(cost), f"{count / cost.seconds:,.0f}"]


if __name__ == "__main__":
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    size = int(sys.argv[1]) if len(sys.argv) > 1 else 4_000_000
    print_table(["Traffic", "Packets", "Whole command, learning included", "Packets a second"], rows(size))
