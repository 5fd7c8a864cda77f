"""A second model of another kind, stored with the first, whose disagreement `review` looks for."""

from __future__ import annotations

import numpy as np
import xgboost

from xtriage.model.model import Model
from xtriage.model.trees import Trees
from xtriage.training.convert import from_xgboost

BOOSTED = {"objective": "binary:logistic", "max_depth": 7, "eta": 0.15, "colsample_bynode": 0.5}
FOREST = {
    "objective": "reg:squarederror", "eta": 1, "lambda": 0, "num_parallel_tree": 30, "subsample": 0.6,
    "colsample_bynode": 0.15, "max_depth": 12, "min_child_weight": 10, "max_bin": 64,
}  # fmt: skip
BOOSTED_ROUNDS = 200
CALLED_NORMAL_WEIGHT = 3
"""Misses are among the rows that the first model calls normal, so the second attends most to those."""


def fit_second_model(model: Model, matrix: np.ndarray, is_attack: np.ndarray, seed: int) -> Trees:
    """A random forest beside boosted trees, and boosted trees beside anything else."""
    is_boosted = isinstance(model.detector, Trees) and model.detector.link != "identity"
    settings, rounds = (FOREST, 1) if is_boosted else (BOOSTED, BOOSTED_ROUNDS)
    finite = matrix.clip(np.finfo(np.float32).min, np.finfo(np.float32).max)  # xgboost refuses infinities
    weights = np.where(model.probability(matrix) > model.card.threshold, 1, CALLED_NORMAL_WEIGHT)
    rows = xgboost.QuantileDMatrix(finite, is_attack, weight=weights, max_bin=settings.get("max_bin"), nthread=1)
    return from_xgboost(xgboost.train(settings | {"seed": seed, "base_score": 0.5, "nthread": 1}, rows, rounds))
