"""Joining the fitted experts into one detector, each behind a tree that holds it to its scope."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from xtriage.model.panel import Panel
from xtriage.model.trees import Trees
from xtriage.training.triage.examples import FEATURES
from xtriage.training.triage.experts import NO, SEEN, UNSEEN, YES, Expert
from xtriage.triage.attacks import FAMILIES

NODE_ARRAYS = ("threshold", "missing_left", "value", "cover", "gain")
OUT_OF_SCOPE = -30.0
SPLITS = {YES: (0.5, True, False), NO: (0.5, True, True), SEEN: (-1, True, False), UNSEEN: (-1, True, True)}
"""For each condition: the threshold, whether a missing value goes left, and whether left is in scope."""


def in_scope(expert: Expert, matrix: np.ndarray) -> np.ndarray:
    inside = np.ones(len(matrix), bool)
    for name, condition in expert.scope.items():
        threshold, _, is_left = SPLITS[condition]
        inside &= ~(matrix[:, FEATURES.index(name)] > threshold) == is_left
    return inside


def panel_of(fitted: Sequence[tuple[Expert, Trees]]) -> Panel:
    """Each expert's trees were fitted on its own features alone."""
    parts: list[tuple[int, Trees]] = []
    for position, (expert, trees) in enumerate(fitted):
        columns = np.array([*map(FEATURES.index, expert.directions), -1])
        parts.append((position, replace(trees, feature=columns[trees.feature])))
        parts += [(position, _stump(name, condition)) for name, condition in expert.scope.items()]
    starts = np.cumsum([0, *(len(trees.feature) for _, trees in parts)])[:-1]
    indices = {
        "roots": [trees.roots + start for (_, trees), start in zip(parts, starts, strict=True)],
        "left": [trees.left + start for (_, trees), start in zip(parts, starts, strict=True)],
        "feature": [trees.feature for _, trees in parts],
        "first_output": [trees.first_output + position for position, trees in parts],
    }
    return Panel(
        link="logistic",
        kinds=[expert.kind for expert, _ in fitted],
        may_name=np.array([np.isin(FAMILIES, expert.families.split()) for expert, _ in fitted]),
        base=np.concatenate([trees.base for _, trees in fitted]),
        **{name: np.concatenate(arrays).astype(np.int32) for name, arrays in indices.items()},
        **{name: np.concatenate([getattr(trees, name) for _, trees in parts]) for name in NODE_ARRAYS},
    )


def _stump(name: str, condition: str) -> Trees:
    """All of an expert's training rows were in scope, so for a flow in scope this split has no SHAP value."""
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
        value=np.where(inside, 0, OUT_OF_SCOPE)[:, None],
        cover=np.where(inside, 1, 1e-9).astype(np.float32),
        gain=np.zeros(3, np.float32),
    )
