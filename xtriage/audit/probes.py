"""Bias probes: meter and score a capture again with its attack rewritten. Nothing is sent or saved."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from xtriage import progress
from xtriage.audit.packet_probes import judge_packets, with_arp_labels
from xtriage.audit.results import Probe
from xtriage.audit.rewrites import Rewrite
from xtriage.audit.subject import Detector, Features, alerts, capped
from xtriage.capture.packet import ARP, USED
from xtriage.capture.reader import read_batches
from xtriage.capture.source import Source
from xtriage.cases.features import with_second_pass
from xtriage.flows.context import CONTEXT_NAMES, add_context
from xtriage.flows.evidence import observers_for
from xtriage.model.anomaly import AnomalyEstimator
from xtriage.model.model import Model
from xtriage.training.recording import BENIGN, MOST_BYTES, Recording, record

MOST_PACKETS, MOST_FLOWS = 2_000_000, 500_000
MOST_FAMILIES, MOST_SCORED_FLOWS = 126, 20_000
ARP_FAMILY = "anomalous ARP"
TOO_LARGE = (
    f"a capture to be rewritten in memory may hold {MOST_PACKETS:,} packets and {MOST_BYTES / 2e9:g} GB at most,"
    f" and must show the attack within its first {MOST_FLOWS:,} flows"
)


@dataclass
class Target:
    """A capture with an attack in it."""

    sources: Sequence[Source]
    attack: pl.DataFrame
    """`flow` and `family`, for each of the attack's flows."""
    flows: int
    """In the whole capture."""
    unscored: int = 0
    """The packets at its start that an anomaly detector learned from."""
    arp_senders: Sequence[str] = ()
    """The MAC addresses whose ARP is part of the attack."""


def run_probes(
    detector: Detector, model: Model | None, targets: Sequence[Target], rewrites: Sequence[Rewrite]
) -> list[Probe]:
    """Detection under each rewrite. Empty if a capture is too large."""
    shares: list[dict[str, list[float]]] = [defaultdict(list) for _ in rewrites]
    changed, packets = np.zeros(len(rewrites)), 0
    with progress.task("Probing with rewritten attacks", len(targets) * len(rewrites)) as task:
        for target in targets:
            if (loaded := _load(target, bool(model and model.card.training.get("arp")))) is None:
                return []
            recording, flow, families = loaded
            packets += recording.is_attack.sum()
            for place, rewrite in enumerate(rewrites):
                rewritten = rewrite.apply(recording, flow)
                differs = [rewritten.packets[field] != recording.packets[field] for field in ("time", "ttl", "payload")]
                changed[place] += np.any(differs, axis=0).sum()
                rewritten = rewritten.in_time_order() if differs[0].any() else rewritten
                labels, flagged = _attack_verdicts(detector, model, rewritten, target.unscored)
                for label in np.unique(labels):
                    shares[place][families[label]].append(float(flagged[labels == label].mean()))
                task.advance()
    return [_probe(*each) for each in zip(rewrites, shares, changed / max(packets, 1), strict=True)]


def _load(target: Target, with_arp: bool) -> tuple[Recording, np.ndarray, list[str]] | None:
    batches, packets, size = [], 0, 0
    with closing(read_batches(target.sources)) as reader:
        for batch in reader:
            batches.append(batch)
            packets, size = packets + len(batch.packets), size + len(batch.data)
            if packets > MOST_PACKETS or size > MOST_BYTES / 2:
                return None
            if target.flows > MOST_FLOWS and packets >= MOST_FLOWS:  # memory goes with the flows
                progress.notice(f"The probes use the first {packets:,} packets of these {target.flows:,} flows.")
                break
    recording, table, rows = record(batches, (USED, ARP) if with_arp else (USED,))
    del batches
    if (attack := target.attack.filter(pl.col("flow") <= len(table.frame))).is_empty() and not target.arp_senders:
        return None
    families = attack["family"].value_counts(sort=True)["family"][:MOST_FAMILIES].sort().to_list()
    codes = attack["family"].replace_strict(families, range(len(families)), default=BENIGN, return_dtype=pl.Int8)
    labels = np.full(len(table.frame) + 1, BENIGN, np.int8)  # the last is for ARP
    labels[attack["flow"].to_numpy() - 1] = codes.to_numpy()
    recording = with_arp_labels(replace(recording, labels=labels[rows]), target.arp_senders, len(families))
    recording.labels[: target.unscored] = BENIGN  # they stay as they are
    return recording, rows, [*families, ARP_FAMILY]


def _attack_verdicts(
    detector: Detector, model: Model | None, recording: Recording, unscored: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each attack flow's label, and whether it is flagged. A very large attack is sampled."""
    features = detector.card.features
    if model and isinstance(model.detector, AnomalyEstimator):
        labels, flagged, *_ = judge_packets(model, recording, unscored)
        return labels[labels >= 0], flagged[labels >= 0]
    table, labels = recording.meter(observers_for(features))
    table = add_context(table) if CONTEXT_NAMES.intersection(features) else table
    table = with_second_pass(table, model) if model else table
    assert detector.query
    rows = capped(labels, MOST_SCORED_FLOWS, 0)
    rows = rows[labels[rows] >= 0]
    return labels[rows], alerts(detector, detector.query(Features(detector.card, table).at(rows)))


def _probe(rewrite: Rewrite, shares: dict[str, list[float]], changed: float) -> Probe:
    each = np.concatenate(list(shares.values()))
    by_family = {family: float(np.mean(shares[family])) for family in sorted(shares)}
    return Probe(
        rewrite.kind, rewrite.change, float(changed), len(each), int((each > 0).sum()), float(each.mean()), by_family
    )
