"""Made-up flows and xgboost models of them, for the benchmarks of scoring and TreeSHAP."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import xgboost

from xtriage.cores import CORES
from xtriage.model.card import Card
from xtriage.model.model import Model
from xtriage.training.convert import from_xgboost

FEATURES = 70
MISSING_SHARE = 0.1
TRAINING_ROWS = 20_000


def flows(rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Long-tailed features and a noisy signal. No two rows are alike, so nothing is gained by remembering one."""
    random = np.random.default_rng(seed)
    logs = random.standard_normal((rows, FEATURES), np.float32)
    signal = logs[:, :20].sum(axis=1) + 2 * logs[:, 20] * logs[:, 21] + random.standard_normal(rows)
    matrix = np.exp(logs, out=logs)
    matrix[random.random(matrix.shape, np.float32) < MISSING_SHARE] = np.nan
    return matrix, signal


def fitted(trees: int, depth: int) -> tuple[xgboost.Booster, Model]:
    """One binary model, as xgboost and as xtriage hold it."""
    matrix, signal = flows(TRAINING_ROWS, 0)
    settings = {"objective": "binary:logistic", "max_depth": depth, "eta": 0.1, "nthread": CORES}
    booster = xgboost.train(settings, xgboost.DMatrix(matrix, signal > 0), trees)
    card = Card(name="benchmark", features=[f"f{number}" for number in range(FEATURES)])
    return booster, Model(card, from_xgboost(booster))


def timed(work: Callable[[np.ndarray], Any], matrix: np.ndarray) -> tuple[float, Any]:
    """The seconds and the result, after a run on a few rows has loaded what is needed."""
    work(matrix[:200])
    began = time.perf_counter()
    result = work(matrix)
    return time.perf_counter() - began, result
