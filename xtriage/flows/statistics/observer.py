"""Keeping the statistics' records as flows appear, and turning them into columns."""

from __future__ import annotations

from collections.abc import Collection
from types import ModuleType

import numpy as np
import polars as pl

from xtriage.cores import in_slices
from xtriage.flows.features import cic, unsw
from xtriage.flows.meter import Metered
from xtriage.flows.statistics import sessions, shapes

BLOCK = 2048


class Statistics:
    """Adds a column for each field of a FLOW record, and src_ and dst_ columns for each field of a SIDE record."""

    def __init__(self, features: Collection[str] | None = None) -> None:
        self._tallies = [
            _Tally(module)
            for module, served in ((shapes, cic.FEATURES), (sessions, unsw.FEATURES))
            if features is None or any(feature.name in features for feature in served)
        ]

    def observe(self, metered: Metered) -> None:
        for tally in self._tallies:
            tally.observe(metered)

    def columns(self, order: np.ndarray, initiator: np.ndarray) -> dict[str, np.ndarray]:
        columns: dict[str, np.ndarray] = {}
        while self._tallies:
            columns |= self._tallies.pop().columns(order, initiator)
        if "last_time" in columns:
            columns["ending_rank"] = pl.Series(columns.pop("last_time")).rank("ordinal").to_numpy() - 1
        return columns


class _Tally:
    def __init__(self, module: ModuleType) -> None:
        self.count_packets = module.count_packets
        self.flows, self.sides = np.zeros(0, module.FLOW), np.zeros(0, module.SIDE)

    def observe(self, metered: Metered) -> None:
        if metered.flow_count > len(self.flows):
            room = metered.flow_count + metered.flow_count // 8
            self.flows.resize(room, refcheck=False)  # in place: a copy would double the peak
            self.sides.resize(2 * room, refcheck=False)
        packets, data = metered.batch
        self.count_packets(packets, data, metered.flow, metered.side, self.flows, self.sides)

    def columns(self, order: np.ndarray, initiator: np.ndarray) -> dict[str, np.ndarray]:
        return (
            _unpacked(self.flows, order, "")
            | _unpacked(self.sides, 2 * order + initiator, "src_")
            | _unpacked(self.sides, 2 * order + 1 - initiator, "dst_")
        )


def _unpacked(records: np.ndarray, rows: np.ndarray, prefix: str) -> dict[str, np.ndarray]:
    """Fields that start with _ are working state. A block at a time, each record is fetched from memory once."""
    columns = {name: np.empty(len(rows), records.dtype[name]) for name in records.dtype.names or () if name[0] != "_"}
    whole = records.view(f"V{records.itemsize}")

    def convert(part: slice) -> None:
        for start in range(part.start, part.stop, BLOCK):
            block = slice(start, min(start + BLOCK, part.stop))
            taken = whole.take(rows[block]).view(records.dtype)
            for name, column in columns.items():
                column[block] = taken[name]

    in_slices(convert, len(rows), least=1 << 16)
    return {prefix + name: column for name, column in columns.items()}
