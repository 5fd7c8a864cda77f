import base64
import csv
import io
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests import wire
from tests.cases.examples import CONTROLLER, DESK, RESOLVER, VICTIM, get
from tests.cases.fixtures import needs
from xtriage import api

FORMAT_1 = Path(__file__).parent.parent / "formats" / "case-1-model-1" / "kept"


@needs("tshark")
def test_requests_are_those_that_tshark_reads(cli, scanned, capture):
    fields = ("ip.src", "ip.dst", "http.request.method", "http.host", "http.request.uri")
    command = ["tshark", "-r", capture, "-Y", "http.request", "-T", "fields", *(f"-e{field}" for field in fields)]
    expected = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    rows = cli("events", "http", "--format", "json").json["events"]
    assert ["\t".join(row[name] for name in ("src_ip", "dst_ip", "method", "host", "uri")) for row in rows] == expected


def test_every_format_holds_the_same_event(cli, scanned):
    line = ("events", "dns", "--match", "APP.corp")
    (event,) = cli(*line, "--format", "json").json["events"]
    assert list(event)[:4] == ["time", "flow", "src_ip", "dst_ip"]
    assert [event[name] for name in ("time", "src_ip", "dst_ip", "name", "type", "result", "answers")] == [
        "2023-11-14T22:13:23.000000Z", DESK, RESOLVER, "app.corp.example", "A", "NOERROR", [VICTIM],
    ]  # fmt: skip
    assert json.loads(cli(*line, "--format", "jsonl").out) == event
    assert next(csv.DictReader(io.StringIO(cli(*line, "--format", "csv").out)))["answers"] == VICTIM
    assert re.search(r"1 of 33 dns events.*22:13:23.*app\.corp\.example", cli(*line).out, re.DOTALL)


def test_a_number_is_not_found_among_the_digits_of_a_time(rules, tmp_path):
    timed = get(404, DESK, VICTIM, 41000, b"app.example", b"/") + get(9, DESK, VICTIM, 41001, b"app.example", b"/404")
    api.scan(wire.save(tmp_path, timed), model=rules)
    assert api.events("http", match="404").events["uri"].to_list() == ["/404"]


def test_filters(cli, scanned):
    assert api.events("http", hosts=[DESK]).matched == 10
    assert api.events("http", hosts=["files.example.net"]).matched == 2
    assert api.events("http", hosts=["10.0.0.0/8"], match="implant").matched == 1
    first = api.events("http", limit=1)
    assert (first.matched, api.events("http", flows=first.events["flow"].to_list()).events.rows()) == (
        12,
        first.events.rows(),
    )
    assert cli("events", "tls", "--format", "csv").out.startswith("time,flow,src_ip,dst_ip,server_name")
    for wrong in (("gopher",), ("dns", "--flow", 9999), ("dns", "--host", "nobody")):
        assert cli("events", *wrong).status == 2


def test_the_network_and_its_users(cli, rules, tmp_path):
    def login(time, user, status):
        request = b"GET / HTTP/1.1\r\nAuthorization: Basic %s\r\n\r\n" % base64.b64encode(user + b":hunter2")
        return wire.connection(time, DESK, VICTIM, 40000 + time, 80, [(request, b"HTTP/1.1 %d X\r\n\r\n" % status)])

    timed = login(1, b"jdoe", 200) + login(2, b"root", 401) + get(3, DESK, CONTROLLER, 41000, b"a.example", b"/")
    timed += wire.probe(4, DESK, "10.0.0.99", 80)[:1]
    api.scan(wire.save(tmp_path, timed), model=rules)
    host = cli("host", DESK, "--format", "json").json
    assert host["users"] == [{"name": "jdoe", "domain": None, "sources": ["http"], "logins": 1, "failures": 0}]
    assert [user["name"] for user in host["refused_users"]] == ["root"]
    assert [(each.address, each.users, each.services) for each in api.hosts().hosts] == [
        (DESK, ["jdoe"], []),
        (VICTIM, [], ["80/tcp"]),
    ]
    assert [each.address for each in api.hosts(outside=True).hosts][2:] == [CONTROLLER]
    assert len(cli("host", "--format", "csv").out.splitlines()) == 3
    assert "hunter2" not in cli("host", DESK).out + cli("events", "http", "--format", "json").out


def test_a_timeline_keeps_requests_apart_and_shows_the_address(cli, rules, tmp_path):
    timed = []
    for count, target in enumerate([b"/a", b"/b", b"/a", b"/c"]):
        timed += get(count, VICTIM, CONTROLLER, 41000 + count, b"www.microsoft.com", target, port=4444)
    api.scan(wire.save(tmp_path, timed), model=rules)
    lines = [(each.detail, each.count, each.name_source) for each in api.host(VICTIM).timeline]
    assert lines == [("/a", 2, "claimed"), ("/b", 1, "claimed"), ("/c", 1, "claimed")]
    assert f"→ {CONTROLLER}:4444 (claims www.microsoft.com) GET /b" in cli("host", VICTIM).out


def test_format_1_needs_a_new_scan(cli, home):
    shutil.copytree(FORMAT_1, home / "cases/kept")
    ran = cli("events", "dns")
    assert (ran.status, "needs a new scan: xtriage scan /evidence/" in ran.err) == (2, True)
    assert "need a new scan" in cli("host").out
    assert "need a new scan" in api.host(api.hosts().hosts[0].address).note


def test_reading_a_case_compiles_nothing(scanned):
    api.mark("normal", finding=1)
    code = f"""if True:
        import sys
        from xtriage.cli.main import run
        for line in ("cases show", "events dns --host {VICTIM}", "host", "host {VICTIM}"):
            assert run(line.split()) == 0 and "numba" not in sys.modules, line"""
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr


@pytest.mark.parametrize("zone", [None, "America/New_York"])
def test_a_time_with_no_zone_is_never_called_utc(cli, capture, rules, tmp_path, zone):
    cli("flows", capture, "-o", tmp_path / "flows.csv")
    (tmp_path / "local.csv").write_text(re.sub(r"(\d)Z,", r"\1,", (tmp_path / "flows.csv").read_text()))
    options = ("--timezone", zone) if zone else ()
    api.scan(tmp_path / "local.csv", model=rules, timezone=zone)
    lines = [
        ("cases", "show"),
        ("cases", "show", "--since", "2023-11-14T22:14"),
        ("host", VICTIM),
        ("explain", "--flow", 1),
        ("explain", "--finding", 1),
        ("flows", tmp_path / "local.csv", *options),
    ]
    for line in lines:
        for form in ("table", "json", "csv")[: 2 if line[0] == "explain" else 3]:
            ran = cli(*line, "--format", form)
            assert (ran.status, bool(re.search(r"UTC|:[\d.]+Z|\+00:00", ran.out))) == (0, bool(zone)), (line, form)
    assert api.host(VICTIM).first.isoformat() == ("2023-11-15T03:13:21+00:00" if zone else "2023-11-14T22:13:21")
