"""LEMNA (Guo and others, CCS 2018): a mixture of linear regressions, of which the flow's own is the explanation.

The paper sets features to zero, and fits no intercept. Zero is no neutral count or size, so here a feature is set to
its typical value, and outputs are measured from that of the row of typical values. Each regression has an intercept,
but penalised like a weight: a free one would explain a flat stretch of a tree's output with no feature at all.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from xtriage.explain.counterfactual import changed
from xtriage.explain.donors import typical_values
from xtriage.explain.scale import Scale, r_squared
from xtriage.flows.features.afterimage import DECAYS, NAMES
from xtriage.model.model import Model
from xtriage.model.trees import Trees

COMPONENTS = 6
LEAST_SAMPLES, SAMPLES_A_FEATURE = 500, 30
"""With fewer rows than coefficients, a component would fit exactly and show nothing."""
MOST_ROUNDS, SETTLED = 40, 0.01
PENALTY = 1.0
LEAST_VARIANCE = 1e-3
"""Of a component, as a share of the outputs' own."""
FUSING_STEPS = 8


class Mixture(NamedTuple):
    shares: np.ndarray
    coefficients: np.ndarray
    """(components, features)."""
    variances: np.ndarray

    def log_densities(self, kept: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """(rows, components), each times the component's share."""
        squares = np.square(outputs[:, None] - kept @ self.coefficients.T)
        return np.log(self.shares + 1e-300) - (squares / self.variances + np.log(2 * np.pi * self.variances)) / 2


class Lemna(NamedTuple):
    weights: np.ndarray
    """For each feature, what its value adds to the output on the model's `Scale`, in place of the typical one."""
    typical: np.ndarray
    fidelity: float
    """R squared on fresh samples, each predicted by the component that it is likeliest under."""
    share: float
    """Of the fresh samples, those of the flow's own component."""


def lemna(model: Model, row: np.ndarray) -> Lemna:
    scale, random = Scale(model), np.random.default_rng(0)
    typical = typical_values(model, row if model.probability(row[None])[0] <= model.card.threshold else None)
    count, weights = len(row), np.zeros(len(row))
    size = max(LEAST_SAMPLES, SAMPLES_A_FEATURE * count)
    replaced = random.integers(1, max(count, 2), 2 * size)
    replaced[0] = 0
    kept = random.permuted(np.arange(count) >= replaced[:, None], axis=1)
    outputs = scale(np.where(kept, row, typical)) - scale(typical[None])
    differs = changed(row, typical)
    if isinstance(model.detector, Trees):
        differs &= np.isin(np.arange(count), model.detector.feature)
    kept = np.column_stack([kept[:, differs], np.ones(len(kept))])
    pairs = ordered_pairs([name for name, is_used in zip(model.card.features, differs, strict=True) if is_used])
    with threadpool_limits(1, "blas"):  # threads only slow so many small products
        mixture = fit_mixture(kept[:size], outputs[:size], pairs)
    own, *_ = likeliest = mixture.log_densities(kept, outputs).argmax(axis=1)
    weights[differs] = mixture.coefficients[own, :-1]
    fitted = (kept * mixture.coefficients[likeliest]).sum(axis=1)
    return Lemna(weights, typical, r_squared(outputs[size:], fitted[size:]), float(np.mean(likeliest[size:] == own)))


def ordered_pairs(names: Sequence[str]) -> np.ndarray:
    """(pairs, 2): a packet statistic at one half-life and at the next. Other features have no order."""
    places = {name: place for place, name in enumerate(names) if name in NAMES}
    pairs = [
        (place, places[longer])
        for name, place in places.items()
        for decay, slower in pairwise(DECAYS)
        if (longer := name.replace(f"_{decay}_", f"_{slower}_")) != name and longer in places
    ]
    return np.array(pairs, np.intp).reshape(-1, 2)


def fit_mixture(kept: np.ndarray, outputs: np.ndarray, pairs: np.ndarray, components: int = COMPONENTS) -> Mixture:
    """By expectation and maximisation. The components start as bands of what one regression leaves unexplained.

    Each is penalised toward that regression, or it would give no weight to a feature that all of its rows keep.
    """
    rows, count = kept.shape
    least = LEAST_VARIANCE * outputs.var() + 1e-12
    overall = fused_regression(kept, outputs, pairs, 0)
    overall = fused_regression(kept, outputs, pairs, _strength(kept, np.var(outputs - kept @ overall)))
    left = outputs - kept @ overall
    belonging = np.eye(components)[np.argsort(np.argsort(left, kind="stable")) * components // rows]
    coefficients, variances = np.zeros((components, count)), np.full(components, left.var() + least)
    likelihoods: list[float] = []
    for _ in range(MOST_ROUNDS):
        likeliest = belonging.argmax(axis=1)
        for component in np.unique(likeliest):
            own = likeliest == component
            strength = _strength(kept[own], variances[component])
            coefficients[component] = overall + fused_regression(kept[own], left[own], pairs, strength)
        squares = np.square(outputs[:, None] - kept @ coefficients.T)
        variances = ((belonging * squares).sum(axis=0) / belonging.sum(axis=0).clip(1e-6)).clip(least)
        mixture = Mixture(belonging.mean(axis=0), coefficients, variances)
        densities = mixture.log_densities(kept, outputs)
        totals = np.logaddexp.reduce(densities, axis=1)
        belonging = np.exp(densities - totals[:, None])
        likelihoods.append(totals.sum())
        if len(likelihoods) > 3 and np.ptp(likelihoods[-4:]) < SETTLED:
            break
    return mixture


def _strength(kept: np.ndarray, variance: float) -> float:
    """As in the authors' script, but in the outputs' own unit."""
    return math.sqrt(len(kept) * math.log(kept.shape[1] + 1) * variance)


def fused_regression(
    kept: np.ndarray, outputs: np.ndarray, pairs: np.ndarray, strength: float, steps: int = FUSING_STEPS
) -> np.ndarray:
    """A ridge regression, with `strength` times the absolute difference of each pair's coefficients added to its loss.

    Each step bounds those differences from above by squares, which a linear system then minimises.
    """
    identity = np.eye(kept.shape[1])
    products, targets = kept.T @ kept + PENALTY * identity, kept.T @ outputs
    coefficients, differences = np.linalg.solve(products, targets), identity[pairs[:, 0]] - identity[pairs[:, 1]]
    for _ in range(steps if len(pairs) and strength else 0):
        stiffness = strength / np.abs(differences @ coefficients).clip(1e-8)
        coefficients = np.linalg.solve(products + (differences.T * stiffness) @ differences, targets)
    return coefficients
