"""A flow's strongest SHAP contributions, in a responder's words."""

from __future__ import annotations

import numpy as np
import polars as pl

from xtriage.explain.shap import distinct_rows, shap_values
from xtriage.flows.features.catalogue import feature_named
from xtriage.flows.grouping import number_pairs
from xtriage.model.model import Model, take_rows
from xtriage.triage.summary import Reason

REASONS = 3
NEGLIGIBLE = 0.03
"""A contribution under this share of the strongest is no reason."""
DECIMALS = 4
REASON_LIST = pl.List(
    pl.Struct({"feature": pl.String, "value": pl.Float64, "contribution": pl.Float64, "text": pl.String})
)


def strongest(model: Model, contributions: np.ndarray, toward_attack: bool = True) -> np.ndarray:
    """(rows, REASONS) feature positions, strongest first and one from each group; -1 where no more push that way."""
    groups = np.unique([feature_named(name).group or name for name in model.card.features], return_inverse=True)[1]
    left = contributions.copy() if toward_attack else -contributions
    least = left.max(axis=1).clip(0) * NEGLIGIBLE
    chosen = np.empty((len(left), REASONS), np.int64)
    for rank in range(REASONS):
        best = left.argmax(axis=1)
        chosen[:, rank] = np.where(left[np.arange(len(left)), best] > least, best, -1)
        left[groups == groups[best][:, None]] = 0
    return chosen


def reasons_of(
    model: Model, rows: np.ndarray, contributions: np.ndarray, toward_attack: bool = True
) -> list[list[Reason]]:
    """The reasons of each row of a matrix."""

    def reason(row: int, position: int) -> Reason:
        name = model.card.features[position]
        value = model.value(name, rows[row, position])
        return Reason(
            name, value, round(float(contributions[row, position]), DECIMALS), feature_named(name).describe(value)
        )

    chosen = strongest(model, contributions, toward_attack).tolist()
    return [[reason(row, position) for position in positions if position >= 0] for row, positions in enumerate(chosen)]


def reason_table(model: Model, matrix: np.ndarray) -> tuple[pl.Series, np.ndarray]:
    """The distinct lists of reasons among many rows, and which is each row's.

    A value that is text is left null, as a column has one type; its `text` holds it.
    """
    examples, kind = distinct_rows(model, matrix)
    contributions = shap_values(model, take_rows(matrix, examples)).values
    chosen = strongest(model, contributions)
    # Rows that the model cannot tell apart may still differ in the values to quote.
    values = matrix[np.arange(len(matrix))[:, None], chosen[kind]]
    bits = values.view(np.int32).astype(np.int64)
    lists, firsts = number_pairs(kind << 32 | bits[:, 0] & 0xFFFFFFFF, bits[:, 1] << 32 | bits[:, 2] & 0xFFFFFFFF)

    positions, values = chosen[kind[firsts]], values[firsts]
    quoted, quoted_firsts = number_pairs(positions.ravel(), values.view(np.int32).ravel())
    names = [model.card.features[position] for position in positions.ravel()[quoted_firsts]]
    shown = list(map(model.value, names, values.ravel()[quoted_firsts]))
    phrases = pl.DataFrame(
        {
            "feature": names,
            "value": [None if isinstance(value, str) else value for value in shown],
            "text": [feature_named(name).describe(value) for name, value in zip(names, shown, strict=True)],
        },
        schema_overrides={"value": pl.Float64},
    )
    strengths = contributions[kind[firsts][:, None], positions].astype(float).round(DECIMALS)
    reasons = phrases[quoted].select("feature", "value", pl.Series("contribution", strengths.ravel()), "text")
    grouped = reasons.select(
        reason=pl.struct(pl.all()), list=np.arange(len(quoted)) // REASONS, used=positions.ravel() >= 0
    )
    return grouped.group_by("list", maintain_order=True).agg(pl.col("reason").filter("used"))["reason"], lists
