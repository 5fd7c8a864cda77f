"""Kills, a full disk, closed pipes and scans at the same time."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.cases.examples import XTRIAGE, contents
from xtriage import api

resource = pytest.importorskip("resource")
WATCHED = [sys.executable, Path(__file__).with_name("watched_scan.py")]


def names():
    return [entry.case for entry in api.cases().cases]


@contextmanager
def room_for(size):
    """No file can grow past this, which fails a write as a full disk does."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_at_every_step_of_a_scan_the_store_is_whole(scanned, capture, rules, home, tmp_path, monkeypatch):
    first = contents(home / "cases/first")
    command = [*WATCHED, "copy", tmp_path / "steps", "scan", capture, "--model", rules, "--case", "second"]
    subprocess.run(command, check=True, capture_output=True)
    seen = []
    for step in sorted((tmp_path / "steps").iterdir()):
        monkeypatch.setenv("XTRIAGE_HOME", str(step))
        seen.append(names())
        assert contents(step / "cases/first") == first
        assert api.verify_case().intact
    assert len(seen) > 10
    assert (seen[0], seen[-1]) == (["first"], ["second", "first"])


@pytest.mark.parametrize(("name", "status"), [("SIGKILL", -9), ("SIGTERM", 143), ("SIGINT", 130)])
def test_a_scan_that_is_stopped(scanned, capture, rules, home, name, status):
    first = contents(home / "cases/first")
    command = [*WATCHED, name, "summary.json", "scan", capture, "--model", rules, "--case", "second"]
    # A background job inherits an ignored SIGINT.
    ran = subprocess.run(command, capture_output=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    assert (ran.returncode, ran.stdout, ran.stderr.strip()) == (status, b"", b"")
    assert (names(), contents(home / "cases/first")) == (["first"], first)
    drafts = list((home / "cases").glob(".draft-*"))
    assert len(drafts) == (name == "SIGKILL")
    for draft in drafts:
        os.utime(draft, (0, 0))
    api.scan([capture], model=rules, case="second")
    assert sorted(path.name for path in (home / "cases").iterdir()) == ["first", "second"]


@pytest.mark.parametrize("room", [1000, 5000])
def test_a_scan_on_a_full_disk(cli, scanned, capture, rules, home, room):
    before = contents(home)
    with room_for(room):
        ran = cli("scan", capture, "--model", rules, "--case", "second")
    assert (ran.status, ran.out, len(ran.err.splitlines())) == (3, "", 1)
    assert "not written" in ran.err and str(home) in ran.err
    assert contents(home) == before


@pytest.mark.parametrize(
    "line",
    [
        ("report", "-o"),
        ("extract", "--finding", 1, "-o"),
        ("cases", "show", "--indicators"),
        ("flows", "evidence/incident.pcap", "--format", "csv", "-o"),
    ],
)
def test_an_output_on_a_full_disk(cli, scanned, tmp_path, monkeypatch, line):
    monkeypatch.chdir(tmp_path)
    assert cli(*line, "out").status == 0
    before = contents(tmp_path)
    with room_for(300):
        ran = cli(*line, "out")
    assert (ran.status, ran.err.startswith("xtriage: out: not written")) == (3, True), ran.err
    assert contents(tmp_path) == before


@pytest.mark.parametrize("form", ["table", "json", "csv"])
def test_a_closed_pipe_ends_quietly(scanned, form):
    reader, writer = os.pipe()
    os.close(reader)
    ran = subprocess.run([*XTRIAGE, "cases", "show", "--format", form], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (ran.returncode, ran.stderr) == (141, b"")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
def test_standard_output_on_a_full_disk(scanned):
    with Path("/dev/full").open("wb") as full:
        ran = subprocess.run([*XTRIAGE, "cases", "--format", "json"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (ran.returncode, len(ran.stderr.splitlines()), "No space left" in ran.stderr) == (3, 1, True)


@pytest.mark.parametrize(("naming", "statuses"), [([], [0, 0]), (["--case", "same"], [0, 2])])
def test_two_scans_at_once(capture, rules, naming, statuses):
    """Both are past the check of the name before either has its evidence."""
    pipes = [capture.with_name(f"pipe.{number}") for number in range(2)]
    scans, content = [], capture.read_bytes()
    # Frames of no protocol, until there is more than a pipe and its reader's buffer hold.
    filler = (content[24:32] + (60_000).to_bytes(4, "little") * 2 + bytes(60_000)) * 60
    for pipe in pipes:
        os.mkfifo(pipe)
        command = [*XTRIAGE, "scan", pipe, "--model", rules, "--format", "json", *naming]
        scans.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE))
    with pipes[0].open("wb") as one, pipes[1].open("wb") as other:
        one.write(content + filler)
        other.write(content + filler)
    outputs = [scan.communicate(timeout=120) for scan in scans]
    assert sorted(scan.returncode for scan in scans) == statuses
    results = [json.loads(out) for out, _ in outputs if out]
    assert sorted(names()) == sorted(result["case"] for result in results)
    assert all(out or b"case same exists" in err for out, err in outputs)
    assert all(len(api.show_case(name).findings) == 3 and not api.verify_case(name).damage for name in names())
