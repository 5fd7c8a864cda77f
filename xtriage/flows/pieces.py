"""Adding up the records of each flow, once they all run the same way."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import polars as pl

from xtriage.capture.packet import SECOND
from xtriage.cores import together
from xtriage.flows.table import NORMAL
from xtriage.kernels import kernel

TOTALS = ("_packets", "_bytes", "_payload", "_flags")
SUM, EITHER, LEAST, MOST = range(4)
WAYS = {
    **{side + part: EITHER if part == "_flags" else SUM for side in ("src", "dst") for part in TOTALS},
    **dict.fromkeys(("start", "_reply", "segment", "denied"), LEAST),
    **dict.fromkeys(("src_local", "dst_local", "_end"), MOST),
}

col = pl.col


class Places(NamedTuple):
    of_record: np.ndarray
    """Each record's flow."""
    firsts: np.ndarray
    """Each flow's first record in the file, which gives it whatever is not added up."""
    leaders: np.ndarray
    """Each flow's earliest record."""


def added_up(records: pl.DataFrame, places: Places, is_marker: np.ndarray, sensor: str) -> pl.DataFrame:
    """A total is unknown if a record's is, unless that record only marks the flow's start."""
    length = (col("duration") * SECOND).round().cast(pl.Int64) if "duration" in records else pl.lit(0)
    records = records.with_columns(_end=col("start") + length)

    def column(name: str) -> pl.Series:
        values = records[name]
        if name not in WAYS:
            return values.gather(places.leaders if name == "to_group" else places.firsts)
        numbers = np.require(values.cast(pl.Int64).fill_null(0).to_numpy(), requirements="W")
        is_known, count = values.is_not_null().to_numpy(writable=True), len(places.firsts)
        totals, has_total = np.zeros(count, np.int64), np.zeros(count, bool)
        _combine(places.of_record, numbers, is_known, WAYS[name], totals, has_total)
        if WAYS[name] in (SUM, EITHER) and values.has_nulls():
            has_total[places.of_record[~is_known & ~is_marker]] = False
        return pl.Series(name, totals).cast(values.dtype).scatter(np.flatnonzero(~has_total), None)

    flows = pl.DataFrame(together(column, records.columns))
    of_text = {
        sensor: col(sensor).min(),
        "name": col("name").first(ignore_nulls=True),
        "label": pl.coalesce(col("label").filter(col("label") != NORMAL).first(), col("label").max()),
    }
    differing = [name for name in of_text if name in records and records[name].ne_missing(records[name].head(1)).any()]
    if differing:
        by_flow = records.group_by(pl.Series("_place", places.of_record), maintain_order=True)
        flows = flows.with_columns(by_flow.agg(of_text[name] for name in differing).drop("_place"))
    if "duration" in flows:
        flows = flows.with_columns(duration=((col("_end") - col("start")) / SECOND).round(9))
    return flows.drop("_end")


@kernel
def _combine(
    places: np.ndarray, values: np.ndarray, is_known: np.ndarray, way: int, totals: np.ndarray, has_total: np.ndarray
) -> None:
    for row in range(len(places)):
        if is_known[row]:
            place, value = places[row], values[row]
            if not has_total[place] or way == SUM:
                totals[place] += value
            elif way == EITHER:
                totals[place] |= value
            elif (value < totals[place]) == (way == LEAST):
                totals[place] = value
            has_total[place] = True
