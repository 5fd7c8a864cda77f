import importlib.util
import io
import os
import socket

import dpkt
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from xtriage import api
from xtriage.flows.evidence import read_evidence
from xtriage.flows.export import WRITTEN_FEATURES
from xtriage.flows.external_meter import INTERPRETER_VARIABLE
from xtriage.flows.features.catalogue import feature_frame

READERS = {"csv": pl.read_csv, "jsonl": pl.read_ndjson, "parquet": pl.read_parquet}


@pytest.fixture
def capture(tmp_path):
    """Five look-ups of a name that a spreadsheet would run, each answered after 0.25 s, and an ARP frame."""
    question = bytes(dpkt.dns.DNS(qd=[dpkt.dns.DNS.Q(name="-cmd.example")]))
    path = tmp_path / "evidence" / "dns.pcap"
    path.parent.mkdir()
    with path.open("wb") as stream:
        writer = dpkt.pcap.Writer(stream)
        for number in range(5):
            ends = [(socket.inet_aton("10.0.0.1"), 40000 + number), (socket.inet_aton("10.0.0.2"), 53)]
            for delay, ((src, sport), (dst, dport)) in ((0, ends), (0.25, ends[::-1])):
                udp = dpkt.udp.UDP(sport=sport, dport=dport, ulen=8 + len(question), data=question)
                writer.writepkt(
                    dpkt.ethernet.Ethernet(data=dpkt.ip.IP(src=src, dst=dst, p=17, data=udp)), 60 + number + delay
                )
        writer.writepkt(dpkt.ethernet.Ethernet(type=0x806, data=dpkt.arp.ARP()), 70)
    return path


def test_only_rows_go_to_standard_output(cli, capture):
    ran = cli("flows", capture)
    rows = pl.read_csv(io.StringIO(ran.out))
    assert rows.select("flow", "start", "duration", "src_ip", "dst_port", "protocol", "name", "bytes").row(0) == (
        1, "1970-01-01T00:01:00.000000Z", 0.25, "10.0.0.1", 53, "udp", "'-cmd.example", 116,
    )  # fmt: skip
    assert "5 flows from 11 packets; skipped 1 (ARP)" in ran.err


def test_json_and_table(cli, capture):
    document = cli("flows", capture, "--features", "cic", "--format", "json").json
    assert (document["schema"], document["totals"]["flows"]) == ("xtriage.flows/1", 5)
    assert document["flows"][0]["Flow ID"] == "10.0.0.1-10.0.0.2-40000-53-17"
    assert document["flows"][0]["Flow Duration"] == 250_000
    for features in WRITTEN_FEATURES:
        assert "10.0.0.1:40004 → 10.0.0.2:53" in cli("flows", capture, "--features", features, "--format", "table").out


@pytest.mark.parametrize("form", READERS)
@pytest.mark.parametrize("features", WRITTEN_FEATURES)
def test_what_is_written_reads_back_the_same(cli, capture, tmp_path, features, form):
    path, names = tmp_path / f"flows.{form}", WRITTEN_FEATURES[features]
    assert cli("flows", capture, "--features", features, "-o", path).status == 0
    assert set(names) <= set(READERS[form](path).columns)
    metered, read = read_evidence([capture], names), read_evidence([path], names)
    for column in ("flow", "start", "duration", "dst_port", "protocol", "src_packets", "dst_bytes"):
        assert read.frame[column].equals(metered.frame[column]), column
    assert features == "cic" or read.frame["name"][0] == "-cmd.example"
    for before, after in zip(feature_frame(metered, names, names), feature_frame(read, names), strict=True):
        if before.dtype != pl.String:
            before, after = before.cast(pl.Float32), after.cast(pl.Float32)
        np.testing.assert_array_equal(after.to_numpy(), before.to_numpy(), before.name)


def test_a_table_gives_what_it_can_and_says_what_it_cannot(cli, tmp_path):
    path = tmp_path / "unsw.csv"
    path.write_text("dur,spkts,dpkts,sbytes,dbytes,stcpb\n2,3,2,300,100,621772692\n")
    result = api.flows(path, "unsw")
    assert result.flows.select("rate", "smean", "stcpb").row(0) == (2, 100, 621772692)
    assert "sttl" in result.lacking
    assert "sttl" not in result.flows
    assert "Left out" in cli("flows", path, "--features", "unsw").err


