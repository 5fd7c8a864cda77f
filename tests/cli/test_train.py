import os
import shlex

import numpy as np
import polars as pl
import pytest

from tests.training.tables import REAL_FEATURES, own_table
from xtriage.model.store import load_model, save_model

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

QUICK = {"mlp": ["--set", "max_iter=60"], "forest": ["--set", "n_estimators=8"], "xgboost": ["--set", "n_estimators=8"]}


@pytest.fixture
def train(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*options, table=None, algorithm="tree", form="json"):
        (own_table() if table is None else table).write_csv("flows.csv")
        chosen = ["--algorithm", algorithm, *QUICK.get(algorithm, [])]
        return cli("train", "flows.csv", "-o", "mine.xtm", *chosen, "--jobs", 1, "--format", form, *options)

    return run


@pytest.mark.parametrize("multiclass", [[], ["--multiclass"]])
@pytest.mark.parametrize("algorithm", ["tree", "forest", "xgboost", "mlp", "logistic", "svm"])
def test_each_algorithm_learns_and_its_own_command_makes_the_same_file(train, cli, tmp_path, algorithm, multiclass):
    result = train(*multiclass, "--seed", 5, algorithm=algorithm).json
    assert result["scores"]["held-out rows"]["class_accuracy"] > 0.95
    assert result["card"]["classes"] == (["flood", "probe"] if multiclass else ["attack"])
    first = (tmp_path / "mine.xtm").read_bytes()
    (tmp_path / "mine.xtm").unlink()
    assert cli(*shlex.split(result["card"]["command"])[1:]).status == 0
    assert (tmp_path / "mine.xtm").read_bytes() == first


def test_identifiers_addresses_times_and_restated_labels_are_never_features(train):
    card = train().json["card"]
    assert (card["features"], card["dataset"]) == (REAL_FEATURES, "custom")
    assert card["training"]["columns_left_out"] == {
        "Record ID": "an identifier",
        "line": "an identifier",
        "peer": "an address",
        "seen": "a time",
        "clock": "a time",
        "hit": "restates the label",
        "remark": "restates the label",
    }
    assert "cannot be a feature" in train("--features", "size,hit").err


def test_duplicates_empty_rows_and_unlabelled_rows_are_counted(train):
    clean = own_table().select(*REAL_FEATURES, "Label")
    gappy = clean.head(4).with_columns(size=None, gap=float("inf"))
    unlabelled = clean.head(2).with_columns(Label=None)
    table = pl.concat([clean, clean.head(9), gappy, unlabelled], how="vertical_relaxed")
    training = train("--holdout", 0, table=table).json["card"]["training"]
    assert training["rows_left_out"] == {"no label": 2, "over 30 % missing": 4, "duplicate": 9}
    assert training["rows"] == 400


def test_medians_and_categories_come_from_the_training_days_only(train):
    last_day = pl.col("seen").str.starts_with("2026-03-05")
    table = own_table().with_columns(
        noise=pl.when(last_day).then(1000).when(pl.col("line") % 9 == 0).then(float("inf")).otherwise("noise"),
        kind=pl.when(last_day).then(pl.lit("new")).otherwise("kind"),
    )
    result = train("--split", "day", table=table).json
    assert result["scores"]["held-out days"]["rows"] == len(table.filter(last_day))
    assert result["card"]["medians"]["noise"] == pytest.approx(table.filter(pl.col("noise") < 1)["noise"].median())
    assert sorted(result["card"]["categories"]["kind"]) == ["dns", "mail", "web"]


def test_groups_are_held_out_whole_and_are_no_feature(train):
    result = train("--group-by", "KIND").json
    assert result["scores"]["held-out groups"]["rows"] in own_table()["kind"].value_counts()["count"]
    assert "kind" not in result["card"]["features"]


