"""Cross-validation by source, with the thresholds chosen inside each fold."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import msgspec
import numpy as np
from joblib import Parallel, delayed

from xtriage import progress
from xtriage.cores import CORES
from xtriage.detectors.detector import Judgement, judge
from xtriage.detectors.flow_model import FlowModel
from xtriage.detectors.rules import RuleDetector
from xtriage.detectors.second_pass import MARKS_HOST, MARKS_SERVER
from xtriage.errors import InputError
from xtriage.families import FAMILIES, REGISTERED
from xtriage.flows.context import add_context
from xtriage.model.model import Model, Verdicts
from xtriage.model.trees import Trees
from xtriage.training.corpus import Entry
from xtriage.training.triage.calibration import Calibration, calibrate, slope_of
from xtriage.training.triage.conditions import AS_RECORDED, CONDITIONS, LONG_LOGS, test_cases_of
from xtriage.training.triage.ensemble import OUT_OF_SCOPE, ensemble_of
from xtriage.training.triage.examples import BLANK_CARD, Examples, examples_of
from xtriage.training.triage.fitting import Trainer
from xtriage.training.triage.judging import Judged, judge_scan
from xtriage.training.triage.sub_model import SubModel

FOLDS = 5
NEVER_LEFT_OUT = -1
TASKS_AT_ONCE = 16
NEAR = 4


class Outcome(NamedTuple):
    """One entry under every condition."""

    judged: list[Judged]
    by_rules: list[Judged]
    """With the rules alone, as recorded. Leads are ranked by the model, so these have none."""
    labels: np.ndarray
    verdicts: Verdicts
    """The model's own, as recorded."""


class CrossValidation:
    def __init__(self, entries: Sequence[Entry], seed: int) -> None:
        self.entries, self.seed = entries, seed
        self.folds = _folds(entries)
        if not any(entry.is_lab for entry in entries):
            progress.notice(
                "This fits on the given captures alone. The bundled triage model also learns from the two manifests"
                " of the lab in xtriage's repository; name those too, to match it."
            )
        self._fitted: dict[tuple[int, ...], dict[SubModel, Trees]] = {}
        self._models: dict[tuple[int, ...], Model] = {}

    @cached_property
    def trainer(self) -> Trainer:
        tasks = [(position, self.entries, self.seed) for position in range(len(self.entries))]
        examples = Examples.joined(in_parallel("Varying the captures", examples_of, tasks))
        return Trainer(examples, self.entries, self.seed)

    def fitted(self, *left_out: int) -> dict[SubModel, Trees]:
        """The sub-models, fitted without these folds."""
        key = tuple(sorted(left_out))
        if key not in self._fitted:
            self._fitted[key] = self.trainer.sub_models(np.isin(self.folds, key))
        return self._fitted[key]

    def model(self, *left_out: int) -> Model:
        """Fitted without these folds. It is calibrated on the others, each scored by sub-models that saw neither."""
        if left_out not in self._models:
            self._models[left_out] = self._calibrated_model(left_out)
        return self._models[left_out]

    def _calibrated_model(self, left_out: tuple[int, ...]) -> Model:
        fitted = self.fitted(*left_out)
        calibrations, slope = self._calibrated(list(fitted), left_out)
        ensemble = ensemble_of(list(zip(fitted, fitted.values(), calibrations, strict=True)))
        ensemble = replace(ensemble, base=ensemble.base * slope, value=ensemble.value * slope)
        marks = {
            MARKS_HOST: np.array([family.shows_compromise for family in REGISTERED]),
            MARKS_SERVER: np.array([family.claims_server for family in REGISTERED]),
        }
        card = msgspec.structs.replace(BLANK_CARD, classes=list(FAMILIES))
        return Model(card, ensemble, self.trainer.family_classifier(np.isin(self.folds, left_out)), marks)

    def outcomes(self, conditions: Collection[str] = CONDITIONS) -> list[Outcome]:
        """Each entry, judged with a model that its source had no part in."""
        _ = self.trainer
        with progress.task("Fitting with sources left out"):
            models = [self.model(fold) for fold in range(FOLDS)]
        tasks = [
            judging_tasks(self.entries_of(fold), model, conditions, self.seed) for fold, model in enumerate(models)
        ]
        return in_parallel("Judging the findings", judge_entry, [task for own in tasks for task in own])

    def entries_of(self, fold: int) -> list[Entry]:
        return [entry for entry, its in zip(self.entries, self.folds, strict=True) if its == fold]

    def _calibrated(self, sub_models: list[SubModel], left_out: tuple[int, ...]) -> tuple[list[Calibration], float]:
        examples, folds = self.trainer.examples, self.folds[self.trainer.examples.capture]
        groups = np.unique([entry.group for entry in self.entries], return_inverse=True)[1][examples.capture]
        is_used = examples.is_real & ~np.isin(folds, left_out)
        is_benign = is_used & np.array([entry.is_benign for entry in self.entries])[examples.capture]
        calibrations, strongest = [], np.full(len(folds), OUT_OF_SCOPE)
        for sub_model in sub_models:
            margins, peaks = np.full(len(folds), OUT_OF_SCOPE), np.full(groups.max() + 1, OUT_OF_SCOPE)
            for fold in set(range(FOLDS)) - set(left_out):
                if trees := self.fitted(fold, *left_out).get(sub_model):
                    rows, own = self.trainer.margins(sub_model, trees, is_used & (folds == fold))
                    margins[rows] = own
            np.maximum.at(peaks, groups[is_benign], margins[is_benign])
            calibrations.append(calibrate(sub_model, peaks[np.unique(groups[is_benign])]))
            np.maximum(strongest, margins - calibrations[-1].offset, out=strongest)
        # Attack flows that it does not come near, such as those that only rules find, say nothing of the slope.
        rows = is_benign | (is_used & (examples.label >= 0) & (strongest > -NEAR))
        return calibrations, slope_of(strongest[rows], examples.label[rows] >= 0, np.ones(rows.sum()))


