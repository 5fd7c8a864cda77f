"""Cross-validation by source, with the calibration and the threshold chosen inside each fold."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from xtriage import progress
from xtriage.errors import InputError
from xtriage.kernels import CORES
from xtriage.model.panel import Panel
from xtriage.model.trees import Trees
from xtriage.training.corpus import Entry
from xtriage.training.triage.examples import Examples, examples_of, recording_of
from xtriage.training.triage.fitting import Calibration, Trainer, calibrate
from xtriage.training.triage.trials import AS_RECORDED, Trial, trials_of
from xtriage.training.triage.variants import family_of

FOLDS = 5
NEVER_LEFT_OUT = -1
TASKS_AT_ONCE = 32


class Study:
    def __init__(self, entries: Sequence[Entry], seed: int) -> None:
        self.entries, self.seed = entries, seed
        self.folds = _folds(entries)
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

    def namer(self, *left_out: int) -> Trees:
        return self.trainer.namer(np.isin(self.folds, left_out))

    def calibration(self, *left_out: int) -> Calibration:
        """From the other folds, each scored by a detector that saw neither it nor these."""
        trials = [
            trial
            for trial in self.trials
            if trial.condition == AS_RECORDED and self.folds[trial.capture] not in left_out
        ]
        return calibrate(
            trials, [margin(self.detector(self.folds[trial.capture], *left_out), trial) for trial in trials]
        )

    def left_out_verdicts(self) -> list[tuple[Trial, np.ndarray, np.ndarray]]:
        """Each trial with its flows' scores and families (-1 if normal), from a model that its source had no part in."""
        _ = self.trainer, self.trials
        needed = [*combinations(range(FOLDS), 1), *combinations(range(FOLDS), 2)]
        with progress.task("Fitting with sources left out", len(needed)) as task:
            for left_out in needed:
                self.detector(*left_out)
                task.advance()
        verdicts = []
        for fold in range(FOLDS):
            calibration, namer = self.calibration(fold), self.namer(fold)
            for trial in (trial for trial in self.trials if self.folds[trial.capture] == fold):
                score = calibration.score(margin(self.detector(fold), trial))
                flagged, family = score > calibration.threshold, np.full(len(score), -1)
                if flagged.any():
                    family[flagged] = namer.raw(trial.matrix[flagged]).argmax(axis=1)
                verdicts.append((trial, score, family))
        return verdicts


def margin(detector: Panel, trial: Trial) -> np.ndarray:
    return detector.raw(trial.matrix)[:, 0]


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
    with progress.task(description, len(tasks)) as task:
        for result in Parallel(jobs, return_as="generator", batch_size=TASKS_AT_ONCE)(
            delayed(work)(*each) for each in tasks
        ):
            results.append(result)
            task.advance()
    return results
