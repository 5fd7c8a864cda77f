"""The smallest change found that flips a verdict: the fewest features, and then the shortest moves."""

from __future__ import annotations

import numpy as np

from xtriage.explain.distribution import Distribution
from xtriage.explain.kind import scope_features
from xtriage.explain.lime import Neighbourhood
from xtriage.model.model import Model
from xtriage.model.trees import Trees

MOST_CHANGES = 12
BEAM = 4
LEAST_MISSING_SHARE = 0.01
HINT = 1e-3
"""Where no single move changes the score, as is common in a tree, LIME's effects say which way to go."""
STEPS, ZOOMS = 32, 3
CERTAIN = 1e-15


def nearest_counterfactual(model: Model, row: np.ndarray) -> np.ndarray | None:
    """A copy of the row that the model judges the other way, or None if a beam search finds none.

    The flow stays of its kind if it can: in the same sub-models' scopes, and with the same values seen.
    """
    search = _Search(model, row)
    features, values = search.features, search.values
    keeps_kind = ~(np.isnan(values) | np.isnan(row[features]) | scope_features(model, row[None])[0, features])
    search.features, search.values = features[keeps_kind], values[keeps_kind]
    if (found := _flipped(search)) is not None or keeps_kind.all():
        return found
    search.features, search.values = features, values
    return _flipped(search)


def _flipped(search: _Search) -> np.ndarray | None:
    beam = [search.row]
    for _ in range(MOST_CHANGES):
        tried = np.vstack([search.moves_from(start) for start in beam])
        if not len(tried):
            break
        scores = search.model.probability(tried)
        if len(flipped := tried[search.is_flipped(scores)]):
            return search.shortened(flipped[search.distance(flipped).argmin()])
        beam = search.most_promising(tried, scores)
    return None


def changed(row: np.ndarray, other: np.ndarray) -> np.ndarray:
    return (row != other) & ~(np.isnan(row) & np.isnan(other))


class _Search:
    def __init__(self, model: Model, row: np.ndarray) -> None:
        self.model, self.row, self.known = model, row, Distribution.of(model)
        self.was_attack = bool(model.probability(row[None])[0] > model.card.threshold)
        self.is_category = np.isin(model.card.features, list(model.card.categories))
        self.neighbourhood = Neighbourhood.of(model)
        used = np.arange(len(row))
        if isinstance(model.detector, Trees):
            used = used[np.isin(used, model.detector.feature)]
        values = [self._values_to_try(feature) for feature in used.tolist()]
        self.features, self.values = np.repeat(used, list(map(len, values))), np.concatenate([[], *values])

    def is_flipped(self, scores: np.ndarray) -> np.ndarray:
        return (scores > self.model.card.threshold) != self.was_attack

    def moves_from(self, start: np.ndarray) -> np.ndarray:
        """`start` with one more feature changed, in every way."""
        is_open = ~changed(self.row, start)[self.features] & changed(self.row[self.features], self.values)
        rows = np.tile(start, (is_open.sum(), 1))
        rows[np.arange(len(rows)), self.features[is_open]] = self.values[is_open]
        return rows

    def most_promising(self, tried: np.ndarray, scores: np.ndarray) -> list[np.ndarray]:
        """The rows nearest to flipping, each changing a different set of features."""
        hints = self.neighbourhood.effects[0, 0][self.neighbourhood.cells.locate(tried)].sum(axis=1)
        leaning = np.log((scores + CERTAIN) / (1 - scores + CERTAIN)) + HINT * hints
        best: dict[bytes, np.ndarray] = {}
        for position in np.argsort(leaning if self.was_attack else -leaning, kind="stable"):
            best.setdefault(changed(self.row, tried[position]).tobytes(), tried[position])
            if len(best) == BEAM:
                break
        return list(best.values())

    def distance(self, rows: np.ndarray) -> np.ndarray:
        """The share of training flows that the moves pass. A change of category, or to or from missing, counts 1."""
        passed, cells = self.known.shares.cumsum(dtype=float) - self.known.shares / 2, self.known.cells
        moves = np.abs(passed[cells.locate(rows)] - passed[cells.locate(self.row[None])])
        is_leap = self.is_category | np.isnan(rows) | np.isnan(self.row)
        return (np.where(is_leap, 1, moves) * changed(self.row, rows)).sum(axis=1)

    def shortened(self, flipped: np.ndarray) -> np.ndarray:
        """Undo each change that is not needed, and take the others back as far as they will go."""
        while len(features := np.flatnonzero(changed(self.row, flipped))) > 1:
            undone = np.where(np.arange(len(flipped)) == features[:, None], self.row, flipped)
            if not len(still := undone[self.is_flipped(self.model.probability(undone))]):
                break
            flipped = still[0]
        for feature in features.tolist():
            near, far = float(self.row[feature]), float(flipped[feature])
            for _ in range(ZOOMS * (not self.is_category[feature] and bool(np.isfinite([near, far]).all()))):
                rows = np.tile(flipped, (STEPS + 1, 1))
                rows[1:-1, feature] = self._rounded(feature, np.linspace(near, far, STEPS + 1)[1:-1])
                first = 1 + self.is_flipped(self.model.probability(rows[1:])).argmax()
                near, far = float(rows[first - 1, feature]) if first > 1 else near, float(rows[first, feature])
                flipped = rows[first]
        return flipped

    def _values_to_try(self, feature: int) -> np.ndarray:
        known = self.known
        values = np.append(known.cells.cuts(feature), known.quantiles[feature, [0, -1]])
        values = np.unique(self._rounded(feature, values[np.isfinite(values)]))
        return np.append(values, np.nan) if known.missing[feature] >= LEAST_MISSING_SHARE else values

    def _rounded(self, feature: int, values: np.ndarray) -> np.ndarray:
        """To numbers that read the same as they score."""
        if self.known.is_whole(feature):
            return np.rint(values)
        return np.array([float(f"{value:.3g}") for value in values], np.float32)
