"""A model's features, their values and ranges of them, in words and real units."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from xtriage.explain.distribution import training_distribution
from xtriage.flows.features.catalogue import feature_named
from xtriage.model.model import OTHER_CATEGORY, Model

USUAL_LEVELS = (10, 90)
USUAL_SHARE = 0.8
MOST_NAMED = 3
NOT_SEEN, ANY_VALUE = "not seen", "any value"


class Range(NamedTuple):
    """The values above `low` up to `high`, and perhaps the missing value too."""

    low: float = -math.inf
    high: float = math.inf
    missing: bool = False

    def split(self, threshold: float, missing_left: bool) -> tuple[Range, Range]:
        return (
            Range(self.low, min(self.high, threshold), self.missing and missing_left),
            Range(max(self.low, threshold), self.high, self.missing and not missing_left),
        )

    def limits(self) -> tuple[float | None, float | None]:
        """For JSON: None where there is no limit."""
        low, high = (short(limit) if math.isfinite(limit) and self.low < self.high else None for limit in self[:2])
        return low, high


ONLY_MISSING = Range(math.inf, math.inf, True)


def short(number: float) -> float:
    """The shortest decimal that is the same float32."""
    return float(str(np.float32(number)))


def label_of(model: Model, name: str) -> str:
    """A data set's feature is known by its column's name, and one of xtriage's by its title."""
    return name if model.card.dataset else feature_named(name).title


class Wording:
    def __init__(self, model: Model) -> None:
        self.model, self.names = model, model.card.features
        self.known = training_distribution(model)

    def value(self, feature: int, number: float) -> str:
        name = self.names[feature]
        return feature_named(name).show(self.model.value(name, number))

    def everything(self, feature: int) -> Range:
        """All that the feature was in training."""
        return Range(missing=bool(self.known.missing[feature]))

    def interval(self, feature: int, values: Range) -> str:
        if not values.low < values.high:
            return NOT_SEEN
        return self._present(feature, values.low, values.high) + f" (or {NOT_SEEN})" * values.missing

    def categories(self, feature: int, codes: list[int]) -> str:
        known = [*self.model.card.categories[self.names[feature]], OTHER_CATEGORY]
        others = [code for code in range(len(known)) if code not in codes]
        is_negated = 0 < len(others) < len(codes) and len(codes) > MOST_NAMED
        named = [known[code] for code in (others if is_negated else codes)]
        more = f" or {len(named) - MOST_NAMED} more" if len(named) > MOST_NAMED else ""
        return "not " * is_negated + ", ".join(named[:MOST_NAMED]) + more

    def usual(self, feature: int, number: float) -> str:
        """What the middle four fifths of benign training flows had, to set beside this value."""
        known, missing = self.known, self.known.benign_missing[feature]
        if np.isnan(known.benign_quantiles[feature, 0]):
            return NOT_SEEN
        if np.isnan(number) and missing >= 0.005:
            return f"{missing * 100:.0f} % {NOT_SEEN}"
        if self.names[feature] in self.model.card.categories:
            shares = known.benign_shares[known.cells.span(feature)][:-1]
            order = np.argsort(-shares, kind="stable")
            return self.categories(feature, order[: shares[order].cumsum().searchsorted(USUAL_SHARE) + 1].tolist())
        low, high = (self.value(feature, known.benign_quantiles[feature, level]) for level in USUAL_LEVELS)
        if low == high:
            return low
        if feature_named(self.names[feature]).unit == "flag":
            return f"{known.benign_quantiles[feature, 1:].mean() * 100:.0f} % yes"
        return span_text(low, high)

    def _present(self, feature: int, low: float, high: float) -> str:
        name = self.names[feature]
        declared = feature_named(name)
        if name in self.model.card.categories:
            codes = range(len(self.model.card.categories[name]) + 1)
            return self.categories(feature, [code for code in codes if low < code <= high])
        if math.isinf(low) and math.isinf(high):
            return ANY_VALUE
        if declared.unit == "flag":
            return declared.show(float(low >= 0))
        if is_whole := self.known.is_whole(feature):
            low, high = np.floor([low, high]).tolist()
        (low, includes_low), (high, excludes_high) = _as_cut(low), _as_cut(high)
        if math.isinf(low):
            return f"{'<' if excludes_high else '≤'} {declared.show(high)}"
        if math.isinf(high):
            return f"{'≥' if includes_low else '>'} {declared.show(low)}"
        first = low + is_whole
        ends = [declared.show(first), declared.show(high)]
        if ends[0] == ends[1] and first != high:
            ends = [f"{end * 100:.4g} %" if declared.unit == "share" else f"{end:.7g}" for end in (first, high)]
        return "> " * (not (is_whole or includes_low)) + span_text(*ends).replace(" to ", " to < ", excludes_high)


def _as_cut(limit: float) -> tuple[float, bool]:
    """XGBoost's "under 0.5" is stored as "up to 0.49999997". Gives the round number, and whether it lies above."""
    above = float(np.nextafter(np.float32(limit), np.float32(np.inf)))
    is_rounder = math.isfinite(limit) and len(repr(short(above))) + 2 < len(repr(short(limit)))
    return (short(above), True) if is_rounder else (limit, False)


def condition(label: str, interval: str) -> str:
    return f"{label} {interval}" if interval.startswith((">", "≥", "<", "≤")) else f"{label} is {interval}"


def span_text(low: str, high: str) -> str:
    """From one value to another, with a unit that they share said once."""
    number, _, unit = low.partition(" ")
    return low if low == high else f"{number if unit and high.endswith(f' {unit}') else low} to {high}"
