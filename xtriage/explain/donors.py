"""The values that a flow's features are replaced with, made up from a model's summaries, as it holds no rows."""

from __future__ import annotations

import numpy as np

from xtriage.explain.distribution import LEVELS, Distribution, training_distribution
from xtriage.explain.kind import scope_features
from xtriage.model.anomaly import AnomalyEstimator
from xtriage.model.model import Model

MOST_MOVED = 6
CLEAR = 0.2
"""A typical row's score is within this share of the way from its own end to the threshold."""
LEAST_SHARE = 0.01
"""A cell with fewer of the benign rows says too little about how many rows were benign."""


def donor_values(model: Model, levels: np.ndarray, of_attacks: bool = False) -> np.ndarray:
    """(features, n): each feature at these quantile levels of normal flows, or of attacks. Missing values come last.

    Attacks give only the values that they have: that most of them are of another protocol says nothing of a flow.
    """
    known = training_distribution(model)
    shares = _attack_shares(known) if of_attacks else known.benign_shares
    values = np.empty((len(model.card.features), levels.shape[-1]), np.float32)
    for feature, wanted in enumerate(np.broadcast_to(levels, values.shape)):
        span = known.cells.span(feature)
        own = shares[span] if shares[span].any() else known.shares[span]
        if of_attacks and own[:-1].any():
            own = np.append(own[:-1], 0)
        ends = own.cumsum(dtype=float) / own.sum(dtype=float)
        cells = ends.searchsorted(wanted, "right").clip(max=np.flatnonzero(own)[-1])
        is_missing = cells == len(own) - 1
        if model.card.features[feature] in model.card.categories:
            present = cells
        elif of_attacks or np.isnan(known.benign_quantiles[feature, 0]):
            present = np.fmin(known.bounds[span][cells], known.quantiles[feature, -1])
        else:
            places = np.rint((wanted / max(ends[-2], 1e-9)).clip(max=1) * (len(LEVELS) - 1)).astype(int)
            present = known.benign_quantiles[feature, places]
        values[feature] = np.where(is_missing, np.nan, present)
    return values


def held_features(model: Model, matrix: np.ndarray) -> np.ndarray:
    """(rows, features): those that no donor replaces, so that a normal flow stays a flow of its kind.

    A web request that became a ping, or got a DNS tunnel's subdomains, would explain nothing.
    """
    is_normal = model.probability(matrix) <= model.card.threshold
    return (np.isnan(matrix) | scope_features(model, matrix)) & is_normal[:, None]


def typical_values(model: Model, normal_flow: np.ndarray | None = None) -> np.ndarray:
    """One row: the median of each number, the commonest category, and nothing where most flows have no value.

    It is of normal flows or, to set against a `normal_flow`, of attacks of that flow's kind.
    """
    of_attacks = normal_flow is not None
    values = donor_values(model, even_levels(len(LEVELS)), of_attacks)
    if normal_flow is not None:
        values = np.where(held_features(model, normal_flow[None]).T, normal_flow[:, None], values)
    row = np.full(len(values), np.nan, np.float32)
    for feature, name in enumerate(model.card.features):
        seen = values[feature][~np.isnan(values[feature])]
        if 2 * len(seen) > len(LEVELS):
            is_category = name in model.card.categories
            row[feature] = np.bincount(seen.astype(int)).argmax() if is_category else seen[len(seen) // 2]
    return (
        row if isinstance(model.detector, AnomalyEstimator) else _made_clear(model, row, values[:, 10::20], of_attacks)
    )


def _made_clear(model: Model, row: np.ndarray, choices: np.ndarray, of_attacks: bool) -> np.ndarray:
    """Medians of several kinds of normal flow can together look like an attack. A few are moved until they do not."""
    features, sign = np.arange(len(row)).repeat(choices.shape[1]), -1 if of_attacks else 1
    aim = CLEAR * model.card.threshold + (1 - CLEAR) * of_attacks
    for _ in range(MOST_MOVED):
        rows = np.tile(row, (len(features) + 1, 1))
        rows[np.arange(1, len(rows)), features] = choices.ravel()
        scores = sign * model.probability(rows)
        if scores[0] <= sign * aim:
            break
        row = rows[scores.argmin()]
    return row


def even_levels(count: int) -> np.ndarray:
    return (np.arange(count) + 0.5) / count


def _attack_shares(known: Distribution) -> np.ndarray:
    """What is left of the training rows when as many benign ones as can be are taken away."""
    common = known.benign_shares >= LEAST_SHARE
    benign = (known.shares[common] / known.benign_shares[common]).min(initial=1)
    left = known.shares - benign * known.benign_shares
    return np.where(left > 1e-6, left, 0)
