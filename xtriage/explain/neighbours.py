"""The copies of a flow that local LIME has a model score, and the regression on them."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from xtriage.explain.cells import Cells
from xtriage.explain.donors import donor_values
from xtriage.explain.scale import bounded_log_odds
from xtriage.explain.sweep import Sweep
from xtriage.model.model import Model
from xtriage.model.network import Network

PENALTY = 0.04
OWN_WEIGHT = 0.02
"""The flow itself weighs as much as this share of its neighbours."""


class Neighbours:
    """Which features each neighbour replaces, and with what. Row 0 replaces none."""

    def __init__(self, model: Model, cells: Cells, of_attacks: bool, replaced: int, uses: int) -> None:
        count, random = len(model.card.features), np.random.default_rng(uses)
        # Of very few features, that many would leave little of the flow.
        self.size = 1 + round(uses * max(count / replaced, 2))
        self.places = random.permuted(np.tile(np.arange(1, self.size), (count, 1)), axis=1)[:, :uses]
        self.values = donor_values(model, (np.arange(uses) + random.random((count, uses))) / uses, of_attacks)
        self.cells = cells.locate(self.values.T).T
        self.weights = np.append(OWN_WEIGHT * self.size, np.ones(self.size - 1))

    def of(self, row: np.ndarray, is_fixed: np.ndarray) -> np.ndarray:
        columns = row[:, None].repeat(self.size, axis=1)
        np.put_along_axis(columns, self.places, self.values, axis=1)
        columns[is_fixed] = row[is_fixed, None]
        return columns.T

    def sums(self, heights: np.ndarray) -> np.ndarray:
        """For each neighbour, of the heights of the cells that it was moved to."""
        return np.bincount(self.places.ravel(), heights[self.cells].ravel(), self.size)

    def ridge(self, steps: np.ndarray, outputs: np.ndarray) -> tuple[np.ndarray, float]:
        """Each feature's slope, and the intercept. scikit-learn takes longer to import than `explain` takes to run."""
        used = np.flatnonzero(steps[self.cells].any(axis=1))
        columns, slopes = np.zeros((len(used), self.size)), np.zeros(len(self.cells))
        np.put_along_axis(columns, self.places[used], steps[self.cells[used]], axis=1)
        total, weighted = self.weights.sum(), columns * self.weights
        means, mean = weighted.sum(axis=1) / total, self.weights @ outputs / total
        products = weighted @ columns.T - total * np.outer(means, means) + PENALTY * np.eye(len(used))
        slopes[used] = np.linalg.solve(products, weighted @ (outputs - mean))
        return slopes, float(mean - means @ slopes[used])


class Copies(NamedTuple):
    """Of one flow, in the form in which they are scored."""

    itself: np.ndarray
    swept: Callable[[np.ndarray], np.ndarray]
    """One for each of these cells, with that cell's feature moved into it."""
    neighbours: np.ndarray


def as_rows(sweep: Sweep, neighbours: Neighbours, row: np.ndarray, is_fixed: np.ndarray) -> Copies:
    return Copies(row, lambda cells: sweep.rows(row, cells), neighbours.of(row, is_fixed))


class FirstLayer:
    """A network's first layer is a sum over the features, to which a missing value adds nothing.

    What each cell and each donor adds is the same for every flow, so the copies are made as those sums.
    """

    def __init__(self, network: Network, sweep: Sweep) -> None:
        self.network, self.sweep = network, sweep
        self.blank = np.full(len(sweep.missing), np.nan, np.float32)
        parts = np.array_split(np.arange(len(sweep.cells)), len(self.blank))
        self.of_cells = np.vstack([self._added(sweep.rows(self.blank, cells)) for cells in parts])
        self.of_donors = lru_cache(8)(self._of_donors)

    def copies(self, neighbours: Neighbours, row: np.ndarray, is_fixed: np.ndarray) -> Copies:
        is_own, biases = np.eye(len(row), dtype=bool), self.network.layers[0][1]
        own = self._added(np.where(is_own, row, np.nan))
        whole, without = own.sum(axis=0) + biases, ~is_own @ own + biases
        added, is_kept = self.of_donors(neighbours, is_fixed.tobytes())
        near = is_kept @ own
        near += added
        return Copies(whole, lambda cells: without[self.sweep.features[cells]] + self.of_cells[cells], near)

    def log_odds(self, sums: np.ndarray) -> np.ndarray:
        return bounded_log_odds(self.network.after_first_layer(sums))

    def _added(self, rows: np.ndarray) -> np.ndarray:
        return self.network.inputs(rows) @ self.network.layers[0][0]

    def _of_donors(self, neighbours: Neighbours, fixed: bytes) -> tuple[np.ndarray, np.ndarray]:
        """For each neighbour, the sums without the flow's own features, and which of those it keeps."""
        is_fixed, is_kept = np.frombuffer(fixed, bool), np.ones((len(self.blank), neighbours.size))
        np.put_along_axis(is_kept, neighbours.places, is_fixed[:, None], axis=1)
        return self._added(neighbours.of(self.blank, is_fixed)) + self.network.layers[0][1], is_kept.T.copy()
