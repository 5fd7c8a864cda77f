"""Fitting the detector's sub-models and the family classifier."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import xgboost

from xtriage.cores import CORES
from xtriage.families import FAMILIES
from xtriage.flows.features.catalogue import feature_named
from xtriage.model.trees import Trees
from xtriage.training.convert import from_xgboost
from xtriage.training.corpus import Entry
from xtriage.training.recording import BENIGN
from xtriage.training.triage.ensemble import in_scope
from xtriage.training.triage.examples import FEATURES, Examples
from xtriage.training.triage.noise import STEPS, mixed, noisy, toned_down, without
from xtriage.training.triage.sub_model import RequiredFeature, SubModel
from xtriage.training.triage.sub_models import FAMILY_CLASSIFIER_FEATURES, SUB_MODELS

COMMON = {"max_bin": 128, "nthread": 1}
SUB_MODEL = {
    "objective": "binary:logistic",
    "max_depth": 4,
    "eta": 0.3,
    "subsample": 0.8,
    "colsample_bynode": 0.7,
    "lambda": 3,
}
QUIET_SUB_MODEL = SUB_MODEL | {"max_depth": 3, "eta": 0.2, "colsample_bynode": 0.4}
FAMILY_CLASSIFIER = {
    "objective": "multi:softprob",
    "num_class": len(FAMILIES),
    "max_depth": 6,
    "eta": 0.3,
    "colsample_bynode": 0.5,
    "min_child_weight": 5,
}
FAMILY_CLASSIFIER_ROUNDS = 16

BENIGN_TO_ATTACK = 100
"""The weight of all benign rows, for each unit of a sub-model's attack rows."""
ATTACKS_MIXED, BENIGN_MIXED = 0.15, 0.05
QUIET_WEIGHT = 300
"""Of all a quiet sub-model's attack rows. It is low against the penalty on leaves, as such attacks are few."""
QUIET_LAB_WEIGHT = 0.15
"""We wrote the lab's payloads, so they count for less than real ones."""
LAB_BENIGN_WEIGHT = 0.3
"""The lab's benign traffic is made to look like attacks, far more often than real traffic does."""
HEAVIEST_BENIGN_ROW = 0.25
"""Or the one benign flow in an attack's capture would weigh as much as a whole benign network."""
EASY_ROWS_KEPT = 0.1
"""Of the benign rows that show nothing of a sub-model's kind; those kept weigh for the rest."""


class Side(NamedTuple):
    """The rows of one class, in a sub-model's own columns."""

    rows: np.ndarray
    weights: np.ndarray


