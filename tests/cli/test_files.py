import csv
import io
import json
import shutil
from pathlib import Path

import jsonschema
import pytest

from tests.capture.test_archives import with_aes, zipped
from tests.protocols.transfers.sending import PROGRAM, TEXT, session, sha256
from tests.protocols.transfers.test_http import get, ok
from tests.wire import save
from xtriage import api

ROOT = Path(__file__).parents[2]
HOSTILE = b'Content-Disposition: attachment; filename="../../=cmd|\x1b[2J[bold].exe"\r\n'


@pytest.fixture
def capture(tmp_path):
    timed = session([get(b"/a.txt"), ok(TEXT)]) + session([get(b"/x"), ok(PROGRAM, HOSTILE)], sport=40001, start=1)
    api.scan(path := save(tmp_path, timed))
    return path


def test_every_format_lists_the_same_files(cli, capture):
    result = cli("files", "--format", "json").json
    jsonschema.validate(result, json.loads((ROOT / "schemas" / "files-1.json").read_text()))
    hashes = [sha256(TEXT), sha256(PROGRAM)]
    assert [file["sha256"] for file in result["files"]] == [file.sha256 for file in api.files().files] == hashes
    assert list(map(json.loads, cli("files", "--format", "jsonl").out.splitlines())) == result["files"]
    rows = list(csv.DictReader(io.StringIO(cli("files", "--format", "csv").out)))
    assert [row["sha256"] for row in rows] == hashes and rows[1]["name"].startswith("'=cmd")
    table = cli("files").out
    assert table.index(hashes[1]) < table.index(hashes[0]) and "\x1b" not in table and "[bold].exe" in table


@pytest.mark.parametrize("pending", [2000, 1 << 20])
@pytest.mark.parametrize("choice", [["--flow", 2], ["--match", "PROGRAM"]])
def test_files_are_saved_under_their_hashes_and_cannot_be_run(cli, capture, tmp_path, monkeypatch, choice, pending):
    monkeypatch.setattr("xtriage.cases.files.MOST_PENDING", pending)
    for _ in range(2):
        assert cli("files", "--save", tmp_path / "out", *choice).status == 0
    (saved,) = (tmp_path / "out").iterdir()
    assert (saved.name, saved.read_bytes(), saved.stat().st_mode & 0o177) == (sha256(PROGRAM), PROGRAM, 0)
    saved.write_bytes(b"the analyst's notes")
    assert cli("files", "--save", tmp_path / "out", *choice).status == 2
    assert saved.read_bytes() == b"the analyst's notes"


def test_nothing_is_saved_from_evidence_that_has_changed(cli, capture, tmp_path):
    shutil.copy(capture, tmp_path / "copy")
    capture.write_bytes(capture.read_bytes().replace(b"line 5 ", b"LINE 5 "))
    (outer := tmp_path / "outer").mkdir()
    for folder in (outer, outer / "new"):
        ran = cli("files", "--save", folder)
        assert ran.status == 2 and "has changed" in ran.err and not list(outer.iterdir())
    assert len(cli("files", "--evidence", tmp_path / "copy", "--format", "json").json["files"]) == 2


def test_an_archives_members_are_read_again(cli, capture, tmp_path):
    (tmp_path / "case.zip").write_bytes(zipped({"notes.txt": b"notes", "a.pcap": capture.read_bytes()}))
    api.scan(tmp_path / "case.zip")
    assert [file.sha256 for file in api.files().files] == [sha256(TEXT), sha256(PROGRAM)]
    assert api.extract(tmp_path / "out.pcap", flows=[2]).packets == 27
    with_aes(tmp_path / "locked.zip")
    api.scan(tmp_path / "locked.zip", password="infected")
    assert "--password" in cli("follow", "--flow", 1).err
    assert "> request" in cli("follow", "--flow", 1, "--password", "infected").out


def test_no_password_is_listed_or_saved(cli, tmp_path):
    api.scan(ROOT / "lab" / "whole" / "transfers.pcap.xz")
    listed = cli("files", "--save", tmp_path, "--format", "json").out.encode()
    assert not any(b"winter-lab-2026" in data for data in (listed, *map(Path.read_bytes, tmp_path.iterdir())))


@pytest.mark.parametrize("command", [["files"], ["follow", "--flow", 1]])
def test_a_case_of_format_1_needs_a_new_scan(cli, home, command):
    shutil.copytree(ROOT / "tests" / "formats" / "case-1-model-1" / "kept", home / "cases" / "kept")
    ran = cli(*command, "--case", "kept")
    assert ran.status == 2 and "needs a new scan" in ran.err
