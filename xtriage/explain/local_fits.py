"""LIME's and LEMNA's fits of one flow, as plain records, and whether LIME agrees with SHAP."""

from __future__ import annotations

from itertools import pairwise
from typing import Literal

import msgspec
import numpy as np

from xtriage.errors import InputError
from xtriage.explain.kind import scope_features
from xtriage.explain.lime import Method, Neighbourhood, lime_effects, lime_weights
from xtriage.explain.local import ShapPart, strongest_first
from xtriage.explain.local_lime import Fit, LocalLime
from xtriage.explain.scale import PROBABILITY, Scale
from xtriage.explain.sweep import Sweep
from xtriage.explain.wording import NOT_SEEN, ONLY_MISSING, Range, Wording, short
from xtriage.model.anomaly import AnomalyEstimator
from xtriage.model.model import Model

GOOD_FIDELITY, FAIR_FIDELITY = 0.75, 0.5
COMPARED = 5
NEGLIGIBLE = 0.05
"""A weight under this share of the largest is no top feature, however few the others."""


class Elsewhere(msgspec.Struct):
    interval: str
    change: float
    """What the fit gains when the feature moves here."""
    low: float | None
    high: float | None


class Weight(msgspec.Struct):
    feature: str
    interval: str
    weight: float
    """What lying in this interval, and not another, adds to the output."""
    effect: float
    """The weight, times the share of the compared flows that lie outside the interval."""
    low: float | None
    """The interval lies above this, up to and including `high`. Neither is given for a category."""
    high: float | None
    elsewhere: list[Elsewhere] = []
    """The local fit's other steps, of which the weight is the mean."""
    scope: bool = False
    """Whether it only says what kind of flow this is: it picks the sub-model, or counts by being seen at all."""


class LimePart(msgspec.Struct):
    fidelity: float
    fit: Literal["good", "fair", "poor"]
    intercept: float
    """With the sum of the weights, it is the fit's output for this flow, in `unit`."""
    prediction: float
    """The local fit's score for this flow."""
    weights: list[Weight]
    """Every feature, the largest weight first."""
    method: Method = "classic"
    unit: str = PROBABILITY
    compared_with: Literal["normal", "attack", "training", "baseline"] = "training"
    """The flows whose values the neighbours take."""
    replaced: float | None = None
    """How many features a neighbour replaces on average. None for classic LIME, whose neighbours replace all."""

    def by_effect(self) -> list[Weight]:
        """The evidence: those that have an effect, and say more than what kind of flow it is."""
        evidence = (each for each in self.weights if each.effect and not each.scope)
        return sorted(evidence, key=lambda each: -abs(each.effect))

    def of_scope(self) -> list[Weight]:
        """The others, where their effect is not negligible."""
        least = NEGLIGIBLE * max(abs(each.effect) for each in self.weights)
        return [each for each in self.weights if each.scope and abs(each.effect) > least]


class LemnaWeight(msgspec.Struct):
    feature: str
    weight: float
    """What the flow's value adds to the output, in place of the typical one."""
    typical: str


class LemnaPart(msgspec.Struct):
    fidelity: float
    """Of the whole mixture, on fresh samples."""
    share: float
    """Of those samples, the ones that the flow's own regression fits best."""
    unit: str
    weights: list[LemnaWeight]
    """Every feature, the largest weight first."""


class Agreement(msgspec.Struct):
    agree: bool
    compared: int
    shared: list[str]
    """In the top features of both SHAP and LIME."""
    opposed: list[str]
    """Those of them that the two give opposite signs."""


def lime_part(model: Model, row: np.ndarray, method: Method = "local") -> LimePart:
    if method == "classic" and isinstance(model.detector, AnomalyEstimator):
        raise InputError(f"--lime classic draws from training rows, and {model.card.name} has none; leave it out")
    part = _local(model, row) if method == "local" else _classic(model, row)
    part.weights.sort(key=lambda each: -abs(each.weight))
    threshold = model.card.threshold
    is_wrong = (part.prediction > threshold) != (model.probability(row[None])[0] > threshold)
    if not is_wrong and part.fidelity >= FAIR_FIDELITY:
        part.fit = "fair" if part.fidelity < GOOD_FIDELITY else "good"
    part.fidelity, part.intercept, part.prediction = (
        round(each, 6) for each in (part.fidelity, part.intercept, part.prediction)
    )
    return part


def lemna_part(model: Model, row: np.ndarray) -> LemnaPart:
    from xtriage.explain.lemna import lemna

    found, wording = lemna(model, row), Wording(model)
    weights = [
        LemnaWeight(wording.names[at], short(found.weights[at]), wording.value(at, found.typical[at]))
        for at in strongest_first(found.weights)
    ]
    return LemnaPart(round(found.fidelity, 6), round(found.share, 6), Scale(model).unit, weights)


