"""Fitting one model to labelled rows. All that is learned, the preparation too, comes from those rows alone."""

from __future__ import annotations

from typing import Any

import msgspec
import numpy as np
import polars as pl

from xtriage.errors import InputError
from xtriage.flows.features import own
from xtriage.flows.table import NORMAL, FlowTable
from xtriage.model.card import Card
from xtriage.model.matrix import feature_matrix
from xtriage.model.model import Model
from xtriage.training.algorithms import ALGORITHMS, fit_estimator
from xtriage.training.balancing import capped_rows, class_weights, smote
from xtriage.training.metrics import ATTACK
from xtriage.training.recipe import Recipe
from xtriage.training.scaling import fit_scaling
from xtriage.training.selection import redundant_features, weakest_features

MOST_CATEGORIES = 64
MOST_CLASSES = 100
OWN_FEATURES = {feature.name for feature in own.FEATURES}
"""A gap in one of these means that the flow has no such thing, as a TCP flow has no DNS name. It is not filled."""


def fit_model(
    rows: pl.DataFrame, features: list[str], recipe: Recipe, parameters: dict[str, Any], threads: int = 1
) -> Model:
    """`rows` holds `features` and `label`. The card's `training` says which features were left out, and why."""
    names, classes = _classes(rows["label"], recipe.multiclass)
    left_out = {name: "has one value only" for name in features if rows[name].n_unique() < 2}
    card = _without(_prepared_card(rows, features, names), left_out)
    matrix = matrix_of(card, rows)
    if recipe.drop_correlated is not None:
        left_out |= redundant_features(card, matrix, recipe.drop_correlated)
        matrix = matrix_of(card := _without(card, left_out), rows)
    if recipe.top is not None and recipe.top < len(card.features):
        weakest = weakest_features(card, matrix, classes, recipe.top, recipe.seed, threads)
        left_out |= dict.fromkeys(weakest, f"not in the top {recipe.top} by importance")
        matrix = matrix_of(card := _without(card, left_out), rows)

    # Without a cap, SMOTE meets undersampling at the mean class size, so the number of rows stays as it was.
    size = recipe.cap or (-(-len(classes) // (len(names) + 1)) if recipe.balance == "smote" else len(classes))
    size = min(size, np.bincount(classes).max())
    if size < np.bincount(classes).max():
        kept = capped_rows(classes, size, recipe.seed)
        matrix, classes = matrix[kept], classes[kept]
    scaling = fit_scaling(card, matrix)
    if recipe.balance == "smote":
        matrix, classes = smote(matrix, classes, scaling, size, recipe.seed)
    weights = class_weights(classes) if recipe.balance == "weights" else None

    card.algorithm = ALGORITHMS[recipe.algorithm].title
    card.training = {
        "rows": len(rows),
        "rows_fitted": dict(zip([NORMAL, *names], np.bincount(classes).tolist(), strict=True)),
        "parameters": ALGORITHMS[recipe.algorithm].settings | parameters,
        "columns_left_out": left_out,
    }
    detector = fit_estimator(recipe.algorithm, parameters, matrix, classes, weights, scaling, recipe.seed, threads)
    return Model(card, detector)


def matrix_of(card: Card, rows: pl.DataFrame) -> np.ndarray:
    return feature_matrix(card, FlowTable(rows, pl.Series([], dtype=pl.String), "training"))


def _classes(labels: pl.Series, multiclass: bool) -> tuple[list[str], np.ndarray]:
    """The attack classes, and each row's class, with 0 for normal."""
    names = sorted(set(labels.unique()) - {NORMAL})
    if not names or not (labels == NORMAL).any():
        only = "attacks" if names else "normal"
        raise InputError(f"a split or fold leaves one class only ({only}) to train on; change --split or --folds")
    if not multiclass:
        return [ATTACK], (labels != NORMAL).cast(pl.Int64).to_numpy()
    if len(names) > MOST_CLASSES:
        raise InputError(
            f"--multiclass: the labels name {len(names):,} attack classes, and the limit is {MOST_CLASSES}"
        )
    return names, labels.cast(pl.Enum([NORMAL, *names])).to_physical().cast(pl.Int64).to_numpy()


def _prepared_card(rows: pl.DataFrame, features: list[str], classes: list[str]) -> Card:
    categories, medians = {}, {}
    for name in features:
        if rows[name].dtype == pl.String:
            # Rare values share the code of unseen ones, so that the model has learned something about that code.
            counts = rows.select(value=rows[name]).drop_nulls().group_by("value").len()
            commonest = counts.sort("len", "value", descending=[True, False]).head(MOST_CATEGORIES)
            categories[name] = commonest["value"].to_list()
        elif name not in OWN_FEATURES and isinstance(median := rows[name].median(), float):
            medians[name] = median
    return Card(name="", features=features, categories=categories, medians=medians, classes=classes)


def _without(card: Card, left_out: dict[str, str]) -> Card:
    if not (features := [name for name in card.features if name not in left_out]):
        raise InputError("no feature varies among the training rows")
    return msgspec.structs.replace(
        card,
        features=features,
        categories={name: known for name, known in card.categories.items() if name not in left_out},
        medians={name: median for name, median in card.medians.items() if name not in left_out},
    )
