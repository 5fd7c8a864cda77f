"""The two things that a study gives: a report on left-out sources, and the model fitted on all of them."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl

from xtriage import progress
from xtriage.flows.table import NORMAL
from xtriage.model.model import Model
from xtriage.training.corpus import Entry, read_manifests
from xtriage.training.metrics import Predictions
from xtriage.training.recording import BENIGN, UNKNOWN
from xtriage.training.summaries import attach_summaries
from xtriage.training.triage.baseline import baseline_families
from xtriage.training.triage.report import judge, measures_of, reliability
from xtriage.training.triage.results import LeftOutReport
from xtriage.training.triage.study import FOLDS, Study
from xtriage.training.triage.trials import AS_RECORDED
from xtriage.triage.attacks import FAMILIES

DESCRIPTION = (
    "Finds seven families of attack in any network's traffic, mostly from what each flow's hosts did around it."
)
BLIND_SPOTS = [
    "a controller that is contacted only a few times, or over an ordinary port with the timing of ordinary software.",
    "guessing of under about ten connections or over UDP, and web attacks of a few requests or inside TLS.",
    "without payloads, most web attacks, made-up domains and low-volume DNS tunnels.",
    "exploits, malware downloads, lateral movement and bulk theft over an ordinary protocol: no family covers them.",
    "a client that hammers one service on purpose, such as a load test or a sanctioned scanner, is flagged.",
]


class LeftOut(NamedTuple):
    report: LeftOutReport
    labels: pl.Series
    """Of every flow of known label, as recorded."""
    predictions: Predictions


def cross_validate(manifests: Sequence[Path], seed: int = 0) -> LeftOut:
    return _left_out(Study(read_manifests(manifests), seed))


def train_triage(manifests: Sequence[Path], seed: int = 0) -> tuple[Model, LeftOut]:
    """The card's name and command are the caller's to set."""
    study = Study(read_manifests(manifests), seed)
    left_out = _left_out(study)
    return fit_final(study, left_out.report), left_out


def fit_final(study: Study, report: LeftOutReport) -> Model:
    with progress.task("Fitting on all sources"):
        model, trainer = study.model(), study.trainer
        recorded = report.model.conditions[AS_RECORDED]
        model.card = msgspec.structs.replace(
            model.card,
            description=DESCRIPTION,
            algorithm="xgboost",
            credit=_credit(study.entries),
            terms="It holds no packets or flows of the captures, whose own terms are in their manifests.",
            metrics={"left_out": msgspec.to_builtins(report)},
            training={"captures": len(study.entries), "rows": len(trainer.weights), "seed": study.seed},
            notes=[f"Blind spot: {spot}" for spot in BLIND_SPOTS],
            false_alarm_rate=recorded.benign_flows_flagged / recorded.benign_flows,
        )
        return attach_summaries(
            model, trainer.examples.matrix, trainer.examples.label >= 0, study.seed, trainer.weights
        )


def _left_out(study: Study) -> LeftOut:
    verdicts = study.left_out_verdicts()
    with progress.task("Judging the findings"):
        model = measures_of([judge(trial, own.family) for trial, own in verdicts], study.entries)
        baseline = measures_of([judge(trial, baseline_families(trial.matrix)) for trial in study.trials], study.entries)
    trials, scores, families = zip(
        *((trial, own.score, own.family) for trial, own in verdicts if trial.condition == AS_RECORDED), strict=True
    )
    sources = {study.entries[trial.capture].source for trial in trials}
    report = LeftOutReport(FOLDS, len(sources), model, baseline, reliability(trials, scores))
    labels = np.concatenate([trial.labels for trial in trials])
    known = labels != UNKNOWN
    names = pl.Series("label", [NORMAL, *FAMILIES]).gather(labels[known] - BENIGN)
    return LeftOut(
        report, names, Predictions(np.concatenate(scores)[known], np.concatenate(families)[known], list(FAMILIES))
    )


def _credit(entries: Sequence[Entry]) -> str:
    sources = sorted({entry.source for entry in entries if not entry.is_lab})
    lab = " Also the project's own lab traffic." if any(entry.is_lab for entry in entries) else ""
    return f"Public captures, model-labelled, from these sources: {', '.join(sources)}.{lab}"
