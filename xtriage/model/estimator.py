"""What every kind of estimator offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np

Link = Literal["identity", "logistic", "softmax"]


@dataclass(eq=False, kw_only=True)
class Estimator(ABC):
    """A dataclass whose fields are arrays or JSON values, which is all that a model file can hold."""

    link: Link
    """Turns raw outputs into probabilities."""

    @property
    @abstractmethod
    def outputs(self) -> int:
        """How many raw outputs a row has. A binary estimator has one, for its second class."""

    @abstractmethod
    def raw(self, matrix: np.ndarray) -> np.ndarray:
        """The outputs before the link, as (rows, outputs), for features in their own units."""

    @abstractmethod
    def check(self, features: int) -> None:
        """Raise ValueError unless every shape and index is sound for a matrix of this many features."""

    def probabilities(self, matrix: np.ndarray) -> np.ndarray:
        """A column a class: two for a binary estimator."""
        linked = self._linked(self.raw(matrix))
        return np.hstack([1 - linked, linked]) if self.outputs == 1 else linked

    def beyond_first(self, matrix: np.ndarray) -> np.ndarray:
        """The probability of any class but the first, which in a detector is the normal one."""
        linked = self._linked(self.raw(matrix))
        return linked[:, 0] if self.outputs == 1 else 1 - linked[:, 0]

    def _linked(self, raw: np.ndarray) -> np.ndarray:
        if self.link == "identity":
            return raw.clip(0, 1)  # a sum of shares can pass 1 by rounding
        if self.link == "logistic":
            return 1 / (1 + np.exp(-raw.clip(-700)))
        odds = np.exp(raw - raw.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)


def require(holds: object, what: str) -> None:
    if not holds:
        raise ValueError(what)


def require_array(array: np.ndarray, name: str, dtype: type, *shape: int) -> None:
    require(array.dtype == dtype and array.shape == shape, f"{name} has the wrong type or shape")
