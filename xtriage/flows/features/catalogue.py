"""Looking features up, and getting their values from a flow table."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import polars as pl

from xtriage.errors import InputError
from xtriage.flows.features import afterimage, cic, own, relationship, unsw
from xtriage.flows.features.feature import Feature
from xtriage.flows.table import FlowTable

FEATURE_SETS: dict[str, Sequence[Feature]] = {"all": own.FEATURES, "cic": cic.FEATURES, "unsw": unsw.FEATURES}
CATALOGUE = {
    feature.name: feature
    for features in (*FEATURE_SETS.values(), afterimage.FEATURES, relationship.SECOND_PASS)
    for feature in features
}


def feature_named(name: str) -> Feature:
    """The catalogue's entry, or a plain one for a column of the user's own."""
    return CATALOGUE.get(name) or Feature(name, "", name)


def group_of(name: str) -> str:
    """A feature that is in no group is one of its own."""
    return feature_named(name).group or name


def missing_features(table: FlowTable, names: Iterable[str]) -> list[str]:
    """Those of `names` that the table neither holds nor can derive."""
    held = set(table.frame.columns)
    return [name for name in names if _expression(name, held) is None]


def require_optional(table: FlowTable, lacking: Iterable[str], optional: Iterable[str]) -> None:
    may_lack = set(optional)
    if required := [name for name in lacking if name not in may_lack]:
        listed = ", ".join(required[:6]) + (f" and {len(required) - 6} more" if len(required) > 6 else "")
        raise InputError(
            f"this {table.kind} input lacks features that the model needs, or leaves them empty in every row: {listed}"
        )


def feature_frame(table: FlowTable, names: Sequence[str], optional: Iterable[str] = ()) -> pl.DataFrame:
    """A column for each of `names`. An `optional` one that the table lacks is null; any other is an error."""
    require_optional(table, missing_features(table, names), optional)
    held = set(table.frame.columns)
    expressions = {name: _expression(name, held) for name in names}
    unknown = pl.lit(None, pl.Float32)
    return table.frame.with_columns(
        (unknown if expression is None else expression).alias(name) for name, expression in expressions.items()
    ).select(names)


def _expression(name: str, held: set[str]) -> pl.Expr | None:
    if name in held:
        return pl.col(name)
    recipe = feature_named(name).recipe
    return recipe if recipe is not None and held.issuperset(recipe.meta.root_names()) else None
