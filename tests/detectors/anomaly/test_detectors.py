"""What every anomaly detector must do, with its training cut short."""

from dataclasses import fields, replace
from functools import partial
from itertools import pairwise

import numpy as np
import pytest

from xtriage.audit.trustee import Settings
from xtriage.capture.packet import Batch
from xtriage.capture.reader import read_batches
from xtriage.capture.source import open_sources
from xtriage.cases.store import open_case
from xtriage.detectors.learner import learn_baseline
from xtriage.detectors.watcher import Watcher
from xtriage.flows.metering import meter_batches
from xtriage.model.store import load_model, save_model
from xtriage.registry import anomaly_method

NAMES = ("horuseye", "enidrift", "helad")
SHORTER = {"horuseye.learning.EPOCHS": 2, "horuseye.bursts.TREES": 10, "helad.learning.BATCHES": 20}


@pytest.fixture(scope="module", autouse=True)
def short_training():
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (SHORTER | {"helad.belief.EPOCHS": 4}).items():
            patch.setattr(f"xtriage.detectors.{name}", value)
        patch.setattr("xtriage.api._audit.Settings", partial(Settings, runs=2, students=2, shap_rows=2))
        yield


def learned(name, captures):
    return learn_baseline(anomaly_method(name), read_batches(open_sources([captures["clean"]])), "clean")


@pytest.fixture(scope="module")
def models(captures, tmp_path_factory, short_training):
    folder = tmp_path_factory.mktemp("models")
    for name in NAMES:
        save_model(learned(name, captures), folder / f"{name}.xtm")
    return {name: folder / f"{name}.xtm" for name in NAMES}


@pytest.mark.parametrize("name", NAMES)
def test_a_scan_is_found_explained_and_reviewed_and_the_same_model_is_learned_again(cli, captures, models, name):
    result = cli("scan", captures["small"], "--model", name, "--baseline", captures["clean"], "--format", "json").json
    finding = max(result["findings"], key=lambda finding: finding["flows"])
    assert finding["attackers"] == ["10.0.0.66"] and finding["flows"] > 300
    assert result["totals"]["attack"] - finding["flows"] <= 3 or name == "helad"  # whose window spans all flows
    told = cli("explain", "--flow", finding["example_flow"], "--lemna", "--format", "json").json
    shap, lime, lemna = told["shap"], told["lime"], told["lemna"]
    assert lime["prediction"] > 0.5 and min(lime["fidelity"], lemna["fidelity"]) > 0.5
    leading = [each["feature"] for each in shap["contributions"][:10]]
    assert max(lime["weights"], key=lambda each: each["effect"])["effect"] > 0
    assert any(each["feature"] in leading and each["weight"] > 0 for each in lemna["weights"][:3])
    total = shap["base"] + sum(each["contribution"] for each in shap["contributions"])
    assert total == pytest.approx(shap["output"], 1e-3) and total > 1
    assert cli("review").status == 0
    assert _same(open_case().model, load_model(models[name]))


def _same(one, other):
    return all(
        np.array_equal(getattr(one.detector, each.name), getattr(other.detector, each.name))
        for each in fields(one.detector)
    )


@pytest.mark.parametrize("name", NAMES)
def test_scores_depend_neither_on_batches_nor_on_what_comes_later(captures, models, name):
    model, ((packets, data),) = load_model(models[name]), read_batches(open_sources([captures["small"]]))

    def anomalies(*cuts):
        meter_batches([Batch(packets[a:b], data) for a, b in pairwise(cuts)], [watcher := Watcher(model)])
        return watcher.by_row

    whole = anomalies(0, len(packets))
    np.testing.assert_allclose(anomalies(0, 7, 30, 1001, len(packets)), whole, rtol=1e-3)
    np.testing.assert_allclose(anomalies(0, 1000)[:80], whole[:80], rtol=1e-3)


@pytest.mark.parametrize("name", NAMES)
def test_each_scores_every_arp_packet(captures, models, name):
    model = load_model(models[name])
    model.detector.threshold = 1e-9
    meter_batches(read_batches(open_sources([captures["swept"]])), [watcher := Watcher(model)])
    assert {sender: own.packets for sender, own in watcher.arp.items()} == {0x020000000066: 1000}


@pytest.mark.parametrize("name", NAMES)
def test_a_stored_model_with_any_array_cut_short_is_refused(models, name):
    model = load_model(models[name])
    for field in fields(model.detector):
        if isinstance(array := getattr(model.detector, field.name), np.ndarray | list):
            with pytest.raises(ValueError):
                replace(model, detector=replace(model.detector, **{field.name: array[:-1]})).check()


def test_enidrift_adapts_from_marks_and_from_labels(cli, captures, models, tmp_path):
    def flagged(model):
        return cli("scan", captures["small"], "--model", model, "--format", "json").json["totals"]["attack"]

    (labels := tmp_path / "labels.csv").write_text("src_ip,label\n10.0.0.66,normal\n")
    assert flagged(models["enidrift"]) > 500
    assert cli("train", "--from-case", "--labels", labels, "-o", tmp_path / "labelled.xtm").status == 0
    cli("mark", "normal", "--finding", 1)
    (lesson,) = cli("train", "--from-case", "-o", tmp_path / "marked.xtm", "--format", "json").json["lessons"]
    assert lesson["wrong_before"] > 500 and lesson["wrong_after"] == 0
    assert flagged(tmp_path / "labelled.xtm") == flagged(tmp_path / "marked.xtm") == 0


def test_audits_are_set_side_by_side(cli, captures, models, tmp_path):
    (labels := tmp_path / "labels.csv").write_text("src_ip,label\n10.0.0.66,scan\n")
    line = "audit", captures["small"], "--baseline", captures["clean"], "--labels", labels, "--rate", "0.02"
    both = (*line, "--model", "kitsune", "--model", models["helad"])
    kitsune, helad = cli(*both, "--format", "json").json["detectors"]
    assert kitsune["audit"] == cli(*line, "--model", "kitsune", "--format", "json").json
    assert helad["audit"]["model"] == "helad" and kitsune["top"]["shap_groups"][0] == "packet rate"
    assert "slowed to 0.02 packets/s" in cli(*both).out
    for wrong, cause in (("kitsune", "each once"), ("nothing", "no such model")):
        ran = cli(*line, "--model", "kitsune", "--model", wrong)
        assert ran.status == 2 and cause in ran.err
