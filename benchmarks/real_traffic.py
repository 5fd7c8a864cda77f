"""A large capture of real protocols, made of copies of the public training captures. It is for reading, never replay.

Each copy is a site of its own: it starts at its own time within an hour, and has its own MAC and private addresses.
Payloads that were cut are filled up with random bytes, and silences are capped at a minute. Needs editcap.
"""

from __future__ import annotations

import csv
import ipaddress
import random
import struct
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np
from harness import public_data
from traffic import FILE_HEADER

PACKETS = 5_000_000
SECOND, EPOCH, HEAD_BYTES, ETHERNET = 10**6, 1_700_000_000, 54, 1
FILLER = random.Random(0).randbytes(1 << 18)
# Where the addresses lie in a frame, by its EtherType.
MACS = {None: (0, 6), 0x0806: (22, 32)}
ADDRESSES = {0x0800: ((26, 30), 4), 0x0806: ((28, 38), 4), 0x86DD: ((22, 38), 16)}


class Capture(NamedTuple):
    times: np.ndarray
    """Microseconds from its start."""
    heads: np.ndarray
    """(packets, HEAD_BYTES)"""
    frames: list[bytes]


def training_captures() -> list[Path]:
    with public_data("captures", "manifest.csv").open() as manifest:
        names = {row["file"] for row in csv.DictReader(manifest) if row["split"] == "train"}
    return [public_data("captures", name) for name in sorted(names)]


def read(path: Path) -> Capture | None:
    """None unless it holds Ethernet frames."""
    pcap = subprocess.run(["editcap", "-F", "pcap", path, "-"], capture_output=True, check=False).stdout
    if len(pcap) < 40 or int.from_bytes(pcap[20:24], "little") != ETHERNET:
        return None
    times, frames, at = [], [], 24
    while at < len(pcap):
        seconds, fraction, captured, length = struct.unpack_from("<4I", pcap, at)
        times.append(seconds * SECOND + fraction)
        frames.append(pcap[at + 16 : at + 16 + captured] + FILLER[at % 65536 : at % 65536 + length - captured])
        at += 16 + captured
    order = np.argsort(times, kind="stable")
    frames = [frames[index] for index in order]
    gaps = np.diff(np.sort(times), prepend=min(times)).clip(max=60 * SECOND)
    return Capture(gaps.cumsum(), np.array(frames, f"S{HEAD_BYTES}")[:, None].view(np.uint8), frames)


def at_site(heads: np.ndarray, site: int) -> np.ndarray:
    heads, mark = heads.copy(), list(site.to_bytes(2))
    kinds = heads[:, 12].astype(int) << 8 | heads[:, 13]
    for kind, places in MACS.items():
        for at in places:
            heads[(heads[:, at] & 1 == 0) & ((kinds == kind) | (kind is None)), at + 2 : at + 4] = mark
    for kind, (places, size) in ADDRESSES.items():
        rows = np.flatnonzero(kinds == kind)
        for at in places:
            found, which = np.unique(heads[rows, at : at + size].view(f"V{size}")[:, 0], return_inverse=True)
            moved = rows[np.array([is_of_site(bytes(address)) for address in found], bool)[which]]
            if size == 4:
                heads[moved, at : at + 3] = [10, *mark]
            else:
                heads[moved, at + 8 : at + 10] = mark
    return heads


def is_of_site(packed: bytes) -> bool:
    address = ipaddress.ip_address(packed)
    is_one_host = not (address.is_multicast or address.is_unspecified or packed == b"\xff" * 4)
    return is_one_host and (address.version == 6 or address.is_private)


def write(path: Path) -> None:
    captures = list(filter(None, map(read, training_captures())))
    sites = list(enumerate(captures * round(PACKETS / sum(len(each.frames) for each in captures)), 1))
    times = np.concatenate([each.times + random.Random(site).randrange(3600 * SECOND) for site, each in sites])
    heads = np.concatenate([at_site(each.heads, site) for site, each in sites]).tobytes()
    frames = [frame for _, each in sites for frame in each.frames]
    order = np.argsort(times, kind="stable")
    with path.open("wb") as file:
        file.write(FILE_HEADER)
        for index, time in zip(order.tolist(), (times[order] + EPOCH * SECOND).tolist(), strict=True):
            frame, at = frames[index], index * HEAD_BYTES
            head = heads[at : at + min(len(frame), HEAD_BYTES)]
            file.write(struct.pack("<4I", *divmod(time, SECOND), len(frame), len(frame)) + head + frame[HEAD_BYTES:])
