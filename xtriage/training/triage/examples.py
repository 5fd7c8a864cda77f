"""Training rows: a sample of the flows of every capture and of its variants."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import lru_cache, partial

import numpy as np

from xtriage.detectors.second_pass import before_first_pass
from xtriage.flows.context import add_context
from xtriage.flows.features import own, relationship
from xtriage.flows.files import reducing
from xtriage.flows.grouping import pair_ids
from xtriage.flows.table import FlowTable
from xtriage.model.card import Card
from xtriage.model.matrix import feature_matrix
from xtriage.training.corpus import Entry
from xtriage.training.recording import BENIGN, UNKNOWN, load_capture, load_recording, read_entry
from xtriage.training.triage import variants
from xtriage.training.triage.sub_models import FAMILY_CLASSIFIER_FEATURES, SUB_MODELS

_READ = {name for each in SUB_MODELS for name in (*each.directions, *each.conditions)}.union(FAMILY_CLASSIFIER_FEATURES)
FEATURES = [each.name for each in (*(one for one in own.FEATURES if one.name in _READ), *relationship.SECOND_PASS)]
ALWAYS_KNOWN = ("service_flows_minute", "pair_ports_minute")
BLANK_CARD = Card(
    name="triage", features=FEATURES, optional_features=[name for name in FEATURES if name not in ALWAYS_KNOWN]
)
ATTACK_ROWS, BENIGN_ROWS, RECORDED_BENIGN_ROWS, ROWS_OF_A_SERVICE = 24, 100, 3000, 4
PUBLIC_ATTACK_VARIANTS, PUBLIC_BENIGN_VARIANTS, LAB_VARIANTS = 5, 2, 1
VARIED_OF_A_SOURCE = 25
LOG_SHARE = 0.25
LOGS = (
    reducing.as_zeek_folder,
    reducing.as_zeek_folder,
    reducing.as_conn_log,
    reducing.as_netflow,
    reducing.as_netflow,
    reducing.as_firewall_log,
    partial(reducing.as_firewall_log, has_packets=False),
    variants.to_the_minute,
)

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
    is_real: np.ndarray
    """Whether it is of the traffic as it was, in whatever log. Only such rows set a threshold."""

    @staticmethod
    def joined(parts: Sequence[Examples]) -> Examples:
        return Examples(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Examples)))


def examples_of(position: int, entries: Sequence[Entry], seed: int) -> Examples:
    rng = np.random.default_rng([seed, position])
    parts = []
    for table, labels, background, is_real in _tables(position, entries, rng):
        rows, shares = _sample(table, labels, RECORDED_BENIGN_ROWS if is_real else BENIGN_ROWS, rng)
        table = before_first_pass(add_context(table))
        matrix = feature_matrix(BLANK_CARD, replace(table, frame=table.frame[rows]))
        captures, backgrounds, real = (np.full(len(rows), each) for each in (position, background, is_real))
        parts.append(Examples(matrix, labels[rows], captures, backgrounds, shares, real))
    return Examples.joined(parts)


def _tables(
    position: int, entries: Sequence[Entry], rng: np.random.Generator
) -> Iterator[tuple[FlowTable, np.ndarray, int, bool]]:
    """One capture as it is, as logs, and varied: each with its labels, its background, and whether it is real."""
    entry = entries[position]
    if not entry.is_capture:
        yield *read_entry(entry), position, True
        return
    recording, table, labels = load_capture(entry)
    yield table, labels, position, not entry.is_lab
    if (labels == UNKNOWN).all():
        return
    wanted = LAB_VARIANTS if entry.is_lab else PUBLIC_BENIGN_VARIANTS if entry.is_benign else PUBLIC_ATTACK_VARIANTS
    if rng.random() * sum(other.group == entry.group for other in entries) > VARIED_OF_A_SOURCE:
        return
    if not entry.is_lab:
        for reduce in (reducing.as_zeek_folder, reducing.as_netflow):
            yield reduce(table), labels, position, True
    backgrounds = [at for at, other in enumerate(entries) if other.is_benign and other.is_capture and not other.is_lab]
    for _ in range(wanted):
        variant, background = variants.varied(recording, rng), position
        if backgrounds and rng.random() < 0.5:
            background = int(rng.choice(backgrounds, p=_by_source(entries, backgrounds)))
            variant = variants.onto_busy_host(variant, [recording_of(entries[background])], rng.random())
        table, labels = variants.degraded(variant, rng).meter()
        if len(labels):
            yield LOGS[rng.integers(len(LOGS))](table) if rng.random() < LOG_SHARE else table, labels, background, False


def _by_source(entries: Sequence[Entry], places: list[int]) -> np.ndarray:
    """Chances that favour no source for its number of captures."""
    _, source, counts = np.unique([entries[place].source for place in places], return_inverse=True, return_counts=True)
    return 1 / counts[source] / len(counts)


def _sample(
    table: FlowTable, labels: np.ndarray, most_benign: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Rows of each label, and each one's share of those. They are spread over services, as the rare ones matter."""
    src, dst, port = (table.frame[name].fill_null(0).to_numpy().astype(np.int64) for name in ("src", "dst", "dst_port"))
    services = pair_ids(src << 32 | dst, port)
    crowd = np.bincount(services)[services]
    chosen, shares = [np.empty(0, int)], [np.empty(0)]
    for label in np.unique(labels[labels != UNKNOWN]):
        rows = np.flatnonzero(labels == label)
        chance = np.minimum(ROWS_OF_A_SERVICE / crowd[rows], 1)
        count = min(most_benign, int(np.ceil(chance.sum() - 1e-6))) if label == BENIGN else min(ATTACK_ROWS, len(rows))
        chosen.append(rng.choice(rows, count, replace=False, p=chance / chance.sum()))
        shares.append(np.full(count, 1 / count))
    return np.concatenate(chosen), np.concatenate(shares)
