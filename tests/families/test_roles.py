"""Who is the attacker, who the victim, and what is safe to block."""

import random

import numpy as np
import pytest

from tests.protocols.test_socks import TALKS
from tests.wire import ACK, RST, SYN, A, B, connection, ip, lookup, probe, tcp, udp
from xtriage.families.c2 import period_of
from xtriage.families.common import components
from xtriage.families.shared import is_safe_host

RESOLVER, PROXY, FAR = "10.0.0.53", "10.0.0.3", "203.0.113.9"
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


def beacon(client=A, server=FAR, host=None, port=7443, line="GET /a", first=1.0, count=12, reply=OK):
    text = f"{line} HTTP/1.1\r\nHost: {host}\r\n\r\n".encode() if host else b"\x01\x02hello"
    servers = [server] if isinstance(server, str) else server
    return [
        pair
        for n in range(count)
        for pair in connection(first + 20 * n, client, servers[n % len(servers)], 41000 + n, port, [(text, reply)])
    ]


def download(time, server):
    return connection(time, A, server, 40000, 80, [(b"\x01", bytes(1400))])


@pytest.mark.parametrize("claim", ["www.microsoft.com", "8.8.8.8", "*.com", "0.0.0.0/0", "bank.example"])
def test_a_claimed_name_is_shown_and_only_the_address_is_listed(findings, claim):
    elsewhere = lookup(0, B, RESOLVER, "www.microsoft.com", 5000, "198.51.100.1")
    (found,) = findings((None, elsewhere), ("c2", beacon(host=claim)))
    assert found.indicators == [FAR] and f"{FAR}:7443 (claimed name: {claim})" in found.summary
    assert not found.urls


def test_another_claim_does_not_remove_the_server(findings):
    decoy = beacon(host="www.bing.com", port=443, first=0.5, count=1)
    assert findings((None, decoy), ("c2", beacon(host="www.microsoft.com")))[0].indicators == [FAR]


@pytest.mark.parametrize(
    ("name", "listed"),
    [
        ("sync.example", True),
        ("sync.example.org", True),
        ("evil.mooo.com", True),
        ("evil.duckdns.org", True),
        ("d111111abcdef8.cloudfront.net", True),
        ("mooo.com", False),
        ("duckdns.org", False),
        ("cloudflare-ech.com", False),
        ("www.microsoft.com", False),
        ("api.telegram.org", False),
        ("co.uk", False),
        ("printer.local", False),
        ("a b.example", False),
    ],
)
def test_a_name_that_dns_gave_and_its_address_are_listed_unless_it_is_shared(findings, name, listed):
    (found,) = findings((None, lookup(0, A, RESOLVER, name, 5000, FAR)), ("c2", beacon()))
    is_no_site = name in ("printer.local", "a b.example")
    assert found.indicators == [name] * listed + [FAR] * (listed or is_no_site)


@pytest.mark.parametrize(
    "address", ["104.16.1.1", "8.8.8.8", "224.0.0.1", "255.255.255.255", "0.0.0.0", "2606:4700::1"]
)
def test_shared_addresses(address):
    assert not is_safe_host(address)


def test_a_proxy_is_a_relay(findings):
    (found,) = findings(("c2", beacon(server=PROXY, port=3128, host="x", line="CONNECT sync.example:7443")))
    assert (found.affected, found.attackers, found.relays, found.indicators) == ([A], [], [PROXY], ["sync.example"])
    assert found.summary == f"C2  {A} → sync.example:7443, about every 20 s"


def test_many_victims_are_one_finding(findings):
    hosts = [f"10.0.1.{n}" for n in range(1, 6)]
    (found,) = findings(*(("c2", beacon(host, first=n + 1)) for n, host in enumerate(hosts)))
    assert (found.affected, found.indicators) == (hosts, [FAR]) and "about every 20 s" in found.summary


@pytest.mark.parametrize("host", ["sync.example", None])
def test_many_addresses_are_one_finding(findings, host):
    servers = [f"203.0.113.{n}" for n in range(50, 56)]
    (found,) = findings(("c2", beacon(server=servers, host=host)))
    assert sorted(found.indicators) == servers and "about every 20 s" in found.summary


def test_a_c2_servers_other_ports_are_in_its_finding(findings):
    assert [each.flows for each in findings(("c2", beacon() + beacon(port=80, first=3, count=2)))] == [14]


def test_one_forged_name_does_not_join_two_infections(findings):
    other = beacon(B, "198.51.100.7", "www.microsoft.com", first=2)
    assert len(findings(("c2", beacon(host="www.microsoft.com") + other))) == 2


def test_refused_probes_from_outside_are_no_beacon(findings):
    (found,) = findings(("c2", [pair for n in range(9) for pair in probe(1200 * n, FAR, A, 8728, 50000 + n)]))
    assert (found.family, found.attackers, found.affected, found.indicators) == ("scan", [FAR], [A], [FAR])


def test_our_server_is_the_victim_when_it_is_the_one_called(findings):
    (found,) = findings(("c2", beacon(FAR, A, host="www.example")))
    assert (found.attackers, found.affected, found.indicators, found.urls) == ([FAR], [A], [FAR], [])


def test_home_says_which_end_is_ours(findings):
    (found,) = findings(("c2", beacon("198.51.100.7", FAR)), home=("203.0.113.0/24",))
    assert (found.affected, found.indicators) == ([FAR], ["198.51.100.7"])


