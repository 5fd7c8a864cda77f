"""The command, on tables whose shortcuts are known because they were planted."""

import pickle
from pathlib import Path

import joblib
import numpy as np
import polars as pl
import pytest
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from xgboost import XGBClassifier

NUMBERS = ["alpha", "beta", "gamma"]


def rows(seed, gamma):
    """`alpha` tells of the attack everywhere. `gamma` is a function of the label, or of a coin."""
    rng = np.random.default_rng(seed)
    attack = rng.random(1500) < 0.4
    planted = {"label": attack, "coin": rng.random(1500) < 0.4, "constant": np.zeros(1500)}[gamma]
    return pl.DataFrame(
        {
            "alpha": 3 * attack + rng.normal(size=1500),
            "beta": rng.normal(size=1500),
            "gamma": 10.0 * planted + rng.random(1500) * (gamma != "constant"),
            "kind": rng.choice(["web", "mail"], 1500),
            "label": np.where(attack, "attack", "normal"),
        }
    )


def saved(frame, path):
    frame.write_csv(path)
    return path


def shortcuts(cli, *arguments):
    return [each["feature"] for each in cli("audit", *arguments, "--format", "json").json["shortcuts"]]


def test_a_shortcut_under_a_neutral_name_is_shown_up_by_a_second_data_set(cli, tmp_path):
    lab, model = saved(rows(0, "label"), tmp_path / "lab.csv"), tmp_path / "model.xtm"
    assert cli("train", lab, "-o", model).status == 0
    field, flat = (saved(rows(1, gamma), tmp_path / f"{gamma}.csv") for gamma in ("coin", "constant"))
    assert shortcuts(cli, lab, "--model", model) == []
    for data in ([lab, field], [field], [flat]):
        assert shortcuts(cli, *data, "--model", model) == ["gamma"]

    assert cli("train", field, "-o", honest := tmp_path / "honest.xtm").status == 0
    assert shortcuts(cli, lab, field, flat, "--model", honest) == []


def test_unsw_dt_rests_on_ttl(cli, data):
    result = cli("audit", data / "tables" / "unsw-nb15.test.csv.gz", "--model", "unsw-dt", "--format", "json").json
    assert result["shortcuts"][0]["feature"] == "sttl" and "TTL" in result["conclusions"][0]
    assert result["surrogate"]["fidelity"] > 0.9 and result["surrogate"]["leaves"] == len(result["surrogate"]["rules"])


def test_a_table_of_scores_is_audited_without_queries(cli, tmp_path):
    frame = rows(0, "coin").rename({"gamma": "ip_ttl", "beta": "be\x1b[2Jta"}).with_row_index("id")
    frame = frame.with_columns(rmse=(pl.col("ip_ttl") + pl.col("be\x1b[2Jta") * 2).exp())
    table = saved(frame.with_columns(pl.when(pl.col("id") > 9).then("rmse")), tmp_path / "scores.csv")
    ran = cli("audit", table, "--scores", "RMSE", "--threshold", "150", "--format", "json")
    result = ran.json
    assert "10 left out: no score" in ran.err and result["data"][0]["rows"] == 1490
    assert result["data"][0]["flagged"] == pytest.approx((frame["rmse"][10:] > 150).mean())
    assert result["surrogate"]["fidelity"] > 0.9 and result["shortcuts"][0]["feature"] == "ip_ttl"
    assert result["not_run"].keys() == {"agreement", "drift", "probes"}

    shown = cli("audit", table, "--scores", "rmse", "--full", "--plots", tmp_path / "plots")
    assert "Do not trust" in shown.out.splitlines()[2] and "\x1b" not in shown.out
    assert max(map(len, shown.out.splitlines()[:25])) <= 100
    assert {path.name for path in (tmp_path / "plots").iterdir()} == {"surrogate.png", "surrogate-full.png"}


def test_scores_that_the_columns_do_not_explain_are_blamed_on_none(cli, tmp_path):
    table = saved(rows(0, "coin").rename({"gamma": "ttl"}), tmp_path / "scores.csv")
    result = cli("audit", table, "--scores", "beta", "--format", "json").json
    assert result["shortcuts"] == result["rests_on"] == [] and "do not explain" in result["conclusions"][0]


@pytest.mark.parametrize("kind", ["pipeline", "xgboost", "booster"])
def test_a_joblib_classifier_is_audited(cli, tmp_path, kind):
    lab = rows(0, "label")
    if kind == "pipeline":
        columns = ColumnTransformer([("text", OneHotEncoder(), ["kind"])], remainder="passthrough")
        estimator = make_pipeline(columns, LogisticRegression()).fit(lab.drop("label"), lab["label"])
    else:
        estimator = XGBClassifier(n_estimators=5, n_jobs=1).fit(lab[NUMBERS].to_numpy(), lab["label"] == "attack")
    joblib.dump(estimator.get_booster() if kind == "booster" else estimator, model := tmp_path / "theirs.joblib")
    named = [] if kind == "pipeline" else [word for name in NUMBERS for word in ("--feature", name)]
    field = saved(rows(1, "coin").with_columns(pl.col("beta") + 50), tmp_path / "field.csv")
    options = "--model", model, "--allow-pickle", "--trained-on", saved(lab, tmp_path / "lab.csv"), *named
    result = cli("audit", field, *options, "--format", "json").json
    assert [each["feature"] for each in result["shortcuts"]] == ["gamma"]
    assert "gamma" in result["agreement"][0]["shap_top"] and result["drift"][0]["feature"] == "beta"


def test_an_outlier_detector_is_audited_by_its_score(cli, tmp_path):
    frame = rows(0, "constant")[NUMBERS]
    forest = IsolationForest(n_estimators=10, random_state=0).fit(frame.to_numpy())
    joblib.dump(forest, model := tmp_path / "forest.bin", compress=3)
    result = cli("audit", saved(frame, tmp_path / "a.csv"), "--model", model, "--allow-pickle", "--format", "json").json
    assert result["data"][0]["flagged"] == pytest.approx((forest.predict(frame.to_numpy()) < 0).mean(), abs=0.002)
    assert result["surrogate"]["measure"] == "R²" and {each["name"] for each in result["rests_on"]} == {"alpha", "beta"}


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("name", ["model.joblib", "model.xtm"])
def test_a_pickle_is_not_loaded_without_the_flag(cli, tmp_path, name):
    (tmp_path / name).write_bytes(pickle.dumps(Touches(tmp_path / "ran")))
    ran = cli("audit", saved(rows(0, "coin"), tmp_path / "a.csv"), "--model", tmp_path / name)
    assert ran.status == 2 and "runs whatever code" in ran.err and "--allow-pickle" in ran.err
    assert not (tmp_path / "ran").exists()


def test_bad_input_gets_one_clear_error(cli, tmp_path):
    table, few = saved(rows(0, "coin"), tmp_path / "a.csv"), saved(rows(0, "coin")[:9], tmp_path / "few.csv")
    (broken := tmp_path / "broken.pkl").write_bytes(b"\x80\x04cut")
    for arguments, cause in (
        ((table, "--scores", "nothing"), "no such feature"),
        ((table, "--scores", "kind"), "neither numbers"),
        ((few, "--scores", "alpha"), "at least 30"),
        ((table, "--model", "unsw-dt"), "lacks features"),
        ((table, "--model", broken, "--allow-pickle"), "cannot be loaded"),
        (("--model", "unsw-dt"), "give the data"),
    ):
        ran = cli("audit", *arguments)
        assert ran.status == 2 and cause in ran.err, ran.err
