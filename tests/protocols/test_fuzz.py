"""Any bytes give events or a count, and never an error. Kernels check their bounds, so a bad index would show."""

import gzip
import random

import polars as pl
import pytest

from tests.protocols import test_dns, test_local, test_tls
from tests.protocols import windows_wire as w
from tests.protocols.talking import (
    certificate,
    client_hello,
    read,
    record,
    request,
    response,
    segments,
    server_flight,
    sized,
)
from tests.wire import A, B, ethernet, ip, tcp, udp

HELLO = client_hello(b"a.example", test_tls.CHROME_CIPHERS, test_tls.CHROME_EXTENSIONS)
LOOKUP = [test_dns.query("www.example.com"), test_dns.reply("www.example.com", *test_dns.ANSWERS)]
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n0\r\n\r\n"
RENAMING = w.Smb2().create("a").set_info(10, bytes(16) + b"\2\0\0\0b\0").set_info(20, bytes(8)).turns
STREAMS = {
    "http": [request("/a?pass=1", "POST", "Authorization: Basic YTpi\r\n", b"abc"), CHUNKED, request("/b") * 3,
             response(gzip.compress(b"a" * 99, mtime=0), headers="Content-Encoding: gzip\r\n")],
    "tls": [record(HELLO), server_flight(certificate("CN=a", "CN=b", ["a.example"])), record(b"\1", 20)],
    "dns": [sized(each) * 2 for each in LOOKUP],
    "smb": [turn for _, turn in (*w.remote_service(), *w.old_file_copy(), *RENAMING)],
    "ssh": [b"SSH-2.0-a\r\n", b"SSH-2.0-b\r\n"],
}  # fmt: skip
DATAGRAMS = {
    53: LOOKUP,
    137: [b"\0\1\x85\0\0\0\0\1\0\0\0\0" + test_dns.netbios_name(b"A", 3) + b"\0\x20\0\1\0\0\0\0\0\6\0\0abcd"],
    138: [b"\x11\2\0\0abcd\0\x8a\0\0\0\0" + test_dns.netbios_name(b"A")],
    67: [test_local.dhcp([(53, b"\3"), (12, b"pc"), (50, b"abcd"), (51, b"abcd"), (6, b"abcdefgh")])],
    547: [
        b"\x0c"
        + bytes(33)
        + b"\0\x09"
        + sized(b"\1\0\0\5\0\x27\0\x05\0\2pc\0\0\3" + sized(bytes(12) + b"\0\5" + sized(bytes(24))))
    ],
    443: [test_tls.initial(b"\xc1\0\0\0\1", 0, test_tls.crypto_frame(HELLO, 0, 999))],
}


def mutated(rng, data):
    data = bytearray(data)
    for _ in range(rng.choice([0, 1, 1, 2, 8])):
        at = rng.randrange(len(data))
        new = rng.choice(
            [b"\0", b"\xff", b"\xc0", b"\n", b" ", b"9" * 20, rng.randbytes(1), rng.randbytes(9), data[:at]]
        )
        data[at : at + rng.choice([0, 1, 1, len(new), len(data)])] = new
        data = data or bytearray(b"x")
    return bytes(data[:9000])


def check(events, *kinds):
    assert all(len(events[kind]) for kind in kinds)
    for frame in events.values():
        if isinstance(frame, pl.DataFrame):
            for column in frame.select(pl.col(pl.String)):
                assert not column.str.contains(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]").any(), column.name


@pytest.mark.parametrize("snap", [None, 120])
@pytest.mark.parametrize("kind", STREAMS)
def test_streams(tmp_path, kind, snap):
    rng, packets = random.Random(kind), []
    for port in range(1024, 2024):
        turns = [(at % 2, mutated(rng, turn)) for at, turn in enumerate(STREAMS[kind])]
        packets += [each for some in segments(turns, rng.choice([99, 1400]), 53, port) for each in some]
    check(read(tmp_path, [(0, each) for each in packets], snap=snap), kind)


def test_datagrams(tmp_path):
    rng = random.Random(0)
    packets = [
        udp(A, B, 1024 + index, port, mutated(rng, each))
        for port, datagrams in DATAGRAMS.items()
        for index in range(1000)
        for each in datagrams
    ]
    packets += [
        udp(
            A,
            B,
            1024 + index,
            444,
            test_tls.initial(b"\xc1\0\0\0\1", 0, mutated(rng, test_tls.crypto_frame(HELLO, 0, 999))),
        )
        for index in range(300)
    ]
    packets += [
        ip("fe80::1", "ff02::1", 58, bytes([rng.randint(133, 137)]) + mutated(rng, test_local.ADVERTISEMENT[1:]))
        for _ in range(999)
    ]
    frames = [*map(ethernet, packets), *(mutated(rng, test_local.arp(1, A, B)) for _ in range(999))]
    events = read(tmp_path, list(enumerate(frames)), link_type=1)
    check(events, "dns", "dhcp", "tls", "arp", "payloads")
    assert {"dns", "quic", "arp", "tls"} <= events["unparsed"].keys()


def test_any_sequence_numbers_and_flags(tmp_path):
    rng, packets = random.Random(0), []
    said = [turn for turns in STREAMS.values() for turn in turns] + [b"x", bytes(9000)]
    for _ in range(20_000):
        port, seq = rng.randrange(2000, 2050), rng.choice([rng.randrange(20_000), rng.randrange(2**32), 2**32 - 9])
        route = rng.choice([(A, B, port, 80), (B, A, 80, port)])
        packets.append(tcp(*route, rng.choice([16] * 30 + [2, 17, 4]), rng.choice(said), seq))
    check(read(tmp_path, [(0, each) for each in packets]), "http", "tls", "dns")
