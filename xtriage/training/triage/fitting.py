"""Fitting the detector's experts and the namer."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import xgboost

from xtriage.cores import CORES
from xtriage.model.panel import Panel
from xtriage.model.trees import Trees
from xtriage.training.convert import from_xgboost
from xtriage.training.corpus import Entry
from xtriage.training.recording import BENIGN
from xtriage.training.triage.blurring import blurred, without
from xtriage.training.triage.examples import FEATURES, Examples
from xtriage.training.triage.experts import EXPERTS, NAMER_FEATURES, Expert, Sign
from xtriage.training.triage.panel import in_scope, panel_of
from xtriage.triage.attacks import FAMILIES

COMMON = {"max_bin": 128, "nthread": 1}
EXPERT = {
    "objective": "binary:logistic",
    "max_depth": 4,
    "eta": 0.3,
    "subsample": 0.8,
    "colsample_bynode": 0.7,
    "lambda": 3,
}
NAMER = {
    "objective": "multi:softprob",
    "num_class": len(FAMILIES),
    "max_depth": 6,
    "eta": 0.3,
    "colsample_bynode": 0.5,
    "min_child_weight": 5,
}
EXPERT_TREES, NAMER_ROUNDS = 30, 24

BENIGN_TO_ATTACK = 100
"""The weight of all benign rows, for each unit of an expert's attack rows."""
LAB_BENIGN_WEIGHT = 0.3
"""The lab's benign traffic is made to look like attacks, far more often than real traffic does."""
HEAVIEST_BENIGN_ROW = 0.25
"""Or the one benign flow in an attack's capture would weigh as much as a whole benign network."""
EASY_ROWS_KEPT = 0.1
"""Of the benign rows that show nothing of an expert's kind; those kept weigh for the rest."""


class Trainer:
    """Fits on the examples of all captures but those left out."""

    def __init__(self, examples: Examples, entries: Sequence[Entry], seed: int) -> None:
        rng = np.random.default_rng(seed)
        self.examples, self.seed = examples, seed
        self.weights = _weights(examples, entries)
        self._attack_weight = self.weights[examples.label == BENIGN].sum() / BENIGN_TO_ATTACK
        self._blurred = blurred(examples.matrix, rng)
        self._is_kept = rng.random(len(examples.label)) < EASY_ROWS_KEPT

    def detector(self, left_out: np.ndarray) -> Panel:
        rows = self.rows_without(left_out)
        with ThreadPoolExecutor(CORES) as pool:
            fitted = list(pool.map(lambda expert: self._expert(expert, rows), EXPERTS))
        return panel_of([(expert, trees) for expert, trees in zip(EXPERTS, fitted, strict=True) if trees])

    def namer(self, left_out: np.ndarray) -> Trees:
        rows = self.rows_without(left_out) & (self.examples.label >= 0)
        matrix = np.where(np.isin(FEATURES, NAMER_FEATURES), self._blurred[rows], 0)
        return self._boost(
            NAMER, NAMER_ROUNDS, matrix, self.examples.label[rows], self.weights[rows] / self.weights[rows].mean()
        )

    def _expert(self, expert: Expert, rows: np.ndarray) -> Trees | None:
        """None if no capture shows its kind."""
        label, names = self.examples.label, list(expert.directions)
        rows = rows & in_scope(expert, self.examples.matrix)
        is_near = self._shows(expert.signs[0], 1 / 3)
        is_attack = rows & (label == FAMILIES.index(expert.families.split()[0]))
        attacks = np.flatnonzero(is_attack & np.all([self._shows(sign) for sign in expert.signs], axis=0))
        benign = np.flatnonzero(rows & (label == BENIGN) & (is_near | self._is_kept))
        if not len(attacks):
            return None
        columns = self._blurred[:, list(map(FEATURES.index, names))]
        rng = np.random.default_rng(self.seed)
        lacking = [without(sign, columns[attacks], names, rng) for sign in expert.signs]
        weights = self.weights[attacks] * (self._attack_weight / self.weights[attacks].sum())
        benign_weights = self.weights[benign] / np.where(is_near[benign], 1, EASY_ROWS_KEPT)
        matrix = np.concatenate([columns[attacks], *lacking, columns[benign]])
        settings = EXPERT | {"monotone_constraints": tuple(expert.directions.values())}
        every_weight = np.concatenate(
            [weights, *(weights * _sign_weight(sign) for sign in expert.signs), benign_weights]
        )
        return self._boost(settings, EXPERT_TREES, matrix, np.arange(len(matrix)) < len(attacks), every_weight)

    def _shows(self, sign: Sign, share: float = 1) -> np.ndarray:
        reached = [
            self.examples.matrix[:, FEATURES.index(name)] * np.sign(least) >= least * share
            for name, least in sign.items()
        ]
        return np.any(reached, axis=0)

    def _boost(
        self, settings: dict[str, Any], rounds: int, matrix: np.ndarray, labels: np.ndarray, weights: np.ndarray
    ) -> Trees:
        data = xgboost.QuantileDMatrix(matrix, labels, weight=weights, max_bin=COMMON["max_bin"], nthread=1)
        return from_xgboost(xgboost.train(settings | COMMON | {"seed": self.seed}, data, rounds))

    def rows_without(self, left_out: np.ndarray) -> np.ndarray:
        return ~(left_out[self.examples.capture] | left_out[self.examples.background])


def _sign_weight(sign: Sign) -> float:
    """Nearly all traffic shows a sign that is an absence, so examples without it are made rare too."""
    return 1 if max(sign.values()) > 0 else 0.1


def _weights(examples: Examples, entries: Sequence[Entry]) -> np.ndarray:
    """Each variant counts about the same, a source less for each capture that it adds, and every family equally."""
    _, source, captures = np.unique([entry.source for entry in entries], return_inverse=True, return_counts=True)
    is_lab, is_attack = np.array([entry.is_lab for entry in entries])[examples.capture], examples.label >= 0
    weights = np.where(
        is_lab, np.where(is_attack, 1, LAB_BENIGN_WEIGHT), 1 / np.sqrt(captures[source[examples.capture]])
    )
    weights *= np.where(is_attack, examples.share, np.minimum(np.sqrt(examples.share), HEAVIEST_BENIGN_ROW))
    weights[is_attack] /= np.bincount(examples.label[is_attack], weights[is_attack])[examples.label[is_attack]]
    weights[is_attack] *= weights[~is_attack].sum() / weights[is_attack].sum() / 3
    return weights / weights.mean()
