"""What makes a flow the kind of flow that it is. A change to that answers no question about this flow."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from xtriage.model.ensemble import Ensemble
from xtriage.model.model import Model

SHUT = -20.0
"""A tree of one split that can add log-odds below this is a gate: it holds a sub-model to its scope."""


def scope_features(model: Model, matrix: np.ndarray) -> np.ndarray:
    """(rows, features): the flags, such as "it is a ping", that only decide which sub-models judge the row.

    One that the row's strongest sub-model weighs is evidence, and is not among them.
    """
    if not isinstance(model.detector, Ensemble):
        return np.zeros(matrix.shape, bool)
    return _scopes(model.detector, matrix.shape[1])[model.detector.strongest(matrix)[1]]


@lru_cache(maxsize=4)
def _scopes(trees: Ensemble, features: int) -> np.ndarray:
    """(sub-models, features)."""
    roots = trees.roots[trees.feature[trees.roots] >= 0]
    leaves = trees.left[roots] + np.arange(2)[:, None]
    gates = roots[(trees.feature[leaves] < 0).all(axis=0) & (trees.value[leaves, 0].min(axis=0) < SHUT)]
    scopes = np.zeros((len(trees.kinds), features), bool)
    scopes[:, trees.feature[gates[trees.threshold[gates] >= 0]]] = True  # the others ask only if a value is seen
    weighed = np.setdiff1d(np.flatnonzero(trees.feature >= 0), gates)
    scopes[trees.first_output[trees.tree_of[weighed]], trees.feature[weighed]] = False
    return scopes
