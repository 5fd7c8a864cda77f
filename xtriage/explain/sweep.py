"""How a model's output changes when one feature of a flow runs through its range, and the others stay."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from xtriage.explain.asking import Asking
from xtriage.explain.cells import Cells
from xtriage.explain.distribution import Distribution, training_distribution
from xtriage.explain.donors import donor_values, even_levels
from xtriage.flows.features.catalogue import feature_named
from xtriage.model.anomaly import AnomalyEstimator
from xtriage.model.model import Model
from xtriage.model.trees import Trees

ROUNDING = 1e-9
FIRST_LEVELS = 6
ROUNDS, PARTS = 4, 6
"""A gap across which the output changes is cut in PARTS, and so on, which finds one split among 1,296."""
NOTICEABLE = 0.08
"""A change under this share of the largest is not looked into."""
BEYOND = 2.0 ** np.arange(-4, 28)


class Curves(NamedTuple):
    output: float
    """The flow's own."""
    own: np.ndarray
    """Each feature's cell."""
    changes: np.ndarray
    """For each cell, what moving its feature there adds to the output."""


class Sweep:
    """Its cells lie between a tree model's own thresholds, or else between the percentiles of the training rows."""

    def __init__(self, model: Model) -> None:
        known, names = training_distribution(model), model.card.features
        self.cells = cells = Cells.cut_at(feature_cuts(model, known, feature) for feature in range(len(names)))
        self.features, self.missing = cells.features, cells.starts[1:] - 1
        self.is_ordered = ~np.isin(names, list(model.card.categories))[self.features] & ~np.isnan(cells.bounds)
        self.values = cells.bounds.copy()
        """One for each cell."""
        last_cuts = np.where(np.diff(cells.starts) > 2, cells.bounds[self.missing - 2], 0)
        above = np.where(self.is_ordered[self.missing - 1], np.nextafter(last_cuts, np.float32(np.inf)), last_cuts + 1)
        self.values[self.missing - 1] = np.fmax(known.quantiles[:, -1], above)

        least, most = known.quantiles[:, [0, -1]].T
        self.is_seen = ~((self.values < least[self.features]) | (self.values > most[self.features]))
        is_first = ~self.is_ordered
        is_first[cells.starts[:-1]] = is_first[self.missing - 1] = True
        is_first[cells.locate(np.vstack([least, most, donor_values(model, even_levels(FIRST_LEVELS)).T]))] = True
        self.is_settled = is_first.copy()
        """Cells that are tried at the start, or are taken to change nothing."""
        self.is_possible = np.ones(len(cells), bool)
        self.is_possible[self.missing] = known.missing > 0
        if isinstance(model.detector, Trees):
            is_first &= np.isin(self.features, model.detector.feature)
        self.first = np.flatnonzero(is_first & self.is_possible)

    def rows(self, row: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """A copy of the row for each cell, with that cell's feature moved into it."""
        columns = row[:, None].repeat(len(cells), axis=1)
        columns[self.features[cells], np.arange(len(cells))] = self.values[cells]
        return columns.T

    def curves(
        self, flow: np.ndarray, swept: Callable[[np.ndarray], np.ndarray], own: np.ndarray, is_fixed: np.ndarray
    ) -> Asking[Curves]:
        """`swept` gives the flow's `rows` for some cells, and `own` its own cells. What `is_fixed` is not moved."""
        changes, is_known = np.zeros(len(self.cells)), self.is_settled.copy()
        is_known[own] = True
        cells = np.append(own[0], self.first[~is_fixed[self.features[self.first]]])
        rows = swept(cells)
        rows[0] = flow
        outputs = yield rows
        changes[cells] = outputs - outputs[0]
        changes[own] = 0
        least = NOTICEABLE * np.abs(changes[cells[self.is_seen[cells]]]).max(initial=0)
        known = np.flatnonzero(is_known)
        for _ in range(ROUNDS):
            gaps, values = known[1:] - known[:-1], changes[known]
            wide = np.flatnonzero((gaps > 1) & (np.abs(values[1:] - values[:-1]) > least))
            if not len(wide):
                break
            cells = (known[wide, None] + gaps[wide, None] * np.arange(PARTS) // PARTS).ravel()
            cells = cells[1:][(cells[1:] != cells[:-1]) & ~is_known[cells[1:]]]
            changes[cells], is_known[cells] = (yield swept(cells)) - outputs[0], True
            known = np.flatnonzero(is_known)
        values = np.where(np.abs(changes[known]) < ROUNDING, 0, changes[known])
        return Curves(float(outputs[0]), own, np.interp(np.arange(len(changes)), known, values))


def feature_cuts(model: Model, known: Distribution, feature: int) -> np.ndarray:
    if (categories := model.card.categories.get(model.card.features[feature])) is not None:
        return np.arange(len(categories))
    if isinstance(model.detector, Trees):
        cuts = model.detector.threshold[model.detector.feature == feature]
        # A split beyond a flag's two values only sets the missing value apart.
        is_flag = feature_named(model.card.features[feature]).unit == "flag"
        return np.unique(cuts[(cuts >= 0) & (cuts < 1) if is_flag else cuts < np.finfo(np.float32).max])
    cuts = np.concatenate([known.quantiles[feature], known.benign_quantiles[feature], known.cells.cuts(feature)])
    least, most = known.quantiles[feature, [0, -1]].tolist()
    if not isinstance(model.detector, AnomalyEstimator):
        return np.unique(cuts[cuts < most])
    # An anomaly lies beyond all that the baseline held.
    beyond = (most - least or 1) * BEYOND
    return np.unique(np.concatenate([cuts, most + beyond, least - beyond * (least < 0)]).astype(np.float32))
