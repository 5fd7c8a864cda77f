"""The six algorithms: their settings, the values that a search tries, and fitting one."""

from __future__ import annotations

import warnings
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.exceptions import ConvergenceWarning

from xtriage.errors import InputError
from xtriage.model.estimator import Estimator
from xtriage.model.network import Scaling
from xtriage.training.convert import from_sklearn
from xtriage.training.scaling import summary_rows

# Iteration limits are part of the settings, and the held-out scores say whether they were enough.
warnings.filterwarnings("ignore", category=ConvergenceWarning)


class Algorithm(NamedTuple):
    title: str
    library_class: str
    settings: dict[str, Any]
    choices: dict[str, list[Any]]
    scaled: bool = False
    threaded: bool = False


ALGORITHMS = {
    "tree": Algorithm(
        "decision tree",
        "sklearn.tree.DecisionTreeClassifier",
        {"max_leaf_nodes": 256, "min_samples_leaf": 2},
        {"criterion": ["gini", "entropy"], "max_leaf_nodes": [32, 128, 512], "min_samples_leaf": [1, 5, 20]},
    ),
    "forest": Algorithm(
        "random forest",
        "sklearn.ensemble.RandomForestClassifier",
        {"n_estimators": 60, "max_depth": 24, "min_samples_leaf": 2},
        {"max_depth": [12, 24], "min_samples_leaf": [1, 2, 5], "max_features": ["sqrt", 0.3]},
        threaded=True,
    ),
    "xgboost": Algorithm(
        "XGBoost",
        "xgboost.XGBClassifier",
        {"n_estimators": 150, "max_depth": 6, "learning_rate": 0.2, "max_delta_step": 4},
        {"n_estimators": [100, 300], "max_depth": [4, 6, 8], "learning_rate": [0.1, 0.3], "subsample": [0.8, 1]},
        threaded=True,
    ),
    "mlp": Algorithm(
        "multilayer perceptron",
        "sklearn.neural_network.MLPClassifier",
        {"hidden_layer_sizes": [64, 32], "learning_rate_init": 0.002, "alpha": 0.001},
        {"hidden_layer_sizes": [[32], [64, 32], [128, 64]], "alpha": [0.0001, 0.001, 0.01]},
        scaled=True,
    ),
    "logistic": Algorithm(
        "logistic regression",
        "sklearn.linear_model.LogisticRegression",
        {"max_iter": 300},
        {"C": [0.01, 0.1, 1, 10, 100]},
        scaled=True,
    ),
    "svm": Algorithm(
        "linear SVM",
        "sklearn.svm.LinearSVC",
        {"dual": False, "max_iter": 100, "tol": 0.001},
        {"C": [0.01, 0.1, 1, 10]},
        scaled=True,
    ),
}
MLP_ROWS_SEEN = 2_000_000


def library_model(name: str, parameters: dict[str, Any], seed: int, threads: int = 1) -> Any:
    """The unfitted model, with `parameters` over the algorithm's settings."""
    algorithm = ALGORITHMS[name]
    module, _, class_name = algorithm.library_class.rpartition(".")
    model = getattr(import_module(module), class_name)(random_state=seed)
    if unknown := sorted(set(parameters) - set(model.get_params())):
        raise InputError(f"--set {unknown[0]}: {name} has no such parameter; it has {', '.join(model.get_params())}")
    return model.set_params(**algorithm.settings | ({"n_jobs": threads} if algorithm.threaded else {}) | parameters)


def fit_estimator(
    name: str,
    parameters: dict[str, Any],
    matrix: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray | None,
    scaling: Scaling,
    seed: int,
    threads: int,
) -> Estimator:
    """Fit to classes numbered from 0. The estimator reads features in their own units, whatever the library read."""
    if name == "mlp":  # a small table needs many passes, and a large one few
        parameters = {"max_iter": int(np.clip(MLP_ROWS_SEEN // len(matrix), 10, 400))} | parameters
    model = library_model(name, parameters, seed, threads)
    inputs = scaling.inputs(matrix) if ALGORITHMS[name].scaled else matrix
    try:
        model.fit(inputs.astype(np.float32) if name == "mlp" else inputs, classes, sample_weight=weights)
    except (ValueError, TypeError) as error:
        raise InputError(f"{name} could not be fitted: {str(error).splitlines()[0]}") from error
    return from_sklearn(
        model,
        scaling,
        background=summary_rows(inputs) if name == "mlp" else None,
        scale=_margin_scale(model.decision_function(inputs), classes) if name == "svm" else 1.0,
    )


def _margin_scale(margins: np.ndarray, classes: np.ndarray) -> float:
    """The factor that best turns an SVM's margins into log-odds. With no shift, every prediction stays as it was."""
    if margins.ndim == 1:
        margins = np.column_stack([np.zeros_like(margins), margins])
    rows = np.arange(len(classes))
    fit = minimize_scalar(lambda scale: -log_softmax(margins * scale, axis=1)[rows, classes].mean(), bounds=(0.1, 20))
    return float(fit.x)
