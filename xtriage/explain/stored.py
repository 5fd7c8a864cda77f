"""What is kept in a model file for explaining it: dataclasses of arrays, checked when they are read."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import ClassVar, Self

import numpy as np

from xtriage.errors import InputError
from xtriage.model.model import Model


@dataclass(eq=False, kw_only=True)
class Stored(ABC):
    FOLDER: ClassVar[str]

    @abstractmethod
    def check(self, model: Model) -> None:
        """Raise ValueError unless every shape and index suits the model."""

    @classmethod
    def is_in(cls, model: Model) -> bool:
        return any(name.startswith(f"{cls.FOLDER}/") for name in model.arrays)

    @classmethod
    def of(cls, model: Model) -> Self:
        try:
            stored = cls(**{field.name: model.arrays[f"{cls.FOLDER}/{field.name}"] for field in fields(cls)})
        except KeyError:
            raise InputError(
                f"the model {model.card.name} holds no summaries to explain it by; train it again"
            ) from None
        try:
            stored.check(model)
        except (ValueError, TypeError, IndexError) as error:
            raise InputError(f"the model {model.card.name} is damaged ({cls.FOLDER}: {error})") from error
        return stored

    def arrays(self) -> dict[str, np.ndarray]:
        return {f"{self.FOLDER}/{field.name}": getattr(self, field.name) for field in fields(self)}
