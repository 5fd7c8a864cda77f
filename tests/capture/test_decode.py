import random
import struct
import subprocess

import pytest

from tests.cases.fixtures import needs
from tests.protocols.test_names import client_hello
from tests.wire import ACK, A, B, ethernet, flows_of, icmp, ip, lookup, pcap, table_of, tcp, udp
from xtriage.capture.decode import MAX_LAYERS
from xtriage.errors import InputError
from xtriage.flows.identity import identity_frame

INNER = udp(A, B, 40000, 9, b"hello")
X, Y = "192.0.2.1", "192.0.2.2"
SNAP = b"\xaa\xaa\x03\0\0\0\x08\0"
WIFI = b"\x88\x01" + bytes(24) + SNAP + INNER


def gre(flags, kind, body):
    return ip(X, Y, 47, struct.pack(">HH", flags, kind) + body)


FRAMES = {
    "ethernet": (1, ethernet(INNER)),
    "qinq": (1, ethernet(b"\0\x01\x81\0\0\x02\x08\0" + INNER, 0x88A8)),
    "mpls": (1, ethernet(b"\0\x01\0\x40\0\x02\x01\x40" + INNER, 0x8847)),
    "pppoe": (1, ethernet(b"\x11\0\0\x01\0\0\0\x21" + INNER, 0x8864)),
    "snap": (1, ethernet(SNAP + INNER, len(SNAP + INNER))),
    "loopback": (0, b"\x02\0\0\0" + INNER),
    "cooked": (113, bytes(14) + b"\x08\0" + INNER),
    "cooked 2": (276, b"\x08\0" + bytes(18) + INNER),
    "ppp": (9, b"\xff\x03\0\x21" + INNER),
    "hdlc": (104, b"\x0f\0\x08\0" + INNER),
    "802.11": (105, WIFI),
    "radiotap": (127, b"\0\0\x08\0\0\0\0\0" + WIFI),
    "ppi": (192, b"\0\0\x08\0\x69\0\0\0" + WIFI),
    "nflog": (239, b"\x02\0\0\0\x05\0\x01\0\0\0\0\0" + struct.pack("<HH", 4 + len(INNER), 9) + INNER),
    "vn-tag": (1, ethernet(bytes(4) + b"\x08\0" + INNER, 0x8926)),
    "e-tag": (1, ethernet(bytes(6) + b"\x08\0" + INNER, 0x893F)),
    "cisco metadata": (1, ethernet(b"\1\1\0\1\0\x07\x08\0" + INNER, 0x8909)),
    "fabricpath": (1, ethernet(b"\0\x60" + ethernet(INNER), 0x8903)),
    "pbb": (1, ethernet(b"\0\x05\x88\xe7\0\0\0\x09" + ethernet(INNER), 0x88A8)),
    "trill": (1, ethernet(b"\0\x20\0\1\0\2" + ethernet(INNER), 0x22F3)),
    "macsec, not encrypted": (1, ethernet(b"\x20" + bytes(13) + b"\x08\0" + INNER + bytes(16), 0x88E5)),
    "802.11 marked as ethernet": (1, b"\x88\x41" + WIFI[2:]),
    "tzsp": (101, udp(X, Y, 5, 37008, b"\1\0\0\1\0\x0a\x01\x7f\x01" + ethernet(INNER))),
    "ip in ip": (101, ip(X, Y, 4, INNER)),
    "ip in ipv6": (101, ip("2001:db8::1", "2001:db8::2", 4, INNER)),
    "gre with a key": (101, gre(0x2000, 0x0800, bytes(4) + INNER)),
    "erspan 1": (101, gre(0, 0x88BE, ethernet(INNER))),
    "erspan 2": (101, gre(0x1000, 0x88BE, bytes(12) + ethernet(INNER))),
    "erspan 3": (101, gre(0x1000, 0x22EB, bytes(16) + ethernet(INNER))),
    "vxlan": (101, udp(X, Y, 5, 4789, b"\x08" + bytes(7) + ethernet(INNER))),
    "geneve": (101, udp(X, Y, 5, 6081, b"\x01\0\x65\x58" + bytes(8) + ethernet(INNER))),
    "gtp-u": (101, udp(X, Y, 2152, 2152, b"\x34\xff" + bytes(9) + b"\x85\x01\0\0\0" + INNER)),
}


@pytest.mark.parametrize("name", FRAMES)
def test_every_wrapping_yields_the_inner_flow(tmp_path, name):
    link_type, frame = FRAMES[name]
    (flow,) = flows_of(tmp_path, [(0, frame)], link_type=link_type)
    assert (flow["src_ip"], flow["dst_ip"], flow["dst_port"], flow["bytes"], flow["src_payload"]) == (A, B, 9, 33, 5)


def test_a_tunnel_that_holds_no_ip_stays_the_outer_flow(tmp_path):
    (flow,) = flows_of(tmp_path, [(0, udp(X, Y, 50000, 4789, b"\x08" + bytes(7) + ethernet(bytes(28), 0x806)))])
    assert (flow["src_ip"], flow["dst_port"]) == (X, 4789)


