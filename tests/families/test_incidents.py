"""Linking findings into incidents, leads, and what is handed on."""

import csv
import io
import json
from datetime import datetime

import msgspec
import numpy as np
import polars as pl
import pytest

from tests.families.test_findings import guesses
from tests.families.test_roles import FAR, RESOLVER, beacon, download
from tests.families.test_steps import SERVICE, at, smb
from tests.wire import A, B, connection, lookup, probe, udp
from xtriage.detectors.detector import Detection, Match
from xtriage.home import Evidence
from xtriage.incidents.added import add_findings
from xtriage.incidents.indicators import indicators_of
from xtriage.incidents.linking import link
from xtriage.incidents.steps import Step, steps_of
from xtriage.incidents.stix import write_stix
from xtriage.protocols.hosts import NAMES
from xtriage.protocols.logins import LOGINS
from xtriage.render.records import write_records
from xtriage.render.scan import print_scan
from xtriage.results.scan import File, ScanResult

OTHER, CONTROLLER = "198.51.100.7", "10.0.0.10"
LONG = "2001:db8:aaaa:bbbb:cccc:dddd:eeee:ffff"


def scan_of(time, scanner, target):
    return [pair for port in range(1, 30) for pair in probe(time + port / 100, scanner, target, port)]


def result_of(summary):
    return ScanResult(case="c", evidence=[Evidence("a.pcap", "0" * 64, 1)], **msgspec.structs.asdict(summary))


@pytest.fixture
def intrusion(scanned):
    events = {
        NAMES: pl.DataFrame({"time": at(0), "host": 0, "name": "SALES-PC7", "source": "dhcp"}),
        LOGINS: pl.DataFrame(
            {"time": at(0), "flow": 1, "protocol": "kerberos", "user": ["PC$", "jdoe"], "result": "success"}
        ),
    }
    return scanned(
        (None, connection(0, A, CONTROLLER, 40000, 88)),
        ("malware-download", download(0.5, OTHER)),
        ("c2", beacon()),
        (("lateral-movement", SERVICE), smb(300, A, B)),
        ("exfiltration", connection(400, B, "198.51.100.99", 40000, 443)),
        events=events,
    )


def test_one_intrusion_is_one_incident(intrusion):
    (incident,) = intrusion.incidents
    assert incident.summary == (
        f"{A} (SALES-PC7, user jdoe) downloaded malware, called out to C2, and reached {B}; {B} sent data out"
    )
    assert (incident.hosts, incident.findings) == ([A, B], [1, 2, 3, 4])


def test_two_infections_are_two_incidents_whatever_services_they_share(scanned):
    theft = "credential-theft", Match("Kerberoasting", "asked for tickets")
    summary = scanned(
        ("c2", beacon() + beacon(B, OTHER, first=2)),
        (theft, connection(50, A, CONTROLLER, 40000, 88)),
        (theft, connection(60, B, CONTROLLER, 40000, 88)),
        ("tunnel", lookup(70, A, RESOLVER, "a" * 40 + ".one.example", 5000)),
        ("tunnel", lookup(71, B, RESOLVER, "a" * 40 + ".two.example", 5000)),
        ("scan", scan_of(80, A, B)),
    )
    assert [incident.hosts[0] for incident in summary.incidents] == [A, B]


def test_a_domain_controller_that_is_taken_over_is_a_hop(scanned):
    summary = scanned(
        (None, connection(0, A, CONTROLLER, 40000, 88)),
        (("lateral-movement", SERVICE), smb(1, A, CONTROLLER)),
        ("c2", beacon(CONTROLLER, first=5)),
    )
    assert len(summary.incidents) == 1


def test_listing_a_domain_controllers_accounts_does_not_take_it_over(scanned):
    survey = "lateral-movement", Match("account discovery", "listed accounts", "T1087.002", "succeeded")
    parts = [(survey, connection(n, host, CONTROLLER, 40000, 88)) for n, host in enumerate((A, B))]
    assert [each.summary for each in scanned(*parts).incidents] == [
        f"{host} listed accounts or shares on {CONTROLLER}" for host in (A, B)
    ]


def test_unrelated_scanning_from_the_internet_is_folded(scanned, capsys):
    noise = [pair for n in range(30) for pair in scan_of(100 + n, f"45.9.{n}.1", A)]
    attack = [pair for n in range(30) for pair in connection(10 + n, OTHER, A, 41000 + n, 22)]
    summary = scanned(("scan", noise + scan_of(0, OTHER, A)), ("brute-force", attack))
    assert [(len(each.findings), each.background) for each in summary.incidents] == [(2, False), (30, True)]
    print_scan(result_of(summary))
    screen = capsys.readouterr().out
    assert "30 hosts on the internet scanned" in screen and "45.9." not in screen