def judging_tasks(entries: Sequence[Entry], model: Model, conditions: Collection[str], seed: int) -> list[tuple]:
    """For `judge_entry`. The benign captures among the entries are the backgrounds of the others."""
    backgrounds = [entry for entry in entries if entry.is_benign and entry.is_capture]
    wanted = [entry for entry in entries if entry.is_capture or entry.is_benign]
    return [(entry, model, backgrounds, conditions, [seed, place]) for place, entry in enumerate(wanted)]


def judge_entry(
    entry: Entry, model: Model, backgrounds: Sequence[Entry], conditions: Collection[str], seed: list[int]
) -> Outcome:
    judged, by_rules, plain = [], [], []
    for case in test_cases_of(entry, backgrounds, conditions, np.random.default_rng(seed)):
        scored, judgement = judge([FlowModel(model), RuleDetector()], add_context(case.table))
        judged.append(judge_scan(entry, case, scored, judgement))
        if case.condition in (AS_RECORDED, LONG_LOGS):
            plain.append((case.labels, scored.verdicts))
            rules = [detection for detection in judgement.detections if detection.scored is None]
            alone = judge_scan(entry, case, scored, Judgement(rules))
            by_rules.append(alone._replace(attacks=[each._replace(has_lead=False) for each in alone.attacks]))
    return Outcome(judged, by_rules, *plain[0])


def _folds(entries: Sequence[Entry]) -> np.ndarray:
    """Each entry's fold. Sources are dealt out, largest first, to the fold with the least of their kinds."""
    kinds: dict[str, Counter[str | None]] = {}
    for entry in entries:
        if not entry.is_lab:
            families = [None] if entry.is_benign else [attack.family for attack in entry.attacks] or ["attack"]
            kinds.setdefault(entry.group, Counter()).update(families)
    with_attacks, with_benign = sum(any(own) for own in kinds.values()), sum(None in own for own in kinds.values())
    if min(with_attacks, with_benign) < FOLDS:
        raise InputError(
            f"leaving sources out needs attacks from {FOLDS} sources and benign captures from {FOLDS};"
            f" the manifests have {with_attacks} and {with_benign}, not counting lab sources"
        )
    held: list[Counter[str | None]] = [Counter() for _ in range(FOLDS)]
    fold_of = {}
    for group, own in sorted(kinds.items(), key=lambda item: (-item[1].total(), item[0])):
        fold = fold_of[group] = min(
            range(FOLDS), key=lambda fold: (sum(held[fold][kind] for kind in own), held[fold].total())
        )
        held[fold].update({kind: min(count, 3) for kind, count in own.items()})
    return np.array([fold_of.get(entry.group, NEVER_LEFT_OUT) for entry in entries])


def in_parallel(description: str, work: Callable[..., Any], tasks: Sequence[Iterable[Any]]) -> list[Any]:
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
