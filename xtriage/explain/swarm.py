"""The points of a beeswarm plot: from flows, or made up from a model's summaries."""

from __future__ import annotations

import msgspec
import numpy as np

from xtriage.explain.distribution import Distribution
from xtriage.explain.overview import SPREAD_LEVELS, Overview
from xtriage.model.model import Model

POINTS = 800


class Swarm(msgspec.Struct):
    feature: str
    shap: list[float]
    levels: list[float]
    """Where each point's value lies among the feature's, from 0 to 1; NaN if it is missing or a category."""


def swarm_of_rows(model: Model, matrix: np.ndarray, shap: np.ndarray, features: list[int]) -> list[Swarm]:
    located = Distribution.of(model).cells.locate(matrix[:POINTS])
    return [_swarm(model, feature, located[:, feature], shap[:POINTS, feature]) for feature in features]


def swarm_of_cells(model: Model, overview: Overview, features: list[int]) -> list[Swarm]:
    """Each cell gets points in proportion to its flows, laid along the quantiles of its SHAP values."""
    cells, swarms = Distribution.of(model).cells, []
    for feature in features:
        span = cells.span(feature)
        counts = np.ceil(overview.shap_counts[span] * min(POINTS / overview.shap_counts[span].sum(), 1)).astype(int)
        values = [
            np.interp((np.arange(count) + 0.5) / max(count, 1), SPREAD_LEVELS, spread)
            for count, spread in zip(counts, overview.shap_spread[span], strict=True)
        ]
        swarms.append(_swarm(model, feature, np.arange(span.start, span.stop).repeat(counts), np.concatenate(values)))
    return swarms


def _swarm(model: Model, feature: int, located: np.ndarray, shap: np.ndarray) -> Swarm:
    name, bounds = model.card.features[feature], Distribution.of(model).bounds[located]
    has_order = ~np.isnan(bounds) & (name not in model.card.categories)
    distinct = np.unique(bounds[has_order])
    levels = distinct.searchsorted(bounds) / (len(distinct) - 1) if len(distinct) > 1 else 0.5
    return Swarm(name, shap.tolist(), np.where(has_order, levels, np.nan).tolist())
