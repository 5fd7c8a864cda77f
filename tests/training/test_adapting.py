import numpy as np
import polars as pl
import pytest
from sklearn.ensemble import RandomForestClassifier

from tests.explain.examples import summarised
from tests.model.examples import boosted, model_of
from xtriage import api
from xtriage.explain.shap import shap_values
from xtriage.model.store import load_model
from xtriage.training.corrections import covered, rule_for
from xtriage.training.rule_patch import patched


def forest(matrix, labels):
    return RandomForestClassifier(5, max_depth=5, random_state=0).fit(matrix, labels)


@pytest.mark.parametrize("is_attack", [True, False])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("fit", [boosted, forest])
def test_a_rule_moves_the_marked_rows_and_nothing_outside_it(fit, classes, is_attack):
    known, matrix, labels = summarised()
    model = model_of(fit(matrix, labels + (classes > 2) * labels * (matrix[:, 4] > 0)))
    before = model.score(matrix)
    marked = matrix[(before.attack != is_attack) & (matrix[:, 3] == 1) & np.isnan(matrix[:, 5])][:4]
    rule = rule_for(known, marked, matrix[:0], matrix[:500], 1, "normal")
    inside = covered(rule, matrix)
    assert 4 <= inside.sum() < 100

    model.detector = patched(model.detector, rule, marked, is_attack, None)
    model.check()
    assert (model.score(marked).attack == is_attack).all()
    after = model.probability(matrix)
    assert after[~inside] == pytest.approx(before.score[~inside], abs=1e-6)
    assert ((after - before.score)[inside] * (1 if is_attack else -1) >= 0).all()
    shap = shap_values(model, matrix[inside])
    assert shap.base + shap.values.sum(axis=1) == pytest.approx(shap.output, abs=1e-3)


@pytest.mark.parametrize(("marked_value", "later_value"), [(0, np.nan), (np.nan, 0)])
def test_a_rule_holds_whether_or_not_a_session_shows_its_certificate(marked_value, later_value):
    model = load_model("triage")
    is_certificate = np.char.startswith(model.card.features, "certificate_")
    marked, later = (
        np.where(is_certificate, value, np.nan)[None].astype("f4") for value in (marked_value, later_value)
    )
    assert covered(rule_for(model, marked, marked[:0], later, 1, "attack"), later).all()


def labelled_scan(samples, day, model=None):
    rows = pl.concat(api.flow_rows(api.scan([samples / f"{day}.pcap.xz"], model=model).case))
    rows = rows.join(pl.read_csv(samples / f"{day}.labels.csv"), on="community_id", how="left")
    return rows.with_columns(pl.col("label").fill_null("normal"))


def test_twenty_marks_of_each_kind_carry_over_to_the_next_day(cli, sample, tmp_path):
    before = labelled_scan(sample.parent, "tuesday")
    assert len(before.filter(label="normal", verdict="attack")) >= 20
    assert len(before.filter(label="data-theft", verdict="normal")) >= 20
    monday = labelled_scan(sample.parent, "monday")
    api.mark("normal", flows=monday.filter(label="normal", verdict="attack")["flow"][:20].to_list())
    api.mark("attack", flows=monday.filter(label="data-theft")["flow"][:20].to_list(), family="tunnel")

    (lesson,) = cli("train", "--from-case", "-o", tmp_path / "ours.xtm", "--format", "json").json["lessons"]
    assert (lesson["marked"], lesson["wrong_after"]) == (40, 0)
    after = labelled_scan(sample.parent, "tuesday", tmp_path / "ours.xtm")
    assert after.filter(label="normal", verdict="attack").is_empty()
    assert after.filter(label="data-theft")["family"].eq_missing("tunnel").mean() > 0.9
    others = pl.col("label").is_in(["scan", "c2"])
    assert after.filter(others)["score"].equals(before.filter(others)["score"])
    explained = api.explain(after.filter(label="data-theft", verdict="attack")["flow"][0])
    total = explained.shap.base + sum(each.contribution for each in explained.shap.contributions)
    assert total == pytest.approx(np.log(explained.score / (1 - explained.score)), abs=1e-2)


def test_marks_among_like_attacks_do_not_blind_the_model(data, tmp_path):
    """This data set's false alarms look like its fuzzers, of which a wide rule would hide a thousand."""
    api.scan([data / "tables/unsw-nb15.test.csv.gz"], model="unsw-dt")
    api.mark("normal", flows=[each.flow for each in api.review(errors=20).false_positives])
    (lesson,) = api.adapt(tmp_path / "ours.xtm").lessons
    assert (lesson.wrong_before, lesson.wrong_after) == (20, 0)
    assert lesson.unmarked_to_normal <= 40


def test_nothing_is_written_without_something_to_learn(cli, sample, tmp_path):
    def refusal(*options):
        ran = cli("train", *options, "-o", tmp_path / "ours.xtm")
        assert ran.status == 2
        assert not (tmp_path / "ours.xtm").exists()
        return ran.err

    api.scan([sample], case="one")
    assert "no flow marked" in refusal("--from-case", "one")
    api.mark("attack", finding=1)
    assert "already agrees" in refusal("--from-case")
    assert "not made of trees" in refusal("--from-case", "--model", "unsw-mlp")
    assert "--folds does not go" in refusal("--from-case", "--folds", 3)
    assert "give labelled data" in refusal()
