import numpy as np
import polars as pl
import pytest
from sklearn.tree import DecisionTreeClassifier

from tests.model.examples import FEATURES, boosted, labelled_rows, model_of
from xtriage.errors import InputError
from xtriage.flows.table import FlowTable
from xtriage.model.card import Card
from xtriage.model.model import Model
from xtriage.model.store import load_model
from xtriage.training.convert import from_sklearn


def table(**columns):
    return FlowTable(pl.DataFrame(columns), pl.Series([], dtype=pl.String), "custom")


def model_with(**card):
    return Model(Card(name="example", **card), from_sklearn(DecisionTreeClassifier().fit([[0], [1]], [0, 1])))


def test_gaps_are_filled_and_categories_coded():
    model = model_with(features=["size", "kind"], medians={"size": 5}, categories={"kind": ["tcp", "udp"]})
    matrix = model.matrix(table(kind=["udp", "tcp", "gre", None], size=[0.1, None, float("inf"), float("nan")]))
    assert matrix[:, 1].tolist() == [1, 0, 2, 2]
    assert [model.values(row) for row in matrix] == [[0.1, "udp"], [5, "tcp"], [5, "other"], [5, "other"]]


def test_a_column_that_the_input_lacks_is_never_filled():
    card = {"features": ["size", "gap", "kind"], "medians": {"gap": 5}, "categories": {"kind": ["tcp"]}}
    model = model_with(**card, optional_features=["gap", "kind"])
    assert model.values(model.matrix(table(size=[1]))[0]) == [1, None, None]
    with pytest.raises(InputError, match=r"lacks .*gap, kind"):
        model_with(**card).matrix(table(size=[1]))


def test_text_in_a_numeric_column_is_named():
    with pytest.raises(InputError, match="size holds text"):
        model_with(features=["size"]).matrix(table(size=["1", "large"]))


@pytest.mark.parametrize("families", [2, 3])
@pytest.mark.parametrize("order", "CF")
def test_the_family_classifier_names_flagged_rows_only(families, order):
    matrix, labels = labelled_rows(classes=families + 1)
    detector, family_classifier = boosted(matrix, labels > 0), boosted(matrix[labels > 0], labels[labels > 0] - 1)
    card = Card(name="example", features=FEATURES, classes=list("xyz")[:families], threshold=0.7)
    model = Model(card, from_sklearn(detector), from_sklearn(family_classifier))
    model.check()
    verdicts = model.score(np.asarray(matrix, order=order))
    flagged = detector.predict_proba(matrix)[:, 1] > 0.7
    assert verdicts.attack.tolist() == flagged.tolist()
    assert verdicts.family.tolist() == np.where(flagged, family_classifier.predict(matrix), -1).tolist()


def test_a_multiclass_score_is_the_chance_of_any_attack():
    matrix, labels = labelled_rows(classes=4)
    fitted = boosted(matrix, labels)
    chances, model = fitted.predict_proba(matrix), model_of(fitted)
    verdicts = model.score(matrix)
    np.testing.assert_allclose(verdicts.score, 1 - chances[:, 0], atol=1e-6)
    np.testing.assert_allclose(model.families(matrix), chances[:, 1:] / (1 - chances[:, :1]), atol=1e-5)
    assert verdicts.family.tolist() == np.where(chances[:, 0] < 0.5, chances[:, 1:].argmax(axis=1), -1).tolist()
    assert len(model.score(matrix[:0]).score) == 0


def test_a_matrix_of_too_few_features_is_refused():
    matrix, labels = labelled_rows()
    with pytest.raises(ValueError, match="fewer features"):
        model_of(boosted(matrix, labels)).score(matrix[:, :2])


def test_rows_that_no_split_tells_apart_score_as_each_does_alone():
    model, chance = load_model("triage"), np.random.default_rng(0)
    kinds = chance.choice(np.float32([np.nan, 0, 1, 30, 5000]), (40, len(model.card.features)))
    matrix = kinds[chance.integers(40, size=3000)]
    matrix[np.arange(3000), chance.integers(matrix.shape[1], size=3000)] = chance.integers(3, size=3000)
    assert 40 < len(model.detector.sub_models.scorer.alike(matrix)[1]) < 2900
    parts = zip(*map(model.score, np.split(matrix, 30)), strict=True)
    for together, apart in zip(model.score(matrix), parts, strict=True):
        assert np.array_equal(together, np.concatenate(apart))
