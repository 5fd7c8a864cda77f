"""Every command on a capture of ARP alone, whose finding has no flow."""

import socket
import struct

import pytest

from tests import wire
from xtriage import api

GATEWAY, VICTIM, ATTACKER = "10.0.0.1", "10.0.0.5", "10.0.0.66"


def arp(time, operation, mac, address, target):
    sender, peer = (bytes([2, 0, 0, 0, 0, last]) for last in (mac, int(target.split(".")[3])))
    body = struct.pack(
        ">HHBBH6s4s6s4s", 1, 0x800, 6, 4, operation, sender, socket.inet_aton(address), peer, socket.inet_aton(target)
    )
    return time, peer + sender + b"\x08\x06" + body


@pytest.fixture
def poisoned(tmp_path):
    timed = [arp(0, 1, 66, ATTACKER, GATEWAY), arp(1, 1, 5, VICTIM, GATEWAY)]
    for count in range(20):
        timed += [arp(2 + 2 * count, 2, 1, GATEWAY, VICTIM)] * (count % 5 == 0) + [
            arp(3 + 2 * count, 2, 66, GATEWAY, VICTIM)
        ]
    return api.scan(wire.save(tmp_path, timed, link_type=1), case="arp")


def test_every_command_answers(cli, poisoned, tmp_path):
    finding = poisoned.findings[0]
    assert (finding.family, finding.flows, finding.example_flow) == ("poisoning", 0, None)
    (tmp_path / "list").write_text("192.0.2.1")
    tables = [
        ("cases",),
        ("cases", "show"),
        ("cases", "show", "--host", GATEWAY),
        ("host",),
        ("host", ATTACKER),
        ("events", "arp"),
        ("review",),
        ("review", "--attacks"),
    ]
    tables += [("cases", "show", option, tmp_path / "list") for option in ("--allow", "--intel")]
    documents = [
        ("cases", "verify"),
        ("explain", "--finding", 1),
        ("report", "-o", tmp_path / "r.html"),
        ("mark", "attack", "--finding", 1),
    ]
    for line in documents + tables:
        for form in ("table", "json", "csv", "jsonl")[: 4 if line in tables else 2]:
            ran = cli(*line, "--format", form)
            assert (ran.status, ran.err) == (0, "") or "allow-list" in ran.err, (line, form, ran.err)
    for line in [
        ("explain", "--flow", 1),
        ("mark", "attack", "--flow", 1),
        ("extract", "--finding", 1, "-o", tmp_path / "x.pcap"),
        ("audit",),
        ("global", "--case", "arp"),
        ("train", "--from-case", "-o", tmp_path / "m.xtm"),
    ]:
        ran = cli(*line)
        assert (ran.status, ran.err.count("\n")) == (2, 1), (line, ran.err)


def test_its_hosts_and_events(poisoned):
    assert {each.address for each in api.hosts().hosts} == {GATEWAY, VICTIM, ATTACKER}
    assert {(part.family, part.role) for part in api.host(ATTACKER).findings} == {("poisoning", "attacker")}
    assert {mac.address for mac in api.host(GATEWAY).macs} == {"02:00:00:00:00:01", "02:00:00:00:00:42"}
    assert api.events("arp").events["flow"].null_count() == 26
    assert [len(api.show_case(hosts=[host]).findings) for host in (ATTACKER, "192.0.2.1")] == [1, 0]
    explained = api.explain(finding=1)
    assert (explained.flow, explained.basis, {event.kind for event in explained.events}) == (None, "rule", {"arp"})


def test_an_audit_of_a_manifest_leaves_it_out_and_says_so(cli, poisoned, sample, tmp_path):
    rows = [f"{sample},{sample.with_suffix('.labels.csv')},lab,benign", "capture.pcap,,office,benign"]
    (tmp_path / "manifest.csv").write_text("\n".join(["file,labels,source,rest", *rows]))
    ran = cli("audit", tmp_path / "manifest.csv", "--model", "triage")
    assert ran.status == 0 and "capture.pcap: left out, as it has no flows" in " ".join(ran.err.split())
    assert "a sample of 1 capture" in " ".join(ran.out.split())
    assert "never trained on" not in " ".join(ran.out.split())  # the second pass's features are no drift
