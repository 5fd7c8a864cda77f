"""A running summary of durations in microseconds: total, sum of squares, least and greatest."""

from __future__ import annotations

from typing import Any

import numpy as np

from xtriage.kernels import subkernel


def series_fields(stem: str) -> list[tuple[str, str]]:
    return [(f"{stem}_total", "i8"), (f"{stem}_squares", "f8"), (f"{stem}_min", "i8"), (f"{stem}_max", "i8")]


def series_adder(stem: str) -> Any:
    """A subkernel that adds a value to the series of this name in a record."""
    total, squares, least, greatest = (name for name, _ in series_fields(stem))

    @subkernel
    def add(record: np.void, value: int, is_first: bool) -> None:
        record[total] += value
        record[squares] += np.float64(value) * value
        if is_first or value < record[least]:
            record[least] = value
        if value > record[greatest]:
            record[greatest] = value

    return add


add_gap = series_adder("gap")


@subkernel
def count_gap(record: np.void, time: int) -> int:
    """Add a packet to a record with `_packets`, `_last` and a gap series. One out of time order has a gap of 0."""
    gap = 0
    if time > record["_last"]:
        gap = time - record["_last"] if record["_packets"] else 0
        record["_last"] = time
    if record["_packets"]:
        add_gap(record, gap, record["_packets"] == 1)
    record["_packets"] += 1
    return gap


GAP_FIELDS = [*series_fields("gap"), ("_last", "i8"), ("_packets", "u4")]
