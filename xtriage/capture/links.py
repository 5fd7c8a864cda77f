"""Link and tunnel headers. Each step reads one header, and gives the next layer and where it starts.

A layer is an EtherType where one exists. A negative layer ends decoding, and is minus the reason.
"""

from __future__ import annotations

import numpy as np

from xtriage.capture.octets import be16, be32, le16, u8
from xtriage.capture.packet import ENCRYPTED, MALFORMED, NOT_IP, UNKNOWN_LINK
from xtriage.kernels import subkernel

IPV4, IPV6, ETHERNET, PPP, MPLS, PPPOE = 0x0800, 0x86DD, 0x6558, 0x880B, 0x8847, 0x8864
ERSPAN_2, ERSPAN_3 = 0x88BE, 0x22EB
(ANY_IP, LOOPBACK, COOKED, COOKED_2, HDLC, LLC, WIFI, RADIOTAP, PPI, NFLOG) = range(0x10000, 0x1000A)
(GRE_HEADER, VXLAN, GENEVE, GTP) = range(0x10010, 0x10014)

LINK_TYPES = {
    0: LOOPBACK, 1: ETHERNET, 9: PPP, 12: ANY_IP, 14: ANY_IP, 50: PPP, 51: PPPOE, 101: ANY_IP, 104: HDLC, 105: WIFI,
    108: LOOPBACK, 113: COOKED, 127: RADIOTAP, 192: PPI, 228: ANY_IP, 229: ANY_IP, 239: NFLOG, 276: COOKED_2,
}  # fmt: skip
FIRST_LAYERS = np.array([LINK_TYPES.get(number, -UNKNOWN_LINK) for number in range(max(LINK_TYPES) + 1)])
NFLOG_PAYLOAD = 9


@subkernel
def first_layer(link_type: int) -> int:
    return FIRST_LAYERS[link_type] if link_type < len(FIRST_LAYERS) else -UNKNOWN_LINK


@subkernel
def step(layer: int, data: np.ndarray, at: int, end: int) -> tuple[int, int]:
    """Step over any header but Ethernet's and IP's."""
    if layer < 0:
        return layer, at
    if at + 4 > end:
        return -MALFORMED if layer >= ANY_IP else -NOT_IP, at
    if layer == 0x8100 or layer == 0x88A8 or layer == 0x9100:  # VLAN tags
        return ether_type(be16(data, at + 2)), at + 4
    if layer == ANY_IP:
        version = u8(data, at) >> 4
        return IPV4 if version == 4 else IPV6 if version == 6 else -NOT_IP, at
    if layer == LOOPBACK:  # its address family differs by system, so the IP version decides
        return ANY_IP, at + 4
    if layer == MPLS or layer == MPLS + 1:
        if not u8(data, at + 2) & 1:
            return MPLS, at + 4
        if at + 8 <= end and u8(data, at + 4) >> 4 == 0:  # a pseudowire's control word
            return ETHERNET, at + 8
        return ANY_IP, at + 4
    if layer == PPPOE:
        return PPP if u8(data, at + 1) == 0 else -NOT_IP, at + 6
    if layer == PPP:
        return _ppp(data, at)
    if layer == HDLC:
        return be16(data, at + 2), at + 4
    if layer == COOKED_2:
        return LLC if be16(data, at) == 4 else be16(data, at), at + 20
    if layer == RADIOTAP:
        return WIFI, at + le16(data, at + 2)
    if layer == NFLOG:
        return _nflog(data, at + 4, end)
    if layer == GRE_HEADER:
        return _gre(data, at)
    if layer == ERSPAN_2:
        return ETHERNET, at + 8
    if layer == VXLAN:
        flags = u8(data, at)
        carries_ip = flags & 0x04 and u8(data, at + 3) < 3  # VXLAN-GPE
        return (ANY_IP if carries_ip else ETHERNET) if flags & 0x08 else -NOT_IP, at + 8
    if layer == GENEVE:
        return be16(data, at + 2) if u8(data, at) < 64 else -NOT_IP, at + 8 + 4 * (u8(data, at) & 63)
    if at + 8 > end:
        return -NOT_IP, at
    if layer == LLC:
        if be16(data, at) == 0xAAAA and be16(data, at + 3) == 0:  # SNAP
            return be16(data, at + 6), at + 8
        return IPV4 if be16(data, at) == 0x0606 else -NOT_IP, at + 3
    if layer == PPI:
        return first_layer(le16(data, at + 4)), at + le16(data, at + 2)
    if layer == GTP:
        return _gtp(data, at, end)
    if layer == ERSPAN_3 and at + 12 <= end:
        return ETHERNET, at + (20 if u8(data, at + 11) & 1 else 12)
    if layer == COOKED and at + 16 <= end:
        return LLC if be16(data, at + 14) == 4 else be16(data, at + 14), at + 16
    if layer == WIFI:
        return _wifi(data, at, end)
    return -NOT_IP, at


