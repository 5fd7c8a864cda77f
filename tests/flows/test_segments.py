import struct

import pytest

from tests.capture.test_decode import X, Y, gre
from tests.capture.test_reader import enhanced, interface, section
from tests.wire import START, A, B, connection, ethernet, flows_of, ip, pcap, save, table_of, tagged, udp
from xtriage.flows.evidence import read_evidence

WRAPPINGS = {
    "vlan": lambda packet, n: tagged(packet, 10 + n),
    "tagged or not": lambda packet, n: tagged(packet, 10) if n else ethernet(packet),
    "outer vlan": lambda packet, n: ethernet(struct.pack(">HH", 10 + n, 0x8100) + tagged(packet, 7)[14:], 0x88A8),
    "pbb": lambda packet, n: ethernet(struct.pack(">I", n) + ethernet(packet), 0x88E7),
    "vxlan": lambda packet, n: ethernet(udp(X, Y, 5, 4789, struct.pack(">II", 8 << 24, n << 8) + ethernet(packet))),
    "gre key": lambda packet, n: ethernet(gre(0x2000, 0x0800, struct.pack(">I", n) + packet)),
    "ip in ip": lambda packet, n: ethernet(ip(f"192.0.2.{10 + n}", Y, 4, packet)),
    "gtp": lambda packet, n: ethernet(udp(X, Y, 2152, 2152, struct.pack(">HHI", 0x30FF, 0, n) + packet)),
    "erspan": lambda packet, n: ethernet(gre(0x1000, 0x88BE, struct.pack(">III", 0, n, 0) + ethernet(packet))),
    "tzsp": lambda packet, n: ethernet(udp(f"192.0.2.{10 + n}", Y, 5, 37008, b"\1\0\0\1\1" + ethernet(packet))),
}


def on_link(packet, link):
    """Each host has a MAC of its own on each link."""
    return bytes([2, 0, 0, link, 0, packet[19], 2, 0, 0, link, 0, packet[15], 8, 0]) + packet


def table_from(folder, placed, how, link=int):
    """`placed` holds (time, packet, the number of its place). `link` gives the link that each file shows."""
    placed = sorted(placed)
    if how == "interface":
        blocks = (enhanced(n, START * 10**6 + round(time * 1e6), packet) for time, packet, n in placed)
        return table_of(folder, section() + interface(101, 6) * 4 + b"".join(blocks))
    if how == "file":
        for n in {n for *_, n in placed}:
            frames = [(time, on_link(packet, link(n))) for time, packet, place in placed if place == n]
            (folder / f"{n}.pcap").write_bytes(pcap(frames, 1))
        return read_evidence(sorted(folder.glob("*.pcap")), [])
    return table_of(folder, pcap([(time, WRAPPINGS[how](packet, n)) for time, packet, n in placed], 1))


def talk(start, size, seq):
    return connection(start, A, B, 50000, 445, [(bytes(size), bytes(2 * size))] * 2, seq, gap=1)


def is_reply(packet):
    return packet[15] == 2


@pytest.mark.parametrize("how", [*WRAPPINGS, "interface", "file"])
def test_the_same_addresses_in_two_places_are_two_conversations(tmp_path, how):
    placed = [(*pair, n) for n in range(2) for pair in talk(n / 2, 100 + n, 1000 + n * 10**9)]
    frame = table_from(tmp_path, placed, how).frame
    assert frame.select("src_packets", "dst_packets", "src_payload").rows() == [(6, 4, 200), (6, 4, 202)]
    assert frame["segment"].n_unique() == 2


@pytest.mark.parametrize("how", [*WRAPPINGS, "interface", "file"])
def test_a_direction_in_each_place_is_one_conversation(tmp_path, how):
    timed = [*talk(0, 100, 1000), *talk(5, 101, 10**9), (9, udp(A, B, 5000, 9)), (9.1, udp(B, A, 9, 5000))]
    timed += [(20, udp(B, A, 6000, 9)), (20.1, udp(A, B, 9, 6000))]
    frame = table_from(tmp_path, [(*pair, int(is_reply(pair[1]))) for pair in timed], how).frame
    assert frame.select("src_packets", "dst_packets").rows() == [(6, 4), (6, 4), (1, 1), (1, 1)]
    assert frame["segment"].n_unique() == 1


