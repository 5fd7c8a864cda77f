"""Each finding's Wireshark filter shows its packets and no others, by tshark's count."""

import subprocess

from tests.cases.fixtures import needs
from tests.families.test_findings import guesses, tagged
from tests.families.test_roles import FAR, PROXY, RESOLVER, beacon
from tests.wire import A, B, connection, icmp, ip, lookup, probe, udp

pytestmark = needs("tshark")


def assert_exact(findings, folder, attacks, normal, **options):
    """The attacks are (family, packets) pairs, in the order of their families' names."""
    found = sorted(findings(*attacks, (None, normal), **options), key=lambda each: each.family)
    for finding, (_, timed) in zip(found, attacks, strict=True):
        shown = subprocess.run(
            ["tshark", "-r", folder / "capture.pcap", "-Y", finding.filter], capture_output=True, check=True
        )
        assert len(shown.stdout.splitlines()) == len(timed), finding.filter


def test_beside_other_traffic_of_the_same_hosts(findings, tmp_path):
    hostile = 'x"||ip||${a}\x1b.com'
    tunnel = [pair for n in range(20) for pair in lookup(n + 0.5, A, RESOLVER, f"{n:040x}.{hostile}", 5000 + n)]
    scan = [pair for port in range(100, 200) for pair in probe(port / 1000, A, B, port, 50000)]
    normal = lookup(0, A, RESOLVER, "example.com", 4000) + connection(1, A, B, 40000, 80)
    normal += connection(20.5, A, B, 52000, 22)
    assert_exact(findings, tmp_path, [("brute-force", guesses()), ("scan", scan), ("tunnel", tunnel)], normal)


def test_through_a_proxy(findings, tmp_path):
    calls = beacon(server=PROXY, port=3128, host="x", line="CONNECT sync.example:7443")
    browsing = connection(30, A, PROXY, 45000, 3128, [(b"CONNECT news.example:443 HTTP/1.1\r\n\r\n", b"")])
    assert_exact(findings, tmp_path, [("c2", calls)], browsing)


def test_on_one_vlan(findings, tmp_path):
    other = tagged(connection(15.5, A, B, 41005, 22, [(bytes(900), bytes(900))] * 9), 20)
    assert_exact(findings, tmp_path, [("brute-force", tagged(guesses(), 10))], other, link_type=1)


def test_fragments(findings, tmp_path):
    datagram = udp(FAR, B, 40000, 2253, bytes(2992))[20:]
    timed = [
        (n / 100 + part / 1e4, ip(FAR, B, 17, datagram[part * 1000 :][:1000], id=n, mf=part < 2, offset=part * 125))
        for n in range(50)
        for part in range(3)
    ]
    assert_exact(findings, tmp_path, [("flood", timed)], connection(0.25005, FAR, B, 40000, 80))


def test_many_addresses_icmp_and_ipv6(findings, tmp_path):
    calls = beacon(server=[f"203.0.113.{n}" for n in range(50, 62)])
    pings = [(n + 0.5, icmp("fd00::1", "2001:db8::9", 128)) for n in range(9)]
    assert_exact(findings, tmp_path, [("c2", calls), ("tunnel", pings)], connection(2, A, FAR, 40000, 7443))
