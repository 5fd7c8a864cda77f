import re

import numpy as np
import pytest
from sklearn.metrics import f1_score, r2_score

from xtriage.audit.drift import find_drift
from xtriage.audit.subject import Detector, Rows, Training
from xtriage.audit.surrogate import Explainer
from xtriage.audit.trustee import Settings, fidelity, imitate
from xtriage.model.card import Card

QUICK = Settings(runs=3, students=4, samples=600)
CARD = Card(name="made-up", features=["a", "b", "kind"], categories={"kind": ["w", "x", "y", "z"]})


def table(seed, rows=1500):
    rng = np.random.default_rng(seed)
    matrix = np.column_stack([rng.integers(20, size=(rows, 2)), rng.integers(4, size=rows)]).astype(np.float32)
    matrix[rng.random(rows) < 0.1, 1] = np.nan
    return matrix, rng


def explained(matrix, outputs, is_score=False, settings=QUICK):
    detector = Detector(CARD, "verdict", is_score, 0.5)
    return Explainer(detector, Rows("rows", matrix, outputs.astype(float), np.full(len(matrix), -1)), settings)


@pytest.mark.parametrize("seed", range(5))
def test_fidelity_is_scikit_learns(seed):
    first, second = np.random.default_rng(seed).random((2, 50))
    assert fidelity(first, second, True) == pytest.approx(r2_score(first, second))
    first, second = (first < seed / 4) * 1.0, (second < seed / 5) * 1.0
    assert fidelity(first, second, False) == pytest.approx(f1_score(first, second, average="macro"))


def test_a_known_rule_is_recovered_in_words():
    matrix, _ = table(0)
    tree = explained(matrix, (matrix[:, 0] > 11) & np.isin(matrix[:, 2], (0, 3))).surrogate(False)
    assert (tree.fidelity, tree.stability, tree.leaves, tree.recurring) == (1, 1, 3, {"a": 3, "kind": 3})
    (rule,) = (rule for rule in tree.rules if rule.outcome == "attack")
    assert sorted(rule.conditions) in (["a > 11", "kind is w, z"], ["a > 11", "kind is z, w"])


def meets(row, condition):
    """A condition, read as a person would."""
    name = re.search("kind|a|b", condition)[0]
    value = row[CARD.features.index(name)]
    if name == "kind":
        return (CARD.categories["kind"][int(value)] in condition.split(" is ")[1]) != ("is not" in condition)
    if np.isnan(value) or condition in ("b seen", "b not seen"):
        return np.isnan(value) == ("not seen" in condition)
    return eval(condition.removesuffix(" or not seen").replace("≤", "<="), {name: value})


@pytest.mark.parametrize("seed", range(4))
def test_the_fidelity_is_that_of_the_rules_shown_on_rows_held_out(seed):
    matrix, rng = table(seed)
    verdicts = np.nan_to_num(matrix[:, 1], nan=25) + matrix[:, 0] + 4 * matrix[:, 2] + rng.normal(0, 2, 1500) > 27
    settings = Settings(branches=4, runs=3, students=4, samples=600, seed=seed)
    tree = explained(matrix, verdicts, settings=settings).surrogate(True)
    held_out = imitate(matrix, verdicts * 1.0, False, [2], settings).held_out
    for shown in (tree, tree.full):
        said = []
        for row in matrix[held_out]:
            (rule,) = (rule for rule in shown.rules if all(meets(row, each) for each in rule.conditions))
            said.append(rule.outcome == "attack")
        assert shown.fidelity == pytest.approx(f1_score(verdicts[held_out], said, average="macro"))
    assert tree.leaves < tree.full.leaves and len(held_out) == 450


def test_noise_gets_no_credit_and_a_seed_repeats():
    rng = np.random.default_rng(0)
    matrix, verdicts = rng.random((1500, 3), np.float32), rng.random(1500) < 0.5
    matrix[:, 2] = 0
    first, again = (explained(matrix, verdicts).surrogate(False) for _ in range(2))
    assert first == again and max(first.fidelity, first.full.fidelity) < 0.58


@pytest.mark.parametrize("scale", [1e-4, 1e6])
def test_scores_of_any_scale_are_imitated(scale):
    matrix, _ = table(0)
    tree = explained(matrix, matrix[:, 0] ** 2 * scale, is_score=True).surrogate(False)
    assert tree.fidelity > 0.9 and list(tree.recurring) == ["a"]


def test_agreement_counts_the_features_that_shap_shares():
    matrix, _ = table(0)
    explainer = explained(matrix, (matrix[:, 0] > 11) & (matrix[:, 2] == 0))
    (branch,) = (
        each
        for each in explainer.agreement(lambda rows: np.tile([1, -2, 0], (len(rows), 1)))
        if each.outcome == "attack"
    )
    assert (sorted(branch.features), branch.shap_top, branch.shared) == (["a", "kind"], ["b", "a"], 1)


def test_drift_is_the_share_outside_the_training_range():
    detector, training, (matrix, _) = Detector(CARD, "verdict", False, 0.5), Training.of(table(0)[0]), table(1)
    assert find_drift(detector, training, matrix) == []
    matrix[:300, 0], matrix[300:450, 0], matrix[:150, 2] = 20, np.nan, 4
    drifted = {drift.feature: drift.outside for drift in find_drift(detector, training, matrix)}
    assert drifted == {"a": pytest.approx(0.3), "kind": pytest.approx(0.1)}