@pytest.mark.parametrize("called", ["scan", "brute-force", "flood"])
def test_a_retried_reverse_connection_does_not_make_the_victim_an_attacker(findings, called):
    (found,) = findings((called, [pair for n in range(40) for pair in probe(n, A, FAR, 4444, 50000 + n)]))
    assert (found.family, found.affected, found.indicators, found.outcome) == ("c2", [A], [FAR], "failed")


def test_fast_polling_of_the_server_that_gave_the_payload_is_no_flood(findings):
    polls = [pair for n in range(200) for pair in connection(1 + n / 50, A, FAR, 41000 + n, 80)]
    found = findings(("malware-download", download(0, FAR)), ("flood", polls))
    assert [each.family for each in found] == ["malware-download", "c2"]


def test_a_victim_that_goes_on_to_scan_is_no_indicator(findings):
    scan = [pair for port in range(1, 99) for pair in probe(300 + port / 100, A, B, port)]
    assert [each.indicators for each in findings(("c2", beacon()), ("scan", scan))] == [[FAR], []]


@pytest.mark.parametrize("connects", [False, True])
def test_sources_in_lockstep_are_one_finding(findings, connects):
    sources = ["45.9.9.9", "45.8.8.8", "45.1.1.1"]
    timed = [
        pair
        for port in range(1, 60)
        for n, source in enumerate(sources)
        for pair in probe(port / 100 + n / 1000, source, A, port, is_open=port == 22)
    ]
    timed += [(0.2209, tcp(sources[0], A, 40000, 22, ACK if connects else RST, seq=1, ack=1))]
    (found,) = findings(("scan", timed))
    assert (sorted(found.attackers), found.indicators) == (sorted(sources), sources[:connects])
    assert "3 sources in lockstep" in found.detail


def test_scanners_at_different_times_stay_apart(findings):
    timed = [(30 * n + port / 100, tcp(f"45.9.9.{n}", A, 40000, port, SYN)) for n in (1, 2) for port in range(1, 60)]
    assert [each.indicators for each in findings(("scan", timed))] == [["45.9.9.1"], ["45.9.9.2"]]


@pytest.mark.parametrize(
    ("scanner", "is_sweep", "technique"),
    [(A, False, "T1046"), (A, True, "T1046"), (FAR, False, "T1595"), (FAR, True, "T1595.001")],
)
def test_a_scan_from_outside_is_reconnaissance(findings, scanner, is_sweep, technique):
    targets = [(f"10.0.1.{n}", 445) if is_sweep else (B, n) for n in range(1, 50)]
    timed = [pair for n, (host, port) in enumerate(targets) for pair in probe(n / 100, scanner, host, port)]
    assert findings(("scan", timed))[0].technique == technique


def test_a_tunnel_under_dynamic_dns_lists_the_tenant(findings):
    timed = [pair for n in range(30) for pair in lookup(n, A, RESOLVER, f"{n:040x}.evil.mooo.com", 5000 + n)]
    assert findings(("tunnel", timed))[0].indicators == ["evil.mooo.com"]


def test_tunnels_to_many_domains_are_no_dga(findings):
    timed = [pair for n in range(100) for pair in lookup(n, A, RESOLVER, f"{n:040x}.evil{n % 10}.com", 5000 + n, FAR)]
    (found,) = findings(("tunnel", timed))
    assert found.summary == f"DNS tunnel  {A} → 10 domains" and len(found.indicators) == 10
    assert found.outcome == "succeeded" and "all 10 answered" in found.outcome_evidence


@pytest.mark.parametrize("seed", range(20))
def test_a_beacons_period_survives_jitter_bursts_and_misses(seed):
    rng = np.random.default_rng(seed)
    period = rng.choice([10, 60, 900])
    times = np.cumsum(period * rng.uniform(0.8, 1.2, 60))[rng.random(60) > 0.05]
    starts = np.concatenate([times + n * period / 50 for n in range(rng.integers(1, 4))])
    assert period_of(starts) == pytest.approx(period, rel=0.07)


def test_irregular_visits_have_no_period():
    assert not any(period_of(np.cumsum(np.random.default_rng(seed).exponential(60, 100))) for seed in range(20))


@pytest.mark.parametrize("seed", range(10))
def test_components_agree_with_scipy(seed):
    from scipy.sparse.csgraph import connected_components

    rng = random.Random(seed)
    labels = [np.array([rng.randint(-20, 60) for _ in range(80)]).clip(-1) for _ in range(2)]
    expected = connected_components(sum((label[:, None] == label) & (label >= 0) for label in labels))[1]
    assert (components(*labels) == np.unique(expected, return_index=True)[1][expected]).all()


def test_a_flood_of_icmp_errors_is_blamed_on_their_sender(findings):
    error = ip(FAR, A, 1, bytes([11, 0, 0, 0, 0, 0, 0, 0]) + udp(A, "198.51.100.1", 4000, 4001))
    (found,) = findings(("flood", [(n / 1000, error) for n in range(300)]))
    assert (found.attackers, found.affected) == ([FAR], [A])


def test_a_socks_proxy_is_a_relay(findings):
    talk = [*TALKS["name"][0], (b"\x01\x02hello", b"ok")]
    calls = [pair for n in range(12) for pair in connection(20 * n, A, PROXY, 41000 + n, 1080, talk)]
    (found,) = findings(("c2", calls))
    assert (found.attackers, found.relays, found.indicators) == ([], [PROXY], ["sync.example"])
    assert found.summary == f"C2  {A} → sync.example:7443, about every 20 s"
