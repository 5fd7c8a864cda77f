import hashlib
import os
import re
import subprocess

import pytest

from tests import wire
from tests.cases.examples import ATTACKER, CONTROLLER, RESOLVER, VICTIM
from tests.cases.fixtures import needs
from xtriage import api

QUIET = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"


@pytest.fixture
def page(cli, tmp_path):
    def write(*options):
        ran = cli("report", "-o", tmp_path / "report.html", *options)
        assert ran.status == 0, ran.err
        return (tmp_path / "report.html").read_text(encoding="utf-8")

    return write


def test_its_figures(scanned):
    report = api.report()
    assert (sum(report.activity.attack), sum(report.activity.normal)) == (70, 16)
    roles = {host.address: list(host.roles) for host in report.hosts}
    assert roles == {ATTACKER: ["attacker"], CONTROLLER: ["attacker"], VICTIM: ["affected"], RESOLVER: ["relay"]}
    assert [each.flow for each in report.explanations] == [finding.example_flow for finding in scanned.findings]


def test_it_refers_to_nothing_outside(scanned, page):
    text = page()
    links = set(re.findall(r'(?:href|src)="([^"]*)"', text))
    assert links - {f"#{name}" for name in re.findall(r'id="([^"]*)"', text)} == {"data:,"}
    assert not re.search(r"<script|url\(|@import", text)


@needs("chromium")
@needs("pdftotext")
def test_it_prints_from_chromium(scanned, capture, rules, page, tmp_path):
    api.mark("attack", finding=1, note="seen on the host too", analyst="kim")
    page()
    options = [*QUIET.split(), "--disable-component-update", f"--user-data-dir={tmp_path / 'profile'}"]
    options += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    options += ["--enable-logging=stderr", f"--print-to-pdf={tmp_path / 'report.pdf'}"]
    ran = subprocess.run(["chromium", *options, (tmp_path / "report.html").as_uri()], capture_output=True, timeout=120)
    assert b"CONSOLE" not in ran.stderr  # where anything that the page's policy blocked would be logged
    text = subprocess.run(
        ["pdftotext", tmp_path / "report.pdf", "-"], capture_output=True, text=True, check=True
    ).stdout
    hashes = [hashlib.sha256(path.read_bytes()).hexdigest() for path in (capture, rules)]
    parts = ["Timeline", "Who did what to whom", "Review queue", "/implant.bin", "seen on the host too", "xtriage scan"]
    assert [part for part in (*parts, *hashes, scanned.findings[0].reasons[0].text) if part not in text] == []
    assert text.count("\f") <= 4


def test_it_stays_small(rules, page, tmp_path):
    timed = [
        each for n in range(600) for each in wire.probe(n, f"10.1.{n // 200}.{n % 200 + 1}", f"10.2.0.{n % 99 + 1}", 80)
    ]
    assert len(api.scan([wire.save(tmp_path, timed)], model=rules).findings) == 600
    text = page()
    assert (len(text) < 200_000, "And 400 more findings" in text) == (True, True)


def test_nothing_found_in_one_instant(rules, page, tmp_path):
    api.scan(
        [wire.save(tmp_path, [(0, wire.udp(*ends, 123, 123)) for ends in ((wire.A, wire.B), (wire.B, wire.A))])],
        model=rules,
    )
    assert "Nothing found" in page()


def test_a_table_without_addresses(cli, capture, page, tmp_path):
    flows = api.flows(capture, "unsw").flows
    flows.select(api.models("unsw-dt").models[0].features).write_csv(tmp_path / "rows.csv")
    assert api.scan([tmp_path / "rows.csv"], model="unsw-dt").findings
    assert 'id="finding-1"' in page()
    assert "no addresses" in cli("host", VICTIM).err + cli("cases", "show", "--host", VICTIM).err


def test_an_allow_list_is_applied_and_counted(scanned, page, tmp_path):
    (tmp_path / "allow.csv").write_text(f"address,port,family,reason\n{ATTACKER},,scan,our own scanner\n")
    text = page("--allow", tmp_path / "allow.csv")
    assert ("Port scan" in text, "our own scanner" in text) == (False, True)
