"""Runs the code blocks of the docs, as they stand."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import communityid
import pytest

from tests.cases.fixtures import needs
from xtriage import api

DOCS = Path(__file__).parents[2] / "docs"
pytestmark = needs("jq")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


GATE, PICK, JOIN = blocks("playbooks.md", "sh")


@pytest.fixture
def play(sample, tmp_path, monkeypatch):
    shutil.copy(sample, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    return lambda script: subprocess.run(["sh", "-ec", script], capture_output=True, text=True, check=True).stdout


def test_the_gate(play):
    assert play(GATE).endswith("escalate\n")
    assert "203.0.113.66" in Path("incident.html").read_text(encoding="utf-8")
    assert "203.0.113.66" in {row["indicator"] for row in csv.DictReader(Path("block.csv").read_text().splitlines())}
    assert len(api.flows("finding-1.pcap").flows) == api.show_case("gate").findings[0].flows


def test_the_jq_pipeline(play):
    assert ["scan", "10.10.1.20", "203.0.113.66"] in [line.split("\t")[2:] for line in play(PICK).splitlines()]
    assert api.show_case().case == "ticket-4711"


def test_the_export_into_jq(play):
    (line,) = re.findall(r".*\| jq .*", blocks("flows.md", "sh")[0])
    sample = next(Path().glob("*.pcap*")).rename("incident.pcap")
    assert play(line).split() == [f"{ttl:g}" for ttl in api.flows(sample, features="unsw").flows["sttl"]]


def test_the_join(play):
    # The scan's probe of port 5900, and a desk's look-up.
    probe = communityid.FlowTuple.make_tcp("203.0.113.66", "10.10.1.20", 56169, 5900)
    lookup = communityid.FlowTuple.make_udp("10.10.2.11", "10.10.0.53", 58228, 53)
    records = [{"event_type": "flow", "community_id": communityid.CommunityID().calc(each)} for each in (probe, lookup)]
    Path("eve.json").write_text("\n".join(map(json.dumps, [*records, {"event_type": "stats"}])))
    (joined,) = map(json.loads, play(JOIN).splitlines())
    assert (joined["community_id"], joined["xtriage"]["family"]) == (records[0]["community_id"], "scan")


def test_the_python_example(play, capsys):
    exec("\n".join(blocks("api.md", "python")), {})
    assert "10.10.1.20" in capsys.readouterr().out
    assert Path("incident.html").exists()


def test_every_function_is_documented():
    page = (DOCS / "api.md").read_text(encoding="utf-8")
    assert [name for name in api.__all__ if f"`{name}(" not in page] == []
