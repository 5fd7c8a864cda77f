"""What the bundled triage model finds in the flow logs of traffic built here."""

import random
from itertools import combinations

import polars as pl
import pytest

from benchmarks.log_writers import WRITERS, flows_of
from tests.training.triage.test_bundled import BENIGN, RESOLVER, many
from tests.wire import A, B, connection, ip, save, udp
from xtriage import api
from xtriage.flows.evidence import read_evidence

rng = random.Random(5)


def logins(port, count, pause, turns, gap=0.05):
    return many(connection(n * pause, A, B, 40000 + n, port, turns(), gap=gap) for n in range(count))


def pings(sent, received):
    return many(
        [(n, ip(A, B, 1, b"\x08" + bytes(7 + sent))), (n + 0.01, ip(B, A, 1, bytes(8 + received)))] for n in range(200)
    )


def queries(size):
    return many(
        [(n, udp(A, RESOLVER, 40000 + n, 53, bytes(size))), (n + 0.1, udp(RESOLVER, A, 53, 40000 + n, bytes(170)))]
        for n in range(300)
    )


def ssh():
    return [(bytes(400), bytes(500))] * 4


ATTACKS = {
    "SSH": ("brute-force", logins(22, 40, 2, ssh)),
    "SSH, slowly refused": ("brute-force", logins(22, 40, 4, ssh, gap=0.3)),
    "SSH, and then a large download": (
        "brute-force",
        logins(22, 40, 4, ssh, gap=0.3) + connection(170, A, B, 50000, 22, [(bytes(40), bytes(1400))] * 900),
    ),
    "ICMP tunnel": ("tunnel", pings(300, 900)),
    "DNS tunnel of long names": ("tunnel", queries(107)),
    "FTP": ("brute-force", logins(21, 200, 0.3, lambda: [(bytes(rng.randrange(9, 20)), bytes(40))] * 3)),
    "web probing": ("web-attack", logins(80, 600, 0.05, lambda: [(bytes(rng.randrange(150, 400)), bytes(500))])),
    "DNS tunnel from one socket": (
        "tunnel",
        many(
            [(n / 2, udp(A, RESOLVER, 40000, 53, bytes(60))), (n / 2 + 0.1, udp(RESOLVER, A, 53, 40000, bytes(330)))]
            for n in range(900)
        ),
    ),
}
LOOKALIKES = {
    "large pings": pings(1400, 1400),
    "names of IPv6 addresses": queries(101),
    "a script that logs in with a key": logins(22, 40, 4, ssh, gap=0.01),
    "checks of an SSH banner": logins(22, 90, 2, lambda: [(bytes(20), bytes(32))], gap=0.3),
    "refused NetBIOS sessions": logins(139, 200, 0.5, lambda: [(bytes(72), bytes(5))]),
    "a burst of real requests": logins(
        8080, 300, 0.1, lambda: [(bytes(rng.randrange(150, 900)), bytes(int(10 ** rng.uniform(2, 3.1))))]
    ),
    "a web server's back end": logins(8080, 7200, 0.5, lambda: [(bytes(rng.randrange(150, 400)), bytes(500))]),
    "one request, again and again": logins(80, 600, 0.1, lambda: [(bytes(160), bytes(300))]),
}


def log_of(folder, timed, writer):
    (folder / "log").write_bytes(WRITERS[writer](flows_of(read_evidence([save(folder, sorted(timed))], []))))
    return folder / "log"


@pytest.mark.parametrize("writer", ["Zeek conn.log", "IPFIX", "AWS default"])
@pytest.mark.parametrize("name", ATTACKS)
def test_an_attack_is_found_without_its_payloads(tmp_path, name, writer):
    family, timed = ATTACKS[name]
    assert [finding.family for finding in api.scan([log_of(tmp_path, timed, writer)]).findings] == [family]


@pytest.mark.parametrize("writer", ["IPFIX", "Splunk CIM", "Splunk CIM without packets"])
@pytest.mark.parametrize("name", LOOKALIKES)
def test_what_only_looks_like_an_attack_is_none(tmp_path, name, writer):
    assert api.scan([log_of(tmp_path, LOOKALIKES[name], writer)]).totals.attack == 0


def test_errors_that_answer_a_sweep_are_no_flood_in_a_log_without_icmp_types(tmp_path):
    probes = {f"10.9.0.{n}": udp(A, f"10.9.0.{n}", 40000, 1434, b"x") for n in range(1, 250)}
    timed = [(n / 1000, packet) for n, packet in enumerate(probes.values())]
    errors = (ip(host, A, 1, b"\x03\x03" + bytes(6) + bytes(packet)) for host, packet in list(probes.items())[:100])
    timed += [(n / 1000 + 0.01, packet) for n, packet in enumerate(errors)]
    (finding,) = api.scan([log_of(tmp_path, timed, "Splunk CIM")]).findings
    assert (finding.family, finding.attackers) == ("scan", [A])


def test_a_data_sets_rows_show_a_tunnel(tmp_path):
    path = log_of(tmp_path, ATTACKS["DNS tunnel from one socket"][1], "NetFlow data set")
    assert [finding.family for finding in api.scan([path]).findings] == ["tunnel"]


def test_bytes_alone_show_which_flows_got_nowhere(tmp_path):
    unanswered = [(1, udp(A, B, 5000, 161, bytes(40)))]
    empty, used = (connection(at, A, B, 40000 + at, 80, turns) for at, turns in ((2, []), (3, ssh())))
    path = log_of(tmp_path, unanswered + empty + used, "Splunk CIM without packets")
    assert read_evidence([path]).frame["failed"].to_list() == [True, True, False]


def test_a_short_dialogue_has_not_failed(tmp_path):
    for writer in ("IPFIX", "AWS default"):
        assert read_evidence([log_of(tmp_path, ATTACKS["FTP"][1], writer)]).frame["failed"].sum() == 0


OPTIONAL = (("duration",), ("packets_out", "packets_in"), ("bytes_out", "bytes_in"))


@pytest.mark.parametrize("lacking", [each for count in (1, 2, 3) for each in combinations(OPTIONAL, count)], ids=str)
def test_a_column_that_a_log_lacks_is_no_evidence(tmp_path, lacking):
    names = ("steady polling", "mistyped password", "busy server")
    path = log_of(tmp_path, sorted(many(BENIGN[name] for name in names)), "Splunk CIM")
    pl.read_csv(path.read_bytes()).drop(many(lacking)).write_csv(path)
    assert api.scan([path]).totals.attack == 0
