"""Scoring trees on blocks of rows, without branches.

A row's place in a tree is one byte, so each split moves 32 rows with a few vector instructions. That covers a tree's
first 256 nodes, its crown. In a larger tree the converter puts the busiest nodes first, and the few rows that leave the
crown walk the rest.
"""

from __future__ import annotations

import numpy as np

from xtriage.cores import in_slices
from xtriage.kernels import subkernel, unchecked_kernel
from xtriage.model.binning import BLOCK_ROWS, Binning, column_blocks
from xtriage.model.nodes import Nodes

CROWN_NODES = 256

STEP = np.dtype([("lane", "u4"), ("node", "u1"), ("left", "u1"), ("shift", "u1"), ("limit", "u1")], align=True)
TREE = np.dtype([("root", "u4"), ("output", "u4"), ("steps_end", "u4"), ("deep", "?")], align=True)
NODE = np.dtype([("feature", "i4"), ("threshold", "f4"), ("left", "u4"), ("missing_left", "?")], align=True)


def node_records(trees: Nodes) -> np.ndarray:
    nodes = np.zeros(len(trees.feature), NODE)
    for name in NODE.names or ():
        nodes[name] = getattr(trees, name)
    return nodes


class Scorer:
    def __init__(self, trees: Nodes) -> None:
        root = trees.roots[trees.tree_of]
        is_split = trees.feature >= 0
        in_crown = is_split & (trees.left + 1 - root < CROWN_NODES)
        crown = np.flatnonzero(in_crown)
        self.binning = Binning(trees.feature[crown], trees.threshold[crown])

        self.steps = np.zeros(len(crown), STEP)
        self.steps["lane"] = self.binning.lane
        self.steps["node"] = crown - root[crown]
        self.steps["left"] = trees.left[crown] - root[crown]
        # Taking 1 from every bin wraps the missing value's 0 to 255, which sends it right.
        self.steps["shift"] = ~trees.missing_left[crown]
        self.steps["limit"] = self.binning.last_left_bin - self.steps["shift"]

        self.trees = np.zeros(len(trees.roots), TREE)
        self.trees["root"] = trees.roots
        self.trees["output"] = trees.first_output
        self.trees["steps_end"] = np.add.reduceat(in_crown, trees.roots, dtype=np.int64).cumsum()
        self.trees["deep"] = np.logical_or.reduceat(is_split & ~in_crown, trees.roots)

        self.nodes = node_records(trees)
        self.values = np.array(trees.value.T, order="C")
        self.base = trees.base
        self.least_features = trees.feature.max() + 1

    def raw(self, matrix: np.ndarray) -> np.ndarray:
        if matrix.shape[1] < self.least_features:
            raise ValueError("the matrix has fewer features than the model")
        raw = np.empty((len(self.base), len(matrix)))

        def score(rows: slice) -> None:
            for block, columns in column_blocks(matrix, rows, BLOCK_ROWS):
                count = columns.shape[1]
                sums = np.repeat(self.base[:, None], count, axis=1)
                bins = self.binning.bins(columns)
                scratch = np.empty(count, np.uint8), np.empty(count, np.uint32), np.empty(count, np.uint32)
                ranges = np.column_stack([bins.min(axis=1), bins.max(axis=1)])
                _add_leaves(columns, bins, ranges, self.trees, self.steps, self.nodes, self.values, *scratch, sums)
                raw[:, block] = sums

        in_slices(score, len(matrix))
        return raw.T

    def alike(self, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Number the groups of rows that no split tells apart. Gives each row's number, and each number's first row."""
        if len(matrix) < BLOCK_ROWS or self.trees["deep"].any():
            return np.arange(len(matrix)), np.arange(len(matrix))
        from xtriage.flows.grouping import number_pairs  # it imports Polars

        digests = self.binning.digests(matrix)
        return number_pairs(digests, digests)


@subkernel
def _shared_path(steps: np.ndarray, start: int, stop: int, ranges: np.ndarray) -> tuple[int, int]:
    """The last node that all of a block's rows reach, and its step. `ranges` has each lane's least and greatest bin."""
    node = 0
    for position in range(start, stop):
        step = steps[position]
        if step.node == node:
            least, most = np.uint8(ranges[step.lane, 0] - step.shift), np.uint8(ranges[step.lane, 1] - step.shift)
            if least > most or least <= step.limit < most:
                return node, position
            node = step.left + (least > step.limit)
    return node, stop


@unchecked_kernel
def _add_leaves(
    columns: np.ndarray,
    bins: np.ndarray,
    ranges: np.ndarray,
    trees: np.ndarray,
    steps: np.ndarray,
    nodes: np.ndarray,
    values: np.ndarray,
    places: np.ndarray,
    reached: np.ndarray,
    walking: np.ndarray,
    sums: np.ndarray,
) -> None:
    rows = len(places)
    first_step = np.int64(0)
    for number in range(len(trees)):
        tree = trees[number]
        root, output = tree.root, tree.output
        shared, parting = _shared_path(steps, first_step, np.int64(tree.steps_end), ranges)
        first_step = np.int64(tree.steps_end)
        if nodes[root + shared].feature < 0:  # as when the evidence lacks what the tree asks about
            for column in range(len(values)):
                total, leaf = sums[output + column], values[column, root + shared]
                for row in range(rows):
                    total[row] += leaf
            continue
        for row in range(rows):
            places[row] = shared
        for position in range(parting, tree.steps_end):
            step = steps[position]
            lane, here, left, shift, limit = bins[step.lane], step.node, step.left, step.shift, step.limit
            for row in range(rows):
                child = np.uint8(left + np.uint8(np.uint8(lane[row] - shift) > limit))
                place = places[row]
                # Arithmetic, as LLVM turns a choice into a store under a branch.
                places[row] = place ^ ((place ^ child) * np.uint8(place == here))

        for row in range(rows):
            reached[row] = root + places[row]
        if tree.deep:
            # The rows that are not yet at a leaf take one step each, so that no step waits for another.
            count = 0
            for row in range(rows):
                walking[count] = row
                count += nodes[reached[row]].feature >= 0
            while count:
                remaining = 0
                for position in range(count):
                    walker = walking[position]
                    node = nodes[reached[walker]]
                    value = columns[np.uint32(node.feature), walker]
                    goes_right = (value > node.threshold) | ((value != value) & (not node.missing_left))
                    reached[walker] = node.left + np.uint8(goes_right)
                    walking[remaining] = walker
                    remaining += nodes[reached[walker]].feature >= 0
                count = remaining
        for column in range(len(values)):
            total, leaves = sums[output + column], values[column]
            for row in range(rows):
                total[row] += leaves[reached[row]]
