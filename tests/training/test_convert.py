import numpy as np
import pytest
import xgboost
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from tests.model.examples import boosted, labelled_rows
from xtriage.errors import InputError
from xtriage.training.convert import from_sklearn, from_xgboost


@pytest.mark.parametrize(("classes", "depth"), [(2, 5), (2, 14), (4, 4)])
def test_boosted_trees_score_as_xgboost_does(classes, depth):
    matrix, labels = labelled_rows(9000, classes)
    fitted = boosted(matrix[:5000], labels[:5000], max_depth=depth, min_child_weight=0)
    trees = from_sklearn(fitted)
    trees.check(matrix.shape[1])
    np.testing.assert_allclose(trees.probabilities(matrix), fitted.predict_proba(matrix), atol=2e-6)


def test_calibration_is_folded_into_the_leaves():
    matrix, labels = labelled_rows()
    fitted = boosted(matrix, labels)
    raw = from_xgboost(fitted.get_booster(), 0.7, -1.5).raw(matrix)[:, 0]
    np.testing.assert_allclose(raw, 0.7 * fitted.predict(matrix, output_margin=True) - 1.5, atol=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "estimator", [DecisionTreeClassifier(random_state=0), RandomForestClassifier(6, random_state=0)], ids=type
)
def test_deep_trees_score_as_scikit_learn_does(estimator, classes):
    matrix, labels = labelled_rows(6000, classes)
    estimator.fit(matrix[:4000], labels[:4000])
    trees = from_sklearn(estimator)
    trees.check(matrix.shape[1])
    assert np.diff(trees.roots, append=len(trees.feature)).min() > 256
    np.testing.assert_allclose(trees.probabilities(matrix), estimator.predict_proba(matrix), atol=1e-12)


def test_a_feature_with_more_thresholds_than_a_byte_counts():
    random = np.random.default_rng(0)
    matrix = random.normal(size=(3000, 1)).astype(np.float32)
    forest = RandomForestClassifier(12, random_state=0).fit(matrix, random.integers(0, 2, 3000))
    np.testing.assert_allclose(from_sklearn(forest).probabilities(matrix), forest.predict_proba(matrix), atol=1e-12)


@given(st.lists(st.floats(-(2.0**100), 2.0**100, width=32), min_size=2, max_size=12, unique=True))
def test_values_at_and_beside_a_threshold_go_the_librarys_way(numbers):
    matrix = np.array(sorted(numbers), np.float32)[:, None]
    targets = np.arange(len(matrix)) % 2
    tree = DecisionTreeRegressor().fit(matrix, targets)
    booster = boosted(matrix, targets, n_estimators=2, min_child_weight=0)
    exact = np.vstack([matrix, tree.tree_.threshold.astype(np.float32)[:, None]])
    probes = np.vstack([exact, np.nextafter(exact, np.float32(np.inf)), np.nextafter(exact, np.float32(-np.inf))])
    assert from_sklearn(tree).raw(probes)[:, 0].tolist() == tree.predict(probes).tolist()
    np.testing.assert_allclose(from_sklearn(booster).probabilities(probes), booster.predict_proba(probes), atol=1e-6)


def test_gain_and_path_are_scikit_learns():
    matrix, labels = labelled_rows()
    fitted = DecisionTreeClassifier(max_depth=5, random_state=0).fit(matrix, labels)
    trees = from_sklearn(fitted)
    np.testing.assert_allclose(trees.gain_shares(matrix.shape[1]), fitted.feature_importances_, atol=1e-6)
    for row in matrix[:20]:
        theirs = fitted.tree_.feature[fitted.decision_path(row[None]).indices]
        assert trees.feature[trees.path(row)][:-1].tolist() == theirs[:-1].tolist()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("classes", [2, 3])
def test_networks_score_as_scikit_learn_does(classes):
    matrix, labels = labelled_rows(classes=classes, gaps=False)
    for fitted in (LogisticRegression(), MLPClassifier((8, 5), max_iter=20, random_state=0)):
        network = from_sklearn(fitted.fit(matrix, labels))
        network.check(matrix.shape[1])
        np.testing.assert_allclose(network.probabilities(matrix), fitted.predict_proba(matrix), atol=1e-5)
    svm = LinearSVC().fit(matrix, labels)
    margins = svm.decision_function(matrix).reshape(len(matrix), -1)
    np.testing.assert_allclose(from_sklearn(svm, scale=2).raw(matrix), 2 * margins, atol=1e-5)


def test_other_kinds_of_model_are_refused_by_name():
    matrix, labels = labelled_rows(gaps=False)
    with pytest.raises(InputError, match="GaussianNB"):
        from_sklearn(GaussianNB().fit(matrix, labels))
    with pytest.raises(InputError, match="gblinear"):
        from_sklearn(xgboost.XGBClassifier(booster="gblinear", n_estimators=2, n_jobs=1).fit(matrix, labels))
