"""The scale that a local fit is made on: the one on which the model itself adds up.

That is the probability for a tree or a forest, and its log-odds for anything else. A probability near 1 hides every
change but the last, so no sum of weights could follow it.
"""

from __future__ import annotations

import numpy as np

from xtriage.model.model import Model

CERTAIN, LARGEST = 1e-9, 1e12
PROBABILITY, LOG_ODDS = "probability of attack", "log-odds of attack"


class Scale:
    def __init__(self, model: Model, family: int | None = None) -> None:
        """Of the score, or of the probability of one of the card's classes."""
        self.model, self.family = model, family
        self.is_probability = model.detector.link == "identity"
        self.unit = PROBABILITY if self.is_probability else LOG_ODDS
        self.threshold = float(self.of_scores(np.array(model.card.threshold)))

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        if self.family is not None:
            return self.of_scores(self.model.probability(matrix) * self.model.families(matrix)[:, self.family])
        if self.is_probability:
            return self.model.probability(matrix)
        return bounded_log_odds(self.model.detector.raw(matrix))

    def of_scores(self, scores: np.ndarray) -> np.ndarray:
        if self.is_probability:
            return scores
        scores = scores.clip(CERTAIN, 1 - CERTAIN)
        return np.log(scores / (1 - scores))

    def limited(self, fitted: np.ndarray) -> np.ndarray:
        """A fitted probability stops at 0 and at 1."""
        return np.clip(fitted, 0, 1) if self.is_probability else fitted

    def scores(self, outputs: np.ndarray) -> np.ndarray:
        return self.limited(outputs) if self.is_probability else (1 + np.tanh(outputs / 2)) / 2


def attack_log_odds(raw: np.ndarray) -> np.ndarray:
    """From the raw outputs of a logistic or a softmax model."""
    if raw.shape[1] == 1:
        return raw[:, 0]
    largest = raw[:, 1:].max(axis=1)
    return np.log(np.exp(raw[:, 1:] - largest[:, None]).sum(axis=1)) + largest - raw[:, 0]


def bounded_log_odds(raw: np.ndarray) -> np.ndarray:
    """Small enough to be squared and summed."""
    return attack_log_odds(raw).clip(-LARGEST, LARGEST)


def r_squared(outputs: np.ndarray, fitted: np.ndarray) -> float:
    """From 0 to 1. Outputs that do not vary are fitted wholly or not at all."""
    left, whole = np.square(outputs - fitted).mean(), outputs.var()
    return float(max(1 - left / whole, 0) if whole > 1e-18 else left < 1e-12)