@subkernel
def ether_type(field: int) -> int:
    return field if field > 1500 else LLC  # 802.3 has a length here


@subkernel
def _ppp(data: np.ndarray, at: int) -> tuple[int, int]:
    if u8(data, at) == 0x0F or u8(data, at) == 0x8F:  # Cisco's framing shares a link type with PPP's
        return HDLC, at
    if be16(data, at) == 0xFF03:
        at += 2
    if u8(data, at) & 1:  # a compressed protocol field
        protocol, at = u8(data, at), at + 1
    else:
        protocol, at = be16(data, at), at + 2
    return IPV4 if protocol == 0x21 else IPV6 if protocol == 0x57 else MPLS if protocol == 0x281 else -NOT_IP, at


@subkernel
def _nflog(data: np.ndarray, at: int, end: int) -> tuple[int, int]:
    while at + 4 <= end:
        length, kind = le16(data, at), le16(data, at + 2)
        if kind > 255:  # written by a big-endian host
            length, kind = be16(data, at), be16(data, at + 2)
        if kind == NFLOG_PAYLOAD:
            return ANY_IP, at + 4
        if length < 4:
            break
        at += length + 3 & ~3
    return -NOT_IP, at


@subkernel
def _gre(data: np.ndarray, at: int) -> tuple[int, int]:
    flags, layer = be16(data, at), be16(data, at + 2)
    has_sequence = flags >> 12 & 1
    at += 4 * (1 + (flags >> 15) + (flags >> 13 & 1) + has_sequence + (flags >> 7 & 1))
    return ETHERNET if layer == ERSPAN_2 and not has_sequence else layer, at  # ERSPAN type I has no header


@subkernel
def _gtp(data: np.ndarray, at: int, end: int) -> tuple[int, int]:
    flags = u8(data, at)
    if flags >> 4 != 3 or u8(data, at + 1) != 0xFF:  # only version 1 user data holds a packet
        return -NOT_IP, at
    at += 12 if flags & 7 else 8
    while flags & 4 and at < end and u8(data, at - 1) and u8(data, at):  # extension headers
        at += 4 * u8(data, at)
    return ANY_IP, at


@subkernel
def _wifi(data: np.ndarray, at: int, end: int) -> tuple[int, int]:
    control, flags = u8(data, at), u8(data, at + 1)
    if control & 0x4C != 0x08:  # not a data frame, or one with no body
        return -NOT_IP, at
    if flags & 0x40:
        return -ENCRYPTED, at
    body = at + (30 if flags & 3 == 3 else 24)
    if control & 0x80 and body + 2 <= end:  # quality of service
        aggregated = u8(data, body) & 0x80
        body += 6 if flags & 0x80 else 2
        if aggregated:
            body += 14
    if body + 4 <= end and be32(data, body) & 0xFFFF == 0xAAAA:  # some drivers pad the header to 4 bytes
        body += 2
    return LLC, body