class Trainer:
    """Fits on the examples of all captures but those left out."""

    def __init__(self, examples: Examples, entries: Sequence[Entry], seed: int) -> None:
        rng = np.random.default_rng(seed)
        examples.matrix = np.asfortranarray(examples.matrix)
        self.examples, self.seed = examples, seed
        self.weights = _weights(examples, entries)
        self._attack_weight = self.weights[examples.label == BENIGN].sum() / BENIGN_TO_ATTACK
        self._lab_discount = np.array([QUIET_LAB_WEIGHT if entry.is_lab else 1 for entry in entries])[examples.capture]
        self._noisy = noisy(examples.matrix, rng)
        self._is_kept = rng.random(len(examples.label)) < EASY_ROWS_KEPT

    def sub_models(self, left_out: np.ndarray) -> dict[SubModel, Trees]:
        rows = self.rows_without(left_out)
        with ThreadPoolExecutor(CORES) as pool:
            fitted = pool.map(lambda sub_model: self._sub_model(sub_model, rows), SUB_MODELS)
        return {sub_model: trees for sub_model, trees in zip(SUB_MODELS, fitted, strict=True) if trees}

    def margins(self, sub_model: SubModel, trees: Trees, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those of the rows that are in its scope, and its margin for each."""
        rows = np.flatnonzero(rows & in_scope(sub_model, self.examples.matrix))
        return rows, trees.raw(_columns(self.examples.matrix, sub_model, rows))[:, 0]

    def family_classifier(self, left_out: np.ndarray) -> Trees:
        """A family weighs as many as its public captures, so that a rare one is not named too readily."""
        examples = self.examples
        rows = np.flatnonzero(self.rows_without(left_out) & (examples.label >= 0))
        labels, is_public = examples.label[rows], self._lab_discount[rows] == 1
        captures = [len(np.unique(examples.capture[rows[is_public & (labels == at)]])) for at in range(len(FAMILIES))]
        weights = self.weights[rows] * self._lab_discount[rows]
        weights *= np.maximum(captures, 1)[labels] / np.bincount(labels, weights)[labels]
        matrix = np.where(np.isin(FEATURES, FAMILY_CLASSIFIER_FEATURES), self._noisy[rows], 0)
        return self._boost(FAMILY_CLASSIFIER, FAMILY_CLASSIFIER_ROUNDS, matrix, labels, _scaled(weights, len(rows)))

    def _sub_model(self, sub_model: SubModel, rows: np.ndarray) -> Trees | None:
        """None if no capture shows its kind."""
        label, matrix, required = self.examples.label, self.examples.matrix, sub_model.required_features
        rows = rows & in_scope(sub_model, matrix)
        is_near = _shows(matrix, required[0], 1 / 3) if required else rows
        # Noise must not teach a loud sub-model that less will do.
        shown = [
            _shows(each, one)
            for each in ([matrix] if sub_model.is_quiet else [matrix, self._noisy])
            for one in required
        ]
        attacks = np.flatnonzero(
            np.all([rows, np.isin(label, list(map(FAMILIES.index, sub_model.taught))), *shown], axis=0)
        )
        benign = np.flatnonzero(rows & (label == BENIGN) & (is_near | self._is_kept))
        if not (len(attacks) and len(benign)):
            return None
        weights = self.weights * (self._lab_discount if sub_model.is_quiet else 1)
        sides = (
            Side(_columns(self._noisy, sub_model, attacks), weights[attacks]),
            Side(
                _columns(self._noisy, sub_model, benign), weights[benign] / np.where(is_near[benign], 1, EASY_ROWS_KEPT)
            ),
        )
        rng = np.random.default_rng(self.seed)
        return (self._quiet if sub_model.is_quiet else self._loud)(sub_model, *sides, rng)

    def _loud(self, sub_model: SubModel, attacks: Side, benign: Side, rng: np.random.Generator) -> Trees:
        rows = attacks.rows
        for required in sub_model.required_features:
            rows = toned_down(required, rows, list(sub_model.directions), rng)
        # A required feature that the input lacks is not shown, whether or not any example lacks it.
        needed = {name for required in sub_model.required_features for name in required}
        signs = np.array([direction * (name in needed) for name, direction in sub_model.directions.items()])
        unshown = np.select([signs > 0, signs < 0], [0, STEPS[-1]], np.nan).astype(np.float32)
        sides = Side(rows, _scaled(attacks.weights, self._attack_weight)), benign
        filled = (Side(np.where(np.isnan(side.rows), unshown, side.rows), side.weights) for side in sides)
        return _missing_as_no_evidence(self._fit(sub_model, SUB_MODEL, next(filled), next(filled), rng), signs)

    def _quiet(self, sub_model: SubModel, attacks: Side, benign: Side, rng: np.random.Generator) -> Trees:
        # What an attack must show is not mixed away, unless it is any of several signs.
        kept = {name for required in sub_model.required_features if len(required) < 3 for name in required}
        groups = np.array(["" if name in kept else feature_named(name).group for name in sub_model.directions])
        is_sign = np.array([direction > 0 for direction in sub_model.directions.values()])

        def prepared(own: Side, other: Side, rate: float, weight: float) -> Side:
            rows = mixed(own.rows, groups, rate, *other, rng)
            rows[np.isnan(rows) & is_sign] = 0  # what was not seen is no evidence
            return Side(rows, _scaled(own.weights, weight))

        sides = (
            prepared(attacks, benign, ATTACKS_MIXED, QUIET_WEIGHT),
            prepared(benign, attacks, BENIGN_MIXED, QUIET_WEIGHT * sub_model.benign_weight),
        )
        return _missing_as_no_evidence(self._fit(sub_model, QUIET_SUB_MODEL, *sides, rng), is_sign.astype(int))

    def _fit(
        self, sub_model: SubModel, settings: dict[str, Any], attacks: Side, benign: Side, rng: np.random.Generator
    ) -> Trees:
        lacking = [
            Side(without(each, attacks.rows, list(sub_model.directions), rng), attacks.weights * _absence_weight(each))
            for each in sub_model.required_features
        ]
        matrix, weights = map(np.concatenate, zip(attacks, *lacking, benign, strict=True))
        settings = settings | {"monotone_constraints": tuple(sub_model.directions.values())}
        return self._boost(settings, sub_model.trees, matrix, np.arange(len(matrix)) < len(attacks.rows), weights)

    def _boost(
        self, settings: dict[str, Any], rounds: int, matrix: np.ndarray, labels: np.ndarray, weights: np.ndarray
    ) -> Trees:
        data = xgboost.QuantileDMatrix(matrix, labels, weight=weights, max_bin=COMMON["max_bin"], nthread=1)
        return from_xgboost(xgboost.train(settings | COMMON | {"seed": self.seed}, data, rounds))

    def rows_without(self, left_out: np.ndarray) -> np.ndarray:
        return ~(left_out[self.examples.capture] | left_out[self.examples.background])


def _missing_as_no_evidence(trees: Trees, signs: np.ndarray) -> Trees:
    """A missing value takes the branch that lowers the score, for each feature whose sign is not 0."""
    sign = np.append(signs, 0)[trees.feature]
    return replace(trees, missing_left=np.where(sign == 0, trees.missing_left, sign > 0))


def _shows(matrix: np.ndarray, required: RequiredFeature, share: float = 1) -> np.ndarray:
    reached = [matrix[:, FEATURES.index(name)] * np.sign(least) >= least * share for name, least in required.items()]
    return np.any(reached, axis=0)


def _columns(matrix: np.ndarray, sub_model: SubModel, rows: np.ndarray) -> np.ndarray:
    return np.array([matrix[:, FEATURES.index(name)][rows] for name in sub_model.directions]).T


def _scaled(weights: np.ndarray, total: float) -> np.ndarray:
    return weights * (total / weights.sum())


def _absence_weight(required: RequiredFeature) -> float:
    """Nearly all traffic shows a required feature that is an absence, so examples without it are made rare too."""
    return 1 if max(required.values()) > 0 else 0.1


def _weights(examples: Examples, entries: Sequence[Entry]) -> np.ndarray:
    """Each variant counts about the same, a source less for each capture that it adds, and every family equally."""
    _, source, captures = np.unique([entry.group for entry in entries], return_inverse=True, return_counts=True)
    is_lab, is_attack = np.array([entry.is_lab for entry in entries])[examples.capture], examples.label >= 0
    weights = np.where(
        is_lab, np.where(is_attack, 1, LAB_BENIGN_WEIGHT), 1 / np.sqrt(captures[source[examples.capture]])
    )
    weights *= np.where(is_attack, examples.share, np.minimum(np.sqrt(examples.share), HEAVIEST_BENIGN_ROW))
    weights[is_attack] /= np.bincount(examples.label[is_attack], weights[is_attack])[examples.label[is_attack]]
    weights[is_attack] *= weights[~is_attack].sum() / weights[is_attack].sum() / 3
    return weights / weights.mean()
