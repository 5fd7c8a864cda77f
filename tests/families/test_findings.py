import pytest

from tests import wire
from tests.wire import SYN, A, B, connection, icmp, lookup, probe, tcp, udp
from xtriage.families import family_named

RESOLVER, FAR = "10.0.0.53", "203.0.113.9"
GUESS = [(bytes(300), bytes(400))]


def tagged(timed, vlan):
    return [(time, wire.tagged(packet, vlan)) for time, packet in timed]


def guesses(count=30, server=B):
    return [pair for n in range(count) for pair in connection(10 + n, A, server, 41000 + n, 22, GUESS)]


def test_a_scan_is_one_finding_with_its_open_ports(findings):
    timed = [pair for port in range(1, 1001) for pair in probe(port / 1000, A, B, port, is_open=port in (22, 80))]
    (found,) = findings(("scan", timed))
    assert (found.attackers, found.affected, found.indicators, found.flows) == ([A], [B], [A], 1000)
    assert (found.outcome, found.outcome_evidence, found.technique) == ("succeeded", "found open 22, 80", "T1046")


def test_a_scan_without_answers_has_no_known_outcome(findings):
    (found,) = findings(("scan", [(port / 1000, tcp(A, B, 40000, port, SYN)) for port in range(1, 100)]))
    assert (found.outcome, found.severity) == ("unknown", "low")


def test_icmp_errors_join_the_scan_that_caused_them(findings):
    timed = [(port / 1000, udp(A, B, 40000, port)) for port in range(1, 100)] + [
        (0.0505, icmp(B, A, 3, 3)),
        (0.0605, icmp(A, B, 3, 3)),
    ]
    (found,) = findings(("scan", timed))
    assert (found.attackers, found.affected, found.flows) == ([A], [B], 101)


def test_a_spoofed_flood_is_one_finding_with_no_indicator(findings):
    (found,) = findings(
        ("flood", [(n / 1e4, tcp(f"198.18.{n >> 7}.{n & 127}", B, 5000, 80, SYN)) for n in range(3000)])
    )
    assert (len(found.attackers), found.affected, found.indicators) == (3000, [B], [])
    assert found.technique == "T1499.001" and "3,000 hosts" in found.summary and "may be spoofed" in found.summary


@pytest.mark.parametrize("port", [123, 37810])
def test_reflectors_are_relays(findings, port):
    (found,) = findings(("flood", [(n / 1e3, udp(f"192.0.2.{n + 1}", B, port, 40000, bytes(400))) for n in range(200)]))
    assert (found.attackers, found.affected, len(found.relays), found.indicators) == ([], [B], 200, [])


@pytest.mark.parametrize(("served", "outcome"), [(True, "failed"), (False, "succeeded")])
def test_a_flood_is_judged_by_other_clients(findings, served, outcome):
    flood = [(10 + n / 100, tcp(A, B, 5000 + n, 80, SYN)) for n in range(1000)]
    others = [pair for n in range(4) for pair in connection(n + 0.0005, FAR, B, 42000 + n, 80)]
    others += [
        pair for n in range(4) for pair in connection(12.0005 + n, FAR, B, 43000 + n, 80)[: None if served else 1]
    ]
    assert findings(("flood", flood), (None, others))[0].outcome == outcome


def test_brute_force_succeeds_if_a_session_follows(findings):
    session = connection(50, A, B, 42000, 22, GUESS * 12, gap=30)
    (found,) = findings(("brute-force", guesses()), (None, session))
    assert (found.outcome, found.severity, found.summary) == ("succeeded", "high", f"SSH brute force  {A} → {B}:22")
    assert "6 min" in found.outcome_evidence and "flow 31" in found.outcome_evidence


@pytest.mark.parametrize(("last", "outcome"), [(1, "failed"), (12, "succeeded")])
def test_one_attackers_slow_program_is_no_session(findings, last, outcome):
    quick = [
        pair for n in range(120) for pair in connection(10 + n / 2, f"198.51.100.{n % 12 + 1}", B, 41000 + n, 22, GUESS)
    ]
    turns = [[(bytes(500), bytes(600))] * count for count in (1, 1, 1, 1, 1, 1, last)]
    slow = [pair for n, said in enumerate(turns) for pair in connection(20.25 + n, FAR, B, 42000 + n, 22, said, gap=25)]
    (found,) = findings(("brute-force", quick + slow), (None, [(2000, udp(A, B, 5000, 9))]))
    assert found.outcome == outcome


