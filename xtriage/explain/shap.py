"""SHAP values for any model. A row gets the same values alone or in any batch."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from xtriage.errors import InputError
from xtriage.explain.scale import LOG_ODDS, PROBABILITY, attack_log_odds
from xtriage.explain.shap_anomaly import EXPLAINED_OUTPUT, anomaly_shap
from xtriage.explain.shap_network import linear_shap, sampled_shap
from xtriage.explain.shap_trees import binning_of, tree_shap
from xtriage.model.anomaly import AnomalyEstimator
from xtriage.model.ensemble import Ensemble
from xtriage.model.estimator import Estimator
from xtriage.model.model import Model, take_rows
from xtriage.model.network import Network
from xtriage.model.trees import Trees

MEMOISE_FROM_ROWS = 128


class Shap(NamedTuple):
    """For each row, `base` plus the sum of `values` is `output`. A positive value pushes toward attack."""

    values: np.ndarray
    """(rows, features), float32."""
    base: np.ndarray
    """(rows,). It differs between rows that are explained for different classes, or by different sub-models."""
    output: np.ndarray
    """(rows,). `explained_output` says what it is."""


def shap_values(model: Model, matrix: np.ndarray, family: int | None = None) -> Shap:
    """Explain the detector's output. For a multiclass one, `family` picks a class of the card to explain instead."""
    detector = model.detector
    if len(matrix) >= MEMOISE_FROM_ROWS and isinstance(detector, Trees):
        examples, kind = distinct_rows(model, matrix)
        if len(examples) < len(matrix):
            return Shap(*(part[kind] for part in _explain(detector, take_rows(matrix, examples), family)))
    return _explain(detector, matrix, family)


def distinct_rows(model: Model, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Group the rows that the detector cannot tell apart, which have the same score and the same SHAP values.

    Gives one row number for each group, and each row's group. A flood of millions is a few thousand groups.
    """
    if isinstance(model.detector, Trees):
        keys = binning_of(model.detector).digests(matrix)
    else:
        keys = np.ascontiguousarray(matrix).view(f"V{matrix.shape[1] * matrix.itemsize}").ravel()
    distinct = np.unique(keys)
    kind = np.searchsorted(distinct, keys)
    examples = np.empty(len(distinct), np.int64)
    examples[kind[::-1]] = np.arange(len(keys))[::-1]
    return examples, kind


def explained_output(model: Model) -> str:
    """What `Shap.output` is, and so the unit of the values, when no family is picked."""
    if isinstance(model.detector, AnomalyEstimator):
        return EXPLAINED_OUTPUT
    if model.detector.link == "identity":
        return PROBABILITY
    if model.is_multiclass and not _is_sampled(model.detector):
        return "log-odds of the likeliest attack class against normal"
    return LOG_ODDS


def _is_sampled(estimator: Estimator) -> bool:
    return isinstance(estimator, Network) and not estimator.is_linear


def _explain(detector: Estimator, matrix: np.ndarray, family: int | None) -> Shap:
    if isinstance(detector, AnomalyEstimator):
        return Shap(*anomaly_shap(detector, matrix))
    if isinstance(detector, Ensemble):
        raw = detector.sub_models.raw(matrix)
        return _explain_each(detector.sub_models, matrix, raw, raw.argmax(axis=1), np.eye(raw.shape[1]))
    raw = detector.raw(matrix)
    each = np.eye(detector.outputs)
    if detector.outputs == 1:
        return _explain_mix(detector, matrix, raw, each[0])
    if detector.link == "identity":
        return _explain_mix(detector, matrix, raw, 1 - each[0] if family is None else each[family + 1])
    if family is not None:
        return _explain_mix(detector, matrix, raw, each[family + 1] - each[0])
    if isinstance(detector, Network) and _is_sampled(detector):
        values, base = sampled_shap(detector, matrix, attack_log_odds)
        return Shap(values, np.full(len(matrix), base), attack_log_odds(raw))

    # A softmax's score is no sum of the trees, but the log-odds of one class against another is.
    return _explain_each(detector, matrix, raw, raw[:, 1:].argmax(axis=1) + 1, each - each[0])


def _explain_each(
    detector: Estimator, matrix: np.ndarray, raw: np.ndarray, choices: np.ndarray, mixes: np.ndarray
) -> Shap:
    """Explain each row's own choice among several weighted sums of the raw outputs."""
    shap = Shap(np.empty(matrix.shape, np.float32), np.empty(len(matrix)), np.empty(len(matrix)))
    for chosen in np.flatnonzero(np.bincount(choices)):
        rows = np.flatnonzero(choices == chosen)
        parts = _explain_mix(detector, take_rows(matrix, rows), raw[rows], mixes[chosen])
        for whole, part in zip(shap, parts, strict=True):
            whole[rows] = part
    return shap


def _explain_mix(detector: Estimator, matrix: np.ndarray, raw: np.ndarray, mix: np.ndarray) -> Shap:
    """Explain a weighted sum of the raw outputs."""
    if isinstance(detector, Trees):
        values, base = tree_shap(detector, matrix, mix)
    elif not isinstance(detector, Network):
        raise InputError("this kind of model has no SHAP values")
    elif detector.is_linear:
        values, base = linear_shap(detector, matrix, mix)
    else:
        values, base = sampled_shap(detector, matrix, lambda outputs: outputs @ mix)
    return Shap(values, np.full(len(matrix), base), raw @ mix)
