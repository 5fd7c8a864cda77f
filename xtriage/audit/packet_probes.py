"""Scoring a recording with an anomaly detector."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from xtriage.capture.packet import Batch
from xtriage.detectors.packets import arp_bodies, arp_frames, claimed_macs, read_packets
from xtriage.detectors.watcher import Watcher
from xtriage.flows.meter import Meter
from xtriage.model.model import Model
from xtriage.protocols.columns import mac_texts
from xtriage.training.recording import UNKNOWN, Recording


class Judged(NamedTuple):
    """Each flow, and then each sender of ARP."""

    labels: np.ndarray
    flagged: np.ndarray
    anomalies: np.ndarray
    """Of the flows alone."""
    watcher: Watcher


def with_arp_labels(recording: Recording, attackers: Collection[str], label: int) -> Recording:
    """ARP that claims one of the attackers' MAC addresses gets this label."""
    frames, labels = arp_frames(batch := Batch(recording.packets, recording.data)), recording.labels.copy()
    if len(frames):
        is_attack = (
            mac_texts(claimed_macs(arp_bodies(batch, frames))).is_in(list(attackers)).fill_null(False).to_numpy()
        )
        labels[frames[is_attack]] = label
    return replace(recording, labels=labels)


def judge_packets(model: Model, recording: Recording, unscored: int = 0) -> Judged:
    watcher = Watcher(model, unscored=unscored)
    flows, are_read = [], []
    for metered in Meter().run(recording.batches()):
        watcher.observe(metered)
        flows.append(read_packets(metered)[1])
        are_read.append(is_read := metered.flow >= 0)
        is_read[arp_frames(metered.batch)] = True
    anomalies, flow = watcher.anomalies(), np.concatenate(flows)
    senders, places = np.unique(-1 - flow[flow < 0], return_inverse=True)
    flow[flow < 0] = len(anomalies) + places
    labels = np.full(len(anomalies) + len(senders), UNKNOWN, np.int8)
    np.maximum.at(labels, flow, recording.labels[np.concatenate(are_read)])
    return Judged(labels, np.append(anomalies > 1, np.isin(senders, list(watcher.arp))), anomalies, watcher)