def test_features_are_dropped_by_name_correlation_and_importance(train):
    card = train("--drop", "Noise", "--drop-correlated", 0.9, "--top", 2).json["card"]
    assert card["features"] == ["size", "gap"]
    assert card["training"]["columns_left_out"]["double_size"] == "correlated with size"


@pytest.mark.parametrize(
    ("options", "fitted"),
    [
        (["--cap", 30], [30, 30, 30]),
        (["--balance", "smote"], [134] * 3),
        (["--balance", "smote", "--cap", 99], [99] * 3),
    ],
)
def test_classes_are_capped_and_resampled(train, options, fitted):
    training = train("--multiclass", "--holdout", 0, *options).json["card"]["training"]
    assert list(training["rows_fitted"].values()) == fitted


def test_class_weights_make_the_classes_weigh_the_same(train):
    train("--balance", "weights")
    assert load_model("mine.xtm").detector.value[0, 0] == pytest.approx(0.5)


def test_a_search_chooses_by_cross_validation(train):
    result = train("--multiclass", "--search", "grid", "--set", "max_depth=1,3", "--folds", 4).json
    assert [(trial["parameters"], trial["folds"]) for trial in result["trials"]] == [
        ({"max_depth": 3}, 4),
        ({"max_depth": 1}, 4),
    ]
    assert result["card"]["training"]["parameters"]["max_depth"] == 3
    in_parallel = train("--search", "random", "--trials", 3, "--jobs", 2).json["trials"]
    assert len(in_parallel) == 3
    assert in_parallel == train("--search", "random", "--trials", 3).json["trials"]


