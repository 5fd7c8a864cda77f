"""From labelled data to a tested model file."""

from __future__ import annotations

import os
import shlex
from pathlib import Path
from typing import Any

import msgspec
from threadpoolctl import threadpool_limits

from xtriage import progress
from xtriage.capture.files import path_text
from xtriage.cases.manifest import option_words
from xtriage.cores import CORES
from xtriage.errors import InputError
from xtriage.flows.table import NORMAL
from xtriage.model.card import Card
from xtriage.model.model import Model
from xtriage.model.store import save_model
from xtriage.output import atomic_output
from xtriage.training.algorithms import library_model
from xtriage.training.columns import dataset_of
from xtriage.training.fitting import fit_model, matrix_of
from xtriage.training.labelled import Data, read_labelled
from xtriage.training.metrics import Scores, measure, measure_model
from xtriage.training.preparation import Prepared, prepare
from xtriage.training.recipe import Recipe
from xtriage.training.search import Trial, candidates, run_trials
from xtriage.training.splits import held_out
from xtriage.training.summaries import attach_summaries
from xtriage.training.triage.results import LeftOutReport

LEFT_OUT = "left-out sources"
HELD_OUT = {"stratified": "held-out rows", "group": "held-out groups", "day": "held-out days"}


class Training(msgspec.Struct, kw_only=True):
    schema: str = "xtriage.train/1"
    path: str = ""
    card: Card
    scores: dict[str, Scores] = {}
    """By the name of the rows, none of which the model was fitted to."""
    trials: list[Trial] = []
    """Cross-validation on the training rows, best first."""
    left_out: LeftOutReport | None = None
    """For a model like triage: its findings on sources that were left out."""


def train_model(
    source: Data, tests: list[Data], output: Path, jobs: int | None, options: dict[str, Any], force: bool
) -> Training:
    if source.is_manifest and "algorithm" not in options:
        given = [*options, *(["test"] if tests else []), *(["labels"] if source.labels else [])]
        model, result = _triage(source, given, options.get("seed", 0))
        words = ["--seed", str(options["seed"])] if options else []
    else:
        if tests:
            options.setdefault("holdout", 0)
        recipe = Recipe(**options)
        library_model(recipe.algorithm, candidates(recipe)[0], recipe.seed)  # refuses a wrong --set before long work
        model, result = _fit_and_test(prepare(source, recipe), recipe, tests, jobs or CORES)
        words = recipe.options()
    result.path, model.card.name = path_text(output), path_text(output.stem)
    model.card.command = path_text(_command(source, output, words, tests))
    with atomic_output(output, force=force) as draft:
        save_model(model, draft)
    return result


def _triage(source: Data, options: list[str], seed: int) -> tuple[Model, Training]:
    from xtriage.training.triage.building import train_triage

    if others := [name for name in options if name != "seed"]:
        option = "set" if others[0] == "parameters" else others[0].replace("_", "-")
        raise InputError(f"--{option} needs --algorithm; without that, a manifest makes a model like triage")
    model, left_out = train_triage(source.paths, seed)
    scores = measure(left_out.labels, left_out.predictions)
    model.card.metrics[LEFT_OUT] = scores.headline()
    return model, Training(card=model.card, scores={LEFT_OUT: scores}, left_out=left_out.report)


def _fit_and_test(prepared: Prepared, recipe: Recipe, tests: list[Data], jobs: int) -> tuple[Model, Training]:
    rows, features = prepared.data.rows, prepared.features
    for problem in prepared.data.problems:
        progress.notice(problem)
    test_tables = {name: read_labelled(test, features) for name, test in _named(tests).items()}
    for name, labelled in test_tables.items():
        if lacking := [feature for feature in features if feature not in labelled.rows]:
            raise InputError(f"{name}: lacks {len(lacking)} of the training data's features: {', '.join(lacking[:6])}")
    held = None
    if recipe.holdout:
        is_held = held_out(rows, recipe)
        rows, held = rows.filter(~is_held), rows.filter(is_held)
    trials = run_trials(rows, features, recipe, jobs) if recipe.folds or recipe.search else []
    parameters = trials[0].parameters if trials else candidates(recipe)[0]
    # With one thread for linear algebra, the order of its sums, and so the model, does not depend on the cores.
    with progress.task("Fitting the model"), threadpool_limits(1, "blas"):
        model = fit_model(rows, features, recipe, parameters, jobs)

    card, scores = model.card, {}
    card.dataset = dataset_of(card.features)
    card.description = f"{'Multiclass' if recipe.multiclass else 'Binary'} {card.algorithm} of {len(rows):,} flows"
    card.training["columns_left_out"] = prepared.columns_left_out | card.training["columns_left_out"]
    card.training["rows_left_out"] = dict(prepared.data.left_out)
    if held is not None:
        scores[HELD_OUT[recipe.split]] = measure_model(model, matrix_of(card, held), held["label"])
    card.renamed_labels = recipe.rename
    for name, labelled in test_tables.items():
        scores[name] = measure_model(model, model.matrix(labelled.table), labelled.rows["label"])
    card.metrics = {name: figures.headline() for name, figures in scores.items()}
    if trials:
        best_of = f", best of {len(trials)} tried" if len(trials) > 1 else ""
        card.metrics[f"{trials[0].folds}-fold cross-validation{best_of}"] = trials[0].mean
    is_attack = (rows["label"] != NORMAL).to_numpy()
    model = attach_summaries(model, matrix_of(card, rows), is_attack, recipe.seed)
    return model, Training(card=model.card, scores=scores, trials=trials)


def _named(tests: list[Data]) -> dict[str, Data]:
    """By the file's name, with the folders that tell it from another of that name."""
    paths = {test.paths[0].absolute(): test for test in tests}
    named = {}
    for path, test in paths.items():
        shared = os.path.commonpath([other.parent for other in paths if other.name == path.name])
        named[path_text(path.relative_to(shared))] = test
    return named


def _command(source: Data, output: Path, options: list[str], tests: list[Data]) -> str:
    words = ["xtriage", "train", *map(_shown, source.paths), *map(shlex.quote, options)]
    words += ["--labels", _shown(source.labels)] if source.labels else []
    words += ["--label-column", shlex.quote(source.label_column)] if source.label_column else []
    words += map(shlex.quote, option_words(source.options))
    words += [word for test in tests for word in ("--test", _shown(test.paths[0]))]
    return " ".join([*words, "-o", _shown(output)])


def _shown(path: Path) -> str:
    """A path for the card, which may be passed on: it does not give away this machine's folders."""
    for folder, prefix in ((os.environ.get("XTRIAGE_DATA"), "$XTRIAGE_DATA/"), (".", "")):
        if folder and path.resolve().is_relative_to(root := Path(folder).resolve()):
            return prefix + shlex.quote(str(path.resolve().relative_to(root)))
    return shlex.quote(path.name)
