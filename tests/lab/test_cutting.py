from base64 import b64decode, b64encode

import dpkt
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lab.cutting import cut, cut_capture, read_whole

A, B = bytes([10, 0, 0, 1]), bytes([10, 0, 0, 2])


def frame(up, above, protocol):
    ip = dpkt.ip.IP(src=A if up else B, dst=B if up else A, p=protocol, data=above)
    return bytes(dpkt.ethernet.Ethernet(data=ip))


def kept_tcp(*segments):
    """What is left of each (from the client?, payload)."""
    packets, sequence = [], {True: 0, False: 0}
    for up, payload in segments:
        ports = {"sport": 40000, "dport": 7} if up else {"sport": 7, "dport": 40000}
        whole = frame(up, dpkt.tcp.TCP(seq=sequence[up], flags=dpkt.tcp.TH_ACK, data=payload, **ports), 6)
        packets.append((0.0, whole, len(whole)))
        sequence[up] += len(payload)
    left = list(cut(packets))
    assert [(time, kept[:54], length) for time, kept, length in left] == [(t, f[:54], n) for t, f, n in packets]
    return [kept[54:] for _, kept, _ in left]


def sizes(*segments):
    return list(map(len, kept_tcp(*segments)))


def kept_udp(port, payloads):
    frames = [frame(True, dpkt.udp.UDP(sport=40000, dport=port, data=payload), 17) for payload in payloads]
    return [len(kept) - 42 for _, kept, _ in cut((0.0, each, len(each)) for each in frames)]


def test_each_turn_keeps_its_first_2048_bytes():
    assert sizes(*[(True, b"a" * 1400)] * 3, (False, b"b" * 1400), (True, b"c" * 99)) == [1400, 648, 5, 1400, 99]


@pytest.mark.parametrize("start", [b"GET /a HTTP/1.1\r\n", b"HTTP/1.1 200 OK\r\n", b"\0\0\x10\0\xfeSMB"])
def test_a_new_message_counts_as_a_turn(start):
    assert sizes((True, b"a" * 3000), (True, start.ljust(3000))) == [2048, 2048]


def test_a_tls_handshake_keeps_8192_bytes_and_its_data_5():
    assert sizes((False, b"\x16\x03\x03".ljust(9000)), (True, b"\x17\x03\x03".ljust(900))) == [8192, 5]


def test_turns_shrink_once_a_side_has_48_kb():
    assert sizes(*[(True, b"a" * 2000), (False, b"b")] * 26)[::2] == [2000] * 24 + [300] * 2


def test_datagrams():
    assert kept_udp(53, [bytes(700)] * 20) == [700] * 20
    assert kept_udp(443, [b"\xc3\0\0\0\x01\x08".ljust(1200), b"\x43".ljust(1200)]) == [1200, 96]
    assert kept_udp(9999, [bytes(700)] * 20) == [96] * 16 + [0] * 4


@pytest.mark.parametrize("line", [b"PASS hunter22\r\n", b'a1 LOGIN jdoe "hunter22"\r\n', b"a1 login jdoe hunter22\r\n"])
def test_clear_passwords_are_replaced(line):
    (kept,) = kept_tcp((True, line))
    at = line.index(b"hunter22")
    assert b"hunter22" not in kept and (kept[:at], kept[at + 8 :]) == (line[:at], line[at + 8 :])


@pytest.mark.parametrize(
    ("before", "prefix", "user"),
    [
        ([], b"GET / HTTP/1.1\r\nProxy-Authorization: Basic ", b"jdoe:"),
        ([], b"AUTH PLAIN ", b"\0jdoe\0"),
        ([(True, b"AUTH PLAIN\r\n"), (False, b"+ \r\n")], b"", b"\0jdoe\0"),
        (
            [(True, b"AUTH LOGIN\r\n"), (False, b"334 VXNl\r\n"), (True, b"amRvZQ==\r\n"), (False, b"334 UGFz\r\n")],
            b"",
            b"",
        ),
    ],
)
def test_encoded_passwords_are_replaced_and_the_user_stays(before, prefix, user):
    *earlier, kept = kept_tcp(*before, (True, prefix + b64encode(user + b"hunter22") + b"\r\n"))
    clear = b64decode(kept.removeprefix(prefix))
    assert earlier == [payload for _, payload in before]
    assert clear.startswith(user) and len(clear) == len(user) + 8 and b"hunter22" not in clear


@given(st.lists(st.tuples(st.booleans(), st.binary(min_size=1, max_size=3000)), max_size=8))
def test_what_is_kept_is_the_start_of_each_segment(segments):
    for (_, payload), kept in zip(segments, kept_tcp(*segments), strict=True):
        assert payload.startswith(kept) and len(kept) >= min(5, len(payload))


def test_a_cut_file_has_every_packet(sample, tmp_path):
    copy = cut_capture(sample, tmp_path / "cut.pcap")
    assert [time for time, *_ in read_whole(copy)] == pytest.approx([time for time, *_ in read_whole(sample)], abs=1e-6)
    assert copy.stat().st_size < sample.stat().st_size * 0.8
