"""LIME on neighbours that are the flow itself but for a few features, with intervals that follow the model.

A neighbour of a flagged flow takes a few features from normal flows, and one of a normal flow takes them from
attacks: those are the donors. Each feature is first swept through its range, and cut into steps where the model's
answer changes. A ridge regression on the neighbours then scales each feature's steps. The draws are made once for a
model, and each flow is fitted by itself, so it gets the same answer alone or in any batch.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from xtriage.explain.asking import Asking, answered
from xtriage.explain.donors import donor_values, even_levels, held_features
from xtriage.explain.neighbours import Copies, FirstLayer, Neighbours, as_rows
from xtriage.explain.scale import Scale, r_squared
from xtriage.explain.sweep import Curves, Sweep
from xtriage.model.model import Model
from xtriage.model.network import Network
from xtriage.model.trees import Trees

REPLACED, USES = 3, 26
"""The features that a neighbour replaces on average, and how many neighbours replace each feature."""
FOR_A_TREE = 3, 256
"""One tree costs next to nothing to ask, and its answers are all or nothing, so they vary more."""
FOR_CLASSES = 5, 44
"""In boosted trees of several classes, one class takes over from another only when more features change at once."""
FOR_A_NETWORK = 4, 72
"""A network's features act together, which shows only when more of them change at once."""
FRESH_USES = 100
FLOWS_AT_ONCE = 8
SHARE_LEVELS = 200
STEPS = 4
"""A feature has at most this many heights above the flow's own, and as many below."""
CLEAR = 2.5
"""Standard errors, by which a feature that does nothing by itself must matter beside others to be fitted."""

Copier = Callable[[Neighbours, np.ndarray, np.ndarray], Copies]


class Fit(NamedTuple):
    """On the model's `Scale`. The fit of any row is `prediction` plus the `heights` of its cells."""

    prediction: float
    heights: np.ndarray
    """For each of the sweep's cells. Nothing in the flow's own intervals."""
    is_inside: np.ndarray
    """For each cell, whether it is in the flow's own interval."""
    weights: np.ndarray
    """For each feature, how far the fit falls on average when a donor's value takes it out of its interval."""
    effects: np.ndarray
    """The weights, times the share of the donors' values that do."""
    of_attacks: bool
    """Whether the donors are attacks, as they are for a normal flow."""


