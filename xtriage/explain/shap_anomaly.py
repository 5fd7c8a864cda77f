"""SHAP for Kitsune: Shapley values of its anomaly against an ordinary packet, sampled in the same way for every row."""

from __future__ import annotations

import numpy as np

from xtriage.model.kitsune.ensemble import Ensemble

EXPLAINED_OUTPUT = "anomaly, as a multiple of the threshold"
ORDERS = 4
"""Each is also walked backward."""
ROWS_AT_ONCE = 12


def anomaly_shap(ensemble: Ensemble, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Values, base and output. Each walk starts at the ordinary packet and takes on the row's features one by one."""
    features = matrix.shape[1]
    turns = np.random.default_rng(0).permuted(np.tile(np.arange(features), (ORDERS, 1)), axis=1)
    turns = np.vstack([turns, features - 1 - turns])
    taken = (turns.T[:, :, None] < np.arange(features + 1)).reshape(features, 1, -1)
    values, base, output = np.empty(matrix.shape, np.float32), np.empty(len(matrix)), np.empty(len(matrix))
    for start in range(0, len(matrix), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        steps = np.where(taken, np.ascontiguousarray(matrix[rows].T)[:, :, None], ensemble.ordinary[:, None, None])
        walks = ensemble.anomaly(steps.reshape(features, -1).T).reshape(-1, len(turns), features + 1)
        values[rows] = np.take_along_axis(np.diff(walks), turns[None], axis=2).mean(axis=1)
        base[rows], output[rows] = walks[:, 0, 0], walks[:, 0, -1]
    return values, base, output
