"""Headers and DNS messages as bytes. Checksums stay 0: no feature reads them, and they do not compress."""

import struct
from functools import lru_cache
from ipaddress import ip_address

ICMP, TCP, UDP, ICMP6 = 1, 6, 17, 58
FIN, SYN, RST, PSH, ACK, URG = 1, 2, 4, 8, 16, 32
A, NS, CNAME, NULL, PTR, MX, TXT, AAAA, SRV, HTTPS, ANY = 1, 2, 5, 10, 12, 15, 16, 28, 33, 65, 255
SERVFAIL, NXDOMAIN = 2, 3
MORE_FRAGMENTS = 0x2000
ETHERNET = 14
MACS = bytes.fromhex("020000000002020000000001")


@lru_cache(maxsize=1 << 16)
def packed(address: str) -> bytes:
    return ip_address(address).packed


def ip_frame(source: str, target: str, protocol: int, size: int, ident: int = 0, fragment: int = 0) -> bytes:
    """The Ethernet and IP headers in front of `size` bytes."""
    ends = packed(source) + packed(target)
    if len(ends) == 8:
        return MACS + struct.pack("!HBBHHHBBH", 0x0800, 0x45, 0, 20 + size, ident, fragment, 64, protocol, 0) + ends
    return MACS + struct.pack("!HIHBB", 0x86DD, 6 << 28, size, protocol, 64) + ends


def tcp_header(
    sport: int, dport: int, seq: int, ack: int, flags: int, options: bytes = b"", window: int = 502
) -> bytes:
    offset = (5 + len(options) // 4) << 4
    return struct.pack("!HHIIBBHHH", sport, dport, seq % 2**32, ack % 2**32, offset, flags, window, 0, 0) + options


def udp_header(sport: int, dport: int, size: int) -> bytes:
    return struct.pack("!HHHH", sport, dport, 8 + size, 0)


def echo_fields(sequence: int) -> bytes:
    return struct.pack("!HH", 1, sequence % 2**16)


def dns_name(name: str) -> bytes:
    return b"".join(bytes([len(label)]) + label.encode() for label in name.split(".")) + b"\0"


def dns_message(ident: int, flags: int, name: str, kind: int, answers: list[bytes], edns: bool) -> bytes:
    """A question and its answers. A reply with no answer carries the zone's SOA, as real servers' do."""
    records = [struct.pack("!HHHIH", 0xC00C, kind if kind != ANY else TXT, 1, 60, len(data)) + data for data in answers]
    negative = bool(flags & 0x8000) and not answers
    if negative:
        soa = dns_name("ns1.zone.test") + dns_name("hostmaster.zone.test") + bytes(20)
        records.append(b"\0" + struct.pack("!HHIH", 6, 1, 60, len(soa)) + soa)
    if edns:
        records.append(b"\0" + struct.pack("!HHIH", 41, 4096, 0, 0))
    header = struct.pack("!6H", ident, flags, 1, len(answers), negative, edns)
    return header + dns_name(name) + struct.pack("!HH", kind, 1) + b"".join(records)


def dns_data(kind: int, size: int) -> bytes:
    """A well-formed record of this type, of about `size` bytes where the type lets it vary."""
    if kind in (A, AAAA):
        return packed("192.0.2.1" if kind == A else "2001:db8::1")
    if kind == HTTPS:
        return b"\0\x01\0"
    if kind == NULL:
        return bytes(size)
    if kind in (TXT, ANY):
        parts = [min(255, size - start) for start in range(0, size, 255)]
        return b"".join(bytes([part]) + b"a" * part for part in parts)
    size = min(size, 230)
    name = dns_name(".".join("a" * min(60, size - start) for start in range(0, size, 60)) + ".test")
    return bytes({MX: 2, SRV: 6}.get(kind, 0)) + name
