"""A binary detector made of several sets of boosted trees, each looking for one kind of attack."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from xtriage.model.estimator import require, require_array
from xtriage.model.trees import Trees


@dataclass(eq=False, kw_only=True)
class Ensemble(Trees):
    """The output is the strongest sub-model's log-odds, so that sub-model's SHAP values add up to it exactly."""

    kinds: list[str]
    """What each sub-model looks for."""
    may_name: np.ndarray
    """(sub-models, classes): what a row that this sub-model flags may be called, so that its name fits its reasons."""

    @property
    def outputs(self) -> int:
        return 1

    @cached_property
    def sub_models(self) -> Trees:
        """The same trees, with an output for each sub-model."""
        return Trees(**{field.name: getattr(self, field.name) for field in fields(Trees)})

    def raw(self, matrix: np.ndarray) -> np.ndarray:
        return self.sub_models.raw(matrix).max(axis=1, keepdims=True)

    def strongest(self, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's probability of attack, and the sub-model that gave it."""
        raw = self.sub_models.raw(matrix)
        highest, sub_model = raw.max(axis=1), np.zeros(len(raw), np.intp)
        for position in reversed(range(raw.shape[1])):  # argmax is slow across columns that are stored apart
            sub_model[raw[:, position] == highest] = position
        return self._linked(highest[:, None])[:, 0], sub_model

    def check(self, features: int) -> None:
        require(len(self.kinds) == len(self.base), "its sub-models are not all named")
        require_array(self.may_name, "may_name", np.bool_, len(self.base), self.may_name.shape[-1])
        require(self.may_name.any(axis=1).all(), "a sub-model can name nothing")
        self.sub_models.check(features)