def test_labels_are_found_in_a_named_column_and_renamed(train, cli):
    table = own_table().with_columns(pl.col("Label").replace("BENIGN", "fine-by-us")).rename({"Label": "truth"})
    assert "no label column" in train(table=table).err
    assert "--rename" in train("--label-column", "truth", table=table).err
    options = ["--label-column", "truth", "--rename", "fine-by-us=normal", "--rename", "probe=flood", "--multiclass"]
    assert train(*options, table=table).json["card"]["classes"] == ["flood"]
    assert cli("evaluate", "flows.csv", "--model", "mine.xtm", *options[:2], "--format", "json").json["fpr"] < 0.02


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (own_table(12), [], "too few rows"),
        (own_table().filter(Label="BENIGN"), [], "one class only"),
        (own_table().filter(Label="flood"), [], "one class only"),
        (own_table().drop("Label"), [], "no label column"),
        (own_table().select("line", "Label"), [], "no column that can be a feature"),
        (own_table().drop("seen", "clock"), ["--split", "day"], "no times"),
        (None, ["--drop", "sizes"], "it has size"),
        (None, ["--algorithm", "knn"], "choose from tree"),
        (None, ["--set", "depth=3"], "no such parameter"),
        (None, ["--set", "max_depth=deep"], "could not be fitted"),
        (None, ["--set", "max_depth=2,3"], "need --search"),
        (None, ["--folds", 9, "--group-by", "kind"], "needs 9 groups"),
        (None, ["--holdout", 1], "--holdout"),
        (None, ["--test", "absent.csv"], "absent.csv"),
        (None, ["-o", "flows.csv"], "never overwritten"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_the_old_model(train, tmp_path, table, options, message):
    (tmp_path / "mine.xtm").write_text("old")
    ran = train(*options, "--force", table=table)
    assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert message in ran.err
    assert (tmp_path / "mine.xtm").read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["flows.csv", "mine.xtm"]


def test_text_from_the_file_cannot_act_on_the_terminal(train):
    table = own_table().with_columns(pl.col("Label").replace("flood", "\x1b[2J[bold]flood"))
    ran = train("--multiclass", "--folds", 2, table=table, form="table")
    assert "\\x1b[2J[bold]flood" in ran.out
    assert "\x1b" not in ran.out


@pytest.mark.parametrize(("features", "dataset"), [([], None), (["--features", "cic"], "cic")])
def test_a_capture_is_trained_on_with_its_labels(cli, sample, tmp_path, features, dataset):
    labels = ["--labels", sample.with_suffix(".labels.csv"), "--format", "json"]
    result = cli("train", sample, "-o", tmp_path / "m.xtm", "--algorithm", "tree", *features, *labels).json
    assert result["card"]["dataset"] == dataset
    scores = cli("evaluate", sample, "--model", tmp_path / "m.xtm", *labels).json
    assert scores["accuracy"] > 0.95
    assert set(scores["per_label"]) == {"normal", *np.unique(pl.read_csv(labels[1])["label"])}


def test_a_manifest_goes_to_triages_own_training_unless_an_algorithm_is_named(cli, sample, tmp_path):
    manifest, model = tmp_path / "manifest.csv", tmp_path / "mine.xtm"
    manifest.write_text(f"file,labels,source\n{sample},{sample.with_suffix('.labels.csv')},here\n")
    assert "leaving sources out needs" in cli("train", manifest, "-o", model).err
    assert "--top needs --algorithm" in cli("train", manifest, "-o", model, "--top", 5).err
    assert cli("train", manifest, "-o", model, "--top", 5, "--algorithm", "tree").status == 0

    # A model like triage is never scored on a source that it was trained on.
    loaded = load_model(model)
    loaded.family_classifier, loaded.card.classes = loaded.detector, ["scan", "flood"]
    for source, status in (("here", 2), ("elsewhere", 0)):
        loaded.card.training["sources"] = [source]
        save_model(loaded, model)
        ran = cli("evaluate", manifest, "--model", model)
        assert (ran.status, "left out" in ran.err) == (status, source == "here")

    # An adapted one is scored as it is, as training it again would drop its rules.
    loaded.card.training["sources"], loaded.card.command = ["here"], "xtriage train --from-case a -o mine.xtm"
    save_model(loaded, model)
    result = cli("evaluate", manifest, "--model", model, "--format", "json").json
    assert not result.get("left_out") and "trained on these sources" in result["caveat"]


def test_test_files_of_one_name_are_each_scored(train, tmp_path):
    for rows, folder in ((50, "a"), (70, "b")):
        (tmp_path / folder).mkdir()
        own_table(rows, rows).write_csv(tmp_path / folder / "test.csv")
    scores = train("--test", "a/test.csv", "--test", "b/test.csv").json["scores"]
    assert {name: each["rows"] for name, each in scores.items()} == {"a/test.csv": 50, "b/test.csv": 70}


@pytest.mark.parametrize(
    "days", ["Wednesday Thursday Friday", "Tue Mon Wed", "28/12/2025 29/12/2025 02/01/2026", "d8 d9 d10"]
)
def test_the_last_day_is_held_out_however_days_are_written(train, days):
    table = own_table().drop("seen", "clock").with_columns(Day=np.repeat(days.split(), [200, 120, 80]))
    assert train("--split", "day", table=table).json["scores"]["held-out days"]["rows"] == 80


@pytest.mark.parametrize("setting", ["n_estimators=0", "missing=0"])
def test_a_booster_that_a_model_file_cannot_hold_is_refused(train, setting):
    ran = train("--set", setting, algorithm="xgboost")
    assert ran.status == 2 and "cannot be converted" in ran.err


def test_file_names_need_not_be_text(cli, tmp_path):
    table, model = (tmp_path / os.fsdecode(b"\xff" + suffix) for suffix in (b".csv", b".xtm"))
    table.write_text(own_table().write_csv())
    trained = cli("train", table, "--test", table, "-o", model, "--algorithm", "tree", "--format", "json").json
    assert (trained["card"]["name"], list(trained["scores"])) == (r"\xff", [r"\xff.csv"])
    assert cli("evaluate", table, "--model", model, "--format", "json").json["model"] == r"\xff"
    assert cli("audit", table, "--model", model, "--format", "json").json["data"][0]["name"] == r"\xff.csv"
