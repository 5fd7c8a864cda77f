"""Reading a recording back: its flows, and its packets cut to what training needs."""

import re
from collections.abc import Iterator
from ipaddress import ip_address
from pathlib import Path

import dpkt

from lab.corpus import KEPT_DNS, KEPT_PAYLOAD, FlowKey

RE_HTTP_LINE = re.compile(rb"(?:[A-Z]{3,8} \S+ HTTP/1\.[01]|HTTP/1\.[01] \d{3}[^\r\n]*)\r?\n")
ETHERNET = 14
ICMP_ERRORS = (3, 11)
ICMP_QUOTE = 28


def frames(path: Path) -> Iterator[tuple[float, bytes, FlowKey | None]]:
    """Each frame with its flow, which is None where it is not IPv4."""
    with path.open("rb") as file:
        for time, frame in dpkt.pcap.Reader(file):
            ip = dpkt.ethernet.Ethernet(frame).data
            if not isinstance(ip, dpkt.ip.IP):
                yield time, frame, None
                continue
            above = ip.data
            fields = ("type", "code") if isinstance(above, dpkt.icmp.ICMP) else ("sport", "dport")
            first, second = (getattr(above, field, 0) for field in fields)
            yield time, frame, (ip.p, str(ip_address(ip.src)), str(ip_address(ip.dst)), first, second)


def cut(frame: bytes, key: FlowKey | None) -> bytes:
    """Keep every header, DNS, HTTP's first line, and the first bytes of any other payload."""
    if key is None:
        return frame
    protocol, ports = key[0], key[3:]
    start = ETHERNET + (frame[ETHERNET] & 15) * 4
    start += (frame[start + 12] >> 4) * 4 if protocol == dpkt.ip.IP_PROTO_TCP else 8
    if protocol == dpkt.ip.IP_PROTO_ICMP:
        return frame[: start + (ICMP_QUOTE if key[3] in ICMP_ERRORS else KEPT_PAYLOAD)]
    if 53 in ports:
        return frame[: start + KEPT_DNS]
    line = RE_HTTP_LINE.match(frame, start)
    return frame[: line.end() if line else start + KEPT_PAYLOAD]
