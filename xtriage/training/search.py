"""Cross-validation, and the search for parameters that it judges."""

from __future__ import annotations

from typing import Any

import joblib
import msgspec
import numpy as np
import polars as pl
from sklearn.model_selection import ParameterGrid, ParameterSampler
from threadpoolctl import threadpool_limits

from xtriage import progress
from xtriage.training.algorithms import ALGORITHMS
from xtriage.training.fitting import fit_model, matrix_of
from xtriage.training.metrics import measure_model
from xtriage.training.recipe import Recipe
from xtriage.training.splits import fold_numbers

SEARCH_FOLDS = 3
FOLD_FIGURES = ("accuracy", "precision", "recall", "f1", "fpr", "mcc", "roc_auc", "macro_f1")


class Trial(msgspec.Struct):
    """One set of parameters, cross-validated."""

    parameters: dict[str, Any]
    folds: int
    mean: dict[str, float]
    std: dict[str, float]


def candidates(recipe: Recipe) -> list[dict[str, Any]]:
    """The sets of parameters to try. A search that is given no choices takes the algorithm's own."""
    choices = recipe.parameters
    if recipe.search and all(len(values) == 1 for values in choices.values()):
        choices = ALGORITHMS[recipe.algorithm].choices | choices
    grid = ParameterGrid(choices)
    if recipe.search == "random" and recipe.trials < len(grid):
        return list(ParameterSampler(choices, recipe.trials, random_state=recipe.seed))
    return list(grid)


def run_trials(rows: pl.DataFrame, features: list[str], recipe: Recipe, jobs: int) -> list[Trial]:
    """Cross-validate each candidate, preparing every fold afresh. The best macro-F1 comes first."""
    folds, tried = recipe.folds or SEARCH_FOLDS, candidates(recipe)
    numbers = fold_numbers(rows, recipe, folds)
    work = (
        joblib.delayed(_score_fold)(rows, numbers == fold, features, recipe, parameters)
        for parameters in tried
        for fold in range(folds)
    )
    # The MLP's small steps hold Python's lock. The other libraries release it, and threads start at no cost.
    workers = "processes" if recipe.algorithm == "mlp" else "threads"
    results = []
    with progress.task("Cross-validating", len(tried) * folds) as task, threadpool_limits(1):
        for figures in joblib.Parallel(jobs, prefer=workers, return_as="generator")(work):
            results.append(figures)
            task.advance()
    trials = [
        _trial(parameters, results[number * folds : (number + 1) * folds]) for number, parameters in enumerate(tried)
    ]
    return sorted(trials, key=lambda trial: -trial.mean["macro_f1"])


def _score_fold(
    rows: pl.DataFrame, tested: np.ndarray, features: list[str], recipe: Recipe, parameters: dict[str, Any]
) -> dict[str, float | None]:
    model, test = fit_model(rows.filter(~tested), features, recipe, parameters), rows.filter(tested)
    return measure_model(model, matrix_of(model.card, test), test["label"]).headline()


def _trial(parameters: dict[str, Any], folds: list[dict[str, float | None]]) -> Trial:
    figures = {name: [value for fold in folds if (value := fold.get(name)) is not None] for name in FOLD_FIGURES}
    mean = {name: round(float(np.mean(values)), 5) for name, values in figures.items() if values}
    return Trial(parameters, len(folds), mean, {name: round(float(np.std(figures[name])), 5) for name in mean})
