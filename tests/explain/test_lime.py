from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lime.lime_tabular import LimeTabularExplainer

from tests.explain.examples import summarised
from xtriage.errors import InputError
from xtriage.explain.lime import lime_weights


@pytest.mark.parametrize(("classes", "family"), [(2, None), (3, None), (3, 1)])
def test_weights_are_the_long_run_average_of_lime(classes, family):
    model, matrix, _ = summarised(classes, gaps=False)
    explainer = LimeTabularExplainer(matrix, feature_selection="none", random_state=0)

    def predict(rows):
        chances = model.detector.probabilities(rows.astype(np.float32))
        explained = 1 - chances[:, 0] if family is None else chances[:, family + 1]
        return np.column_stack([1 - explained, explained])

    ours = lime_weights(model, matrix[:2], family)
    for row in range(2):
        runs = [explainer.explain_instance(matrix[row], predict) for _ in range(16)]
        weights = np.array([[weight for _, weight in sorted(run.local_exp[1])] for run in runs])
        average = weights.mean(axis=0)
        assert np.abs(average).max() > 0.03
        assert ours.weights[row] == pytest.approx(average, abs=0.01)
        assert np.abs(ours.weights[row] - average).mean() < np.abs(weights - average).mean()
        assert ours.fidelity[row] == pytest.approx(np.mean([run.score for run in runs]), abs=0.02)
        assert ours.intercept[row] == pytest.approx(np.mean([run.intercept[1] for run in runs]), abs=0.01)


@given(st.lists(st.integers(0, 3999), min_size=1, max_size=30))
def test_a_row_gets_the_same_answer_in_any_batch(rows):
    model, matrix, _ = summarised()
    whole = lime_weights(model, np.asfortranarray(matrix[: max(rows) + 1]))
    for together, apart in zip(whole, lime_weights(model, matrix[rows]), strict=True):
        assert np.array_equal(together[rows], apart)


def test_values_that_training_never_saw_are_explained():
    model, _, _ = summarised(gaps=False)
    lime = lime_weights(model, np.array([[np.nan] * 8, [np.inf] * 8, [-3e38] * 8], np.float32))
    assert all(np.isfinite(part).all() for part in lime)


def test_missing_or_damaged_summaries_are_named():
    model, matrix, _ = summarised()
    with pytest.raises(InputError, match="train it again"):
        lime_weights(replace(model, arrays={}), matrix)
    for name in (name for name in model.arrays if name.startswith("lime/")):
        for damaged in (model.arrays[name][..., :-1], np.array(1.0)):
            with pytest.raises(InputError, match="damaged"):
                lime_weights(replace(model, arrays=model.arrays | {name: damaged}), matrix)
