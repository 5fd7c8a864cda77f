"""A second model of another kind, stored with the first, whose disagreement `review` looks for."""

from __future__ import annotations

import numpy as np
import xgboost

from xtriage.model.estimator import Estimator
from xtriage.model.trees import Trees
from xtriage.training.convert import from_xgboost

BOOSTED = {"objective": "binary:logistic", "max_depth": 6, "eta": 0.3}
FOREST = {
    "objective": "reg:squarederror", "eta": 1, "lambda": 0, "num_parallel_tree": 30, "subsample": 0.6,
    "colsample_bynode": 0.15, "max_depth": 12, "min_child_weight": 10, "max_bin": 64,
}  # fmt: skip
BOOSTED_ROUNDS = 100


def fit_second_model(detector: Estimator, matrix: np.ndarray, is_attack: np.ndarray, seed: int) -> Trees:
    """A random forest beside boosted trees, and boosted trees beside anything else."""
    is_boosted = isinstance(detector, Trees) and detector.link != "identity"
    settings, rounds = (FOREST, 1) if is_boosted else (BOOSTED, BOOSTED_ROUNDS)
    finite = matrix.clip(np.finfo(np.float32).min, np.finfo(np.float32).max)  # xgboost refuses infinities
    rows = xgboost.QuantileDMatrix(finite, is_attack, max_bin=settings.get("max_bin"), nthread=1)
    return from_xgboost(xgboost.train(settings | {"seed": seed, "base_score": 0.5, "nthread": 1}, rows, rounds))
