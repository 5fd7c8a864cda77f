import numpy as np
import pytest
import shap
import xgboost
from scipy.special import logit
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

from tests.model.examples import boosted, labelled_rows, model_of
from xtriage.explain.shap import distinct_rows, shap_values

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def contributions(fitted, matrix):
    return fitted.get_booster().predict(xgboost.DMatrix(matrix, nthread=1), pred_contribs=True)


@pytest.mark.parametrize("depth", [1, 2, 5, 6, 12])
def test_boosted_values_are_xgboosts(depth):
    matrix, labels = labelled_rows()
    fitted = boosted(matrix, labels, max_depth=depth)
    model = model_of(fitted)
    ours, theirs = shap_values(model, matrix), contributions(fitted, matrix)
    np.testing.assert_allclose(ours.values, theirs[:, :-1], atol=1e-5)
    np.testing.assert_allclose(ours.base, theirs[:, -1], atol=1e-5)
    np.testing.assert_allclose(ours.output, logit(model.probability(matrix)), atol=1e-9)


def test_a_multiclass_booster_explains_a_class_against_normal():
    matrix, labels = labelled_rows(classes=4)
    fitted = boosted(matrix, labels)
    theirs = contributions(fitted, matrix)[:, :, :-1]
    likeliest = fitted.predict_proba(matrix)[:, 1:].argmax(axis=1) + 1
    expected = theirs[np.arange(len(matrix)), likeliest] - theirs[:, 0]
    np.testing.assert_allclose(shap_values(model_of(fitted), matrix).values, expected, atol=1e-5)
    np.testing.assert_allclose(shap_values(model_of(fitted), matrix, 1).values, theirs[:, 2] - theirs[:, 0], atol=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_deep_forests_values_are_shaps(classes):
    matrix, labels = labelled_rows(3000, classes)
    fitted = RandomForestClassifier(4, random_state=0).fit(matrix, labels)
    model = model_of(fitted)
    assert model.detector.depth > 18
    ours = shap_values(model, matrix[:60])
    np.testing.assert_allclose(ours.values, -shap.TreeExplainer(fitted).shap_values(matrix[:60])[:, :, 0], atol=1e-5)
    np.testing.assert_allclose(ours.output, model.probability(matrix[:60]), atol=1e-9)


def test_linear_values_are_shaps():
    matrix, labels = labelled_rows(gaps=False)
    fitted = LogisticRegression().fit(matrix, labels)
    ours = shap_values(model_of(fitted, background=matrix[:50]), matrix)
    np.testing.assert_allclose(ours.values, shap.LinearExplainer(fitted, matrix[:50]).shap_values(matrix), atol=1e-5)


def test_an_mlps_sampled_values_are_near_the_exact_ones():
    matrix, labels = labelled_rows(gaps=False)
    fitted = MLPClassifier((16,), max_iter=80, learning_rate_init=0.01, random_state=0).fit(matrix, labels)
    background, rows = matrix[:32], matrix[100:110]
    subsets = (np.arange(256)[:, None] >> np.arange(8)) & 1 == 1
    sizes = subsets.sum(axis=1)
    weight = 1 / (8 * np.array([1, 7, 21, 35, 35, 21, 7, 1]))
    exact = np.zeros(rows.shape)
    for position, row in enumerate(rows):
        mixed = np.where(subsets[:, None], row, background).reshape(-1, 8).astype(float)
        worth = logit(fitted.predict_proba(mixed)[:, 1]).reshape(256, -1).mean(axis=1)
        for feature in range(8):
            without = np.flatnonzero(~subsets[:, feature])
            exact[position, feature] = weight[sizes[without]] @ (worth[without + (1 << feature)] - worth[without])
    ours = shap_values(model_of(fitted, background=background), rows).values
    assert np.abs(ours - exact).mean() < 0.1 * np.abs(exact).mean()


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "estimator",
    [
        xgboost.XGBClassifier(n_estimators=6, max_depth=3, n_jobs=1),
        DecisionTreeClassifier(max_depth=4),
        DecisionTreeClassifier(min_samples_split=10_000),
        LogisticRegression(),
        MLPClassifier((8, 4), max_iter=10, random_state=0),
    ],
    ids=["boosted", "tree", "one leaf", "linear", "mlp"],
)
def test_values_add_up_and_do_not_depend_on_the_batch(estimator, classes):
    model = model_of(estimator.fit(*labelled_rows(classes=classes, gaps=False)))
    matrix = labelled_rows(500)[0]
    matrix[7, 0] = np.inf
    together = shap_values(model, matrix)
    np.testing.assert_allclose(together.base + together.values.sum(axis=1), together.output, atol=1e-5)
    for row in (0, 7, 499):
        assert shap_values(model, matrix[row : row + 1]).values[0].tolist() == together.values[row].tolist()
    assert shap_values(model, matrix[:0]).values.shape == (0, 8)


def test_rows_between_the_same_thresholds_are_one_group():
    fitted = DecisionTreeClassifier().fit(np.array([[0.0] * 8, [1.0] + [0.0] * 7]), [0, 1])
    matrix = np.random.default_rng(0).random((6, 8), np.float32)
    matrix[:, 0] = [0.1, 0.9, 0.5, np.nan, 7, np.nan]
    examples, kind = distinct_rows(model_of(fitted), matrix)
    assert examples[kind].tolist() == [0, 1, 0, 3, 1, 3]
