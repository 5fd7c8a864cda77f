"""Everything that can be said of one row's verdict, as plain records."""

from __future__ import annotations

from itertools import pairwise
from typing import Literal

import msgspec
import numpy as np

from xtriage.explain.counterfactual import changed, nearest_flip
from xtriage.explain.distribution import Distribution
from xtriage.explain.lime import Neighbourhood, lime_weights
from xtriage.explain.overview import Overview
from xtriage.explain.shap import explained_output, shap_values
from xtriage.explain.wording import ONLY_MISSING, Range, Wording, label_of, short, span_text
from xtriage.flows.features.catalogue import feature_named
from xtriage.flows.features.feature import Value
from xtriage.model.model import Model
from xtriage.model.network import Network
from xtriage.model.trees import Trees

GOOD_FIDELITY, FAIR_FIDELITY = 0.75, 0.5
COMPARED = 5
NEGLIGIBLE = 0.05
"""A weight under this share of the largest is no top feature, however few the others."""


class Contribution(msgspec.Struct):
    feature: str
    value: Value
    contribution: float
    """Positive pushes toward attack."""
    label: str
    shown: str
    """The value, with its unit."""
    usual: str | None
    """In the model's benign training flows."""
    rank: int | None
    """By the model's permutation importance, from 1."""


class Cause(msgspec.Struct):
    """Related features, taken together."""

    group: str
    contribution: float
    features: list[str]
    """Those that contribute, led by the one that pushes hardest the group's way."""


class ShapPart(msgspec.Struct):
    base: float
    output: float
    unit: str
    exact: bool
    contributions: list[Contribution]
    """Every feature, strongest first."""
    causes: list[Cause]


class Weight(msgspec.Struct):
    feature: str
    interval: str
    weight: float
    """What lying in this interval adds to the probability of attack."""
    low: float | None
    """The interval lies above this, up to and including `high`. Neither is given for a category."""
    high: float | None


class LimePart(msgspec.Struct):
    fidelity: float
    fit: Literal["good", "fair", "poor"]
    intercept: float
    prediction: float
    """The local fit's score for this flow."""
    weights: list[Weight]
    """Every feature, strongest first."""


class Agreement(msgspec.Struct):
    agree: bool
    compared: int
    shared: list[str]
    """In the top features of both SHAP and LIME."""
    opposed: list[str]
    """Those of them that the two give opposite signs."""


class Step(msgspec.Struct):
    feature: str
    interval: str


class Change(msgspec.Struct):
    feature: str
    value: Value
    new_value: Value
    text: str


class Counterfactual(msgspec.Struct):
    changes: list[Change]
    verdict: Literal["attack", "normal"]
    score: float
    """The model's, for the changed flow."""


def shap_part(model: Model, row: np.ndarray, values: np.ndarray, base: float, output: float) -> ShapPart:
    """`values` are the row's SHAP values, or the mean of several rows'."""
    names = model.card.features
    wording = Wording(model) if Distribution.is_in(model) else None
    ranks = np.argsort(Overview.of(model).ranking) + 1 if wording else None
    contributions = [
        Contribution(
            feature=names[feature],
            value=(value := model.value(names[feature], row[feature])),
            contribution=short(values[feature]),
            label=label_of(model, names[feature]),
            shown=feature_named(names[feature]).show(value),
            usual=wording.usual(feature, row[feature]) if wording else None,
            rank=None if ranks is None else int(ranks[feature]),
        )
        for feature in _strongest_first(values)
    ]
    detector = model.detector
    is_exact = isinstance(detector, Trees) or (isinstance(detector, Network) and detector.is_linear)
    return ShapPart(
        float(base), float(output), explained_output(model), is_exact, contributions, _causes(contributions)
    )


