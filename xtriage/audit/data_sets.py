"""Adding a table to what an audit examines: a sample of its rows, and its attack for the probes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import polars as pl

from xtriage import progress
from xtriage.audit.examination import Subject, data_set
from xtriage.audit.probes import Target
from xtriage.audit.subject import (
    MOST_ROWS_OF_A_VERDICT,
    UNLABELLED,
    Features,
    Rows,
    alerts,
    capped,
)
from xtriage.capture.source import Source
from xtriage.cases.features import with_second_pass
from xtriage.errors import InputError
from xtriage.flows.table import NORMAL, FlowTable


@contextmanager
def naming(subject: Subject, name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {subject.detector.card.name} cannot score it: {error}") from error


def add_rows(
    subject: Subject, name: str, table: FlowTable, outputs: np.ndarray | None = None, most: int | None = None
) -> tuple[Features, np.ndarray]:
    """Add a sample of the rows that have an output: `most` of each label, or else as many as an audit can use.

    Gives the features and outputs of all rows.
    """
    frame, detector = table.frame, subject.detector
    if frame.is_empty():
        raise InputError(f"{name}: has no flows to audit on")
    with naming(subject, name):
        features = Features(detector.card, with_second_pass(table, subject.model) if subject.model else table)
        outputs = features.each(detector.query) if detector.query else outputs
    assert outputs is not None
    labels = frame["label"] if "label" in frame else pl.repeat(None, len(frame), dtype=pl.String, eager=True)
    truth = (labels != NORMAL).cast(pl.Int8).fill_null(UNLABELLED).to_numpy()
    is_known = np.isfinite(outputs)
    if not is_known.any():
        raise InputError(f"{name}: no row has a score")
    for problem in table.intake.problems:
        progress.notice(problem)
    for why, count in {
        "no score": (~is_known).sum(),
        **(table.intake.skipped if table.kind != "capture" else {}),
    }.items():
        if count:
            progress.notice(f"{name}: {count:,} left out: {why}")
    known = np.flatnonzero(is_known)
    kinds = truth[known] if most else alerts(detector, outputs[known])
    kept = known[capped(kinds, most or MOST_ROWS_OF_A_VERDICT, 0)]
    with naming(subject, name):
        subject.sets.append(Rows(name, features.at(kept), outputs[kept], truth[kept]))
    subject.wholes.append(data_set(detector, name, outputs[known], truth[known]))
    return features, outputs


def add_with_attack(
    subject: Subject,
    name: str,
    table: FlowTable,
    sources: Sequence[Source] | None,
    unscored: int = 0,
    most: int | None = None,
    arp_senders: Sequence[str] = (),
) -> None:
    """Add a data set and, if it is a capture that can be read again from `sources`, its attack for the probes."""
    detector, frame, model = subject.detector, table.frame, subject.model
    features, outputs = add_rows(subject, name, table, most=most)
    if table.kind != "capture":
        return
    if "label" in frame:
        labels, arp_senders = frame["label"], ()
    else:  # the attack is then what the detector flags
        family = features.each(lambda rows: model.score(rows).family + 1) if model else alerts(detector, outputs) * 1
        labels = pl.Series([NORMAL, *detector.card.classes]).gather(family)
    attack = frame.select("flow", family=labels).filter(pl.col("family") != NORMAL)
    if sources is None or any(source.pipe for source in sources):
        subject.why_no_targets = "they read the capture again, and it came through a pipe"
    elif detector.threshold is None:
        subject.why_no_targets = "the detector has no threshold"
    elif attack.is_empty() and not arp_senders:
        subject.why_no_targets = "they need an attack: none is flagged, and none is named with --labels"
    else:
        subject.targets.append(Target(sources, attack, len(frame), unscored, arp_senders))