@needs("tshark")
def test_tshark_reads_the_switches_headers_alike(tmp_path):
    names = ("vn-tag", "e-tag", "cisco metadata", "fabricpath", "pbb", "trill")
    (tmp_path / "a.pcap").write_bytes(pcap([(0, FRAMES[name][1]) for name in names], 1))
    command = ["tshark", "-r", tmp_path / "a.pcap", "-Tfields", "-eudp.dstport"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.split() == ["9"] * len(names)


@pytest.mark.parametrize(
    ("frame", "reason", "is_unread"),
    [
        (ethernet(bytes(50), 0x88CC), "not IP", False),
        (ethernet(b"\x42\x42\x03" + bytes(35), 38), "not IP", False),
        (ethernet(bytes(28), 0x806), "ARP", False),
        (ethernet(udp(X, Y, 5, 37008, b"\1\0\0\1\1" + ethernet(bytes(28), 0x806))), "ARP", False),
        (ethernet(bytes(4) + INNER, 0x88B5), "unknown kind of frame", True),
        (ethernet(b"\x2c" + bytes(60), 0x88E5), "encrypted with MACsec", True),
    ],
)
def test_only_a_frame_of_a_known_kind_counts_as_read(tmp_path, frame, reason, is_unread):
    intake = table_of(tmp_path, pcap([(0, frame), (1, ethernet(INNER))], 1)).intake
    assert intake.skipped == (intake.unread if is_unread else intake.understood) == {reason: 1}


def test_nesting_past_the_limit_is_counted(tmp_path):
    deep = INNER
    for _ in range(MAX_LAYERS):
        deep = ip(X, Y, 4, deep)
    assert table_of(tmp_path, pcap([(0, deep), (1, INNER)])).intake.skipped == {"headers nested too deep": 1}


def test_no_flows_says_why(tmp_path):
    with pytest.raises(InputError, match=r"holds no IP packets \(1 unsupported link type\)"):
        table_of(tmp_path, pcap([(0, INNER)], link_type=147))


def test_lengths_come_from_the_ip_header(tmp_path):
    (flow,) = flows_of(tmp_path, [(0, tcp(A, B, 40000, 80, ACK, bytes(1000)))], snap=40)
    assert (flow["bytes"], flow["src_payload"]) == (1040, 1000)


def test_padding_is_not_payload(tmp_path):
    (flow,) = flows_of(tmp_path, [(0, ethernet(tcp(A, B, 40000, 80, ACK)).ljust(60, b"\0"))], link_type=1)
    assert (flow["bytes"], flow["src_payload"]) == (40, 0)


def test_an_offloaded_segment_takes_the_frames_length(tmp_path):
    packet = bytearray(tcp(A, B, 40000, 80, ACK, bytes(9000)))
    packet[2:4] = bytes(2)
    assert flows_of(tmp_path, [(0, bytes(packet))])[0]["src_payload"] == 9000


def test_ipv6_extension_headers_are_stepped_over(tmp_path):
    headers = b"\x3c\0" + bytes(6) + b"\x11\x01" + bytes(14)
    (flow,) = flows_of(tmp_path, [(0, ip("2001:db8::1", "2001:db8::2", 0, headers + INNER[20:]))])
    assert (flow["src_ip"], flow["protocol"], flow["dst_port"], flow["src_payload"]) == ("2001:db8::1", "udp", 9, 5)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("tunnelled", [False, True])
def test_fragments_join_their_flow(tmp_path, order, tunnelled):
    whole = udp(A, B, 40000, 9, bytes(2000))
    src, dst, protocol, body = (X, Y, 4, whole) if tunnelled else (A, B, 17, whole[20:])
    pieces = [ip(src, dst, protocol, body[:1000], id=7, mf=1), ip(src, dst, protocol, body[1000:], id=7, offset=125)]
    (flow,) = flows_of(tmp_path, list(enumerate(pieces[::order])))
    assert (flow["src_ip"], flow["dst_port"], flow["packets"], flow["src_payload"]) == (A, 9, 2, 2000)


@pytest.mark.parametrize("link_type", sorted({link_type for link_type, _ in FRAMES.values()}))
def test_any_frame_is_used_or_counted(tmp_path, link_type):
    """Kernels are bounds-checked, so a read past the last frame of a file would raise."""
    rng = random.Random(link_type)
    seeds = [frame for kind, frame in FRAMES.values() if kind == link_type]
    if link_type == 101:
        seeds += [packet for _, packet in lookup(0, A, B, "www.example.com", 4000, "192.0.2.9")] + [
            icmp("::1", "::2", 128)
        ]
        seeds += [
            tcp(A, B, 4000, 80, ACK, text) for text in (client_hello("a.example"), b"GET / HTTP/1.1\r\nHost: a\r\n")
        ]
        seeds.append(udp(A, B, 68, 67, bytes(236) + b"\x63\x82\x53\x63\x32\x04\x0a\0\0\x01\x0c\x02pc\xff"))

    def mutated():
        frame = bytearray(rng.choice(seeds))
        for _ in range(rng.randrange(4)):
            frame[rng.randrange(len(frame))] = rng.choice([0, 1, 255, rng.randrange(256)])
        return bytes(frame[: rng.randrange(len(frame) + 1)] if rng.random() < 0.6 else frame)

    for _ in range(6 * len(seeds)):
        timed = [(0, seeds[0]), *((1, mutated()) for _ in range(200))]
        table = table_of(tmp_path, pcap(timed, link_type))
        assert identity_frame(table)["packets"].sum() + sum(table.intake.skipped.values()) == len(timed)
