"""A capture and its cut copy give the same events, wherever messages fall in segments and turns."""

import random

import pytest

from lab.cutting import cut_capture
from tests.protocols import test_dns
from tests.protocols import windows_wire as w
from tests.protocols.talking import in_time, request, response, segments, sized
from tests.wire import A, B, ethernet, pcap, udp
from xtriage.flows.evidence import read_evidence


def exchange(rng, method="GET"):
    cookie, body = f"Cookie: {'c' * rng.randrange(2500)}\r\n", rng.randbytes(rng.randrange(4000))
    return request(f"/{rng.random()}", method, cookie, body * (method == "POST")), response(body)


def web(rng):
    return [turn for _ in range(60) for turn in enumerate(exchange(rng, rng.choice(["GET", "POST"])))]


def pipelined(rng):
    bursts = [zip(*(exchange(rng) for _ in range(rng.randint(1, 6))), strict=True) for _ in range(20)]
    return [(side, b"".join(messages)) for burst in bursts for side, messages in enumerate(burst)]


def in_bursts(rng, turns):
    """Several requests, and then their responses."""
    bursts = []
    while turns:
        count = 2 * rng.randint(1, 4)
        bursts, turns = bursts + sorted(turns[:count], key=lambda turn: turn[0]), turns[count:]
    return bursts


def files(rng):
    smb = w.Smb2().connect(r"\\files1\docs")
    for number in range(40):
        smb.create(f"{number}".ljust(rng.randrange(200), "x"))
        smb.write(rng.randbytes(rng.randrange(5000))).read(rng.randbytes(rng.randrange(5000)))
    return in_bursts(rng, smb.turns)


def encrypted(rng):
    return files(rng)[:30] + [(at % 2, w.sized(b"\xfdSMB" + rng.randbytes(rng.randrange(3000)))) for at in range(80)]


def calls(rng):
    turns = [(0, w.bind(w.SVCCTL)), (1, w.bind_ack())]
    for number in range(60):
        turns += [(0, w.call(rng.randrange(12), bytes(rng.randrange(3000)), call=number)), (1, w.answer(call=number))]
    return in_bursts(rng, turns)


def lookup(rng):
    name = ".".join(rng.randbytes(30).hex() for _ in range(3))
    return test_dns.query(name), test_dns.reply(name, *test_dns.ANSWERS)


def lookups(rng):
    return in_bursts(rng, [turn for _ in range(300) for turn in enumerate(map(sized, lookup(rng)))])


def after_unknown(rng):
    return [(at % 2, b"\1" + rng.randbytes(rng.randrange(3000))) for at in range(rng.randrange(40))] + web(rng)


def assert_same_events(folder, lists):
    (whole := folder / "whole.pcap").write_bytes(pcap([(at / 99, ethernet(each)) for at, each in in_time(lists)], 1))
    cut = cut_capture(whole, folder / "cut.pcap")
    expected, found = (read_evidence([path], ()) for path in (whole, cut))
    assert sum(map(len, expected.events.values())) > 20 and expected.intake.unparsed == found.intake.unparsed
    for kind, frame in expected.events.items():
        assert frame.rows() == found.events[kind].rows(), kind.name


@pytest.mark.parametrize("conversation", [web, pipelined, files, encrypted, calls, lookups, after_unknown])
def test_streams(tmp_path, conversation):
    rng = random.Random(conversation.__name__)
    talks = [segments(conversation(rng), rng.choice([536, 1400, 9000]), sport=2000 + at) for at in range(12)]
    assert_same_events(tmp_path, [packets for talk in talks for packets in talk])


def test_dns_on_any_port(tmp_path):
    rng = random.Random(0)
    pairs = [lookup(rng) for _ in range(30)]
    assert_same_events(tmp_path, [[udp(A, B, 5000, 8053, ask), udp(B, A, 8053, 5000, reply)] for ask, reply in pairs])
