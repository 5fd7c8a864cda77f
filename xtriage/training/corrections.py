"""From like flows that an analyst marked, to a narrow rule that covers them and their like on another day."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from xtriage.detectors.second_pass import HOST, SERVER
from xtriage.explain.distribution import Distribution
from xtriage.explain.wording import ONLY_MISSING, Range
from xtriage.flows.features.catalogue import feature_named, group_of
from xtriage.model.model import Model
from xtriage.review.causes import meets

MOST_CONDITIONS, MOST_OF_A_GROUP = 16, 2
SLACKS = (1.0, 0.5, 0.25, 0.05)
"""Parts of the full slack around the marked values, tried in turn."""
RARE_ENOUGH = {"attack": 1e-7, "normal": 1e-10}
"""The product of the conditions' shares of the training flows. Features go together, so the true share is far more.
A rule that passes flows is the narrower, as what it takes in by mistake is never seen."""
SIZE_SLACK, COUNT_SLACK, SHARE_SLACK = 2.0, 4.0, 0.25
"""Counts get the most, as they grow with the length of a capture."""
LEAST_SLACK = {"count": 1.0, "s": 0.25, "bytes": 16.0}
EXACT_UNITS = ("flag", "category")
LEAST_SHARE, LEAST_EXACT_SHARE = 0.002, 0.1
"""A flag has no slack and may be set by chance, so its rarity alone does not earn it a place in a rule."""
MOST_SINGLE_RULES = 32
CIRCUMSTANTIAL = {
    HOST, SERVER,  # what else the scan found
    "contact_flows", "contact_visits", "contact_span", "contact_sent", "http_requests",  # how long the capture ran
    "opening_text", "opening_length_prefix",  # the chance bytes of one short message
    "certificate_names", "certificate_days",  # a certificate that may be replaced
}  # fmt: skip
"""The same behaviour has other values of these on another day, so no rule rests on them."""
SOMETIMES_SEEN = "certificate"
"""A resumed session shows none, so a condition on this group of features also holds where they are missing."""


class Condition(NamedTuple):
    feature: int
    values: Range
    share: float
    """Of the training flows that meet it."""

    def holds(self, matrix: np.ndarray) -> np.ndarray:
        return meets(matrix[:, self.feature], self.values)


def rules_for(
    model: Model, marked: np.ndarray, opposed: np.ndarray, bystanders: np.ndarray, tolerated: float, verdict: str
) -> list[tuple[list[Condition], np.ndarray]]:
    """The widest rule that takes in no opposed row and few bystanders, and the marked rows that it is made from.

    If there is none, a few marks get a rule each, for their near copies alone; many get no rule.
    """
    for slack in SLACKS:
        rule = rule_for(model, marked, opposed, bystanders, slack, verdict)
        if not covered(rule, opposed).any() and covered(rule, bystanders).sum() <= tolerated:
            return [(rule, marked)]
    singles = marked[:, None] if len(marked) <= MOST_SINGLE_RULES else ()
    rules = ((rule_for(model, row, opposed, bystanders, SLACKS[-1], verdict), row) for row in singles)
    return [(rule, row) for rule, row in rules if not covered(rule, opposed).any()]


def covered(rule: list[Condition], matrix: np.ndarray) -> np.ndarray:
    return np.all([condition.holds(matrix) for condition in rule], axis=0)


def rule_for(
    model: Model, marked: np.ndarray, opposed: np.ndarray, bystanders: np.ndarray, slack: float, verdict: str
) -> list[Condition]:
    """Conditions that all the `marked` rows meet, chosen to leave out others and to be rare in the training data.

    `opposed` rows have the other mark, and count for more than the `bystanders`, which have none.
    """
    known = Distribution.of(model)
    ranges = (_around(model, feature, column, slack) for feature, column in enumerate(marked.T))
    left = [Condition(feature, values, _share(known, feature, values)) for feature, values in enumerate(ranges)]
    left = [each for each in left if model.card.features[each.feature] not in CIRCUMSTANTIAL]
    groups = list(map(group_of, model.card.features))
    rule: list[Condition] = []

    def leak(condition: Condition) -> float:
        inside = [(condition.holds(rows).sum() + 0.1) / (len(rows) + 0.1) for rows in (opposed, bystanders)]
        is_flag = feature_named(model.card.features[condition.feature]).unit == "flag"
        return max(condition.share, LEAST_EXACT_SHARE * is_flag) * inside[0] ** 3 * inside[1]

    def is_settled() -> bool:
        return math.prod(each.share for each in rule) < RARE_ENOUGH[verdict] and not len(opposed) + len(bystanders)

    while left and len(rule) < MOST_CONDITIONS and not is_settled():
        best = min(left, key=leak)
        if rule and leak(best) > 0.97:
            break
        rule.append(best)
        opposed, bystanders = (rows[best.holds(rows)] for rows in (opposed, bystanders))
        used = [groups[each.feature] for each in rule]
        left = [each for each in left if each is not best and used.count(groups[each.feature]) < MOST_OF_A_GROUP]
    return rule


def _around(model: Model, feature: int, column: np.ndarray, slack: float) -> Range:
    seen = column[~np.isnan(column)].astype(float).clip(-1e37, 1e37)
    name = model.card.features[feature]
    may_lack = group_of(name) == SOMETIMES_SEEN
    if not len(seen):
        return Range(missing=True) if may_lack else ONLY_MISSING
    low, high = seen.min(), seen.max()
    unit = "category" if name in model.card.categories else feature_named(name).unit
    if unit in EXACT_UNITS or low < 0:
        low, high = low - max(0.5, abs(low) * 1e-6), high + 0.5
    elif unit == "share":
        low, high = low - SHARE_SLACK * slack, high + SHARE_SLACK * slack
    else:
        factor, least = (COUNT_SLACK if unit == "count" else SIZE_SLACK) ** slack, LEAST_SLACK.get(unit, 1.0) * slack
        low, high = min(low / factor, low - least), max(high * factor, high + least)
        low -= 0.5 * (unit == "count")
    low = -np.inf if low < 0 <= seen.min() else low
    high = np.inf if unit in ("flag", "share") and high > 1 else high
    return Range(float(np.float32(low)), float(np.float32(high)), may_lack or len(seen) < len(column))


def _share(known: Distribution, feature: int, values: Range) -> float:
    """Counts each cell that the range reaches into, so it errs on the high side."""
    span = known.cells.span(feature)
    shares, highs = known.shares[span], known.cells.bounds[span][:-1]
    reached = (highs > values.low) & (np.append(-np.inf, highs[:-1]) < values.high) & (values.low < values.high)
    return float(np.clip(shares[:-1][reached].sum() + shares[-1] * values.missing, LEAST_SHARE, 1))
