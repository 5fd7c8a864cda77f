"""A multilayer perceptron, or with no hidden layer a linear model, together with the scaling of its inputs."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from xtriage.model.estimator import Estimator, require, require_array

BLOCK_ROWS = 4096
NUMBER, LOGARITHM = -1, -2
"""The readings of an input that is not the flag of one category code."""


@dataclass(eq=False, kw_only=True)
class Scaling:
    """Turns features in their own units into centred inputs. Each array has an entry for each input."""

    source: np.ndarray
    """The feature that it is made from."""
    reading: np.ndarray
    """NUMBER, LOGARITHM (signed, of 1 + the size), or the category code that sets it to 1."""
    centre: np.ndarray
    spread: np.ndarray

    def inputs(self, matrix: np.ndarray) -> np.ndarray:
        """A missing value becomes 0, the training mean."""
        values = matrix[:, self.source].astype(np.float64)
        missing = ~np.isfinite(values)
        logged, flags = self.reading == LOGARITHM, self.reading >= 0
        values[:, logged] = np.copysign(np.log1p(np.abs(values[:, logged])), values[:, logged])
        values[:, flags] = values[:, flags] == self.reading[flags]
        values -= self.centre
        values /= self.spread
        values[missing] = 0
        return values


@dataclass(eq=False, kw_only=True)
class Network(Estimator, Scaling):
    sizes: np.ndarray
    """How many inputs, units in each hidden (ReLU) layer, and outputs."""
    weights: np.ndarray
    """Each layer's matrix and then its biases, flattened."""
    background: np.ndarray
    """Made-up rows of scaled inputs that stand for the training data, for SHAP."""

    @property
    def outputs(self) -> int:
        return int(self.sizes[-1])

    @property
    def is_linear(self) -> bool:
        return len(self.sizes) == 2

    @cached_property
    def layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each layer's (inputs, units) matrix, and its biases."""
        layers, start = [], 0
        for before, after in pairwise(self.sizes.tolist()):
            block = self.weights[start : start + (before + 1) * after].reshape(before + 1, after)
            layers.append((block[:-1], block[-1]))
            start += block.size
        return layers

    def raw(self, matrix: np.ndarray) -> np.ndarray:
        raw = np.empty((len(matrix), self.outputs))
        weights, biases = self.layers[0]
        for start in range(0, len(matrix), BLOCK_ROWS):
            block = slice(start, start + BLOCK_ROWS)
            raw[block] = self.after_first_layer(self.inputs(matrix[block]) @ weights + biases)
        return raw

    def after_first_layer(self, sums: np.ndarray) -> np.ndarray:
        """The raw outputs, from the first layer's sums, which are overwritten. Their precision is kept."""
        for weights, biases in self.layers[1:]:
            sums = np.maximum(sums, 0, out=sums) @ weights.astype(sums.dtype)
            sums += biases.astype(sums.dtype)
        return sums

    def check(self, features: int) -> None:
        require_array(self.sizes, "sizes", np.int32, len(self.sizes))
        require(len(self.sizes) >= 2 and self.sizes.min() > 0, "a layer is empty")
        sizes = self.sizes.tolist()
        require_array(self.weights, "weights", np.float64, sum((a + 1) * b for a, b in pairwise(sizes)))
        require_array(self.background, "background", np.float64, len(self.background) or 1, sizes[0])
        for name, dtype in {
            "source": np.int32,
            "reading": np.int32,
            "centre": np.float64,
            "spread": np.float64,
        }.items():
            require_array(getattr(self, name), name, dtype, sizes[0])
        require(self.source.min() >= 0 and self.source.max() < features, "an input names no feature")
        numbers = (self.weights, self.background, self.centre, self.spread)
        require(all(np.isfinite(array).all() for array in numbers) and self.spread.all(), "a weight is not finite")