def test_incidents_do_not_depend_on_the_order_of_findings(intrusion):
    assert link(intrusion.findings[::-1], intrusion.hosts) == intrusion.incidents


def test_leads_are_the_best_of_each_relationship(scanned):
    summary = scanned(
        (0.3, beacon()), (0.4, connection(2, A, OTHER, 40000, 443)), (0.001, connection(3, A, B, 40000, 443))
    )
    assert [(lead.flow, lead.score) for lead in summary.leads] == [(2, 0.4), (1, 0.3)]


def test_chatter_to_a_group_is_no_lead(scanned):
    summary = scanned((0.3, beacon()), (0.4, [(2, udp(A, "239.255.255.250", 40000, 1900))]))
    assert [lead.flow for lead in summary.leads] == [1]


def test_a_lead_shows_a_forged_name_as_a_claim(scanned):
    (lead,) = scanned((0.3, beacon(host="www.microsoft.com"))).leads
    assert lead.conversation == f"{A}:41000 → {FAR}:7443 (claimed name: www.microsoft.com)"


def test_a_weak_match_is_a_lead(scanned):
    weak = Detection("rule", "lateral-movement", np.array([0]), match=Match("share listing", "listed the shares"))
    summary = scanned((None, smb(0, A, B)), (0.02, beacon()), leads=[weak])
    assert (summary.findings, summary.leads[0].why) == ([], ["share listing: listed the shares"])


def test_a_victims_large_upload_is_a_lead_and_an_inbound_transfer_is_no_upload(scanned):
    bulk = [(bytes(60_000), b"k")] * 20
    summary = scanned(
        ("c2", beacon()), (None, connection(241, A, OTHER, 40000, 443, bulk) + connection(250, FAR, B, 40000, 22, bulk))
    )
    assert [lead.why for lead in summary.leads] == [
        ["1.2 MB sent", "4 min after finding 1", "no other host goes there"]
    ]
    assert [fact.kind for fact in summary.facts] == ["upload", "inbound transfer"]


def test_marked_flows_join_the_incident_and_the_indicators(scanned):
    summary = scanned((0.2, connection(0, A, OTHER, 40000, 80)), ("c2", beacon()))
    mark = Detection("analyst", "attack", np.array([0]), match=Match("mark", "the download"))
    added, numbers = add_findings(summary, scanned.table, [mark])
    assert [(each.id, each.basis) for each in added.findings] == [(1, "model"), (2, "analyst")]
    assert (numbers.nonzero()[0].tolist(), added.incidents[0].findings, added.leads) == ([0], [2, 1], [])
    assert [each.indicator for each in indicators_of(added.findings, "c")] == [FAR, OTHER]
    assert len(summary.findings) == len(summary.leads) == 1


@pytest.mark.parametrize("columns", [80, 100])
def test_the_screen_breaks_no_address(scanned, capsys, monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", str(columns))
    monkeypatch.setattr("xtriage.render.text.PIPE_WIDTH", columns)
    victim = LONG.replace("2001:db8", "fd00:1234")
    print_scan(result_of(scanned(("c2", beacon(victim, LONG)), ("brute-force", guesses(1)), (0.3, beacon(first=2)))))
    lines = capsys.readouterr().out.splitlines()
    assert all(len(line) <= columns and line == line.rstrip() for line in lines)
    assert all(LONG[9:] in word for line in lines for word in line.split() if "aaaa" in word or "ffff" in word)


def test_stix_is_read_by_the_stix2_library(intrusion):
    import stix2

    intrusion.findings[0].urls = ["http://198.51.100.7/it's\\odd"]
    intrusion.findings[0].files = intrusion.findings[3].files = [File(2, "a.exe", None, 1, "ab" * 32)]
    indicators = indicators_of(intrusion.findings, "c", intrusion.hosts)
    write_stix(indicators, stream := io.BytesIO())
    patterns = {each.pattern for each in stix2.parse(json.loads(stream.getvalue())).objects[1:]}
    assert len(patterns) == len(indicators) and f"[ipv4-addr:value = '{FAR}']" in patterns
    assert {f"[file:hashes.'SHA-256' = '{'ab' * 32}']", "[url:value = 'http://198.51.100.7/it\\'s\\\\odd']"} < patterns
    assert [each.findings for each in indicators if each.type == "sha256"] == [[1]]


def test_the_timeline_has_what_timesketch_needs(intrusion):
    write_records(steps_of(result_of(intrusion)), "csv", Step, stream := io.BytesIO())
    rows = list(csv.DictReader(io.StringIO(stream.getvalue().decode())))
    times = [datetime.fromisoformat(row["datetime"]).timestamp() for row in rows]
    assert times == sorted(times) == [int(row["timestamp"]) / 1e6 for row in rows]
    assert all(row["message"] and row["timestamp_desc"] for row in rows)
    assert {row["finding"] for row in rows} == {"1", "2", "3", "4"}