def mean_shap_part(model: Model, matrix: np.ndarray) -> ShapPart:
    """For several rows together. A feature's value is their middle one, and is shown as their range."""
    shap, in_order = shap_values(model, matrix), np.sort(matrix, axis=0)
    means = shap.values.mean(axis=0, dtype=float)
    part = shap_part(model, in_order[len(matrix) // 2], means, shap.base.mean(), shap.output.mean())
    for each in part.contributions:
        column = in_order[:, model.card.features.index(each.feature)]
        seen = column[np.isfinite(column)]
        if each.feature in model.card.categories:
            codes, counts = np.unique(seen, return_counts=True)
            each.value = model.value(each.feature, codes[counts.argmax()])
            each.shown = f"{each.value}" + (f" or {len(codes) - 1} more" if len(codes) > 1 else "")
        elif each.value is not None:
            each.shown = span_text(*(feature_named(each.feature).show(float(end)) for end in seen[[0, -1]]))
    return part


def lime_part(model: Model, row: np.ndarray) -> LimePart:
    lime, wording, cells = lime_weights(model, row[None]), Wording(model), Neighbourhood.of(model).cells
    weights, located = [], cells.locate(row[None])[0]
    for feature in _strongest_first(lime.weights[0]):
        name = model.card.features[feature]
        interval = ONLY_MISSING if np.isnan(row[feature]) else Range(*cells.limits(located[feature]))
        limits = (None, None) if name in model.card.categories else interval.limits()
        weights.append(Weight(name, wording.interval(feature, interval), short(lime.weights[0, feature]), *limits))
    fidelity, intercept = float(lime.fidelity[0]), float(lime.intercept[0])
    prediction = intercept + float(lime.weights.sum(dtype=float))
    threshold = model.card.threshold
    is_poor = fidelity < FAIR_FIDELITY or (prediction > threshold) != (model.probability(row[None])[0] > threshold)
    fit: Literal["good", "fair", "poor"] = "poor" if is_poor else "fair" if fidelity < GOOD_FIDELITY else "good"
    return LimePart(round(fidelity, 6), fit, round(intercept, 6), round(prediction, 6), weights)


def agreement(shap: ShapPart, lime: LimePart) -> Agreement:
    """The two agree if they share most of their top features, and give those the same signs."""
    by_shap = _top({each.feature: each.contribution for each in shap.contributions})
    by_lime = _top({each.feature: each.weight for each in lime.weights})
    shared = [name for name in by_shap if name in by_lime]
    opposed = [name for name in shared if by_shap[name] * by_lime[name] < 0]
    compared = min(len(by_shap), len(by_lime))
    return Agreement(not opposed and (2 * len(shared) > compared or by_shap == by_lime), compared, shared, opposed)


def decision_path(model: Model, row: np.ndarray) -> list[Step] | None:
    """The tests that the row met, if the model is a single tree."""
    tree = model.detector
    if not isinstance(tree, Trees) or len(tree.roots) > 1:
        return None
    wording, nodes, steps = Wording(model), tree.path(row), []
    for node, child in pairwise(nodes):
        feature = int(tree.feature[node])
        side = Range().split(float(tree.threshold[node]), False)[child - int(tree.left[node])]
        interval = wording.interval(feature, ONLY_MISSING if np.isnan(row[feature]) else side)
        steps.append(Step(model.card.features[feature], interval))
    return steps


def counterfactual(model: Model, row: np.ndarray) -> Counterfactual | None:
    if (flipped := nearest_flip(model, row)) is None:
        return None
    wording, changes = Wording(model), []
    for feature in np.flatnonzero(changed(row, flipped)).tolist():
        name = model.card.features[feature]
        old, new = (model.value(name, each[feature]) for each in (row, flipped))
        before, after = (wording.value(feature, each[feature]) for each in (row, flipped))
        if before == after:
            before, after = str(old), str(new)
        changes.append(Change(name, old, new, f"{label_of(model, name)} from {before} to {after}"))
    verdicts = model.score(flipped[None])
    return Counterfactual(changes, "attack" if verdicts.attack[0] else "normal", float(verdicts.score[0]))


def _strongest_first(values: np.ndarray) -> list[int]:
    return np.argsort(-np.abs(values), kind="stable").tolist()


def _causes(contributions: list[Contribution]) -> list[Cause]:
    groups: dict[str, list[Contribution]] = {}
    for each in contributions:
        if each.contribution:
            groups.setdefault(feature_named(each.feature).group or each.feature, []).append(each)
    causes = []
    for group, members in groups.items():
        total = sum(each.contribution for each in members)
        members.sort(key=lambda each: each.contribution, reverse=total > 0)
        causes.append(Cause(group, short(total), [each.feature for each in members]))
    return sorted(causes, key=lambda cause: -abs(cause.contribution))


def _top(strongest_first: dict[str, float]) -> dict[str, float]:
    least = NEGLIGIBLE * max(map(abs, strongest_first.values()))
    return {name: size for name, size in list(strongest_first.items())[:COMPARED] if abs(size) > least}
