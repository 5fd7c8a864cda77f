"""What the bundled triage model finds in the flow logs of traffic built here."""

import random
from itertools import combinations

import polars as pl
import pytest

from benchmarks.log_writers import WRITERS, flows_of
from tests.training.triage.test_bundled import BENIGN, RESOLVER, many
from tests.wire import A, B, connection, save, udp
from xtriage import api
from xtriage.flows.evidence import read_evidence

rng = random.Random(5)


def logins(port, count, pause, turns):
    return many(connection(n * pause, A, B, 40000 + n, port, turns(), gap=0.05) for n in range(count))


ATTACKS = {
    "SSH": ("brute-force", logins(22, 40, 2, lambda: [(bytes(400), bytes(500))] * 4)),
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
ALL_HOUR = {
    "a web server's back end": logins(8080, 7200, 0.5, lambda: [(bytes(rng.randrange(150, 400)), bytes(500))]),
    "one request, again and again": logins(80, 600, 0.1, lambda: [(bytes(160), bytes(300))]),
}


def log_of(folder, timed, writer):
    (folder / "log").write_bytes(WRITERS[writer](flows_of(read_evidence([save(folder, timed)], []))))
    return folder / "log"


@pytest.mark.parametrize("writer", ["Zeek conn.log", "IPFIX", "AWS default"])
@pytest.mark.parametrize("name", ATTACKS)
def test_an_attack_is_found_without_its_payloads(tmp_path, name, writer):
    family, timed = ATTACKS[name]
    assert [finding.family for finding in api.scan([log_of(tmp_path, timed, writer)]).findings] == [family]


@pytest.mark.parametrize("name", ALL_HOUR)
def test_a_busy_web_client_is_not_probing(tmp_path, name):
    assert api.scan([log_of(tmp_path, ALL_HOUR[name], "IPFIX")]).totals.attack == 0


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