class LocalLime:
    def __init__(self, model: Model) -> None:
        self.model, self.sweep = model, Sweep(model)
        self.replaced, self.uses = REPLACED, USES
        if isinstance(model.detector, Network):
            self.replaced, self.uses = FOR_A_NETWORK
        elif isinstance(model.detector, Trees) and len(model.detector.roots) == 1:
            self.replaced, self.uses = FOR_A_TREE
        elif model.detector.link == "softmax":
            self.replaced, self.uses = FOR_CLASSES
        cells = self.sweep.cells
        self.shares = cache(self._shares)
        self.neighbours = cache(lambda of_attacks, uses: Neighbours(model, cells, of_attacks, self.replaced, uses))

    def fits(self, matrix: np.ndarray, family: int | None = None) -> Iterator[Fit]:
        """Explain the score, or the probability of one of the card's classes."""
        scale, matrix = Scale(self.model, family), np.ascontiguousarray(matrix, np.float32)
        is_normal = self.model.probability(matrix) <= self.model.card.threshold
        flows = zip(
            matrix, self.sweep.cells.locate(matrix), is_normal.tolist(), held_features(self.model, matrix), strict=True
        )
        copies, predict = self._form(scale)
        tasks = (self._fit(*flow, copies, scale.threshold) for flow in flows)
        # Only trees round a row's output alike, whatever is scored beside it.
        while block := list(islice(tasks, FLOWS_AT_ONCE if isinstance(self.model.detector, Trees) else 1)):
            yield from answered(block, predict)

    def fidelity(self, row: np.ndarray, fit: Fit) -> float:
        """R squared, on neighbours that were not fitted."""
        scale, fresh = Scale(self.model), self.neighbours(fit.of_attacks, FRESH_USES)
        outputs = scale(fresh.of(row, held_features(self.model, row[None])[0]))
        return r_squared(outputs[1:], scale.limited(fit.prediction + fresh.sums(fit.heights)[1:]))

    def steps(self, curves: Curves, shares: np.ndarray, threshold: float) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's change, rounded to one of its feature's few heights, and whether it is in the flow's interval."""
        sweep, changes = self.sweep, curves.changes
        features, starts = sweep.features, sweep.cells.starts[:-1]
        # The size of the changes that donors make, of which the large ones count most.
        squares = shares * changes**2
        usual = np.sqrt(np.add.reduceat(squares * changes**2, starts) / np.add.reduceat(squares, starts).clip(1e-30))
        per_step = np.divide(STEPS - 1, usual, out=np.zeros_like(usual), where=usual > 0)
        levels = np.rint(changes * per_step[features]).clip(-STEPS, STEPS).astype(np.intp)
        flips = (levels == 0) & ((curves.output + changes > threshold) != (curves.output > threshold))
        levels[flips] = np.sign(changes[flips])

        runs = np.cumsum(levels != 0)
        is_own_run = (runs == runs[curves.own][features]) & sweep.is_ordered[curves.own][features]
        is_inside = (levels == 0) & (is_own_run | ~sweep.is_ordered)
        # A height is the mean over its donors or, where there are none, its least change.
        kinds, count = features * (2 * STEPS + 1) + levels + STEPS, len(starts) * (2 * STEPS + 1)
        least, held = np.full(count, np.inf), np.bincount(kinds, shares, count)
        np.minimum.at(least, kinds, np.abs(changes))
        least *= np.where(np.arange(count) % (2 * STEPS + 1) < STEPS, -1, 1)
        heights = np.divide(np.bincount(kinds, shares * changes, count), held, out=least, where=held > 0)
        return np.where(levels == 0, 0, heights[kinds]), is_inside

    def _shares(self, of_attacks: bool) -> np.ndarray:
        """Of the donors' values, in each cell."""
        cells = self.sweep.cells
        return (
            cells.sums(cells.locate(donor_values(self.model, even_levels(SHARE_LEVELS), of_attacks).T)) / SHARE_LEVELS
        )

    def _form(self, scale: Scale) -> tuple[Copier, Callable[[np.ndarray], np.ndarray]]:
        """How a flow's copies are made, and scored."""
        if isinstance(network := self.model.detector, Network) and scale.family is None and not scale.is_probability:
            first = FirstLayer(network, self.sweep)
            return first.copies, first.log_odds
        return partial(as_rows, self.sweep), scale

    def _fit(
        self, row: np.ndarray, own: np.ndarray, of_attacks: bool, is_fixed: np.ndarray, copier: Copier, threshold: float
    ) -> Asking[Fit]:
        neighbours, features = self.neighbours(of_attacks, self.uses), self.sweep.features
        starts, shares = self.sweep.cells.starts[:-1], self.shares(of_attacks)
        copies = copier(neighbours, row, is_fixed)
        curves = yield from self.sweep.curves(copies.itself, copies.swept, own, is_fixed)
        steps, is_inside = self.steps(curves, shares, threshold)
        is_inside[is_fixed[features]] = False
        is_inside[own] = True
        # The regression corrects the steps, so the penalty holds a weak feature near what the sweep measured.
        outputs, swept = (yield copies.neighbours), neighbours.sums(steps)
        regressors = steps / (np.abs(steps[neighbours.cells]).max() or 1)
        slopes, prediction = neighbours.ridge(regressors, outputs - swept)

        left = outputs - swept - prediction - neighbours.sums(regressors * slopes[features])
        is_away = (neighbours.cells != own[:, None]) & ~steps[neighbours.cells].any(axis=1)[:, None]
        is_away[is_fixed] = False
        pulls = np.abs((left[neighbours.places] * is_away).sum(axis=1))
        if (is_joint := pulls > CLEAR * left.std() * np.sqrt(is_away.sum(axis=1)) + 1e-9).any():
            moved = is_joint[features]
            moved[own] = False
            regressors[moved], is_inside[moved] = 1, False
            slopes, prediction = neighbours.ridge(regressors, outputs - swept)

        heights = steps + regressors * slopes[features]
        effects = 0 - np.add.reduceat(shares * heights, starts)
        weights = effects / np.add.reduceat(shares * ~is_inside, starts).clip(1e-30)
        return Fit(prediction, heights, is_inside, weights, effects, of_attacks)