def test_two_tenants_with_a_vlan_for_each_direction(tmp_path):
    pairs = [(*pair, n) for n in range(2) for pair in talk(n * 0.0005, 100 + n, 1000 + n * 10**9)]
    frame = table_from(tmp_path, [(time, packet, 2 * n + is_reply(packet)) for time, packet, n in pairs], "vlan").frame
    assert frame.select("src_payload", "dst_payload", "vlan").rows() == [(200, 400, 0), (202, 404, 0)]
    assert frame["segment"].n_unique() == 2


def test_a_connection_may_move_between_bonded_interfaces(tmp_path):
    placed = [(*pair, n % 4) for n, pair in enumerate(talk(0, 100, 1000))]
    assert table_from(tmp_path, placed, "interface").frame["src_packets"].to_list() == [6]


def test_thousands_of_vlans_stay_apart(tmp_path):
    timed = [(turn + n / 1e4, tagged(udp(A, "224.0.0.2", 1985, 1985), n)) for turn in range(3) for n in range(1, 2001)]
    frame = table_of(tmp_path, pcap(timed, 1)).frame
    assert frame["vlan"].to_list() == list(range(1, 2001)) and set(frame["src_packets"]) == {3}


def test_flows_go_on_through_many_rotated_files(tmp_path):
    timed = connection(0, A, B, 50000, 22, [(b"still here", b"yes")] * 80, gap=200)
    timed += [(n * 200 + step, udp(A, B, 123, 123)) for n in range(80) for step in (190, 210)]
    frame = table_from(tmp_path, [(*pair, int(pair[0] // 200)) for pair in timed], "file", lambda _: 0).frame
    assert frame["src_packets"].to_list() == [84] + [2] * 80 and set(frame["segment"]) == {0}


def test_each_sensors_rotated_files_are_one_segment(tmp_path):
    placed = [
        (*pair, n)
        for n in range(6)
        for pair in [*talk(n // 2 * 300 + n % 2 / 2, 100 + n, n * 10**8), (n // 2 * 300 + 9, udp(A, B, 5000 + n, 9))]
    ]
    frame = table_from(tmp_path, placed, "file", lambda n: n % 2).frame.filter(protocol=6)
    segments = frame.group_by("segment").agg("src_payload")["src_payload"].to_list()
    assert sorted(segments) == [[200, 204, 208], [202, 206, 210]]


def test_files_without_macs_are_one_segment(tmp_path):
    paths = [save(tmp_path, talk(n * 300, 100, n * 10**8), f"{n}.pcap") for n in range(3)]
    assert read_evidence(paths, []).frame["segment"].to_list() == [0] * 3


@pytest.mark.parametrize("first", [0, 3])
def test_a_connection_with_long_pauses_is_one_flow(tmp_path, first):
    (flow,) = flows_of(tmp_path, connection(0, A, B, 50000, 443, [(b"beat", b"ok")] * 9, gap=3600)[first:])
    assert flow["beats"] == 9 and flow["duration"] > 8 * 3600


def test_after_a_long_pause_other_sequence_numbers_are_another_connection(tmp_path):
    timed = connection(0, A, B, 50000, 443)[:5] + connection(7200, A, B, 50000, 443, seq=2 * 10**9)[3:]
    assert [flow["packets"] for flow in flows_of(tmp_path, timed)] == [5, 5]


def to_all(packet):
    return b"\xff" * 6 + ethernet(packet)[6:]


@pytest.mark.parametrize(
    ("frames", "expected"),
    [
        ([to_all(udp(A, "10.0.0.127", 137, 137))], True),
        ([ethernet(udp(A, "224.0.0.251", 5353, 5353))], True),
        ([ethernet(udp("fe80::1", "ff02::fb", 5353, 5353))], True),
        ([udp(A, "10.0.0.255", 137, 137)], True),
        ([udp(A, "255.255.255.255", 68, 67)], True),
        ([ethernet(udp(A, "10.0.0.255", 5000, 9))], False),
        ([udp(A, "49.36.137.255", 5000, 9)], False),
        ([udp(A, "10.0.0.255", 5000, 9), udp("10.0.0.255", B, 5000, 9)], False),
        ([to_all(udp(A, "10.0.0.3", 67, 68)), ethernet(udp("10.0.0.3", B, 5000, 9))], False),
        ([connection(0, A, "10.0.0.255", 5000, 443)[0][1]], False),
    ],
)
def test_broadcast_is_known_by_the_link_or_the_evidence(tmp_path, frames, expected):
    flows = flows_of(tmp_path, list(enumerate(frames)), link_type=101 if frames[0][0] == 0x45 else 1)
    assert flows[0]["to_group"] is expected
