"""One flow's packets, a line each, with the message that each opens."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import closing
from http.client import responses

import numpy as np

from xtriage.capture.packet import ICMP, ICMP6, LATER_FRAGMENT, TCP, Batch
from xtriage.flows.identity import time_text
from xtriage.flows.packet_line import PacketLine
from xtriage.flows.packets import Numbered
from xtriage.protocols import dns, http, ssh, tls
from xtriage.protocols.events import Events
from xtriage.protocols.reading import EventReader

MOST_CHARACTERS = 200
TCP_FLAGS = ("FIN", "SYN", "RST", "PUSH", "ACK", "URG", "ECE", "CWR")


def packet_lines(batches: Generator[Numbered, None, None], most: int) -> list[PacketLine]:
    """The first packets of the one flow in `batches`. Content comes from its events, so no password is shown."""
    reader = EventReader((dns.PROTOCOL, http.PROTOCOL, tls.PROTOCOL, ssh.PROTOCOL))
    lines: list[PacketLine] = []
    times: list[int] = []
    with closing(batches):
        for (packets, data), _, outbound, frames in batches:
            packets, outbound = packets[: most - len(lines)], outbound[: most - len(lines)]
            reader.observe(Batch(packets, data), np.zeros(len(packets), np.int32), outbound.astype(np.uint8), 1)
            lines += [_line(packet, data, int(frames[at]), bool(outbound[at])) for at, packet in enumerate(packets)]
            times += packets["time"].tolist()
            if len(lines) == most:
                break
    said = defaultdict(list)
    for time, text in _messages(reader.finish()):
        said[time].append(text)
    for time, line in zip(times, lines, strict=True):
        if line.payload and said[time]:
            line.content = said[time].pop(0)[:MOST_CHARACTERS]
    return lines


def _line(packet: np.void, data: np.ndarray, frame: int, outbound: bool) -> PacketLine:
    return PacketLine(
        frame=frame,
        time=time_text(int(packet["time"])),
        outbound=outbound,
        bytes=int(packet["ip_length"]),
        payload=int(packet["payload"]),
        flags=",".join(name for bit, name in enumerate(TCP_FLAGS) if packet["flags"] >> bit & 1),
        content=_kind(packet, data),
    )


def _kind(packet: np.void, data: np.ndarray) -> str:
    at = int(packet["payload_at"])
    if packet["fragment"] == LATER_FRAGMENT:
        return "later fragment"
    if packet["protocol"] in (ICMP, ICMP6):
        header = data[at - int(packet["header"]) : int(packet["frame_at"] + packet["captured"])]
        return f"type {header[0]}, code {header[1]}" if len(header) >= 2 else ""
    record = tls.record_type(data[at : at + int(packet["payload_captured"])].tobytes())
    return f"TLS {record}" if record and packet["protocol"] == TCP else ""


def _messages(events: Events) -> Iterator[tuple[int, str]]:
    lookups, requests, banners = (kind.typed(events.get(kind, kind.empty())) for kind in (dns.DNS, http.HTTP, ssh.SSH))
    for row in lookups.with_columns(type=dns.DNS.readable["type"]).iter_rows(named=True):
        question = f"{row['type']} {row['name']}" if row["name"] is not None else ""
        if row["asked"]:
            yield row["time"], f"DNS query {question}"
        if (result := row["result"]) is not None:
            outcomes = {dns.NO_ERROR: f"answer ({len(row['answers'])})", dns.NO_SUCH_NAME: "no such name"}
            yield row["response_time"], f"DNS {outcomes.get(result, f'error {result}')} {question}"
    for row in requests.iter_rows(named=True):
        version = f"HTTP/{row['version']}" if row["version"] else ""
        if row["method"]:
            yield row["time"], f"{row['method']} {row['uri']} {version}".rstrip()
        if row["status"]:
            yield row["response_time"], f"{version} {row['status']} {responses.get(row['status'], '')}".strip()
    for row in banners.iter_rows(named=True):
        yield row["time"], f"SSH-{row['version']}-{row['software']}"