def agreement(shap: ShapPart, lime: LimePart) -> Agreement:
    by_shap = {each.feature: each.contribution for each in shap.contributions}
    return agreement_of(by_shap, {each.feature: each.effect for each in lime.weights})


def agreement_of(one: dict[str, float], other: dict[str, float]) -> Agreement:
    """Two methods agree if they share most of their top features, and give those the same signs."""
    one, other = _top(one), _top(other)
    shared = [name for name in one if name in other]
    opposed = [name for name in shared if one[name] * other[name] < 0]
    compared = min(len(one), len(other))
    return Agreement(not opposed and (2 * len(shared) > compared or one == other), compared, shared, opposed)


def _top(sizes: dict[str, float]) -> dict[str, float]:
    least = NEGLIGIBLE * max(map(abs, sizes.values()), default=0)
    leading = sorted(sizes, key=lambda name: -abs(sizes[name]))[:COMPARED]
    return {name: sizes[name] for name in leading if abs(sizes[name]) > least}


def _classic(model: Model, row: np.ndarray) -> LimePart:
    lime, wording, cells = lime_weights(model, row[None]), Wording(model), Neighbourhood.of(model).cells
    weights, effects = [], lime_effects(model, row[None], lime.weights)
    for feature, (name, cell) in enumerate(zip(wording.names, cells.locate(row[None])[0], strict=True)):
        interval = ONLY_MISSING if np.isnan(row[feature]) else Range(*cells.limits(cell))
        limits = (None, None) if name in model.card.categories else interval.limits()
        weight, effect = short(lime.weights[0, feature]), short(effects[0, feature])
        weights.append(Weight(name, wording.interval(feature, interval), weight, effect, *limits))
    intercept = float(lime.intercept[0])
    return LimePart(
        float(lime.fidelity[0]), "poor", intercept, intercept + float(lime.weights.sum(dtype=float)), weights
    )


def _local(model: Model, row: np.ndarray) -> LimePart:
    lime, scale, wording = LocalLime(model), Scale(model), Wording(model)
    (fit,) = lime.fits(row[None])
    weights = [_weight(wording, lime.sweep, fit, feature, row[feature]) for feature in range(len(row))]
    for weight, is_scope in zip(weights, scope_features(model, row[None])[0].tolist(), strict=True):
        weight.scope = is_scope or [each.interval for each in weight.elsewhere] == [NOT_SEEN]
    part = LimePart(
        fidelity=lime.fidelity(row, fit),
        fit="poor",
        intercept=fit.prediction - float(fit.weights.sum()),
        prediction=float(scale.scores(np.array(fit.prediction))),
        weights=weights,
        method="local",
        unit=scale.unit,
        compared_with="attack" if fit.of_attacks else "normal",
        replaced=min(lime.replaced, len(row) / 2),
    )
    if isinstance(model.detector, AnomalyEstimator):
        part.compared_with = "baseline"
    return part


def _weight(wording: Wording, sweep: Sweep, fit: Fit, feature: int, value: float) -> Weight:
    name, span = wording.names[feature], sweep.cells.span(feature)
    heights, is_inside, missing = fit.heights[span][:-1], fit.is_inside[span][:-1], span.stop - 1
    is_category = name in wording.model.card.categories

    def worded(cells: np.ndarray, or_missing: bool = False) -> tuple[str, float | None, float | None]:
        if is_category:
            return wording.categories(feature, cells.tolist()), None, None
        low, high = sweep.cells.limits(span.start + cells[0])[0], sweep.cells.limits(span.start + cells[-1])[1]
        values = Range(low, high, or_missing)
        return wording.interval(feature, values), *values.limits()

    if is_category:
        groups = [np.flatnonzero(heights == height) for height in np.unique(heights)]
    else:
        edges = [0, *(np.flatnonzero(np.diff(heights)) + 1), len(heights)]
        groups = [np.arange(start, stop) for start, stop in pairwise(edges)]
    steps = [(worded(cells), heights[cells[0]]) for cells in groups if heights[cells[0]]]
    not_seen = wording.interval(feature, ONLY_MISSING), None, None
    steps += [(not_seen, fit.heights[missing])] * bool(fit.heights[missing])
    elsewhere = [Elsewhere(text, short(height), low, high) for (text, low, high), height in steps]
    or_missing = bool(sweep.is_possible[missing] and fit.is_inside[missing])
    text, low, high = not_seen if np.isnan(value) else worded(np.flatnonzero(is_inside), or_missing)
    return Weight(name, text, short(fit.weights[feature]), short(fit.effects[feature]), low, high, elsewhere)
