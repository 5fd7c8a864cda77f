import csv
import io
import os
import shutil
import socket
import threading
import time

import psutil
import pytest
from polars.exceptions import PanicException

from tests import wire
from tests.cases.examples import ATTACKER, CONTROLLER, incident
from xtriage import api
from xtriage.cases.store import open_case
from xtriage.pipeline import workers
from xtriage.pipeline.analysis import analyse


@pytest.fixture
def folder(tmp_path):
    """Five captures that differ, two of one name, of which one holds no attack."""
    (tmp_path / "captures/later").mkdir(parents=True)
    for number, name in enumerate(["a.pcap", "b.pcap", "c.pcap", "later/a.pcap"]):
        wire.save(tmp_path / "captures", incident()[2 * number :], name)
    wire.save(tmp_path / "captures", wire.connection(0, wire.A, wire.B, 40000, 80), "quiet.pcap")
    return tmp_path / "captures"


def assert_as_serial(result, rules):
    assert len(result.cases) >= 5
    for scan in result.cases:
        serial = api.scan([scan.evidence[0].path], model=rules)
        assert open_case(scan.case).core().equals(open_case(serial.case).core())
        serial.case = scan.case
        assert scan == serial


def test_a_panic_in_polars_fails_only_its_file(folder, rules, monkeypatch):
    def panicking(draft, sources, *rest):
        if sources[0].path.name == "b.pcap":
            raise PanicException("index out of bounds")
        analyse(draft, sources, *rest)

    monkeypatch.setattr(workers, "analyse", panicking)
    result = api.scan_each(folder, model=rules, jobs=1)
    assert (len(result.cases), [each.error for each in result.failures]) == (4, ["PanicException: index out of bounds"])


def test_in_parallel_with_a_bad_file(folder, rules, home):
    (folder / "bad.pcap").write_bytes(b"\xd4\xc3\xb2\xa1")
    result = api.scan_each(folder, model=rules, case="night", jobs=2)
    names = ["night-a", "night-b", "night-c", "night-a-5", "night-quiet"]
    assert [scan.case for scan in result.cases] == names
    assert sorted(path.name for path in (home / "cases").iterdir()) == sorted(names)
    assert [(failure.path, failure.bad_input) for failure in result.failures] == [(str(folder / "bad.pcap"), True)]
    assert_as_serial(result, rules)


@pytest.mark.parametrize(
    ("files", "gate", "status"),
    [
        ("a.pcap quiet.pcap", "", 0),
        ("a.pcap missing.pcap", "", 2),
        ("a.pcap missing.pcap", "--fail-on low", 1),
        ("quiet.pcap", "--fail-on low", 0),
        ("quiet.pcap missing.pcap", "--fail-on low", 4),
        ("missing.pcap", "--fail-on low", 2),
    ],
)
def test_the_exit_status(cli, folder, rules, monkeypatch, files, gate, status):
    monkeypatch.chdir(folder)
    ran = cli("scan", "--each", *files.split(), *gate.split(), "--model", rules, "--jobs", 1, "--format", "csv")
    rows = list(csv.DictReader(io.StringIO(ran.out)))
    assert (ran.status, len(rows)) == (status, len(files.split()))
    assert ("missing.pcap: no such file" in ran.err) == any(row["error"] for row in rows) == ("missing" in files)


def test_one_summary_and_one_list_of_indicators(cli, folder, rules, tmp_path):
    ran = cli("scan", "--each", folder, "--model", rules, "--jobs", 1, "--indicators", tmp_path / "block.csv")
    assert ran.out.startswith("5 files   4 with findings   1 with nothing found")
    assert len({row["case"] for row in csv.DictReader((tmp_path / "block.csv").read_text().splitlines())}) == 4


