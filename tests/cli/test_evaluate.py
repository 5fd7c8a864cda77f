import io

import polars as pl
import pytest

from tests.training.tables import own_table
from xtriage import api
from xtriage.model.store import bundled_models, load_model

DATA_SET_MODELS = ["unsw-dt", "unsw-mlp", "unsw-xgb", "unsw-multi", "cic-rf", "cic-xgb"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Training rows, fresh rows, a stump that sees floods only, and a multiclass tree."""
    folder = tmp_path_factory.mktemp("evaluate")
    own_table().write_csv(folder / "train.csv")
    own_table(seed=1).with_columns(kind=pl.lit("unseen")).write_csv(folder / "test.csv")
    api.train([folder / "train.csv"], folder / "stump.xtm", algorithm="tree", parameters={"max_depth": [1]})
    api.train([folder / "train.csv"], folder / "multi.xtm", algorithm="tree", multiclass=True)
    return folder


@pytest.fixture
def evaluate(cli, folder):
    models = ["--model", folder / "stump.xtm", "--model", folder / "multi.xtm"]
    return lambda *options: cli("evaluate", folder / "test.csv", *models, *options)


def test_json_has_the_first_model_at_the_top_and_the_others_beside(evaluate, folder):
    result, rows, stump = evaluate("--format", "json").json, own_table(seed=1), load_model(folder / "stump.xtm")
    flagged = rows[stump.card.features[stump.detector.feature[0]]] > stump.detector.threshold[0]
    attacks, probes = (rows["Label"] != "BENIGN").sum(), (rows["Label"] == "probe").sum()
    assert (result["schema"], result["model"], result["rows"]) == ("xtriage.evaluate/1", "stump", 400)
    assert (result["precision"], result["recall"], result["fpr"]) == (1, pytest.approx(flagged.sum() / attacks), 0)
    assert result["per_label"]["probe"] == {"rows": probes, "flagged": 0}
    assert result["others"][0]["per_class"]["probe"]["recall"] == 1


def test_the_table_and_rows_set_models_side_by_side(evaluate):
    assert ["Attack", "against", "normal", "stump", "multi"] in map(str.split, evaluate().out.splitlines())
    assert pl.read_csv(io.StringIO(evaluate("--format", "csv").out))["model"].to_list() == ["stump", "multi"]


def test_plots_are_drawn(evaluate, tmp_path):
    assert evaluate("--plots", tmp_path / "new").status == 0
    drawn = {path.name for path in (tmp_path / "new").iterdir() if path.read_bytes().startswith(b"\x89PNG")}
    assert drawn == {"roc.png", "precision-recall.png", "confusion-stump.png", "confusion-multi.png", "correlation.png"}


def test_a_model_that_the_data_cannot_feed_is_named(evaluate):
    ran = evaluate("--model", "unsw-dt")
    assert ran.status == 2
    assert "unsw-dt cannot score it" in ran.err


def test_labels_by_flow_number_leave_unlisted_flows_out(evaluate, tmp_path):
    (tmp_path / "labels.csv").write_text("Flow;Label\n1;benign\n2;flood\n9999;flood\n")
    ran = evaluate("--labels", tmp_path / "labels.csv", "--format", "json")
    assert (ran.json["rows"], ran.json["skipped"]) == (2, {"no label": 398})
    assert "match no flow" in ran.err


def test_every_data_set_model_scores_a_capture(sample):
    result = api.evaluate([sample], DATA_SET_MODELS, labels=sample.with_suffix(".labels.csv"))
    assert [scores.model for scores in result.models] == DATA_SET_MODELS
    assert all(0 <= scores.roc_auc <= 1 for scores in result.models)


def test_a_manifest_is_labelled_data(cli, sample, tmp_path):
    labels = sample.with_suffix(".labels.csv")
    (tmp_path / "manifest.csv").write_text(f"file,labels,source,rest\n{sample},{labels},here,unknown\n")
    result = cli("evaluate", tmp_path / "manifest.csv", "--model", "cic-rf", "--format", "json").json
    assert set(result["per_label"]) == set(pl.read_csv(labels)["label"]) - {"benign"}
    assert result["skipped"]["no label"] > 0


@pytest.mark.parametrize(
    ("model", "file", "floors"),
    [
        ("unsw-dt", "unsw-nb15", {"accuracy": 0.96}),
        ("unsw-mlp", "unsw-nb15", {"accuracy": 0.96}),
        ("unsw-xgb", "unsw-nb15", {"accuracy": 0.975}),
        ("unsw-multi", "unsw-nb15", {"class_accuracy": 0.87}),
        ("cic-rf", "cicids2017", {"f1": 0.99}),
        ("cic-rf", "cicids2017-corrected", {"f1": 0.99}),
        ("cic-xgb", "cicids2017", {"class_accuracy": 0.985, "macro_f1": 0.9}),
        ("cic-xgb", "cicids2017-corrected", {"class_accuracy": 0.985, "macro_f1": 0.9}),
    ],
)
def test_bundled_models_score_as_their_cards_say(data, model, file, floors):
    result, card = api.evaluate([data / "tables" / f"{file}.test.csv.gz"], model), api.models(model).models[0]
    assert result.headline() == pytest.approx(card.metrics[f"{file}.test"], abs=2e-4)
    assert all(getattr(result, name) >= floor for name, floor in floors.items())
    assert result.caveat


def test_the_bundle_is_small():
    assert sum(path.stat().st_size for path in bundled_models().values()) < 25e6
