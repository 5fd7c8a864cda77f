import base64
import csv
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

from tests.cases.fixtures import needs
from tests.protocols.transfers.sending import PROGRAM, TEXT, disturbed, session
from tests.wire import A, B, save, udp
from xtriage import api

ROOT = Path(__file__).parents[2]
TURNS = [
    (0, b"PASS hunter2\r\n"),
    (1, b"\x1b[2Jroot\n[5 bytes not captured]\n"),
    (0, b"cat a\n"),
    (1, PROGRAM),
    (0, TEXT),
]


@pytest.fixture
def capture(tmp_path):
    api.scan(path := save(tmp_path, disturbed(session(TURNS, 4444), 0)))
    return path


def test_every_format_gives_the_turns(cli, capture):
    result = cli("follow", "--flow", 1, "--format", "json").json
    jsonschema.validate(result, json.loads((ROOT / "schemas" / "follow-1.json").read_text()))
    assert [(turn["side"] == "server", base64.b64decode(turn["data"])) for turn in result["turns"]] == TURNS
    assert list(map(json.loads, cli("follow", "--flow", 1, "--format", "jsonl").out.splitlines())) == result["turns"]
    assert next(csv.DictReader(io.StringIO(cli("follow", "--flow", 1, "--format", "csv").out)))["bytes"] == "14"


def test_text_is_safe_and_other_bytes_are_in_hex(cli, capture):
    lines = cli("follow", "--flow", 1).out.splitlines()
    assert {"> PASS hunter2", "< \\x1b[2Jroot", "< [5 bytes not captured]", "> line 7 of a report"} <= set(lines)
    assert any(line.startswith("< 00000020  4d 5a 90 00") for line in lines)
    assert "> 00000000  50 41 53 53 20 68 75 6e  74 65 72 32 0d 0a        PASS hunter2.." in (
        cli("follow", "--flow", 1, "--hex").out.splitlines()
    )


@needs("tshark")
def test_raw_bytes_are_those_that_tshark_follows(cli, capture, tmp_path):
    ran = subprocess.run(
        ["tshark", "-r", capture, "-qz", "follow,tcp,raw,0"], capture_output=True, text=True, check=True
    )
    rows = ran.stdout.splitlines()[6:-1]
    for side in ("client", "server"):
        expected = bytes.fromhex("".join(row for row in rows if row.startswith("\t") == (side == "server")))
        assert cli("follow", "--flow", 1, "--raw", side, "-o", tmp_path / side).status == 0
        assert (tmp_path / side).read_bytes() == expected and len(expected) > 30_000
    assert cli("follow", "--flow", 1, "--raw", "client").out.encode() == (tmp_path / "client").read_bytes()


def test_gaps_and_the_limit_are_told(cli, tmp_path):
    timed = session([(1, TEXT)])
    api.scan(save(tmp_path, timed[:3] + timed[4:]))
    assert [(turn.offset, turn.data, turn.missing) for turn in api.follow(1).turns] == [
        (0, TEXT[:1400], 1400),
        (2800, TEXT[2800:], 0),
    ]
    short = api.follow(1, limit=1500)
    assert [turn.bytes for turn in short.turns] == [1400, 100] and not short.complete
    assert "[1,400 bytes not captured]" in cli("follow", "--flow", 1).out
    assert "1,400 of the 42,890 bytes were not captured" in cli("follow", "--flow", 1, "--raw", "server").err


def test_each_datagram_is_a_turn(tmp_path):
    api.scan(save(tmp_path, [(0, udp(A, B, 5000, 9, b"a")), (1, udp(A, B, 5000, 9, b"b")), (2, udp(B, A, 9, 5000))]))
    assert [(turn.side, turn.text) for turn in api.follow(1).turns] == [
        ("client", "a"),
        ("client", "b"),
        ("server", "x"),
    ]


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a pseudo-terminal")
def test_a_terminal_gets_a_pager_and_no_raw_bytes(capture, tmp_path):
    ours, theirs = os.openpty()
    options = {"stdin": theirs, "stdout": theirs, "stderr": subprocess.PIPE, "timeout": 120}
    options["env"] = os.environ | {"MANPAGER": f"cat > {tmp_path}/paged", "TERM": "xterm"}
    command = [sys.executable, "-m", "xtriage", "follow", "--flow", "1"]
    assert subprocess.run(command, **options).returncode == 0 and "> PASS hunter2" in (tmp_path / "paged").read_text()
    assert b"add -o FILE" in subprocess.run([*command, "--raw", "server"], **options).stderr
    os.close(ours)
    os.close(theirs)
