import numpy as np
import pytest

from tests.model.examples import FEATURES, labelled_rows
from xtriage.model.card import Card
from xtriage.training.algorithms import ALGORITHMS, fit_estimator, library_model
from xtriage.training.scaling import fit_scaling


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", ALGORITHMS)
def test_a_stored_estimator_scores_unscaled_rows_as_the_library_scores_its_inputs(name, classes):
    matrix, labels = labelled_rows(300, classes, gaps=False)
    matrix[:, 4] = np.exp(matrix[:, 4] * 3)
    scaling = fit_scaling(Card(name="", features=FEATURES, categories={"d": list("wxyz")}), matrix)
    parameters = {"mlp": {"max_iter": 15}, "forest": {"n_estimators": 5}, "xgboost": {"n_estimators": 5}}.get(name, {})
    ours = fit_estimator(name, parameters, matrix, labels, None, scaling, 3, 1).probabilities(matrix)

    inputs = matrix
    if ALGORITHMS[name].scaled:
        numbers = matrix.astype(float)
        numbers[:, 4] = np.log1p(numbers[:, 4])
        numbers = (numbers - numbers.mean(axis=0)) / numbers.std(axis=0)
        flags = np.eye(5)[matrix[:, 3].astype(int)]
        inputs = np.hstack([numbers[:, :3], flags - flags.mean(axis=0), numbers[:, 4:]])
    theirs = library_model(name, parameters, 3).fit(inputs.astype(np.float32) if name == "mlp" else inputs, labels)
    if name == "svm":
        assert ours.argmax(axis=1).tolist() == theirs.predict(inputs).tolist()
    else:
        np.testing.assert_allclose(ours, theirs.predict_proba(inputs), atol=1e-4)
