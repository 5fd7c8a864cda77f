"""Joining the fitted sub-models into one detector, each behind a tree that holds it to its scope."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from xtriage.detectors.second_pass import HOST, SERVER
from xtriage.families import FAMILIES
from xtriage.model.ensemble import Ensemble
from xtriage.model.trees import Trees
from xtriage.training.triage.calibration import Calibration
from xtriage.training.triage.examples import FEATURES
from xtriage.training.triage.sub_model import NO, SEEN, UNSEEN, YES, SubModel
from xtriage.training.triage.sub_models import KNOWN_SERVER

NODE_ARRAYS = ("threshold", "missing_left", "value", "cover", "gain")
OUT_OF_SCOPE = -30.0
OF_KNOWN_SERVER = 1.0
"""The log-odds of a flow with nothing against it but its server."""
SPLITS = {YES: (0.5, True, False), NO: (0.5, True, True), SEEN: (-1, True, False), UNSEEN: (-1, True, True)}
"""For each condition: the threshold, whether a missing value goes left, and whether left is in scope."""


def in_scope(sub_model: SubModel, matrix: np.ndarray) -> np.ndarray:
    inside = np.ones(len(matrix), bool)
    for name, condition in sub_model.scope.items():
        threshold, _, is_left = SPLITS[condition]
        inside &= ~(matrix[:, FEATURES.index(name)] > threshold) == is_left
    return inside


def ensemble_of(fitted: Sequence[tuple[SubModel, Trees, Calibration]]) -> Ensemble:
    """Each sub-model's trees were fitted on its own features alone. The last output is the second pass's."""
    parts: list[tuple[int, Trees]] = []
    for position, (sub_model, trees, calibration) in enumerate(fitted):
        columns = np.array([*map(FEATURES.index, sub_model.directions), -1])
        parts.append((position, replace(trees, feature=columns[trees.feature])))
        parts += [(position, _stump(*condition, OUT_OF_SCOPE)) for condition in sub_model.conditions.items()]
        if calibration.relief:
            parts.append((position, _stump(HOST, NO, calibration.relief)))
    parts.append((len(fitted), _stump(SERVER, NO, OF_KNOWN_SERVER - OUT_OF_SCOPE)))
    kinds = [*((each.kind, each.families) for each, _, _ in fitted), KNOWN_SERVER]
    starts = np.cumsum([0, *(len(trees.feature) for _, trees in parts)])[:-1]
    indices = {
        "roots": [trees.roots + start for (_, trees), start in zip(parts, starts, strict=True)],
        "left": [trees.left + start for (_, trees), start in zip(parts, starts, strict=True)],
        "feature": [trees.feature for _, trees in parts],
        "first_output": [trees.first_output + position for position, trees in parts],
    }
    return Ensemble(
        link="logistic",
        kinds=[kind for kind, _ in kinds],
        may_name=np.array([np.isin(FAMILIES, families.split()) for _, families in kinds]),
        base=np.array([*(trees.base[0] - calibration.offset for _, trees, calibration in fitted), OUT_OF_SCOPE]),
        **{name: np.concatenate(arrays).astype(np.int32) for name, arrays in indices.items()},
        **{name: np.concatenate([getattr(trees, name) for _, trees in parts]) for name in NODE_ARRAYS},
    )


def _stump(name: str, condition: str, otherwise: float) -> Trees:
    """Adds nothing where the condition holds. It held in all training rows, so it then has no SHAP value."""
    threshold, missing_left, is_left = SPLITS[condition]
    inside = np.array([True, is_left, not is_left])
    return Trees(
        link="logistic",
        base=np.zeros(1),
        roots=np.zeros(1, np.int32),
        first_output=np.zeros(1, np.int32),
        feature=np.array([FEATURES.index(name), -1, -1]),
        threshold=np.array([threshold, 0, 0], np.float32),
        missing_left=np.array([missing_left, False, False]),
        left=np.array([1, 0, 0]),
        value=np.where(inside, 0, otherwise)[:, None],
        cover=np.where(inside, 1, 1e-9).astype(np.float32),
        gain=np.zeros(3, np.float32),
    )
