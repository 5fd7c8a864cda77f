"""Turning the experts' margins into one score, from sources that the experts were not fitted on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from xtriage.model.panel import Panel
from xtriage.training.recording import BENIGN
from xtriage.training.triage.trials import AS_RECORDED, Trial

FLOWS_OF_AN_ATTACK = 500
"""An attack counts as this many flows at most, or one flood would outweigh all benign traffic."""


class Calibration(NamedTuple):
    """An expert's log-odds is scale * (margin - its handicap), so a score of 0.5 is where it meets its handicap."""

    handicaps: dict[str, float]
    """The highest margin that the expert gave any benign flow of a source that it had not seen; 0 at least."""
    scale: float = 1

    def applied(self, panel: Panel) -> Panel:
        base = panel.base - [self.handicaps.get(kind, 0) for kind in panel.kinds]
        return replace(panel, base=base * self.scale, value=panel.value * self.scale)


def calibration_weights(labels: np.ndarray) -> np.ndarray:
    is_attack = labels >= 0
    return np.where(is_attack, min(FLOWS_OF_AN_ATTACK / max(is_attack.sum(), 1), 1), labels == BENIGN)


def calibrate(trials: Sequence[Trial], panels: Sequence[Panel]) -> Calibration:
    """Each trial comes with a panel that did not see its source."""
    handicaps: dict[str, float] = {}
    for trial, panel in zip(trials, panels, strict=True):
        if trial.family is None:
            for kind, peak in zip(panel.kinds, panel.experts.raw(trial.matrix).max(axis=0).tolist(), strict=True):
                handicaps[kind] = max(peak, handicaps.get(kind, 0))

    recorded = [(trial, panel) for trial, panel in zip(trials, panels, strict=True) if trial.condition == AS_RECORDED]
    handicapped = {panel: Calibration(handicaps).applied(panel) for panel in set(panels)}
    margins = np.concatenate([handicapped[panel].raw(trial.matrix) for trial, panel in recorded])
    is_attack = np.concatenate([trial.labels >= 0 for trial, _ in recorded])
    weights = np.concatenate([calibration_weights(trial.labels) for trial, _ in recorded])
    fitted = LogisticRegression(fit_intercept=False).fit(margins, is_attack, sample_weight=weights)
    return Calibration(handicaps, float(fitted.coef_[0, 0]))