@pytest.mark.parametrize(("capture_ends", "outcome"), [(41, "unknown"), (300, "failed")])
def test_brute_force_fails_only_if_the_capture_goes_on(findings, capture_ends, outcome):
    assert findings(("brute-force", guesses()), (None, [(capture_ends, udp(FAR, B, 5000, 9))]))[0].outcome == outcome


def test_a_floods_tail_is_part_of_it(findings):
    flood = [(n / 1e4, udp(A, B, 20000 + n, 9955)) for n in range(1000)]
    (found,) = findings(("flood", flood), ("brute-force", [(20 + n, udp(A, B, 30000 + n, 9955)) for n in range(10)]))
    assert (found.family, found.flows) == ("flood", 1010)


def test_brute_force_after_a_scan_is_its_own_finding(findings):
    scan = [pair for port in range(1, 500) for pair in probe(port / 1000, A, B, port)]
    assert sorted(found.family for found in findings(("scan", scan), ("brute-force", guesses()))) == [
        "brute-force",
        "scan",
    ]


@pytest.mark.parametrize("shared", [False, True])
def test_a_beacons_affected_host_is_the_one_that_connects(findings, shared):
    normal = lookup(0, A, RESOLVER, "sync.example", 5000, FAR)
    if shared:
        normal += lookup(500, B, RESOLVER, "shop.example", 5001, FAR) + connection(501, B, FAR, 40000, 443)
    beacon = [pair for n in range(1, 20) for pair in connection(20 * n, A, FAR, 41000 + n, 8443)]
    (found,) = findings((None, normal), ("c2", beacon))
    assert (found.attackers, found.affected, found.outcome) == ([FAR], [A], "succeeded")
    assert found.indicators == (["sync.example"] if shared else ["sync.example", FAR])


def test_a_tunnel_is_grouped_by_host_and_domain_and_the_resolver_is_a_relay(findings):
    timed = []
    for n in range(120):
        name = f"{n:040x}.t.{'one.co.uk' if n % 2 else 'two.com'}"
        timed += lookup(n, A, RESOLVER, name, 5000 + n) + lookup(n + 0.001, RESOLVER, FAR, name, 6000 + n)
    found = findings(("tunnel", timed))
    assert sorted(each.indicators for each in found) == [["one.co.uk"], ["two.com"]]
    assert all((each.affected, each.attackers, sorted(each.relays)) == ([A], [], [RESOLVER, FAR]) for each in found)


def test_a_dga_is_one_finding_and_an_ordinary_one_is_no_indicator(findings):
    timed = [pair for n in range(50) for pair in lookup(n, A, RESOLVER, f"xkqz{n:02}vbw.com", 5000 + n, missing=n != 7)]
    (found,) = findings(("c2", timed + lookup(60, A, RESOLVER, "dns.connected.com", 6000, FAR)))
    assert (len(found.indicators), found.relays, found.outcome_evidence) == (50, [RESOLVER], "xkqz07vbw.com resolved")


@pytest.mark.parametrize(
    ("family", "outcome", "is_weak", "severity"),
    [
        ("scan", "failed", False, "low"),
        ("scan", "succeeded", False, "medium"),
        ("scan", "failed", True, "low"),
        ("flood", "unknown", False, "medium"),
        ("c2", "succeeded", False, "high"),
        ("c2", "succeeded", True, "medium"),
    ],
)
def test_severity(family, outcome, is_weak, severity):
    assert family_named(family).severity(outcome, is_weak) == severity


@pytest.mark.parametrize("verdict", [None, "brute-force"])
def test_a_session_on_another_vlan_is_no_success(findings, verdict):
    session = tagged(connection(50, A, B, 42000, 22, GUESS * 12, gap=30), 20)
    (found,) = findings(("brute-force", tagged(guesses(), 10)), (verdict, session), link_type=1)
    assert found.outcome == "failed"
