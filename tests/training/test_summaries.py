from dataclasses import replace

import numpy as np
import pytest
from eli5.sklearn import PermutationImportance
from sklearn.tree import DecisionTreeClassifier

from tests.explain.examples import summarised
from tests.model.examples import boosted, labelled_rows, model_of
from xtriage.explain.distribution import training_distribution
from xtriage.explain.lime import lime_weights
from xtriage.explain.overview import Overview
from xtriage.model.store import load_model, save_model
from xtriage.training.summaries import attach_summaries, refresh_summaries


def test_permutation_importance_is_eli5s():
    _, matrix, labels = summarised(gaps=False)
    fitted = boosted(matrix, labels)
    theirs = PermutationImportance(fitted, n_iter=10, random_state=1).fit(matrix, labels)
    mean, deviation = Overview.of(summarised(gaps=False)[0]).permutation
    assert mean == pytest.approx(theirs.feature_importances_, abs=0.01)
    assert mean.max() > 0.1
    assert 0 < deviation.max() < 0.02


def test_the_distribution_is_that_of_the_training_rows():
    model, matrix, labels = summarised()
    known = training_distribution(model)
    assert known.missing == pytest.approx(np.isnan(matrix).mean(axis=0))
    assert known.benign_missing == pytest.approx(np.isnan(matrix[labels == 0]).mean(axis=0))
    assert known.quantiles[:, 25] == pytest.approx(np.nanquantile(matrix, 0.25, axis=0), abs=0.01)
    assert known.benign_quantiles[:, 90] == pytest.approx(np.nanquantile(matrix[labels == 0], 0.9, axis=0), abs=0.01)


def test_weights_say_how_much_a_row_counts():
    model, matrix, labels = summarised(gaps=False)
    weighted = attach_summaries(model, matrix, labels > 0, 0, weights=(matrix[:, 0] > 0).astype(np.float32))
    assert training_distribution(weighted).quantiles[0, 0] > 0


def test_awkward_columns_are_explained_like_any_other(tmp_path):
    matrix, _ = labelled_rows(3000, gaps=False)
    matrix[:, 0], matrix[:, 1] = 7, np.nan
    matrix[:, 2] = matrix[:, 2] > 1.5
    matrix[:, 4] = matrix[:, 4] > -1.5
    matrix[matrix[:, 5] > 1.5, 5] = np.inf
    matrix[matrix[:, 6] > 1.5, 6] = np.nan
    causes = {2: matrix[:, 2] == 1, 3: matrix[:, 3] == 2, 4: matrix[:, 4] == 0, 6: np.isnan(matrix[:, 6])}
    is_attack = np.any([*causes.values(), np.isinf(matrix[:, 5])], axis=0)
    model = model_of(DecisionTreeClassifier(random_state=0).fit(matrix.clip(max=9), is_attack))
    model.card.categories = {"d": ["w", "x", "y", "z"]}
    save_model(attach_summaries(model, matrix, is_attack, 0), tmp_path / "awkward.xtm")

    weights = lime_weights(load_model(tmp_path / "awkward.xtm"), matrix).weights
    assert not weights[:, :2].any()
    for feature, is_cause in causes.items():
        assert weights[is_cause, feature].min() > 0.4
    assert weights[np.isinf(matrix[:, 5]), 5].min() > 0.1


@pytest.mark.parametrize("rows", [2, 12])
def test_a_few_rows_and_a_model_that_learned_nothing(rows):
    matrix, labels = labelled_rows(rows, gaps=False)[0], np.arange(rows) % 2
    model = model_of(DecisionTreeClassifier(min_samples_split=99).fit(matrix, labels))
    model = attach_summaries(model, matrix, labels > 0, 0)
    assert not Overview.of(model).permutation.any()
    assert not lime_weights(model, matrix).weights.any()


def test_the_same_seed_gives_the_same_summaries():
    model, matrix, labels = summarised()
    again = attach_summaries(model, matrix, labels > 0, seed=0)
    assert all(array.tobytes() == again.arrays[name].tobytes() for name, array in model.arrays.items())


def test_a_changed_detector_is_explained_without_the_training_rows():
    model, matrix, _ = summarised()
    changed = replace(model, detector=model_of(boosted(matrix, matrix[:, 7] > 0)).detector)
    refreshed, retrained = (
        refresh_summaries(changed, matrix[:300], 0),
        attach_summaries(changed, matrix, matrix[:, 7] > 0, 0),
    )
    assert Overview.of(refreshed).ranking[0] == 7
    assert lime_weights(refreshed, matrix).weights.mean(axis=0) == pytest.approx(
        lime_weights(retrained, matrix).weights.mean(axis=0), abs=0.02
    )
    assert np.array_equal(training_distribution(refreshed).shares, training_distribution(model).shares)
