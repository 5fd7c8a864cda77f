"""A binary detector made of several sets of boosted trees, each looking for one kind of attack."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from xtriage.model.estimator import require, require_array
from xtriage.model.trees import Trees


@dataclass(eq=False, kw_only=True)
class Panel(Trees):
    """The output is the strongest expert's log-odds, so that expert's SHAP values add up to it exactly."""

    kinds: list[str]
    """What each expert looks for."""
    may_name: np.ndarray
    """(experts, classes): what a row that this expert flags may be called, so that its name fits its reasons."""

    @property
    def outputs(self) -> int:
        return 1

    @cached_property
    def experts(self) -> Trees:
        """The same trees, with an output for each expert."""
        return Trees(**{field.name: getattr(self, field.name) for field in fields(Trees)})

    def raw(self, matrix: np.ndarray) -> np.ndarray:
        return self.experts.raw(matrix).max(axis=1, keepdims=True)

    def strongest(self, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's probability of attack, and the expert that gave it."""
        raw = self.experts.raw(matrix)
        expert = raw.argmax(axis=1)
        return self._linked(np.take_along_axis(raw, expert[:, None], axis=1))[:, 0], expert

    def check(self, features: int) -> None:
        require(len(self.kinds) == len(self.base), "its experts are not all named")
        require_array(self.may_name, "may_name", np.bool_, len(self.base), self.may_name.shape[-1])
        require(self.may_name.any(axis=1).all(), "an expert can name nothing")
        self.experts.check(features)
