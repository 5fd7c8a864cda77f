"""A model: its card, its estimators, and the verdicts that they give."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, get_args

import numpy as np

from xtriage.model.card import Card
from xtriage.model.ensemble import Ensemble
from xtriage.model.estimator import Estimator, Link, require

if TYPE_CHECKING:
    from xtriage.flows.table import FlowTable

OTHER_CATEGORY = "other"
NAMED_AT_ONCE = 1 << 16


class Verdicts(NamedTuple):
    score: np.ndarray
    """The probability of attack."""
    attack: np.ndarray
    family: np.ndarray
    """A position in the card's classes; -1 for a normal flow."""


@dataclass(eq=False)
class Model:
    card: Card
    detector: Estimator
    """Binary, or multiclass with the normal class first and then the card's classes."""
    family_classifier: Estimator | None = None
    """Chooses among the card's classes for a binary detector. It reads the same matrix."""
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    """Whatever else is stored with the model, by name. Its user checks its shape."""
    estimators: dict[str, Estimator] = field(default_factory=dict)
    """Further estimators of the same matrix, by name."""

    @property
    def is_multiclass(self) -> bool:
        return self.detector.outputs > 1

    def matrix(self, table: FlowTable) -> np.ndarray:
        """(rows, features) of float32, stored by column, in the features' own units."""
        from xtriage.model.matrix import feature_matrix  # polars is slow to import, and reading a model needs none

        return feature_matrix(self.card, table)

    def values(self, row: np.ndarray) -> list[float | str | None]:
        """One row of the matrix, for display."""
        return [self.value(name, number) for name, number in zip(self.card.features, row, strict=True)]

    def value(self, feature: str, number: float) -> float | str | None:
        """One entry of the matrix, for display."""
        if not math.isfinite(number):
            return None
        if (known := self.card.categories.get(feature)) is not None:
            return known[int(number)] if 0 <= number < len(known) else OTHER_CATEGORY
        # The shortest decimal that is the same float32: 0.1, not 0.10000000149.
        return float(str(np.float32(number)))

    def probability(self, matrix: np.ndarray) -> np.ndarray:
        """Each row's probability of attack."""
        return self.detector.beyond_first(matrix)

    def families(self, matrix: np.ndarray) -> np.ndarray:
        """(rows, the card's classes): the probability of each, given that the row is an attack."""
        if self.family_classifier is not None:
            return self.family_classifier.probabilities(matrix)
        if not self.is_multiclass:
            return np.ones((len(matrix), 1))
        chances = self.detector.probabilities(matrix)[:, 1:] + np.finfo(float).tiny
        return chances / chances.sum(axis=1, keepdims=True)

    def score(self, matrix: np.ndarray) -> Verdicts:
        if self.is_multiclass:
            chances = self.detector.probabilities(matrix)
            score = 1 - chances[:, 0]
            attack = score > self.card.threshold
            return Verdicts(score, attack, np.where(attack, chances[:, 1:].argmax(axis=1), -1).astype(np.int16))
        allowed = None
        if isinstance(self.detector, Ensemble):
            # A scan's or a flood's flows are scored once.
            groups, firsts = self.detector.sub_models.scorer.alike(matrix)
            score, sub_model = (values[groups] for values in self.detector.strongest(take_rows(matrix, firsts)))
            allowed = self.detector.may_name
        else:
            score = self.probability(matrix)
        attack = score > self.card.threshold
        family = attack.astype(np.int16) - 1
        unnamed = np.flatnonzero(attack)
        if allowed is not None:
            family[unnamed] = allowed.argmax(axis=1)[sub_model[unnamed]]
            unnamed = unnamed[(allowed.sum(axis=1) > 1)[sub_model[unnamed]]]
        if self.family_classifier is not None:
            for start in range(0, len(unnamed), NAMED_AT_ONCE):
                rows = unnamed[start : start + NAMED_AT_ONCE]
                raw = self.family_classifier.raw(take_rows(matrix, rows))
                if allowed is not None:
                    raw[~allowed[sub_model[rows]]] = -np.inf
                family[rows] = raw.argmax(axis=1) if raw.shape[1] > 1 else _is_second(self.family_classifier, raw[:, 0])
        return Verdicts(score, attack, family)

    def check(self) -> None:
        """Raise ValueError unless the card and the estimators fit each other."""
        card = self.card
        require(card.features and len(set(card.features)) == len(card.features), "its features are not distinct")
        require(all(len(set(known)) == len(known) for known in card.categories.values()), "a category is repeated")
        for estimator in (self.detector, self.family_classifier, *self.estimators.values()):
            if estimator is not None:
                require(estimator.link in get_args(Link), "an estimator's link is unknown")
                estimator.check(len(card.features))
        if self.family_classifier is not None:
            named = max(self.family_classifier.outputs, 2)
        else:
            named = self.detector.outputs - 1 if self.is_multiclass else 1
        require(named == len(card.classes), "its classes are not those of its estimators")
        if isinstance(self.detector, Ensemble):
            require(self.detector.may_name.shape[1] == named, "its sub-models name other classes")


def take_rows(matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`matrix[rows]`, several times faster for a matrix that is stored by column."""
    return matrix.T.take(rows, axis=1).T if matrix.flags.f_contiguous else matrix[rows]


def _is_second(binary: Estimator, raw: np.ndarray) -> np.ndarray:
    return raw > (0.5 if binary.link == "identity" else 0)
