"""A flow's strongest SHAP contributions, in a responder's words."""

from __future__ import annotations

import numpy as np
import polars as pl

from xtriage.explain.distribution import Distribution, has_distribution
from xtriage.explain.lacking import attack_intervals
from xtriage.explain.shap import distinct_rows, shap_values
from xtriage.explain.wording import USUAL_LEVELS, Wording
from xtriage.flows.features.catalogue import feature_named, group_of
from xtriage.flows.features.feature import QUOTED_ROUGHLY, Feature, Value, roughly
from xtriage.flows.grouping import number_pairs
from xtriage.model.anomaly import AnomalyEstimator
from xtriage.model.model import Model, take_rows
from xtriage.model.trees import Trees
from xtriage.results.scan import Reason

REASONS = 3
NEGLIGIBLE = 0.03
"""A contribution under this share of the strongest is no reason."""
DECIMALS = 4


def strongest(
    model: Model, contributions: np.ndarray, is_telling: np.ndarray, only_telling: bool = False
) -> np.ndarray:
    """(rows, REASONS) feature positions, strongest first and one from each group; -1 where no more are positive.

    A value that tells a responder nothing is a reason only in a row that has no other.
    """
    groups = np.unique(list(map(group_of, model.card.features)), return_inverse=True)[1]
    least = contributions.max(axis=1).clip(0) * NEGLIGIBLE
    left = contributions * is_telling
    if not only_telling:
        has_none = left.max(axis=1) <= least
        left[has_none] = contributions[has_none]
    chosen = np.empty((len(left), REASONS), np.int64)
    for rank in range(REASONS):
        best = left.argmax(axis=1)
        chosen[:, rank] = np.where(left[np.arange(len(left)), best] > least, best, -1)
        left[groups == groups[best][:, None]] = 0
    return chosen


def tells_of_attack(model: Model, rows: np.ndarray) -> np.ndarray:
    """False for a missing value, and for one that nearly all benign flows have too, such as "it is not ICMP"."""
    is_telling = ~np.isnan(rows)
    if Distribution.is_in(model):
        lowest, highest = Distribution.of(model).benign_quantiles[:, USUAL_LEVELS].T
        for feature in np.flatnonzero(lowest == highest):
            values, usual = rows[:, feature], lowest[feature]
            if isinstance(trees := model.detector, Trees):  # rows that the trees cannot tell apart get one answer
                cuts = np.sort(trees.threshold[trees.feature == feature])
                values, usual = cuts.searchsorted(values), cuts.searchsorted(usual)
            is_telling[:, feature] &= values != usual
    return is_telling


def reasons_of(
    model: Model, rows: np.ndarray, contributions: np.ndarray, toward_attack: bool = True, only_telling: bool = False
) -> list[list[Reason]]:
    """The reasons of each row of a matrix. One for normal says what would have pointed to attack instead."""
    if toward_attack:
        chosen = strongest(model, contributions, tells_of_attack(model, rows), only_telling)
    elif isinstance(model.detector, AnomalyEstimator):
        # Little speaks for normal here: mostly, what was strangest in the flow was not strange enough.
        chosen = strongest(model, np.abs(contributions), ~np.isnan(rows))
    else:
        chosen = strongest(model, -contributions, ~np.isnan(rows), only_telling)
    wording = Wording(model) if not toward_attack and has_distribution(model) else None
    reasons = []
    for row, sizes, positions in zip(rows, contributions, chosen, strict=True):
        used = positions[positions >= 0].tolist()
        wanted = attack_intervals(wording, row, used) if wording else [None] * len(used)
        own = []
        for position, interval in zip(used, wanted, strict=True):
            if wording and not interval and sizes[position] > 0:
                continue  # it pointed to attack, and no other value would have done more
            feature = feature_named(model.card.features[position])
            value = model.value(feature.name, row[position])
            text = feature.describe(value) if toward_attack else _lack(feature, value, interval)
            own.append(Reason(feature.name, value, round(float(sizes[position]), DECIMALS), text))
        reasons.append(own)
    return reasons


def _lack(feature: Feature, value: Value, wanted: str | None) -> str:
    if value is None:
        return f"no sign of {feature.title}" + (f" {wanted}" if wanted and feature.unit != "flag" else "")
    if feature.unit == "flag":
        return feature.describe(value)
    shown = f"{feature.title}: {feature.show(value)}"
    return f"{shown}, where {wanted} would point to attack" if wanted else f"{shown}, unlike an attack"


def reason_column(model: Model, matrix: np.ndarray, wanted: np.ndarray, as_text: bool = False) -> pl.Series:
    """Each row's reasons, as a list or as their texts joined. `matrix` holds only the `wanted` rows; others get none.

    A value that is text is left null, as a column has one type; its `text` holds it.
    """
    positions, values = np.full((len(wanted), REASONS), -1), np.zeros((len(wanted), REASONS), np.float32)
    strengths = np.zeros(values.shape)
    if wanted.any():
        examples, kind = distinct_rows(model, matrix)
        distinct = take_rows(matrix, examples)
        contributions = shap_values(model, distinct).values
        chosen = strongest(model, contributions, tells_of_attack(model, distinct))
        positions[wanted] = chosen[kind]
        strengths[wanted] = np.take_along_axis(contributions, chosen, axis=1).astype(float).round(DECIMALS)[kind]
        values[wanted] = matrix[np.arange(len(matrix))[:, None], chosen[kind]]
    is_used = positions >= 0
    flat = _phrases(model, positions.ravel(), np.where(is_used, values, 0).ravel())
    if as_text:
        texts = [flat["text"].gather_every(REASONS, rank) for rank in range(REASONS)]
        return pl.select(pl.concat_str(texts, separator="; ", ignore_nulls=True).replace("", None)).to_series()
    reasons = flat.insert_column(2, pl.Series("contribution", strengths.ravel())).to_struct()
    entries = pl.DataFrame({"row": np.arange(len(flat)) // REASONS, "reason": reasons, "used": is_used.ravel()})
    return entries.set_sorted("row").group_by("row", maintain_order=True).agg(pl.col("reason").filter("used"))["reason"]


def _phrases(model: Model, positions: np.ndarray, values: np.ndarray) -> pl.DataFrame:
    """feature, value and text for each entry, wording each distinct one once. Position -1 has no text."""
    features = [feature_named(name) for name in model.card.features]
    is_count = np.array([feature.unit == "count" and bool(feature.sentence) for feature in features])[positions]
    is_rough = is_count & (values >= QUOTED_ROUGHLY)
    values_quoted = values.copy()
    values_quoted[is_rough] = roughly(values[is_rough])
    phrase_of, firsts = number_pairs(positions, values_quoted.view(np.int32))
    rows = []
    for position, number in zip(positions[firsts].tolist(), values_quoted[firsts], strict=True):
        feature = features[position]
        value = model.value(feature.name, number)
        rows.append(
            (
                feature.name,
                None if isinstance(value, str) else value,
                feature.describe(value) if position >= 0 else None,
            )
        )
    phrases = pl.DataFrame(rows, {"feature": pl.String, "value": pl.Float64, "text": pl.String}, orient="row")[
        phrase_of
    ]
    return phrases.with_columns(
        value=pl.when(pl.Series(is_rough)).then(pl.Series(values.astype(float))).otherwise("value")
    )
