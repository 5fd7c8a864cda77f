"""Writing frames as a capture, with their bytes, lengths and times as they were read."""

from __future__ import annotations

import struct
from collections.abc import Iterable
from itertools import chain
from typing import BinaryIO

import numpy as np

from xtriage.capture.formats import SECTION
from xtriage.capture.links import NETMON_WIFI_LINK
from xtriage.capture.packet import SECOND, Batch
from xtriage.capture.records import ENHANCED_PACKET, INTERFACE, OPTION_RESOLUTION, USUAL_SNAP_LENGTH

MICROSECOND_MAGIC, NANOSECOND_MAGIC = 0xA1B2C3D4, 0xA1B23C4D
WIFI_LINK = 105


class NeedsPcapngError(Exception):
    """A pcap file has one link type and one clock, which these frames do not fit."""


def write_pcap(batches: Iterable[Batch], file: BinaryIO) -> int:
    """The first batch sets the link type and the clock. Gives the number of frames."""
    count = link_type = tick = 0
    for packets, data in map(_with_pcap_links, batches):
        seconds, fraction = np.divmod(packets["time"], SECOND)
        if not count:
            link_type, tick = int(packets["link_type"][0]), 1 if (fraction % 1000).any() else 1000
            magic = NANOSECOND_MAGIC if tick == 1 else MICROSECOND_MAGIC
            file.write(struct.pack("<IHH8xII", magic, 2, 4, USUAL_SNAP_LENGTH, link_type))
        is_odd = (packets["link_type"] != link_type) | (fraction % tick > 0) | (seconds >> 32 > 0)
        if (is_odd | (packets["captured"] > USUAL_SNAP_LENGTH)).any():
            raise NeedsPcapngError
        headers = _words(seconds, fraction // tick, packets["captured"], packets["frame_length"])
        file.write(b"".join(chain.from_iterable(zip(headers, _frames(packets, data), strict=True))))
        count += len(packets)
    return count


def write_pcapng(batches: Iterable[Batch], file: BinaryIO) -> int:
    """An interface for each link type, in nanoseconds. Gives the number of frames."""
    file.write(struct.pack("<IIIHHqI", SECTION, 28, 0x1A2B3C4D, 1, 0, -1, 28))
    count, interfaces = 0, np.full(1 << 16, -1)
    for packets, data in map(_with_pcap_links, batches):
        for link_type in np.unique(packets["link_type"]):
            if interfaces[link_type] < 0:
                interfaces[link_type] = interfaces.max() + 1
                file.write(struct.pack("<IIH6xHHB7xI", INTERFACE, 32, link_type, OPTION_RESOLUTION, 1, 9, 32))
        time, captured = packets["time"], packets["captured"]
        padding = -captured % 4
        size = 32 + captured + padding
        kind, interface = np.full(len(packets), ENHANCED_PACKET), interfaces[packets["link_type"]]
        headers = _words(kind, size, interface, time >> 32, time & 0xFFFFFFFF, captured, packets["frame_length"])
        ends = (bytes(gap) + length for gap, length in zip(padding.tolist(), _words(size), strict=True))
        file.write(b"".join(chain.from_iterable(zip(headers, _frames(packets, data), ends, strict=True))))
        count += len(packets)
    return count


def _with_pcap_links(batch: Batch) -> Batch:
    """pcap has no link type for Network Monitor's radio header, so such a frame is written as the 802.11 behind it."""
    if not len(rows := np.flatnonzero(batch.packets["link_type"] == NETMON_WIFI_LINK)):
        return batch
    packets = batch.packets.copy()
    starts = packets["frame_at"][rows]
    header = batch.data[starts + 1] | batch.data[starts + 2].astype(np.uint16) << 8
    packets["frame_at"][rows] += header
    packets["captured"][rows] -= header
    packets["frame_length"][rows] -= header
    packets["link_type"][rows] = WIFI_LINK
    return Batch(packets, batch.data)


def _words(*columns: np.ndarray) -> list[bytes]:
    """Each row's values as little-endian 32-bit words."""
    return np.column_stack(columns).astype("<u4").view(f"V{4 * len(columns)}").ravel().tolist()


def _frames(packets: np.ndarray, data: np.ndarray) -> list[memoryview]:
    view, spans = data.data, zip(packets["frame_at"].tolist(), packets["captured"].tolist(), strict=True)
    return [view[at : at + length] for at, length in spans]
