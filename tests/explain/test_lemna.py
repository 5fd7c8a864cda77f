import numpy as np
import pytest
from scipy.optimize import minimize

from tests.explain.examples import anomaly_model, window_tree
from xtriage.explain.donors import typical_values
from xtriage.explain.lemna import PENALTY, fit_mixture, fused_regression, lemna, ordered_pairs
from xtriage.flows.features.afterimage import NAMES
from xtriage.model.store import load_model

NO_PAIRS = np.empty((0, 2), np.intp)


def test_the_fused_regression_solves_its_quadratic_programme():
    random, strength = np.random.default_rng(0), 4
    kept = random.integers(0, 2, (200, 5)).astype(float)
    outputs, pairs = kept @ [1, 1.05, 1, 3, 0] + random.normal(0, 0.3, 200), np.array([[0, 1], [1, 2], [2, 3]])

    def loss(x):
        return (np.square(outputs - kept @ x[:5]).sum() + PENALTY * x[:5] @ x[:5]) / 2 + strength * x[5:].sum()

    bounds = [{"type": "ineq", "fun": lambda x, sign=sign: x[5:] - sign * np.diff(x[:4])} for sign in (1, -1)]
    theirs = minimize(loss, np.zeros(8), constraints=bounds, tol=1e-10).x[:5]
    ours = fused_regression(kept, outputs, pairs, strength, steps=200)
    assert ours == pytest.approx(theirs, abs=1e-3)
    assert ours[0] == pytest.approx(ours[1], abs=1e-4)


def test_a_mixture_finds_two_regressions_that_one_would_blur():
    random, planted = np.random.default_rng(0), np.array([[4, 0, 1, 0], [0, -3, 0, 2]])
    kept, which = random.integers(0, 2, (2000, 4)).astype(float), random.random(2000) < 0.3
    outputs = (kept * planted[which.astype(int)]).sum(axis=1) + random.normal(0, 0.1, 2000)
    mixture = fit_mixture(kept, outputs, NO_PAIRS, components=2)
    order = np.argsort(-mixture.shares)
    assert mixture.coefficients[order] == pytest.approx(planted, abs=0.1)
    assert mixture.shares[order] == pytest.approx([0.7, 0.3], abs=0.03)


def test_only_the_half_lives_of_one_statistic_are_neighbours():
    pairs = [(NAMES[one], NAMES[other]) for one, other in ordered_pairs(NAMES)]
    assert len(pairs) == 20 * 4
    assert ("HH_1_mean", "HH_0.1_mean") in pairs
    assert not len(ordered_pairs(["sttl", "f_5_x", "f_3_x"]))


def test_it_names_the_features_that_a_tree_needs_together():
    model, _, _ = window_tree()
    row = np.array([1, 2, 1, 0, 2, 2, 2, 2], np.float32)
    found = lemna(model, row)
    assert found.weights.argmax() == 0
    assert found.weights[0] > 0.3
    assert not found.weights[3:].any()
    assert np.array_equal(found.weights, lemna(model, row).weights)


def test_on_an_anomaly_detector_it_recovers_the_score():
    slopes = np.zeros(len(NAMES))
    slopes[[0, 3, 6, 9, 12]], slopes[50] = 1, 2
    found = lemna(anomaly_model(slopes, NAMES), np.full(len(NAMES), 1.5, np.float32))
    assert found.weights == pytest.approx(1.5 * slopes, abs=0.15)
    assert found.fidelity > 0.99


def test_a_flow_that_is_typical_in_everything_has_no_weights():
    assert not lemna(anomaly_model(np.ones(8)), np.zeros(8, np.float32)).weights.any()


@pytest.mark.parametrize("of_attacks", [False, True])
@pytest.mark.parametrize("name", ["unsw-dt", "unsw-mlp", "cic-rf"])
def test_the_typical_row_gets_the_verdict_that_it_stands_for(name, of_attacks):
    model = load_model(name)
    normal_flow = typical_values(model) if of_attacks else None
    assert model.score(typical_values(model, normal_flow)[None]).attack[0] == of_attacks
