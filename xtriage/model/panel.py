"""A binary detector made of several sets of boosted trees, each looking for one kind of attack."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from xtriage.model.estimator import require
from xtriage.model.trees import Trees


@dataclass(eq=False, kw_only=True)
class Panel(Trees):
    """The output is the strongest expert's log-odds, so that expert's SHAP values add up to it exactly."""

    kinds: list[str]
    """What each expert looks for."""

    @property
    def outputs(self) -> int:
        return 1

    @cached_property
    def experts(self) -> Trees:
        """The same trees, with an output for each expert."""
        return Trees(**{field.name: getattr(self, field.name) for field in fields(Trees)})

    def raw(self, matrix: np.ndarray) -> np.ndarray:
        return self.experts.raw(matrix).max(axis=1, keepdims=True)

    def check(self, features: int) -> None:
        require(len(self.kinds) == len(self.base), "its experts are not all named")
        self.experts.check(features)
