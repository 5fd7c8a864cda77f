"""Dividing rows for testing, without ever dividing a group."""

from __future__ import annotations

import numpy as np
import polars as pl

from xtriage.errors import InputError
from xtriage.training.recipe import Recipe

GROUP = "__group"
"""Each row's group: its day, a column's value, or else its features, so that twins stay together."""
GROUP_NOUNS = {"stratified": "distinct rows", "group": "groups", "day": "days"}


def held_out(rows: pl.DataFrame, recipe: Recipe) -> np.ndarray:
    """Which rows to test on: a share of the groups, at least one. By day, they are the last days."""
    ranks, groups = _ranks(rows, recipe, least=2)
    return ranks >= groups - np.clip(round(groups * recipe.holdout), 1, groups - 1)


def fold_numbers(rows: pl.DataFrame, recipe: Recipe, folds: int) -> np.ndarray:
    ranks, groups = _ranks(rows, recipe, least=folds)
    return ranks * folds // groups


def _ranks(rows: pl.DataFrame, recipe: Recipe, least: int) -> tuple[np.ndarray, int]:
    """Each row's group's place in an order in which any stretch has its share of every class; and how many groups."""
    groups = rows.group_by(GROUP, maintain_order=True).agg(pl.col("label").first())
    if len(groups) < least:
        noun = GROUP_NOUNS[recipe.split]
        raise InputError(f"this split needs {least} {noun} or more to divide, and the training data has {len(groups)}")
    if recipe.split == "day":
        ordered = groups.sort(GROUP)
    else:
        shuffled = groups[np.random.default_rng(recipe.seed).permutation(len(groups))]
        place_in_class = ((pl.int_range(pl.len()) + 0.5) / pl.len()).over("label")
        ordered = shuffled.sort(place_in_class, maintain_order=True)
    ranked = rows.select(GROUP).join(
        ordered.with_row_index("rank"), on=GROUP, how="left", maintain_order="left", nulls_equal=True
    )
    return ranked["rank"].cast(pl.Int64).to_numpy(), len(groups)
