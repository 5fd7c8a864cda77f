"""From the data that a user names to clean rows, their features and their groups."""

from __future__ import annotations

from dataclasses import dataclass

import polars as pl

from xtriage.errors import InputError
from xtriage.flows.files.dialect import fold
from xtriage.flows.files.labels import RE_BENIGN
from xtriage.flows.files.times import parse_times
from xtriage.flows.table import NORMAL, FlowTable
from xtriage.training import columns
from xtriage.training.fitting import OWN_FEATURES
from xtriage.training.labelled import SOURCE, Data, Labelled, read_labelled
from xtriage.training.labels import class_key, renamed
from xtriage.training.recipe import Recipe
from xtriage.training.splits import GROUP

LEAST_ROWS = 20
LEAST_OF_EACH = 3
MOST_MISSING = 0.3
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
NANOSECONDS_A_DAY = 86_400 * 10**9
ADDRESS_COLUMNS = {"srcip": "src", "sourceip": "src", "dstip": "dst", "destinationip": "dst"}


@dataclass
class Prepared:
    data: Labelled
    """Its rows also hold GROUP."""
    features: list[str]
    columns_left_out: dict[str, str]


def prepare(data: Data, recipe: Recipe) -> Prepared:
    """Nothing here is learned from the rows, so it may come before they are split."""
    feature_set = columns.catalogue_features(recipe.features)
    offered: dict[str, None] = {}

    def keep(table: FlowTable) -> list[str]:
        offered.update(dict.fromkeys(feature_set or columns.offered_columns(table)))
        if (group := _group(table, recipe, data)) is not None:
            table.frame = table.frame.with_columns(group.alias(GROUP))
        return [*offered, GROUP]

    labelled = read_labelled(data, feature_set, keep, by_file=recipe.group_by == "file")
    _rename(labelled, recipe)
    _check_enough(labelled, data)
    held = [name for name in offered if name in labelled.rows]
    features, left_out = _choose_features(labelled.rows, held, recipe)
    if not features:
        raise InputError(f"{data}: has no column that can be a feature")
    _clean(labelled, features, recipe)
    _check_enough(labelled, data)
    return Prepared(labelled, features, left_out)


def _rename(labelled: Labelled, recipe: Recipe) -> None:
    labels = labelled.rows["label"]
    names = sorted(labels.unique())
    for old in recipe.rename:
        if class_key(old) not in map(class_key, names) and not RE_BENIGN.fullmatch(old):  # that is normal already
            raise InputError(f"--rename {old}: no row has this label; there are {', '.join(names[:20])}")
    labelled.rows = labelled.rows.with_columns(renamed(labels, recipe.rename))


def _choose_features(rows: pl.DataFrame, held: list[str], recipe: Recipe) -> tuple[list[str], dict[str, str]]:
    chosen = recipe.features and not columns.names_a_set(recipe.features)
    names = columns.resolve(recipe.features, held, "--features") if chosen else held
    left_out = {name: why for name in names if (why := columns.why_no_feature(rows[name], rows["label"]))}
    if chosen and left_out:
        name, why = next(iter(left_out.items()))
        raise InputError(f"--features {name}: cannot be a feature ({why})")
    left_out |= dict.fromkeys(columns.resolve(recipe.drop, held, "--drop"), "dropped on request")
    left_out |= {name: "names the groups" for name in names if fold(name) == fold(recipe.group_by or "")}
    return [name for name in names if name not in left_out], left_out


def _clean(labelled: Labelled, features: list[str], recipe: Recipe) -> None:
    rows = labelled.rows
    floats = [name for name in features if rows[name].dtype.is_float()]
    rows = rows.with_columns(pl.when(pl.col(name).is_finite()).then(name) for name in floats)
    if counted := [name for name in features if name not in OWN_FEATURES]:
        rows = rows.filter(
            pl.sum_horizontal(pl.col(name).is_null() for name in counted) <= MOST_MISSING * len(features)
        )
    labelled.left_out[f"over {MOST_MISSING * 100:.0f} % missing"] += len(labelled.rows) - len(rows)
    distinct = rows.unique([*features, "label"], keep="first", maintain_order=True)
    labelled.left_out["duplicate"] += len(rows) - len(distinct)
    labelled.left_out = +labelled.left_out
    if GROUP not in distinct:
        group = distinct.select(features).hash_rows() if recipe.split == "stratified" else distinct[SOURCE]
        distinct = distinct.with_columns(group.alias(GROUP))
    labelled.rows = distinct


def _check_enough(labelled: Labelled, data: Data) -> None:
    labels = labelled.rows["label"]
    dropped = ", ".join(f"{count:,} {reason}" for reason, count in labelled.left_out.items())
    after = f" (left out: {dropped})" if dropped else ""
    if len(labels) < LEAST_ROWS:
        raise InputError(f"{data}: too few rows to train on: {len(labels)}, and {LEAST_ROWS} are needed{after}")
    names, normal = sorted(labels.unique()), int((labels == NORMAL).sum())
    if len(names) == 1:
        raise InputError(f"{data}: has one class only ({names[0]}); training needs normal and attack rows{after}")
    if not normal:
        listed = ", ".join(names[:6])
        raise InputError(f"{data}: has no normal class, only {listed}; name it with --rename LABEL=normal")
    if (fewest := min(normal, len(labels) - normal)) < LEAST_OF_EACH:
        side = "normal" if fewest == normal else "attack"
        raise InputError(f"{data}: too few {side} rows to train on: {fewest}, and {LEAST_OF_EACH} are needed{after}")


def _group(table: FlowTable, recipe: Recipe, data: Data) -> pl.Series | None:
    """Each row's group, unless that is its source, its file or its features."""
    frame = table.frame
    if recipe.split == "day":
        return _days(frame, data)
    if recipe.split == "stratified" or recipe.group_by == "file":
        return None
    headings = {fold(name.removeprefix("column ")): name for name in frame.columns}
    wanted = fold(recipe.group_by or "src_ip")
    if recipe.group_by in (None, "source") and data.is_manifest:
        return None
    name = headings.get(wanted) or headings.get(ADDRESS_COLUMNS.get(wanted, ""))
    if name is None:
        raise InputError(f"{data}: has no column {recipe.group_by or 'src_ip'} to group by; name one with --group-by")
    return table.addresses(frame[name]) if name in ("src", "dst") else frame[name]


def _days(frame: pl.DataFrame, data: Data) -> pl.Series:
    if "start" in frame:
        return frame["start"] // NANOSECONDS_A_DAY
    for column in frame.drop("flow"):
        if fold(column.name) == "day":
            return column if column.dtype.is_numeric() else _day_numbers(column, data)
        if "label" in frame and columns.why_no_feature(column, frame["label"]) == columns.TIME:
            days = parse_times(column.cast(pl.String), False, str(data)) // NANOSECONDS_A_DAY
            if days.gt(0).any():
                return days
    raise InputError(f"{data}: has no times to split by day; with a file for each day, use --group-by file")


def _day_numbers(names: pl.Series, data: Data) -> pl.Series:
    """Names do not sort as days do. Those that are neither weekdays nor dates count in the order of the rows."""
    names = names.cast(pl.String)
    weekdays = names.str.to_lowercase().str.extract("^(...)(?:[a-z]*day)?$")
    for numbers in (
        weekdays.replace_strict(WEEKDAYS, range(len(WEEKDAYS)), default=None),
        parse_times(names + " 00:00:00", False, str(data)),
    ):
        if numbers.count() == names.count():
            return numbers
    return names.cast(pl.Enum(names.drop_nulls().unique(maintain_order=True))).to_physical()
