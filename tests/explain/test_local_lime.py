from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lime.lime_base import LimeBase
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score

from tests.explain.examples import anomaly_model, network, summarised, window_tree
from xtriage.errors import InputError
from xtriage.explain.asking import answered
from xtriage.explain.donors import donor_values, even_levels
from xtriage.explain.local_fits import lime_part
from xtriage.explain.local_lime import LocalLime
from xtriage.explain.neighbours import PENALTY, FirstLayer, Neighbours, as_rows
from xtriage.explain.scale import Scale
from xtriage.model.store import load_model

MODELS = {"boosted": summarised, "classes": lambda: summarised(3), "tree": window_tree, "network": network}


def log_odds(model, rows):
    scores = model.probability(rows)
    return scores if model.detector.link == "identity" else np.log(scores / (1 - scores))


@pytest.mark.parametrize("kind", MODELS)
def test_given_the_same_neighbours_the_lime_package_fits_the_same(kind, monkeypatch):
    model, matrix, _ = MODELS[kind]()
    lime, ridge, asked = LocalLime(model), Neighbours.ridge, []
    monkeypatch.setattr(
        Neighbours, "ridge", lambda self, steps, outputs: asked.append(steps) or ridge(self, steps, outputs)
    )
    for row in matrix[model.score(matrix).attack][:4]:
        (fit,), none_fixed = lime.fits(row[None]), np.zeros(len(row), bool)
        neighbours = lime.neighbours(False, lime.uses)
        rows, own = neighbours.of(row, none_fixed), lime.sweep.cells.locate(row[None])[0]
        located = lime.sweep.cells.locate(rows)
        steps, _ = lime.steps(
            *answered([lime.sweep.curves(row, partial(lime.sweep.rows, row), own, none_fixed)], Scale(model)),
            lime.shares(False),
            Scale(model).threshold,
        )
        swept, regressors = steps[located].sum(axis=1), asked[-1][located]
        labels = (log_odds(model, rows) - swept)[:, None]
        intercept, slopes, _, _ = LimeBase(lambda weights: weights).explain_instance_with_data(
            regressors, labels, neighbours.weights, 0, len(row), "none", Ridge(PENALTY)
        )
        theirs = intercept + swept + regressors @ [slope for _, slope in sorted(slopes)]
        assert np.ptp(theirs) > 0.1
        assert fit.prediction + fit.heights[located].sum(axis=1) == pytest.approx(theirs, abs=1e-6)


@pytest.mark.parametrize("kind", MODELS)
def test_the_stated_steps_follow_the_model_on_neighbours_from_real_flows(kind):
    model, matrix, _ = MODELS[kind]()
    is_flagged, random, fidelities = model.score(matrix).attack, np.random.default_rng(3), []
    for row in matrix[is_flagged][:9]:
        part = lime_part(model, row)
        donors = random.choice(matrix[~is_flagged], 1000)
        rows = np.where(random.random(donors.shape) < min(LocalLime(model).replaced / 8, 0.5), donors, row)
        fitted = np.full(len(rows), part.intercept + sum(each.weight for each in part.weights))
        for each in part.weights:
            values = rows[:, model.card.features.index(each.feature)]
            for step in each.elsewhere:
                low, high = -np.inf if step.low is None else step.low, np.inf if step.high is None else step.high
                is_here = np.isnan(values) if step.interval == "not seen" else (values > low) & (values <= high)
                fitted += step.change * is_here
        fidelities.append((r2_score(log_odds(model, rows), fitted), part.fidelity))
    measured, stated = np.median(fidelities, axis=0)
    assert measured > 0.6
    assert stated == pytest.approx(measured, abs=0.1)


