"""Training rows: a sample of the flows of every capture and of its variants."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import lru_cache

import numpy as np

from xtriage.flows.context import add_context
from xtriage.flows.features import own
from xtriage.flows.grouping import Groups, pair_ids
from xtriage.flows.table import FlowTable
from xtriage.model.card import Card
from xtriage.model.matrix import feature_matrix
from xtriage.training.corpus import Entry
from xtriage.training.recording import BENIGN, load_recording
from xtriage.training.triage import variants

FEATURES = [feature.name for feature in own.FEATURES]
ALWAYS_KNOWN = ("service_flows_minute", "pair_ports_minute", "packets_sent")
BLANK_CARD = Card(
    name="triage", features=FEATURES, optional_features=[name for name in FEATURES if name not in ALWAYS_KNOWN]
)

ATTACK_ROWS, BENIGN_ROWS, ROWS_OF_A_SERVICE = 24, 120, 6
PUBLIC_ATTACK_VARIANTS, OTHER_VARIANTS = 10, 3
FLOW_LOG_SHARE = 0.2

recording_of = lru_cache(maxsize=1024)(load_recording)


@dataclass
class Examples:
    matrix: np.ndarray
    label: np.ndarray
    capture: np.ndarray
    """The entry that each row came from."""
    background: np.ndarray
    """The entry that it was merged into; its own if none. A row is left out with either's source."""
    share: np.ndarray
    """Its part of its variant's flows of the same label."""

    @staticmethod
    def joined(parts: Sequence[Examples]) -> Examples:
        return Examples(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Examples)))


def matrix_of(table: FlowTable) -> np.ndarray:
    return feature_matrix(BLANK_CARD, add_context(table))


def examples_of(position: int, entries: Sequence[Entry], seed: int) -> Examples:
    """The rows of one capture: as it is, then varied."""
    rng = np.random.default_rng([seed, position])
    recording = recording_of(entries[position])
    backgrounds = [place for place, entry in enumerate(entries) if entry.labels is None and entry.rest_is_benign]
    is_attack = recording.is_attack.any()
    parts = [_sample(*recording.meter(), position, position, rng)]
    for _ in range(PUBLIC_ATTACK_VARIANTS if is_attack and not entries[position].is_lab else OTHER_VARIANTS):
        variant, background = variants.varied(recording, rng), position
        if backgrounds and rng.random() < 0.5:
            background = int(rng.choice(backgrounds, p=_by_source(entries, backgrounds)))
            variant = variants.onto_busy_host(variant, [recording_of(entries[background])], rng.random())
        table, labels = variants.degraded(variant, rng).meter()
        if rng.random() < FLOW_LOG_SHARE:
            table, labels = _as_any_log(table, labels, rng)
        parts.append(_sample(table, labels, position, background, rng))
    return Examples.joined(parts)


def _by_source(entries: Sequence[Entry], places: list[int]) -> np.ndarray:
    """Chances that favour no source for its number of captures."""
    _, source, counts = np.unique([entries[place].source for place in places], return_inverse=True, return_counts=True)
    return 1 / counts[source] / len(counts)


def _as_any_log(table: FlowTable, labels: np.ndarray, rng: np.random.Generator) -> tuple[FlowTable, np.ndarray]:
    draw = rng.random()
    if draw < 0.4:
        return variants.as_bare_log(table, labels)
    log = variants.as_flow_log(table)
    return log if draw < 0.8 else variants.without_flags(log, coarse=draw < 0.9), labels


def _sample(table: FlowTable, labels: np.ndarray, capture: int, background: int, rng: np.random.Generator) -> Examples:
    """Benign rows are spread over services, as the rare ones are the ones that raise false alarms."""
    src, dst, port = (table.frame[name].to_numpy().astype(np.int64) for name in ("src", "dst", "dst_port"))
    services = pair_ids(src << 32 | dst, port)
    crowd = Groups(services, np.zeros(len(labels))).total(0)
    chosen, shares = [], []
    for rows, most in ((np.flatnonzero(labels >= 0), ATTACK_ROWS), (np.flatnonzero(labels == BENIGN), BENIGN_ROWS)):
        if len(rows):
            chance = (
                np.minimum(ROWS_OF_A_SERVICE / crowd[rows], 1).astype(float)
                if most == BENIGN_ROWS
                else np.ones(len(rows))
            )
            chosen.append(
                rng.choice(rows, min(most, int(np.ceil(chance.sum() - 1e-6))), replace=False, p=chance / chance.sum())
            )
            shares.append(np.full(len(chosen[-1]), 1 / len(chosen[-1])))
    rows = np.concatenate(chosen) if chosen else np.empty(0, int)
    origin = np.ones(len(rows), np.int32)
    return Examples(
        matrix_of(table)[rows],
        labels[rows],
        origin * capture,
        origin * background,
        np.concatenate([np.empty(0), *shares]),
    )
