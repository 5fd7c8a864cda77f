"""Every feature's range cut into cells, which are numbered through all the features."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from xtriage.model.estimator import require


class Cells:
    """A cell holds the values above the bound before it, up to its own. A feature's last cell is for missing values."""

    def __init__(self, bounds: np.ndarray) -> None:
        self.bounds = bounds
        """For each feature in turn: its cuts in order, infinity, NaN."""
        self.starts = np.append(0, np.flatnonzero(np.isnan(bounds)) + 1)

    @classmethod
    def cut_at(cls, cuts: Iterable[np.ndarray]) -> Cells:
        return cls(np.concatenate([np.append(each, [np.inf, np.nan]) for each in cuts]).astype(np.float32))

    def __len__(self) -> int:
        return len(self.bounds)

    @property
    def features(self) -> np.ndarray:
        """Each cell's feature."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def span(self, feature: int) -> slice:
        return slice(int(self.starts[feature]), int(self.starts[feature + 1]))

    def cuts(self, feature: int) -> np.ndarray:
        return self.bounds[self.span(feature)][:-2]

    def limits(self, cell: int) -> tuple[float, float]:
        """The value that a cell lies above, and the highest in it, which is NaN in a cell of missing values."""
        return -np.inf if cell in self.starts else float(self.bounds[cell - 1]), float(self.bounds[cell])

    def locate(self, matrix: np.ndarray) -> np.ndarray:
        """The cell of each entry, as (rows, features)."""
        cells = np.empty(matrix.shape, np.intp)
        for feature in range(matrix.shape[1]):
            span = self.span(feature)
            cells[:, feature] = span.start + self.bounds[span].searchsorted(matrix[:, feature].astype(np.float32))
        return cells

    def sums(self, located: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        """For each cell, how many of the `located` entries are in it, or the sum of their `values`."""
        weights = None if values is None else np.broadcast_to(values, located.shape).ravel()
        return np.bincount(located.ravel(), weights, len(self))

    def check(self, features: int) -> None:
        require(self.bounds.dtype == np.float32 and self.bounds.ndim == 1, "the bounds have the wrong type")
        require(len(self.starts) == features + 1 and self.starts[-1] == len(self), "the cells are not the features'")
        require((self.bounds[self.starts[1:] - 2] == np.inf).all(), "a feature's cells do not cover its range")
