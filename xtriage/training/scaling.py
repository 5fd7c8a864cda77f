"""Fitting the scaling that networks and nearest neighbours need."""

from __future__ import annotations

import numpy as np

from xtriage.model.card import Card
from xtriage.model.network import LOGARITHM, NUMBER, Scaling

MOST_SKEW = 3
FITTED_ROWS = 100_000
SUMMARY_ROWS = 32
LEAST_SUMMARISED = 8


def fit_scaling(card: Card, matrix: np.ndarray) -> Scaling:
    """Standardise numbers, a long-tailed one after its logarithm, and give each category a flag."""
    matrix = matrix[:: -(-len(matrix) // FITTED_ROWS)]
    inputs: list[tuple[int, int, float, float]] = []
    for position, name in enumerate(card.features):
        values = matrix[:, position].astype(np.float64)
        values = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
        if name in card.categories:
            inputs += [(position, code, np.mean(values == code), 1) for code in range(len(card.categories[name]) + 1)]
            continue
        is_skewed = abs(np.mean((values - values.mean()) ** 3)) > MOST_SKEW * values.std() ** 3
        if is_skewed:
            values = np.copysign(np.log1p(np.abs(values)), values)
        spread = values.std() if np.ptp(values) else 1
        inputs.append((position, LOGARITHM if is_skewed else NUMBER, values.mean(), spread))
    source, reading, centre, spread = np.array(inputs, np.float64).T.copy()
    return Scaling(source=source.astype(np.int32), reading=reading.astype(np.int32), centre=centre, spread=spread)


def summary_rows(inputs: np.ndarray) -> np.ndarray:
    """The means of equal groups of like rows: they stand for the data, with equal weight, and are none of it."""
    groups = [inputs[:: -(-len(inputs) // FITTED_ROWS)]]
    while len(groups) < SUMMARY_ROWS and len(groups[-1]) >= 2 * LEAST_SUMMARISED:
        groups = [half for group in groups for half in _halves(group)]
    return np.array([group.mean(axis=0) for group in groups])


def _halves(rows: np.ndarray) -> list[np.ndarray]:
    """Cut across the direction in which the rows vary most."""
    widest = np.linalg.eigh(np.atleast_2d(np.cov(rows.T))).eigenvectors[:, -1]
    return np.array_split(rows[np.argsort(rows @ widest, kind="stable")], 2)
