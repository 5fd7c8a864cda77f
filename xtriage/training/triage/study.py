"""Cross-validation by source, with the calibration and the threshold chosen inside each fold."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
from joblib import Parallel, delayed

from xtriage import progress
from xtriage.cores import CORES
from xtriage.errors import InputError
from xtriage.model.model import Model, Verdicts
from xtriage.model.panel import Panel
from xtriage.training.corpus import Entry
from xtriage.training.triage.calibration import calibrate
from xtriage.training.triage.examples import BLANK_CARD, Examples, examples_of, recording_of
from xtriage.training.triage.fitting import Trainer
from xtriage.training.triage.trials import Trial, trials_of
from xtriage.training.triage.variants import family_of
from xtriage.triage.attacks import FAMILIES

FOLDS = 5
NEVER_LEFT_OUT = -1
TASKS_AT_ONCE = 32


class Study:
    def __init__(self, entries: Sequence[Entry], seed: int) -> None:
        self.entries, self.seed = entries, seed
        self.folds = _folds(entries)
        if not any(entry.is_lab for entry in entries):
            progress.notice(
                "This fits on the given captures alone. The bundled triage model also learns from"
                " lab/captures/manifest.csv in xtriage's repository; name that too, to match it."
            )
        self._detectors: dict[tuple[int, ...], Panel] = {}

    @cached_property
    def trainer(self) -> Trainer:
        tasks = [(position, self.entries, self.seed) for position in range(len(self.entries))]
        return Trainer(
            Examples.joined(_in_parallel("Varying the captures", examples_of, tasks)), self.entries, self.seed
        )

    @cached_property
    def trials(self) -> list[Trial]:
        tasks = [
            (position, self.entries, np.flatnonzero(self.folds == fold), self.seed)
            for position, fold in enumerate(self.folds.tolist())
            if fold != NEVER_LEFT_OUT
        ]
        return [trial for trials in _in_parallel("Preparing the tests", trials_of, tasks) for trial in trials]

    def detector(self, *left_out: int) -> Panel:
        """The detector fitted without these folds."""
        key = tuple(sorted(left_out))
        if key not in self._detectors:
            self._detectors[key] = self.trainer.detector(np.isin(self.folds, key))
        return self._detectors[key]

    def model(self, *left_out: int) -> Model:
        """Fitted without these folds. It is calibrated on the others, each scored by a detector that saw neither."""
        trials = [trial for trial in self.trials if self.folds[trial.capture] not in left_out]
        panels = [self.detector(self.folds[trial.capture], *left_out) for trial in trials]
        calibration = calibrate(trials, panels)
        card = msgspec.structs.replace(BLANK_CARD, classes=list(FAMILIES))
        return Model(
            card, calibration.applied(self.detector(*left_out)), self.trainer.namer(np.isin(self.folds, left_out))
        )

    def left_out_verdicts(self) -> list[tuple[Trial, Verdicts]]:
        """Each trial, scored by a model that its source had no part in."""
        _ = self.trainer, self.trials
        verdicts = []
        with progress.task("Fitting with sources left out", FOLDS) as task:
            for fold in range(FOLDS):
                model = self.model(fold)
                verdicts += [
                    (trial, model.score(trial.matrix)) for trial in self.trials if self.folds[trial.capture] == fold
                ]
                task.advance()
        return verdicts


def _folds(entries: Sequence[Entry]) -> np.ndarray:
    """Each capture's fold. Sources are dealt out, largest first, to the fold with the least of their kinds."""
    kinds: dict[str, Counter[str | None]] = {}
    for entry in entries:
        if not entry.is_lab:
            kinds.setdefault(entry.source, Counter())[family_of(recording_of(entry)) if entry.labels else None] += 1
    with_attacks, with_benign = sum(any(own) for own in kinds.values()), sum(None in own for own in kinds.values())
    if min(with_attacks, with_benign) < FOLDS:
        raise InputError(
            f"leaving sources out needs attacks from {FOLDS} sources and benign captures from {FOLDS};"
            f" the manifests have {with_attacks} and {with_benign}, not counting lab sources"
        )
    held: list[Counter[str | None]] = [Counter() for _ in range(FOLDS)]
    fold_of = {}
    for source, own in sorted(kinds.items(), key=lambda item: (-item[1].total(), item[0])):
        fold = fold_of[source] = min(
            range(FOLDS), key=lambda fold: (sum(held[fold][kind] for kind in own), held[fold].total())
        )
        held[fold].update({kind: min(count, 3) for kind, count in own.items()})
    return np.array([fold_of.get(entry.source, NEVER_LEFT_OUT) for entry in entries])


def _in_parallel(description: str, work: Callable[..., Any], tasks: Sequence[Iterable[Any]]) -> list[Any]:
    jobs = CORES if len(tasks) > 4 * TASKS_AT_ONCE else 1
    results = []
    with progress.task(description, len(tasks)) as task, warnings.catch_warnings():
        # joblib takes a worker's cache of captures for a leak, and restarts the worker, which is harmless.
        warnings.filterwarnings("ignore", "A worker stopped")
        for result in Parallel(jobs, return_as="generator", batch_size=TASKS_AT_ONCE)(
            delayed(work)(*each) for each in tasks
        ):
            results.append(result)
            task.advance()
    return results
