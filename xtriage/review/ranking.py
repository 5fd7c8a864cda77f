"""How likely each verdict is to be wrong, from several signals and the weights that they were measured to deserve."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from xtriage import progress
from xtriage.detectors.scoring import SCORED_AT_ONCE, Scored
from xtriage.explain.distribution import Distribution
from xtriage.incidents.doubt import attacker_links
from xtriage.model.ensemble import Ensemble
from xtriage.model.model import Model
from xtriage.results.scan import Finding, Lead

SECOND = "second"
"""The name that the second model is stored under."""
SIGNALS = ("score", "second model", "unusual", "attacker to affected", "attacker", "lead")
SCORE, SECOND_SCORE, UNUSUAL, JOINS, ATTACKER, LEAD = range(len(SIGNALS))
LEAST_SCORE, LEAST_SECOND_SCORE = 1e-6, 1e-3
USUAL_LEVELS = [1, 99]


class Weights(NamedTuple):
    """A logistic regression on SIGNALS. benchmarks/review.py fits it."""

    intercept: float
    slopes: tuple[float, ...]

    def chance(self, signals: np.ndarray) -> np.ndarray:
        total = sum((slope * signal for slope, signal in zip(self.slopes, signals, strict=True)), self.intercept)
        return 1 / (1 + np.exp(-total))


FOR_TRIAGE = Weights(-5.07, (0.03, 0.0, 1.56, 3.55, 0.0, 2.17))
FOR_OTHERS = Weights(0.52, (0.12, 1.0, 0.0, 3.55, 0.0, 2.17))


@dataclass
class Ranking:
    rows: np.ndarray
    signals: np.ndarray
    """(SIGNALS, rows). Each is higher toward attack."""
    priority: np.ndarray
    """The estimated chance that the verdict is wrong."""


def rank(
    scored: Scored, findings: list[Finding], rows: np.ndarray, attacks: bool = False, leads: Sequence[Lead] = ()
) -> Ranking:
    """Rank rows that were all called normal, or with `attacks` all called attacks. Labels play no part."""
    model, score = scored.model, scored.verdicts.score[rows]
    weights = FOR_TRIAGE if isinstance(model.detector, Ensemble) else FOR_OTHERS
    signals = np.zeros((len(SIGNALS), len(rows)), np.float32)
    signals[SCORE], signals[SECOND_SCORE] = _log_odds(score, LEAST_SCORE), _log_odds(score, LEAST_SECOND_SCORE)
    with progress.task("Ranking the verdicts", len(rows)) as task:
        for start in range(0, len(rows), SCORED_AT_ONCE):
            part = slice(start, start + SCORED_AT_ONCE)
            matrix = _matrix(scored, rows[part])
            if SECOND in model.estimators:
                signals[SECOND_SCORE, part] = _log_odds(
                    model.estimators[SECOND].beyond_first(matrix), LEAST_SECOND_SCORE
                )
            signals[UNUSUAL, part] = np.log1p(unusual_values(model, matrix).sum(axis=1, dtype=np.uint16))
            task.advance(len(matrix))
    if not attacks:
        signals[JOINS], signals[ATTACKER] = (link[rows] for link in attacker_links(scored.table, findings))
        signals[LEAD] = np.isin(scored.table.frame["flow"].to_numpy()[rows], [lead.flow for lead in leads])
    chance = weights.chance(signals)
    return Ranking(rows, signals, 1 - chance if attacks else chance)


def unusual_values(model: Model, matrix: np.ndarray) -> np.ndarray:
    """(rows, features): whether a number lies outside the middle 98 % of the benign training flows."""
    if not Distribution.is_in(model):
        return np.zeros(matrix.shape, bool)
    low, high = Distribution.of(model).benign_quantiles[:, USUAL_LEVELS].T
    low[[name in model.card.categories for name in model.card.features]] = -np.inf  # codes go from common to rare
    return (matrix < low) | (matrix > high)


def _matrix(scored: Scored, rows: np.ndarray) -> np.ndarray:
    """For rows that are in order. A filter is several times faster than a gather."""
    wanted = np.zeros(rows[-1] - rows[0] + 1, bool)
    wanted[rows - rows[0]] = True
    frame = scored.table.frame.slice(rows[0], len(wanted)).filter(wanted)
    return scored.model.matrix(replace(scored.table, frame=frame))


def _log_odds(chance: np.ndarray, least: float) -> np.ndarray:
    chance = chance.clip(least, 1 - least)
    return np.log(chance / (1 - chance))
