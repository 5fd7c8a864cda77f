"""Where values fall among a model's thresholds, a byte each."""

from __future__ import annotations

import secrets
from collections.abc import Iterator

import numpy as np

from xtriage.kernels import unchecked_kernel

BLOCK_ROWS = 2048
LANE_EDGES = 252
"""A byte counts this many thresholds, beside 0 for a missing value. A multiple of four, as the kernel takes four."""


class Binning:
    """A lane is a feature and a run of its thresholds. A value's bin there is 1 + how many of them it exceeds."""

    def __init__(self, feature: np.ndarray, threshold: np.ndarray) -> None:
        order = np.lexsort((threshold, feature))
        feature, threshold = feature[order], threshold[order]
        is_new = np.ones(len(order), bool)
        is_new[1:] = (feature[1:] != feature[:-1]) | (threshold[1:] != threshold[:-1])
        feature, threshold = feature[is_new], threshold[is_new]
        place = (np.arange(len(feature)) - np.searchsorted(feature, feature)) % LANE_EDGES
        lane = np.cumsum(place == 0) - 1

        self.features = feature[place == 0]
        self.counts = np.bincount(lane)
        self.edges = np.full((len(self.features), LANE_EDGES), np.inf, np.float32)
        self.edges[lane, place] = threshold
        distinct = np.empty(len(order), np.int64)
        distinct[order] = np.cumsum(is_new) - 1
        self.lane = lane[distinct]
        """The lane of each split that was given."""
        self.last_left_bin = place[distinct] + 1

    def bins(self, columns: np.ndarray) -> np.ndarray:
        """(lanes, rows), for a block from `column_blocks`."""
        if self.features.max(initial=-1) >= len(columns):
            raise ValueError("the matrix has fewer features than the model")
        rows = columns.shape[1]
        bins = np.empty((len(self.features), rows), np.uint8)
        _count_edges(columns, self.features, self.edges, self.counts, np.empty(rows, np.int32), bins)
        return bins

    def digests(self, matrix: np.ndarray) -> np.ndarray:
        """A hash of each row's bins. Its key is secret, so that no input can be made to collide."""
        key = np.frombuffer(secrets.token_bytes(8 * len(self.features)), np.uint64)
        digests = np.zeros(len(matrix), np.uint64)
        for block, columns in column_blocks(matrix, slice(0, len(matrix)), BLOCK_ROWS):
            _add_products(self.bins(columns), key, digests[block])
        return digests.view(np.int64)


def column_blocks(matrix: np.ndarray, rows: slice, size: int) -> Iterator[tuple[slice, np.ndarray]]:
    """Cut `rows` into blocks that stay in cache, each copied as (features, rows) so that loops over rows vectorise."""
    for start in range(rows.start, rows.stop, size):
        block = slice(start, min(start + size, rows.stop))
        yield block, np.array(matrix[block].T, np.float32, order="C")


@unchecked_kernel
def _count_edges(
    columns: np.ndarray,
    features: np.ndarray,
    edges: np.ndarray,
    counts: np.ndarray,
    tally: np.ndarray,
    bins: np.ndarray,
) -> None:
    # Comparing with every threshold, eight rows at a time, is faster than a binary search for each value.
    for lane in range(len(features)):
        values = columns[features[lane]]
        for row in range(len(tally)):
            tally[row] = values[row] == values[row]
        for edge in range(0, counts[lane], 4):
            a, b, c, d = edges[lane, edge], edges[lane, edge + 1], edges[lane, edge + 2], edges[lane, edge + 3]
            for row in range(len(tally)):
                value = values[row]
                tally[row] += np.int32(value > a) + np.int32(value > b) + np.int32(value > c) + np.int32(value > d)
        for row in range(len(tally)):
            bins[lane, row] = tally[row]


@unchecked_kernel
def _add_products(bins: np.ndarray, key: np.ndarray, sums: np.ndarray) -> None:
    for lane in range(len(key)):
        factor, values = key[lane], bins[lane]
        for row in range(len(sums)):
            sums[row] += factor * np.uint64(values[row])
