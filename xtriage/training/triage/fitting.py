"""Fitting the detector and the namer, and turning the detector's margin into a score and a threshold."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import xgboost
from sklearn.linear_model import LogisticRegression

from xtriage.kernels import CORES
from xtriage.model.panel import Panel
from xtriage.model.trees import Trees
from xtriage.training.convert import from_xgboost
from xtriage.training.corpus import Entry
from xtriage.training.recording import BENIGN
from xtriage.training.triage.blurring import blurred
from xtriage.training.triage.examples import FEATURES, Examples
from xtriage.training.triage.experts import EXPERTS, Expert
from xtriage.training.triage.panel import in_scope, panel_of
from xtriage.training.triage.trials import Trial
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
NAMER = {"objective": "multi:softprob", "num_class": len(FAMILIES), "max_depth": 5, "eta": 0.3, "colsample_bynode": 0.4}
EXPERT_TREES, NAMER_ROUNDS = 30, 24

BENIGN_TO_ATTACK = 150
"""The weight of all benign rows, for each unit of an expert's attack rows."""
LAB_BENIGN_WEIGHT = 0.5
"""The lab's benign traffic is made to look like attacks, far more often than real traffic does."""
EASY_ROWS_KEPT = 0.1
"""Of the benign rows that show nothing of an expert's kind; those kept weigh for the rest."""
FLOWS_OF_AN_ATTACK = 50
"""In calibration an attack counts as this many flows at most, or one flood would outweigh all benign traffic."""
BENIGN_FLOWS_FLAGGED, BENIGN_CAPTURES_FLAGGED = 0.0002, 0.02


class Calibration(NamedTuple):
    """The score's log-odds is scale * margin + shift."""

    scale: float
    shift: float
    threshold: float

    def score(self, margin: np.ndarray) -> np.ndarray:
        return 1 / (1 + np.exp(-(self.scale * margin.astype(float) + self.shift)))

    def applied(self, panel: Panel) -> Panel:
        return replace(panel, base=panel.base * self.scale + self.shift, value=panel.value * self.scale)


class Trainer:
    """Fits on the examples of all captures but those left out."""

    def __init__(self, examples: Examples, entries: Sequence[Entry], seed: int) -> None:
        rng = np.random.default_rng(seed)
        self.examples, self.seed = examples, seed
        self.weights = _weights(examples, entries)
        self._blurred = blurred(examples.matrix, rng)
        self._is_kept = rng.random(len(examples.label)) < EASY_ROWS_KEPT

    def detector(self, left_out: np.ndarray) -> Panel:
        rows = self._rows(left_out)
        with ThreadPoolExecutor(CORES) as pool:
            fitted = list(pool.map(lambda expert: self._expert(expert, rows), EXPERTS))
        return panel_of([(expert, trees) for expert, trees in zip(EXPERTS, fitted, strict=True) if trees])

    def namer(self, left_out: np.ndarray) -> Trees:
        rows = self._rows(left_out) & (self.examples.label >= 0)
        return self._boost(
            NAMER,
            NAMER_ROUNDS,
            self._blurred[rows],
            self.examples.label[rows],
            self.weights[rows] / self.weights[rows].mean(),
        )

    def _expert(self, expert: Expert, rows: np.ndarray) -> Trees | None:
        """None if no capture shows its kind."""
        label = self.examples.label
        shows = expert.shows(dict(zip(FEATURES, self.examples.matrix.T, strict=True)))
        is_attack = shows & np.isin(label, [FAMILIES.index(family) for family in expert.families])
        rows = np.flatnonzero(
            rows & in_scope(expert, self.examples.matrix) & (is_attack | ((label == BENIGN) & (shows | self._is_kept)))
        )
        is_attack, weights = is_attack[rows], self.weights[rows] / np.where(shows[rows], 1, EASY_ROWS_KEPT)
        if is_attack.all() or not is_attack.any():
            return None
        weights[is_attack] *= self.weights[label == BENIGN].sum() / weights[is_attack].sum() / BENIGN_TO_ATTACK
        settings = EXPERT | {"monotone_constraints": expert.directions}
        return self._boost(settings, EXPERT_TREES, self._blurred[:, _columns(expert)][rows], is_attack, weights)

    def _boost(
        self, settings: dict[str, Any], rounds: int, matrix: np.ndarray, labels: np.ndarray, weights: np.ndarray
    ) -> Trees:
        data = xgboost.QuantileDMatrix(matrix, labels, weight=weights, max_bin=COMMON["max_bin"], nthread=1)
        return from_xgboost(xgboost.train(settings | COMMON | {"seed": self.seed}, data, rounds))

    def _rows(self, left_out: np.ndarray) -> np.ndarray:
        return ~(left_out[self.examples.capture] | left_out[self.examples.background])


def _columns(expert: Expert) -> list[int]:
    return [FEATURES.index(name) for name in expert.features]


def _weights(examples: Examples, entries: Sequence[Entry]) -> np.ndarray:
    """Each variant counts about the same, a source less for each capture that it adds, and every family equally."""
    _, source, captures = np.unique([entry.source for entry in entries], return_inverse=True, return_counts=True)
    is_lab, is_attack = np.array([entry.is_lab for entry in entries])[examples.capture], examples.label >= 0
    weights = np.where(
        is_lab, np.where(is_attack, 1, LAB_BENIGN_WEIGHT), 1 / np.sqrt(captures[source[examples.capture]])
    )
    weights *= np.where(is_attack, examples.share, np.sqrt(examples.share))
    weights[is_attack] /= np.bincount(examples.label[is_attack], weights[is_attack])[examples.label[is_attack]]
    weights[is_attack] *= weights[~is_attack].sum() / weights[is_attack].sum() / 3
    return weights / weights.mean()


def calibration_weights(labels: np.ndarray) -> np.ndarray:
    is_attack = labels >= 0
    return np.where(is_attack, min(FLOWS_OF_AN_ATTACK / max(is_attack.sum(), 1), 1), labels == BENIGN)


def calibrate(trials: Sequence[Trial], margins: Sequence[np.ndarray]) -> Calibration:
    """From the margins of detectors that had not seen these captures' sources."""
    labels, margin = np.concatenate([trial.labels for trial in trials]), np.concatenate(margins)
    weights = np.concatenate([calibration_weights(trial.labels) for trial in trials])
    fitted = LogisticRegression().fit(margin[:, None], labels >= 0, sample_weight=weights)
    peaks = [own.max() for trial, own in zip(trials, margins, strict=True) if trial.family is None]
    cut = max(
        np.quantile(margin[labels == BENIGN], 1 - BENIGN_FLOWS_FLAGGED, method="higher"),
        np.quantile(peaks, 1 - BENIGN_CAPTURES_FLAGGED, method="higher") if peaks else -np.inf,
    )
    calibration = Calibration(float(fitted.coef_[0, 0]), float(fitted.intercept_[0]), 0.5)
    return calibration._replace(threshold=round(max(float(calibration.score(np.array(cut))), 0.5), 4))
