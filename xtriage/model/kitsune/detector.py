"""Kitsune on the meter's packets: what it learns from, and how packet scores become a row for each flow."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from xtriage import progress
from xtriage.capture.packet import PACKET, RAW_PACKET, SECOND, Batch
from xtriage.errors import InputError
from xtriage.flows.features.kitsune import NAMES
from xtriage.flows.meter import Meter, Metered
from xtriage.flows.table import FlowTable
from xtriage.model.card import Card
from xtriage.model.kitsune.damped import DampedStatistics
from xtriage.model.kitsune.ensemble import KITSUNE
from xtriage.model.kitsune.learning import learn
from xtriage.model.model import Model

LEAST_PACKETS = 10_000
LEAST_LEARNED, MOST_LEARNED, LEARNED_PART = 5_000, 55_000, 3
"""With no baseline it learns from the first third of the evidence, within these bounds."""
MOST_SAMPLED = 1 << 17
AT_ONCE = 4_000
LONG_BREAK = 100
LEARNING_PERIOD = "in Kitsune's learning period"


def learn_baseline(batches: Iterable[Batch], name: str) -> Model:
    """Every packet passes through the statistics. Of a long baseline, evenly spaced ones are kept to learn from."""
    statistics = DampedStatistics()
    columns, flows = np.empty((len(NAMES), MOST_SAMPLED), np.float32), np.empty(MOST_SAMPLED, np.int32)
    seen, kept, stride, seconds = 0, 0, 1, 0.0
    for metered in Meter().run(batches):
        for packets, flow in _parts(*_ip_packets(metered)):
            if kept + len(packets) // stride + 1 > MOST_SAMPLED:
                half = (kept + 1) // 2
                columns[:, :half], flows[:half] = columns[:, :kept:2], flows[:kept:2]
                kept, stride = half, stride * 2
            chosen = slice(-seen % stride, None, stride)
            room = slice(kept, kept + len(flow[chosen]))
            columns[:, room], flows[room] = statistics.update(packets).T[:, chosen], flow[chosen]
            seen, kept, seconds = seen + len(packets), room.stop, seconds + _busy_seconds(packets)
    _require_enough(seen, name)
    return _learned(columns[:, :kept].T, flows[:kept], seconds, seen, name)


class Watcher:
    """An observer that scores every packet, and gives each flow the statistics of its worst one."""

    def __init__(self, model: Model | None, name: str = "the evidence", unscored: int = 0) -> None:
        """With no model, it learns one from the first packets, which are then the `unscored` ones."""
        self.unscored = unscored
        self._model, self._name = model, name
        self._statistics = DampedStatistics()
        self._waiting: list[tuple[np.ndarray, np.ndarray]] = []
        self._seen = self._flow_count = 0
        self._worst = np.zeros(0)
        self._columns = [np.zeros(0, np.float32) for _ in NAMES]
        self.learned_until = 0
        """The time of the last packet that was not scored."""

    @property
    def model(self) -> Model:
        assert self._model is not None
        return self._model

    def observe(self, metered: Metered) -> None:
        self._flow_count = metered.flow_count
        self._waiting.append(_ip_packets(metered))
        if self._model or sum(len(flow) for _, flow in self._waiting) >= LEARNED_PART * MOST_LEARNED:
            self._score_waiting()

    def columns(self, order: np.ndarray, initiator: np.ndarray) -> dict[str, np.ndarray]:
        if self._model is None:
            _require_enough(sum(len(flow) for _, flow in self._waiting), self._name)
            self._score_waiting()
        self._is_scored = self._worst[order] > 0
        return {name: self._columns.pop(0)[order] for name in NAMES}

    def scored_part(self, table: FlowTable) -> FlowTable:
        """The metered table without the flows that ended during learning, whose packets count as skipped."""
        if self._is_scored.all():
            return table
        sent = table.frame.filter(~self._is_scored).select(pl.col("src_packets") + pl.col("dst_packets"))
        intake = replace(table.intake, skipped=table.intake.skipped | {LEARNING_PERIOD: int(sent.to_series().sum())})
        return replace(table, frame=table.frame.filter(self._is_scored), intake=intake)

    def _score_waiting(self) -> None:
        if self._model is None:
            records, flows = map(np.concatenate, zip(*self._waiting, strict=True))
            count = min(max(len(flows) // LEARNED_PART, LEAST_LEARNED), MOST_LEARNED)
            packets = records[:count].view(PACKET)
            self._model = _learned(
                DampedStatistics().update(packets), flows[:count], _busy_seconds(packets), count, None
            )
            self.unscored = count
        if self._flow_count > len(self._worst):
            arrays: list[np.ndarray] = [self._worst, *self._columns]
            for array in arrays:
                array.resize(self._flow_count + self._flow_count // 4, refcheck=False)
        while self._waiting:
            for packets, flow in _parts(*self._waiting.pop(0)):
                self._score(packets, flow)

    def _score(self, packets: np.ndarray, flow: np.ndarray) -> None:
        matrix = self._statistics.update(packets)
        before = self._seen
        self._seen += len(packets)
        errors = self.model.detector.anomaly(matrix).clip(np.finfo(float).tiny)  # type: ignore[attr-defined]
        if (learning := min(self.unscored - before, len(packets))) > 0:
            errors[:learning], self.learned_until = -1, int(packets["time"][learning - 1])
        np.maximum.at(self._worst, flow, errors)
        worst = np.flatnonzero(errors == self._worst[flow])
        rows = flow[worst].astype(np.intp)
        for column, values in zip(self._columns, matrix.T, strict=True):
            column[rows] = values[worst]


def _ip_packets(metered: Metered) -> tuple[np.ndarray, np.ndarray]:
    used = metered.flow >= 0
    return metered.batch.packets.view(RAW_PACKET)[used], metered.flow[used]


def _parts(records: np.ndarray, flow: np.ndarray) -> Iterable[tuple[np.ndarray, np.ndarray]]:
    """Few enough packets for their statistics to stay in the processor's cache."""
    for start in range(0, len(flow), AT_ONCE):
        yield records[start : start + AT_ONCE].view(PACKET), flow[start : start + AT_ONCE]


def _busy_seconds(packets: np.ndarray) -> float:
    """The time that they span, without any long break, such as that between two captures."""
    gaps = np.diff(np.maximum.accumulate(packets["time"])) / SECOND
    return float(gaps[gaps < LONG_BREAK].sum())


def _require_enough(packets: int, name: str) -> None:
    if packets < LEAST_PACKETS:
        raise InputError(
            f"{name}: holds {packets:,} IP packets, and Kitsune needs {LEAST_PACKETS:,} to learn from;"
            " give it a longer capture of clean traffic with --baseline"
        )


def _learned(matrix: np.ndarray, flows: np.ndarray, seconds: float, packets: int, baseline: str | None) -> Model:
    with progress.task("Learning the network's ordinary traffic"):
        ensemble = learn(matrix, flows, seconds)
    card = Card(
        name=KITSUNE,
        description=f"Anomalies against {baseline or 'the start of the evidence'}",
        algorithm=f"{len(ensemble.widths)} autoencoders on damped packet statistics",
        features=NAMES,
        classes=["anomaly"],
        credit="The method of Mirsky, Doitshman, Elovici and Shabtai (NDSS 2018)",
        training={"baseline": baseline, "packets": packets},
    )
    return Model(card, ensemble)
