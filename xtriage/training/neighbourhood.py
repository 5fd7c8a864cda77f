"""Drawing LIME's neighbourhood with the `lime` package, and reducing it to the means that `explain.lime` needs."""

from __future__ import annotations

import math

import numpy as np
from lime.discretize import QuartileDiscretizer

from xtriage.explain.cells import Cells
from xtriage.explain.lime import Neighbourhood, lime_outputs
from xtriage.model.model import Model

FEWEST_NEIGHBOURS, MOST_NEIGHBOURS = 1 << 14, 1 << 17
NEIGHBOURS_A_ROW = 8
USES_OF_A_VALUE = 16
"""`lime` is slow to draw a value within an interval, so several neighbours share each."""
MOST_ENTRIES = 1 << 24
MOST_PAIRED, MOST_INTERACTIONS = 160, 50_000
LEAST_PAIRED_SHARE = 0.01
SWEEPS = 3


class _Quartiles(QuartileDiscretizer):
    def bins(self, data: np.ndarray, labels: None) -> list[np.ndarray]:
        # A cut at the greatest value divides nothing, and would hide a flag that is mostly set.
        values, (cuts,) = data[:, 0], super().bins(data, labels)
        return [cuts.clip(max=values[values < values.max()].max()).astype(np.float32).astype(np.float64)]


class _Feature:
    """One feature's intervals, and a way to draw its values."""

    def __init__(self, column: np.ndarray, categories: list[str] | None, seed: int) -> None:
        finite = column[np.isfinite(column)].astype(np.float64)
        self.column, self.quartiles = column, None
        if categories is not None:
            highest = np.arange(len(categories) + 1, dtype=np.float64)
        elif len(finite) and finite.min() < finite.max():
            self.quartiles = _Quartiles(finite[:, None], [], [""], random_state=seed)
            highest = np.array(self.quartiles.maxs[0])
        else:
            highest = finite[:1] if len(finite) else np.zeros(1)
        self.highest = highest.astype(np.float32)
        self.cuts = self.highest[:-1]
        self.lowest = np.append(finite.min(initial=np.inf), np.nextafter(self.cuts, np.float32(np.inf)))

    def values(self, intervals: np.ndarray, random: np.random.Generator) -> np.ndarray:
        drawn = np.full(len(intervals), np.nan, np.float32)
        for interval, (lowest, highest) in enumerate(zip(self.lowest, self.highest, strict=True)):
            wanted = np.flatnonzero(intervals == interval)
            if self.quartiles is None or lowest >= highest or not len(wanted):
                drawn[wanted] = highest
                continue
            pool = self.quartiles.get_undiscretize_values(0, np.full(-(-len(wanted) // USES_OF_A_VALUE), interval))
            drawn[wanted] = random.permutation(np.resize(pool.clip(lowest, highest), len(wanted)))
        for interval, infinity in ((0, -np.inf), (len(self.cuts), np.inf)):
            count = round(np.mean(self.column == infinity) * len(drawn))
            drawn[random.permutation(np.flatnonzero(intervals == interval))[:count]] = infinity
        return drawn


def draw_neighbourhood(model: Model, matrix: np.ndarray, seed: int) -> Neighbourhood:
    card, random = model.card, np.random.default_rng(seed)
    features = [
        _Feature(column, card.categories.get(name), int(random.integers(1 << 31)))
        for name, column in zip(card.features, matrix.T, strict=True)
    ]
    cells = Cells.cut_at(feature.cuts for feature in features)
    shares = cells.sums(cells.locate(matrix)) / len(matrix)
    count = max(FEWEST_NEIGHBOURS, min(NEIGHBOURS_A_ROW * len(matrix), MOST_NEIGHBOURS, MOST_ENTRIES // len(features)))

    intervals, neighbours = np.empty((len(features), count), np.int16), np.empty((len(features), count), np.float32)
    for position, feature in enumerate(features):
        ends = shares[cells.span(position)].cumsum()
        intervals[position] = random.permutation(ends.searchsorted((np.arange(count) + 0.5) / count))
        neighbours[position] = feature.values(intervals[position], random)
    outputs = lime_outputs(model, neighbours.T)

    paired_count = min(MOST_PAIRED, math.isqrt(MOST_INTERACTIONS // len(outputs)), (shares >= LEAST_PAIRED_SHARE).sum())
    means, effects, paired, interactions = [], [], [], []
    for output in outputs:
        (effect, residue), (square_effect, _) = (_effects(cells, intervals, each) for each in (output, output**2))
        strength = np.bincount(cells.features, shares * effect**2)[cells.features]
        chosen = np.argsort(np.where(shares >= LEAST_PAIRED_SHARE, -strength, np.inf), kind="stable")[:paired_count]
        means.append([output.mean(), (output**2).mean()])
        effects.append([effect, square_effect])
        paired.append(chosen)
        interactions.append(_interactions(cells, intervals, residue, chosen, shares[chosen]))
    return Neighbourhood(
        bounds=cells.bounds,
        shares=shares.astype(np.float32),
        means=np.array(means, np.float32),
        effects=np.array(effects, np.float32),
        paired=np.array(paired, np.int32),
        interactions=np.array(interactions, np.float16),
    )


def _effects(cells: Cells, intervals: np.ndarray, output: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fit a sum of one effect a feature, by backfitting. Gives each cell's effect, and what is left of the output."""
    effects, residue = np.zeros(len(cells)), output - output.mean()
    sizes = [np.bincount(drawn, minlength=size) for drawn, size in zip(intervals, np.diff(cells.starts), strict=True)]
    for _ in range(SWEEPS):
        for feature, size in enumerate(sizes):
            drawn = intervals[feature].astype(np.intp)
            step = np.bincount(drawn, residue, len(size)) / size.clip(1)
            effects[cells.span(feature)] += step
            residue -= step[drawn]
    return effects, residue


def _interactions(
    cells: Cells, intervals: np.ndarray, residue: np.ndarray, chosen: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    owners = cells.features[chosen]
    inside = intervals[owners] == (chosen - cells.starts[owners]).astype(np.int16)[:, None]
    excess = inside / shares.astype(np.float32)[:, None] - 1
    means = (excess * residue.astype(np.float32)) @ excess.T / len(residue)
    return np.where(owners[:, None] == owners, 0, means)
