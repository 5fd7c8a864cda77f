import struct
import subprocess

import pytest

from tests import wire
from tests.capture.test_formats import netmon
from tests.cases.examples import ATTACKER, CONTROLLER
from tests.cases.fixtures import needs
from xtriage import api
from xtriage.capture import reader

FIELDS = ("frame.time_epoch", "frame.len", "frame.cap_len", "frame.encap_type", "frame.md5_hash")


def frames(path, shown="frame"):
    fields = [word for field in FIELDS for word in ("-e", field)]
    command = ["tshark", "-n", "-r", path, "-Y", shown, "-o", "frame.generate_md5_hash:TRUE", "-T", "fields", *fields]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()


def nanosecond_pcap(timed, link_type):
    records = [struct.pack("<IIII", wire.START, time, len(frame), len(frame)) + frame for time, frame in timed]
    return struct.pack("<IHHiIII", 0xA1B23C4D, 2, 4, 0, 0, 65535, link_type) + b"".join(records)


@needs("tshark")
@pytest.mark.parametrize(
    ("family", "shown", "suffix"), [("scan", f"ip.addr == {ATTACKER}", "pcap"), ("c2", "tcp.port == 4444", "pcapng")]
)
def test_a_finding_is_exactly_its_packets(cli, scanned, capture, tmp_path, monkeypatch, family, shown, suffix):
    monkeypatch.setattr(reader, "BATCH_PACKETS", 7)
    (finding,) = (each for each in scanned.findings if each.family == family)
    result = cli("extract", "--finding", finding.id, "-o", tmp_path / f"out.{suffix}", "--format", "json").json
    expected = frames(capture, shown)
    assert frames(tmp_path / f"out.{suffix}") == expected
    assert (result["format"], result["flows"], result["packets"]) == (suffix, finding.flows, len(expected))


@needs("tshark")
def test_a_flow_of_the_sample_is_tsharks_stream(cli, sample, rules, tmp_path):
    api.scan([sample], model=rules)
    flow = next(api.flow_rows()).filter(dst_port=80, dst_ip="203.0.113.140").row(0, named=True)
    assert cli("extract", "--flow", flow["flow"], "-o", tmp_path / "out.pcap").status == 0
    expected = frames(sample, f"ip.addr == 203.0.113.140 && tcp.port == {flow['src_port']}")
    assert frames(tmp_path / "out.pcap") == expected
    assert len(expected) == flow["packets"]


@needs("tshark")
def test_reused_ports_and_cut_frames(cli, rules, tmp_path):
    timed = [*wire.connection(0, wire.A, wire.B, 40000, 80), *wire.connection(9, wire.A, wire.B, 40000, 80, seq=9**9)]
    api.scan([path := wire.save(tmp_path, timed, snap=42)], model=rules)
    assert cli("extract", "--flow", 2, "-o", tmp_path / "out.pcap").status == 0
    assert frames(tmp_path / "out.pcap") == frames(path, "frame.number > 8")


@needs("tshark")
@pytest.mark.parametrize("mixed", [False, True])
def test_nanoseconds_and_mixed_link_types_are_kept(cli, rules, tmp_path, mixed):
    query, answer = wire.udp(wire.A, wire.B, 5000, 123, b"abc"), wire.udp(wire.B, wire.A, 123, 5000, b"de")
    paths = [tmp_path / "one", tmp_path / "two"]
    paths[0].write_bytes(nanosecond_pcap([(123_456_789, query)], 101))
    paths[1].write_bytes(
        nanosecond_pcap([(999_999_999, wire.ethernet(answer) if mixed else answer)], 1 if mixed else 101)
    )
    api.scan(paths, model=rules)
    ran = cli("extract", "--flow", 1, "-o", tmp_path / "out.pcap", "--format", "json")
    assert (ran.json["format"], "pcapng" in ran.err) == (("pcapng", True) if mixed else ("pcap", False))
    assert frames(tmp_path / "out.pcap") == frames(paths[0]) + frames(paths[1])


@needs("tshark")
@pytest.mark.parametrize("suffix", ["pcap", "pcapng"])
def test_network_monitors_wifi_frames_open_in_wireshark(rules, tmp_path, suffix):
    radio, wifi = b"\2\x20\0".ljust(32, b"\0"), b"\x08\1\0\0" + b"\2" * 18 + b"\0\0\xaa\xaa\3\0\0\0\x08\0"
    (tmp_path / "wifi.cap").write_bytes(netmon(1, [(7, radio + wifi + wire.udp(wire.A, wire.B, 1001, 9), b"\6\0")]))
    api.scan(tmp_path / "wifi.cap", model=rules)
    api.extract(tmp_path / f"out.{suffix}", flows=[1])
    (frame,) = frames(tmp_path / f"out.{suffix}", "udp.srcport == 1001")
    assert frame.split()[1:3] == ["61", "61"]  # 802.11, SNAP, IP, UDP and a byte


def test_flows_and_findings_add_up_without_repeats(scanned, tmp_path):
    (beacon,) = (each for each in scanned.findings if CONTROLLER in each.attackers)
    result = api.extract(tmp_path / "out.pcap", flows=[1, 1, beacon.example_flow], findings=[beacon.id])
    assert (result.flows, result.packets) == (11, 2 + 10 * 8)


@pytest.mark.parametrize(
    ("options", "cause"),
    [((), "--flow or --finding"), (("--flow", 9999), "no flow 9999"), (("--finding", 0), "no finding 0")],
)
def test_bad_requests(cli, scanned, tmp_path, options, cause):
    ran = cli("extract", *options, "-o", tmp_path / "out.pcap")
    assert (ran.status, cause in ran.err, (tmp_path / "out.pcap").exists()) == (2, True, False)


def test_a_table_holds_no_packets(cli, capture, rules, tmp_path):
    cli("flows", capture, "-o", tmp_path / "flows.csv")
    api.scan([tmp_path / "flows.csv"], model=rules)
    assert "holds no packets" in cli("extract", "--flow", 1, "-o", tmp_path / "out.pcap").err
