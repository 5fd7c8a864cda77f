"""Records that tell again what another has told. Each function says which rows those are."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from xtriage.capture.packet import SECOND
from xtriage.flows.files.dialect import LINK, SNAPSHOT, VANTAGE
from xtriage.flows.table import CORE_SCHEMA

FILE = "_file"
ENDPOINTS = ("src", "dst", "src_port", "dst_port", "protocol", "segment")


def is_copy(rows: pl.DataFrame, columns: Sequence[str], is_distinct: pl.Expr) -> pl.Series:
    """Rows that are also in an earlier file. Like rows within a file are real, unless they meet `is_distinct`."""
    keyed = rows.select(FILE, is_distinct=is_distinct, key=rows.select(columns).hash_rows())
    occurrence = pl.when("is_distinct").then(0).otherwise(pl.int_range(pl.len()).over("key", FILE))
    return _among_repeats(keyed, ~pl.struct("key", occurrence).is_first_distinct())


def is_copy_of_record(rows: pl.DataFrame, has_ends: bool, is_data_set: bool) -> pl.Series:
    """Without addresses and times, rows may be alike by chance, so only a whole file can be a copy."""
    if rows[FILE].n_unique() == 1 and is_data_set:
        return pl.repeat(False, len(rows), eager=True)
    if not has_ends:
        keyed = rows.select(FILE, key=rows.drop("flow", FILE).hash_rows())
        files = keyed.group_by(FILE, maintain_order=True).agg(pl.col("key").sum())
        return rows[FILE].is_in(files.filter(~pl.col("key").is_first_distinct())[FILE].implode())
    columns = [name for name in (*CORE_SCHEMA, LINK, VANTAGE) if name in rows and name not in ("flow", "label")]
    # No two records begin in the same microsecond and agree in all else.
    is_precise = (pl.col("start") % (SECOND // 1000) > 0).any() & (not is_data_set)
    return is_copy(rows, columns, is_precise)


def is_earlier_snapshot(rows: pl.DataFrame) -> pl.Series:
    """A log that reports an open connection again and again gives its totals so far, so only the last one counts."""
    key = rows.select(name for name in (SNAPSHOT, *ENDPOINTS) if name in rows).hash_rows()
    sizes = pl.sum_horizontal(pl.lit(0), pl.col("^(duration|(src|dst)_(packets|bytes))$"))
    keyed = rows.select(size=sizes, key=pl.when(pl.col(SNAPSHOT).is_not_null()).then(key))
    return _among_repeats(keyed, pl.col("size").rank("ordinal").over("key") < pl.len().over("key"))


def is_second_view(rows: pl.DataFrame) -> pl.Series:
    """A cloud logs a flow at each interface that it passes. The view that denied it is kept, or else the fullest."""
    if (rows[VANTAGE].eq_missing(rows[VANTAGE].head(1))).all():
        return pl.repeat(False, len(rows), eager=True)
    ends = [name for name in ENDPOINTS if name in rows]
    keyed = rows.select(
        view=pl.col(VANTAGE).hash(),
        denied=pl.col("denied").fill_null(False) if "denied" in rows else False,
        packets=pl.col("src_packets").fill_null(0) if "src_packets" in rows else 0,
        key=rows.select(ends).hash_rows(),
    )
    views = keyed.group_by("key", "view").agg(pl.col("denied").all(), pl.col("packets").sum())
    views = views.filter(pl.col("key").is_duplicated()).sort("denied", "packets", "view", descending=True)
    seconds = views.select("key", "view", is_second=~pl.col("key").is_first_distinct())
    return keyed.join(seconds, on=("key", "view"), how="left", maintain_order="left")["is_second"].fill_null(False)


def _among_repeats(keyed: pl.DataFrame, test: pl.Expr) -> pl.Series:
    """`test` is costly, and keys that occur twice are rare."""
    found = pl.repeat(False, len(keyed), eager=True)
    if keyed["key"].n_unique() == len(keyed):
        return found
    repeats = keyed.with_row_index("row").filter(pl.col("key").is_duplicated() & pl.col("key").is_not_null())
    return found.scatter(repeats.filter(test)["row"], True)
