"""Cutting payloads to what detection reads, by the rule of the public training captures: see docs/lab.md."""

import re
import struct
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import dpkt

from lab.corpus import Packet, pcap_bytes
from lab.passwords import Passwords
from xtriage.protocols import PROTOCOLS, http

TURN, TLS_HANDSHAKE, LATE_TURN, LATE_AFTER, STUB = 2048, 8192, 300, 48_000, 5
DATAGRAM, DATAGRAMS = 96, 16
WHOLE_UDP = {68, 88, 138, 546, *(port for protocol in PROTOCOLS for port in protocol.udp_ports)}
NEIGHBOUR_DISCOVERY = range(133, 138)
ICMP, TCP, UDP, ICMP6 = 1, 6, 17, 58
VLAN_TAGS, IPV4, IPV6 = (b"\x81\x00", b"\x88\xa8"), b"\x08\x00", b"\x86\xdd"
IPV6_OPTIONS, IPV6_FRAGMENT = (0, 43, 60), 44
SYN = 2

# Messages are recognised as a scan recognises them.
RE_MESSAGE = re.compile(b"|".join(opening for protocol in PROTOCOLS for opening in protocol.messages), re.DOTALL)
RE_DATAGRAM = re.compile(b"|".join(opening for protocol in PROTOCOLS for opening in protocol.udp), re.DOTALL)
RE_HTTP, RE_CHAINED = (re.compile(b"|".join(some)) for some in (http.PROTOCOL.messages, http.PROTOCOL.chained))
RE_ENCRYPTED = re.compile(rb"[\x14\x15\x17]\x03[\x00-\x04]")
RE_HANDSHAKE = re.compile(rb"\x16\x03[\x00-\x04]")
SSH_CLEAR_TURNS = 2  # the banner and the list of algorithms


@dataclass
class Side:
    left: int = 0
    """How much more of this turn is kept."""
    total: int = 0
    ssh_turns: int = 0
    may_chain: bool = False
    """Its latest message is a request with no body, so the next may follow at once."""
    kept: dict[int, bytes] = field(default_factory=dict)
    """By sequence number, so that a repeat keeps the same."""


@dataclass
class Stream:
    sides: tuple[Side, Side] = field(default_factory=lambda: (Side(), Side()))
    speaker: int | None = None
    is_pipelined: bool = False
    passwords: Passwords = field(default_factory=Passwords)

    def keep(self, speaker: int, sequence: int, payload: bytes) -> bytes:
        side = self.sides[speaker]
        if sequence in side.kept:
            return side.kept[sequence][: len(payload)]
        starts, size = [0], 0
        for found in RE_HTTP.finditer(payload):
            self.is_pipelined |= side.may_chain and (speaker == self.speaker or found.start() > 0)
            if self.is_pipelined or not found.start():
                starts += [found.start()] * (found.start() > 0)
                side.may_chain = bool(RE_CHAINED.match(payload, found.start()))
        for start, stop in pairwise([*starts, len(payload)]):
            if taken := self.take(speaker, payload[start:stop]):
                size = start + taken
        side.kept[sequence] = (self.passwords.replace(payload) if size else payload)[: max(size, STUB)]
        return side.kept[sequence]

    def take(self, speaker: int, payload: bytes) -> int:
        """How much is kept of bytes in which no message starts, unless at the first."""
        side = self.sides[speaker]
        if RE_ENCRYPTED.match(payload):
            side.left = 0
        elif speaker != self.speaker or RE_MESSAGE.match(payload):
            side.left = TLS_HANDSHAKE if RE_HANDSHAKE.match(payload) else TURN if side.total < LATE_AFTER else LATE_TURN
            if side.ssh_turns or payload.startswith(b"SSH-"):
                side.ssh_turns += 1
                side.left *= side.ssh_turns <= SSH_CLEAR_TURNS
        size = min(len(payload), side.left)
        self.speaker, side.left, side.total = speaker, side.left - size, side.total + size
        return size


def transport(frame: bytes) -> tuple[int | None, bytes, bytes, int, int] | None:
    """The protocol above IP (None in a later fragment), the two addresses, and where that layer starts and ends."""
    at = 12
    while frame[at : at + 2] in VLAN_TAGS:
        at += 4
    kind, at = frame[at : at + 2], at + 2
    if kind == IPV4:
        length, fragment, protocol = struct.unpack_from("!2xH2xHxB", frame, at)
        ends, start = (frame[at + 12 : at + 16], frame[at + 16 : at + 20]), at + (frame[at] & 15) * 4
        return None if fragment & 0x1FFF else protocol, *ends, start, at + length if length else len(frame)
    if kind != IPV6:
        return None
    (length, protocol), start = struct.unpack_from("!4xHB", frame, at), at + 40
    while protocol in (*IPV6_OPTIONS, IPV6_FRAGMENT):
        later = protocol == IPV6_FRAGMENT and int.from_bytes(frame[start + 2 : start + 4]) >> 3
        protocol, start = None if later else frame[start], start + 8 + 8 * frame[start + 1]
    return protocol, frame[at + 8 : at + 24], frame[at + 24 : at + 40], start, at + 40 + length


def cut(packets: Iterable[Packet]) -> Iterator[Packet]:
    """Ethernet frames, in order of time, with their payloads cut and their clear passwords replaced."""
    streams: dict[tuple, Stream] = defaultdict(Stream)
    datagrams: Counter[tuple] = Counter()
    for time, frame, length in packets:
        if layer := transport(frame):
            protocol, source, target, start, end = layer
            if protocol == TCP:
                sport, dport, sequence, offset, flags = struct.unpack_from("!HHI4xBB", frame, start)
                one, other, start = (source, sport), (target, dport), start + (offset >> 4) * 4
                key = min(one, other), max(one, other)
                if flags & SYN:
                    streams.pop(key, None)
                if payload := frame[start:end]:
                    frame = frame[:start] + streams[key].keep(one < other, sequence, payload)
            elif protocol is None:
                frame = frame[:start]
            elif not is_kept_whole(protocol, frame, start):
                key = protocol, source, target, frame[start : start + 4] if protocol == UDP else b""
                datagrams[key] += 1
                frame = frame[: start + 8 + DATAGRAM * (datagrams[key] <= DATAGRAMS)]
        yield time, frame, length


def is_kept_whole(protocol: int, frame: bytes, start: int) -> bool:
    if protocol == UDP:
        ports = struct.unpack_from("!HH", frame, start)
        return not WHOLE_UDP.isdisjoint(ports) or bool(RE_DATAGRAM.match(frame, start + 8))
    if protocol == ICMP6:
        return frame[start] in NEIGHBOUR_DISCOVERY or frame[start] < 128  # an error's quote is headers
    return protocol == ICMP and frame[start] in (3, 11)


def read_whole(path: Path) -> list[Packet]:
    """The frames of an uncompressed Ethernet pcap or pcapng that has no snap length."""
    with path.open("rb") as file:
        reader = dpkt.pcap.UniversalReader(file)
        if reader.datalink() != dpkt.pcap.DLT_EN10MB:
            raise ValueError(f"{path}: only Ethernet captures can be cut")
        return [(float(time), frame, len(frame)) for time, frame in reader]


def cut_capture(source: Path, target: Path) -> Path:
    """Write the cut copy of a capture whose payloads are whole."""
    target.write_bytes(pcap_bytes(cut(read_whole(source))))
    return target