def test_intervals_end_at_the_trees_own_splits():
    model, matrix, is_attack = window_tree()
    part = lime_part(model, matrix[is_attack][0])
    a, c, *others = sorted(part.weights, key=lambda each: -each.effect)
    assert (a.feature, c.feature, c.high) == ("a", "c", None)
    assert (a.low, a.high, c.low) == pytest.approx((0.5, 1.5, -0.5), abs=0.01)
    assert a.effect / a.weight == pytest.approx(1 - np.mean(abs(matrix[~is_attack, 0] - 1) < 0.5), abs=0.02)
    assert not any(each.weight for each in others)
    assert (part.fit, part.compared_with) == ("good", "normal")


def test_a_normal_flow_is_compared_with_attacks():
    model, _, _ = window_tree()
    part = lime_part(model, np.array([-1, 0, 1, 0, 0, 0, 0, 0], np.float32))
    (a,) = part.by_effect()
    assert (a.feature, a.low, part.compared_with) == ("a", None, "attack")
    assert (a.high, a.weight, part.prediction) == pytest.approx((0.5, -1, 0), abs=0.05)


@pytest.mark.parametrize("of_attacks", [False, True])
def test_donors_are_distributed_as_the_training_rows(of_attacks):
    model, matrix, is_attack = window_tree()
    donors = donor_values(model, even_levels(500), of_attacks)
    levels = [0.2, 0.5, 0.8]
    assert np.quantile(donors, levels, axis=1) == pytest.approx(
        np.quantile(matrix[is_attack == of_attacks], levels, axis=0), abs=0.2
    )


@settings(max_examples=10, deadline=None)
@given(st.sampled_from(list(MODELS)), st.lists(st.integers(0, 11), min_size=1, max_size=4))
def test_a_row_gets_the_same_answer_in_any_batch(kind, rows):
    model, matrix, _ = MODELS[kind]()
    whole = list(LocalLime(model).fits(np.asfortranarray(matrix[:12])))
    for row, alone in zip(rows, LocalLime(model).fits(matrix[rows]), strict=True):
        assert all(np.array_equal(one, other) for one, other in zip(whole[row], alone, strict=True))


@pytest.mark.parametrize("value", [np.nan, np.inf, -3e38, 0])
@pytest.mark.parametrize("name", ["triage", "unsw-mlp", "unsw-dt"])
def test_values_that_training_never_saw_are_explained(name, value):
    model = load_model(name)
    row = np.where(np.isin(model.card.features, list(model.card.categories)), 0, value).astype(np.float32)
    part = lime_part(model, row)
    assert np.isfinite([part.fidelity, part.prediction, *(each.weight for each in part.weights)]).all()


def test_an_anomaly_detector_is_explained_against_its_baseline():
    model, row = anomaly_model([3, -2, 0, 0, 1, 0, 0, 0]), np.array([4, -2, 9, 0, 0, 0, 0, 0], np.float32)
    part = lime_part(model, row)
    assert {each.feature: each.effect for each in part.weights[:2]} == pytest.approx({"a": 12, "b": 4}, abs=0.3)
    assert (part.fit, part.compared_with) == ("good", "baseline")
    with pytest.raises(InputError, match="training rows"):
        lime_part(model, row, "classic")


@pytest.mark.parametrize("of_attacks", [False, True])
def test_a_networks_copies_score_as_the_rows_that_they_stand_for(of_attacks):
    model, random = load_model("unsw-mlp"), np.random.default_rng(0)
    lime = LocalLime(model)
    first, neighbours = FirstLayer(model.detector, lime.sweep), lime.neighbours(of_attacks, lime.uses)
    for row in random.permuted(donor_values(model, even_levels(3), True), axis=1).T:
        row[random.random(len(row)) < 0.1] = np.nan
        is_fixed, cells = np.isnan(row) & of_attacks, np.arange(len(lime.sweep.cells))
        sums, rows = first.copies(neighbours, row, is_fixed), as_rows(lime.sweep, neighbours, row, is_fixed)
        sums, rows = (np.vstack([each.itself, each.swept(cells), each.neighbours]) for each in (sums, rows))
        assert first.log_odds(sums) == pytest.approx(model.detector.raw(rows)[:, 0], abs=1e-8)
