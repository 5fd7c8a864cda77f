"""One row's SHAP values, decision path and counterfactual, as plain records."""

from __future__ import annotations

from itertools import pairwise
from typing import Literal

import msgspec
import numpy as np

from xtriage.explain.counterfactual import changed, nearest_counterfactual
from xtriage.explain.distribution import Distribution
from xtriage.explain.overview import Overview
from xtriage.explain.shap import Shap, explained_output
from xtriage.explain.wording import ONLY_MISSING, Range, Wording, label_of, short, span_text
from xtriage.flows.features.catalogue import feature_named, group_of
from xtriage.flows.features.feature import Value
from xtriage.model.anomaly import AnomalyEstimator
from xtriage.model.ensemble import Ensemble
from xtriage.model.model import Model
from xtriage.model.network import Network
from xtriage.model.trees import Trees

ROUNDING = 1e-6
"""A contribution this small is an error of float32, not a cause."""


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
    expert: str | None = None
    """For an ensemble of sub-models, the one that gave the output."""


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


def shap_part(model: Model, matrix: np.ndarray, shap: Shap) -> ShapPart:
    """Of one row, or the mean of several. A feature's value is then their middle one, and is shown as their range."""
    names, detector, in_order = model.card.features, model.detector, np.sort(matrix, axis=0)
    row, values = in_order[len(matrix) // 2], shap.values.mean(axis=0, dtype=float)
    wording = Wording(model) if Distribution.is_in(model) else None
    ranks = np.argsort(Overview.of(model).ranking) + 1 if wording else None
    contributions = [
        Contribution(
            feature=names[feature],
            value=model.value(names[feature], row[feature]),
            contribution=short(values[feature]),
            label=label_of(model, names[feature]),
            shown=_shown(model, names[feature], in_order[:, feature]),
            usual=wording.usual(feature, row[feature]) if wording else _ordinary(model, feature),
            rank=None if ranks is None else int(ranks[feature]),
        )
        for feature in strongest_first(values)
    ]
    part = ShapPart(
        base=float(shap.base.mean()),
        output=float(shap.output.mean()),
        unit=explained_output(model),
        exact=isinstance(detector, Trees) or (isinstance(detector, Network) and detector.is_linear),
        contributions=contributions,
        causes=_causes(contributions),
    )
    if (
        isinstance(detector, Ensemble)
        and len(sub_models := set(detector.sub_models.raw(matrix).argmax(axis=1).tolist())) == 1
    ):
        part.expert = detector.kinds[sub_models.pop()]
    return part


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
    if (flipped := nearest_counterfactual(model, row)) is None:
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


def strongest_first(values: np.ndarray) -> list[int]:
    return np.argsort(-np.abs(values), kind="stable").tolist()


def _shown(model: Model, name: str, in_order: np.ndarray) -> str:
    seen = np.unique(in_order[np.isfinite(in_order)])
    if not np.isfinite(middle := in_order[len(in_order) // 2]):
        return feature_named(name).show(None if np.isnan(middle) else str(middle))
    if name in model.card.categories:
        return f"{model.value(name, middle)}" + (f" or {len(seen) - 1} more" if len(seen) > 1 else "")
    return span_text(*(feature_named(name).show(short(end)) for end in seen[[0, -1]]))


def _ordinary(model: Model, feature: int) -> str | None:
    if not isinstance(model.detector, AnomalyEstimator):
        return None
    return feature_named(model.card.features[feature]).show(short(model.detector.ordinary[feature]))


def _causes(contributions: list[Contribution]) -> list[Cause]:
    groups: dict[str, list[Contribution]] = {}
    for each in contributions:
        if abs(each.contribution) > ROUNDING:
            groups.setdefault(group_of(each.feature), []).append(each)
    causes = []
    for group, members in groups.items():
        total = sum(each.contribution for each in members)
        members.sort(key=lambda each: each.contribution, reverse=total > 0)
        causes.append(Cause(group, short(total), [each.feature for each in members]))
    return sorted(causes, key=lambda cause: -abs(cause.contribution))
