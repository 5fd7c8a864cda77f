"""Names, URLs, labels, notes and file names stay text wherever they are shown."""

import csv
import io
import re
import subprocess
from html.parser import HTMLParser

import pytest

from tests import wire
from tests.cases.examples import CONTROLLER, RESOLVER, VICTIM, get, rule_model
from tests.cases.fixtures import needs
from xtriage import api

MARKUP = "<img/src=x/onerror=alert(1)>"
HOSTILE = f"=1+1{MARKUP}[red]\x1b[2J\x07\"'\\"
DOMAIN = '=cmd"||ip||"\\<b>\x1b[2j'
RE_ACTIVE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")


@pytest.fixture
def hostile(tmp_path):
    timed = wire.lookup(0, VICTIM, RESOLVER, HOSTILE, 5000, VICTIM)
    for count in range(3):
        timed += get(1 + count, VICTIM, CONTROLLER, 41000 + count, HOSTILE.encode(), b"/" + HOSTILE.encode(), 4444)
    for count in range(30):
        timed += wire.lookup(10 + count, VICTIM, RESOLVER, f"part{count}.{DOMAIN}.org", 6000 + count)
    timed += wire.probe(50, CONTROLLER, VICTIM, 81)
    path = wire.save(tmp_path, timed, HOSTILE.replace("/", " ") + "\u202e\n.pcap")
    result = api.scan([path], model=rule_model(tmp_path, (HOSTILE + "\u202e", "c2", "tunnel")))
    api.mark("unsure", finding=1, note=HOSTILE, analyst=HOSTILE)
    api.mark("attack", flows=[1], note=HOSTILE)
    return result


def test_in_the_terminal(cli, hostile, tmp_path):
    lines = [("cases",), ("cases", "show"), ("cases", "verify"), ("host", VICTIM), ("review", "--top", 5)]
    lines += [("host",), ("events", "dns"), ("events", "http")]
    lines += [("explain", "--finding", finding.id, "--packets") for finding in hostile.findings]
    lines += [
        ("extract", "--flow", 1, "-o", tmp_path / "out.pcap"),
        ("flows", hostile.evidence[0].path, "--format", "table"),
    ]
    for line in lines:
        ran = cli(*line)
        assert (ran.status, RE_ACTIVE.findall(ran.out + ran.err)) == (0, []), line
    assert f"{MARKUP}[red]\\x1b[2J" in cli("host", VICTIM).out
    assert not RE_ACTIVE.search(cli("host", HOSTILE + "x").err)


def test_in_a_spreadsheet(cli, hostile, tmp_path):
    cli("cases", "show", "--indicators", tmp_path / "indicators.csv")
    lines = [("cases", "show"), ("host", VICTIM), ("flows", hostile.evidence[0].path), ("events", "http")]
    texts = [cli(*line, "--format", "csv").out for line in lines] + [(tmp_path / "indicators.csv").read_text()]
    for text in texts:
        rows = list(csv.reader(io.StringIO(text)))
        cells = [cell for row in rows for cell in row]
        assert len({len(row) for row in rows}) == 1
        assert any(cell.startswith("'=") for cell in cells) != (text is texts[-1])  # such a name is no indicator
        assert [cell for cell in cells if cell.startswith(("=", "+", "@")) or "\x1b" in cell] == []


@pytest.mark.parametrize("hidden", ["\xad", "\u061c", "\u200b", "\u202e", "\u2060", "\ufeff", "\U000e0041", "\x9b"])
def test_a_character_that_is_not_shown_is_spelled_out(cli, scanned, tmp_path, hidden):
    api.mark("unsure", flows=[1], note=f"näme{hidden}.exe")
    api.mark("unsure", flows=[2], note="-1")
    cli("report", "-o", tmp_path / "report.html")
    texts = [cli("cases", "show", "--format", form).out for form in ("table", "csv")]
    for text in (*texts, (tmp_path / "report.html").read_text(encoding="utf-8")):
        assert f"näme{hidden.encode('unicode_escape').decode()}.exe" in text and hidden not in text


def test_in_the_report(cli, hostile, tmp_path):
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, attributes: tags.append((tag, attributes)), texts.append
    assert cli("report", "-o", tmp_path / "report.html").status == 0
    parser.feed(page := (tmp_path / "report.html").read_text(encoding="utf-8"))
    assert not {"img", "script"} & {tag for tag, _ in tags}
    assert not [name for _, attributes in tags for name, _ in attributes if name.startswith("on")]
    assert "".join(texts).count(MARKUP) > 5
    assert not RE_ACTIVE.search(page)


@needs("tshark")
def test_in_a_wireshark_filter(hostile):
    (tunnel,) = (finding for finding in hostile.findings if finding.family == "tunnel")
    command = [
        "tshark",
        "-n",
        "-r",
        hostile.evidence[0].path,
        "-Y",
        tunnel.filter,
        "-T",
        "fields",
        "-e",
        "frame.number",
    ]
    assert len(subprocess.run(command, capture_output=True, check=True).stdout.split()) == 60


def test_a_file_name_that_is_no_text(cli, capture, rules, tmp_path):
    try:
        path = capture.rename(capture.with_name("caf\udce9.pcap"))
    except OSError:
        pytest.skip("this file system takes only Unicode names")
    path.write_bytes(path.read_bytes()[:-3])
    assert cli("scan", path, "--model", rules, "--format", "json").json["evidence"][0]["path"].endswith("caf\\xe9.pcap")
    assert cli("extract", "--flow", 1, "-o", tmp_path / "out.pcap", "--evidence", path).status == 0
