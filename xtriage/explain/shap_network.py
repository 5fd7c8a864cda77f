"""SHAP for a network: exact if it is linear, and otherwise sampled in the same way for every row."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from xtriage.model.network import BLOCK_ROWS, Network

ORDERS = 32
"""The fewest orders of the features that are sampled. Each is also walked backward, which cancels much of the error."""


def linear_shap(network: Network, matrix: np.ndarray, mix: np.ndarray) -> tuple[np.ndarray, float]:
    """The values, and the base, that explain `network.raw(matrix) @ mix`."""
    weights, biases = network.layers[0]
    slopes, usual = weights @ mix, network.background.mean(axis=0)
    values = np.zeros(matrix.shape, np.float32)
    for start in range(0, len(matrix), BLOCK_ROWS):
        block = slice(start, start + BLOCK_ROWS)
        np.add.at(values[block].T, network.source, ((network.inputs(matrix[block]) - usual) * slopes).T)
    return values, float(biases @ mix + usual @ slopes)


def sampled_shap(
    network: Network, matrix: np.ndarray, output: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, float]:
    """The values, and the base, that explain `output(network.raw(matrix))`.

    Each walk starts at a background row and takes on the row's features one by one, in a seeded order.
    """
    features, random = matrix.shape[1], np.random.default_rng(0)
    starts = np.tile(network.background, (-(-ORDERS // len(network.background)), 1))
    turns = random.permuted(np.tile(np.arange(features), (len(starts), 1)), axis=1)
    starts, turns = np.vstack([starts, starts]), np.vstack([turns, features - 1 - turns])
    taken = turns[:, None, :] < np.arange(features + 1)[None, :, None]  # (walks, steps, features)

    # The first layer is linear, so what the background adds to it is the same for every row.
    weights, biases = network.layers[0]
    kept = ~taken[:, :, network.source] * starts[:, None, :]
    from_background = (kept.reshape(-1, len(weights)) @ weights + biases).astype(np.float32)
    taken = taken.reshape(-1, features).astype(np.float32)
    owners = (np.arange(features)[:, None] == network.source).astype(np.float64)

    values = np.empty(matrix.shape, np.float32)
    for position in range(len(matrix)):  # one at a time, so that rounding cannot depend on the batch
        from_row = (owners * network.inputs(matrix[position : position + 1])) @ weights
        sums = taken @ from_row.astype(np.float32)
        sums += from_background
        walks = output(network.after_first_layer(sums).astype(np.float64)).reshape(len(turns), features + 1)
        values[position] = np.take_along_axis(np.diff(walks), turns, axis=1).mean(axis=0)
    return values, float(output(network.after_first_layer(starts @ weights + biases)).mean())
