import shutil

import numpy as np
import polars as pl
import pytest

from xtriage import api, progress
from xtriage.audit.rewrites import rewrites
from xtriage.capture.packet import SECOND
from xtriage.flows.statistics import Statistics
from xtriage.training.corpus import Entry
from xtriage.training.recording import FlowOfPacket, load_recording


@pytest.fixture(scope="module")
def recorded(sample):
    recording = load_recording(Entry(sample, sample.with_suffix(".labels.csv"), "sample", True))
    recording.meter([placed := FlowOfPacket()])
    return recording, placed.rows


@pytest.mark.parametrize(("rate", "low", "high"), [("10-50", 10, 50), ("30 to 70", 30, 70), ("2", 2, 2)])
def test_a_slowed_attack_keeps_within_the_rate(recorded, rate, low, high):
    recording, flow = recorded
    before, after = recording.packets["time"], rewrites([rate], (), (), 0)[1].apply(recording, flow).packets["time"]
    assert (after >= before).all() and (after == before)[~recording.is_attack].all()
    scan = after[recording.labels == 0]
    per_second = np.bincount((scan - scan[0]) // SECOND)[:-1]
    assert (np.diff(scan) >= 0).all() and low - 1 <= per_second.min() and per_second.max() <= high


def test_padding_adds_data_to_the_attack_and_no_retransmissions(recorded):
    recording, flow = recorded
    padded = rewrites((), [200], (), 0)[1].apply(recording, flow)
    (before, labels), (after, _) = (each.meter([Statistics(None)]) for each in (recording, padded))
    grown = (after.frame["src_bytes"] - before.frame["src_bytes"]).to_numpy()
    assert (grown[labels >= 0] > 0).all() and not grown[labels < 0].any()
    for column in ("dst_bytes", "src_retransmissions", "src_packets"):
        assert after.frame[column].equals(before.frame[column])


def test_another_ttl_hides_the_attack_from_a_model_that_rests_on_it(cli, sample, tmp_path):
    capture = shutil.copy(sample, tmp_path)
    result = cli("audit", capture, "--model", "unsw-xgb", "--ttl", "31", "--format", "json").json
    recorded, changed = result["probes"]
    assert recorded["detected"] == 1 and changed["detected"] < 0.2
    assert any("can evade" in sentence and "TTL 31" in sentence for sentence in result["conclusions"])
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [sample.read_bytes()]


def test_a_case_whose_evidence_is_gone_is_audited_without_probes(cli, sample, tmp_path):
    assert cli("scan", shutil.copy(sample, tmp_path), "--model", "unsw-dt", "--case", "gone").status == 0
    (tmp_path / sample.name).unlink()
    result = cli("audit", "--format", "json").json
    assert (result["case"], result["probes"]) == ("gone", []) and "no longer there" in result["not_run"]["probes"]


@pytest.mark.parametrize("option", [("--rate", "fast"), ("--rate", "50-10"), ("--rate", "0"), ("--ttl", "256")])
def test_an_impossible_probe_is_refused(cli, sample, option):
    ran = cli("audit", sample, "--model", "unsw-dt", *option)
    assert ran.status == 2 and " ".join(option) in ran.err


def test_a_capture_of_very_many_flows_is_probed_by_its_start(sample, monkeypatch):
    monkeypatch.setattr("xtriage.audit.probes.MOST_FLOWS", 1000)
    monkeypatch.setattr(progress, "notice_listeners", [(notices := []).append])
    result = api.audit([sample], labels=sample.with_suffix(".labels.csv"), ttls=[32])
    assert result.probes[0].by_family["scan"] > 0.9
    assert any(notice.startswith("The probes use the first") for notice in notices)


def test_an_audit_counts_what_the_second_pass_finds(sample):
    scan, result = api.scan([sample]), api.audit([sample], ttls=[32])
    rows = pl.concat(api.flow_rows(scan.case)).filter(pl.col("score") > 0.5)
    assert result.data[0].flagged == pytest.approx(len(rows) / scan.totals.flows, abs=1e-3)
    assert not any("_in_finding" in sentence for sentence in result.conclusions)
    assert result.probes[0].by_family == dict.fromkeys(rows["family"], 1.0)