def test_indicators(cli, capture, rules, tmp_path):
    def listed():
        rows = csv.DictReader((tmp_path / "block.csv").read_text().splitlines())
        return {row["indicator"]: (row["type"], row["family"], row["internal"]) for row in rows}

    scan = cli("scan", capture, "--model", rules, "--indicators", tmp_path / "block.csv", "--format", "json").json
    assert listed() == {
        ATTACKER: ("ipv4", "scan", "false"),
        CONTROLLER: ("ipv4", "c2", "false"),
        "files.example.net": ("domain", "c2", "false"),
        "example.org": ("domain", "tunnel", "false"),
    }
    api.mark("normal", finding=next(each["id"] for each in scan["findings"] if each["family"] == "c2"))
    cli("cases", "show", "--indicators", tmp_path / "block.csv")
    assert listed().keys() == {ATTACKER, "example.org"}
    cli("cases", "show", "--family", "normal", "--indicators", tmp_path / "block.csv")
    assert (listed(), (tmp_path / "block.csv").read_text()[:10]) == ({}, "indicator,")


@pytest.mark.parametrize("options", [["--jobs", 2], ["--each", "--model", "nonesuch"], ["--each", "-"]])
def test_bad_usage_is_one_error(cli, folder, options):
    ran = cli("scan", folder, *options)
    assert (ran.status, len(ran.err.splitlines()), api.cases().cases) == (2, 1, [])


def test_a_scheduler_that_does_not_answer(cli, folder, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("xtriage.pipeline.workers.CONNECT_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        ran = cli("scan", "--each", folder, "--scheduler", f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
    assert (ran.status, len(ran.err.splitlines()), "no Dask scheduler answers" in ran.err) == (2, 1, True)


def kill_its_reader(path, pids):
    """Make `path` a pipe. Kill the worker that opens it, and put the file back for whoever tries again."""
    kept = shutil.move(path, path.parent.parent)
    os.mkfifo(path)
    killed = []

    def wait():
        with path.open("wb"):  # blocks until a worker is in the middle of this job
            while not (readers := [pid for pid in pids() if str(path) in open_paths(pid)]):
                time.sleep(0.05)
            shutil.move(kept, path)
            psutil.Process(readers[0]).kill()
            killed.append(readers[0])

    threading.Thread(target=wait, daemon=True).start()
    return killed


def open_paths(pid):
    folder = f"/proc/{pid}/fd"
    return [os.path.realpath(f"{folder}/{entry.name}") for entry in os.scandir(folder)]


on_linux = pytest.mark.skipif(not psutil.LINUX, reason="finds the worker through /proc")


@on_linux
def test_a_local_worker_is_killed(folder, rules):
    killed = kill_its_reader(folder / "b.pcap", lambda: [child.pid for child in psutil.Process().children()])
    result = api.scan_each([folder / "b.pcap", folder], model=rules, jobs=2)
    assert (len(killed), result.failures) == (1, [])
    assert_as_serial(result, rules)


@on_linux
def test_on_a_cluster_that_loses_a_worker(folder, rules, tmp_path):
    distributed = pytest.importorskip("distributed")
    (folder / "bad.pcap").write_text("no capture")
    # Dask always serves its health check, so that is kept to loopback too.
    settings = {"host": "127.0.0.1", "dashboard_address": None}
    settings["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    settings |= {"local_directory": tmp_path / "dask", "env": {"XTRIAGE_HOME": str(tmp_path / "elsewhere")}}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster:
        processes = [psutil.Process(), *psutil.Process().children()]
        assert {each.laddr.ip for process in processes for each in process.net_connections("tcp")} == {"127.0.0.1"}
        killed = kill_its_reader(folder / "b.pcap", lambda: [nanny.pid for nanny in cluster.workers.values()])
        result = api.scan_each([folder / "b.pcap", folder], model=rules, scheduler=cluster.scheduler_address)
    assert (len(killed), [failure.path for failure in result.failures]) == (1, [str(folder / "bad.pcap")])
    assert not (tmp_path / "elsewhere").exists()
    assert_as_serial(result, rules)