def test_evidence_is_never_written_to(cli, capture):
    before = capture.read_bytes()
    assert "is evidence" in cli("flows", capture, "-o", capture, "--format", "csv").err
    assert cli("flows", capture.parent, "-o", capture, "--format", "csv").status == 2
    assert "or give --format" in cli("flows", capture, "-o", capture.parent.parent / "flows.xlsx").err
    assert capture.read_bytes() == before


def test_a_failed_run_leaves_the_old_output(cli, tmp_path):
    notes, output = tmp_path / "notes.txt", tmp_path / "flows.csv"
    notes.write_text("hello\n")
    output.write_text("old")
    ran = cli("flows", notes, "-o", output, "--force")
    assert (ran.status, output.read_text()) == (2, "old")
    assert "not a capture or a flow table" in ran.err


@pytest.mark.skipif(
    not (os.environ.get(INTERPRETER_VARIABLE) or importlib.util.find_spec("cicflowmeter")),
    reason=f"cicflowmeter is not installed, and {INTERPRETER_VARIABLE} is not set",
)
def test_the_cicflowmeter_package_really_runs(cli, capture, tmp_path):
    path = tmp_path / "flows.csv"
    assert "5 flows from 11 packets" in cli("flows", capture, "--meter", "cicflowmeter", "-o", path).err
    # Its own habits show: the first packet counted twice, seconds, and lengths of whole frames.
    columns = "tot_fwd_pkts", "tot_bwd_pkts", "flow_duration", "fwd_pkt_len_max", "timestamp"
    assert pl.read_csv(path).select(columns).row(0) == (2, 1, 0.25, 72, "1970-01-01 00:01:00")
    assert read_evidence([path], []).kind == "cicflowmeter-python"


@pytest.mark.skipif(bool(importlib.util.find_spec("cicflowmeter")), reason="cicflowmeter is installed")
def test_a_missing_cicflowmeter_says_how_to_get_it(cli, capture, monkeypatch):
    monkeypatch.delenv(INTERPRETER_VARIABLE, raising=False)
    ran = cli("flows", capture, "--meter", "cicflowmeter")
    assert ran.status == 2
    assert "xtriage[cicflowmeter]" in ran.err


@pytest.mark.parametrize("form", READERS)
def test_written_flows_score_as_their_capture(cli, sample, tmp_path, form):
    path = tmp_path / f"flows.{form}"
    cli("flows", sample, "-o", path)
    direct, again = (pl.read_csv(io.StringIO(cli("scan", file, "--format", "csv").out)) for file in (sample, path))
    columns = "flow", "start", "src_ip", "dst_port", "name", "bytes", "community_id", "verdict", "score"
    assert "attack" in direct["verdict"]
    assert_frame_equal(again.select(columns), direct.select(columns), check_exact=True)


def test_flows_that_an_earlier_release_wrote_score_as_their_capture(cli, sample, tmp_path):
    path = tmp_path / "flows.csv"
    cli("flows", sample, "-o", path)
    newer = "service_waits_hour", "service_long_queries", "service_like_answers", "unlike_login", "size_gap"
    pl.read_csv(path.read_bytes(), infer_schema=False).drop(newer).write_csv(path)
    direct, again = (pl.read_csv(io.StringIO(cli("scan", file, "--format", "csv").out)) for file in (sample, path))
    assert_frame_equal(again.select("flow", "score"), direct.select("flow", "score"))


def test_the_rows_of_a_scan_read_back(cli, sample, tmp_path):
    path = tmp_path / "scan.csv"
    path.write_text(cli("scan", sample, "--format", "csv").out, encoding="utf-8")
    columns = "flow", "start", "src_ip", "dst_ip", "dst_port", "protocol", "community_id"
    assert api.flows(path).flows.select(columns).equals(api.flows(sample).flows.select(columns))


def test_a_date_that_could_be_either_way_round_is_named(cli, sample, tmp_path):
    written = cli("flows", sample, "--features", "cic", "--format", "csv").out
    (tmp_path / "saved.csv").write_text(written.replace("2027-01-02 ", "03/04/2027 "))
    ran = cli("flows", tmp_path / "saved.csv", "--features", "cic", "--format", "csv")
    assert "2027-04-03 " in ran.out and "could be day or month first; it is read day first" in ran.err
