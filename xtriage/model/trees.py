"""One estimator for a decision tree, a forest and boosted trees."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from xtriage.model.estimator import Estimator, require, require_array
from xtriage.model.nodes import Nodes
from xtriage.model.tree_scoring import Scorer

MOST_DEPTH = 1000


@dataclass(eq=False, kw_only=True)
class Trees(Nodes, Estimator):
    """The raw output is `base` plus the value of the leaf that a row reaches in each tree."""

    @property
    def outputs(self) -> int:
        return len(self.base)

    @cached_property
    def shares(self) -> np.ndarray:
        """Each node's share of its parent's cover."""
        lefts = self.left[self.feature >= 0]
        cover = self.cover.astype(np.float64) + np.finfo(float).tiny
        shares = np.ones(len(cover))
        shares[lefts] = cover[lefts] / (cover[lefts] + cover[lefts + 1])
        shares[lefts + 1] = 1 - shares[lefts]
        return shares

    @cached_property
    def depth(self) -> int:
        """The most splits on any path."""
        level = self.roots
        for depth in range(MOST_DEPTH + 1):
            lefts = self.left[level[self.feature[level] >= 0]]
            if not len(lefts):
                return depth
            level = np.concatenate([lefts, lefts + 1])
        raise ValueError(f"a tree is deeper than {MOST_DEPTH}")

    def raw(self, matrix: np.ndarray) -> np.ndarray:
        return self.scorer.raw(matrix)

    def path(self, row: np.ndarray, tree: int = 0) -> list[int]:
        """The nodes that a row visits, from the root to its leaf."""
        nodes = [int(self.roots[tree])]
        while self.feature[node := nodes[-1]] >= 0:
            value = np.float32(row[self.feature[node]])
            goes_left = self.missing_left[node] if np.isnan(value) else value <= self.threshold[node]
            nodes.append(int(self.left[node]) + (not goes_left))
        return nodes

    def gain_shares(self, features: int) -> np.ndarray:
        """Each feature's share of the gain of all splits: Gini importance, or a boosted model's total gain."""
        splits = self.feature >= 0
        gains = np.bincount(self.feature[splits], self.gain[splits], minlength=features)
        return gains / (gains.sum() or 1)

    def check(self, features: int) -> None:
        nodes, trees, width = len(self.feature), len(self.roots), self.value.shape[-1]
        require_array(self.base, "base", np.float64, self.outputs)
        require_array(self.value, "value", np.float64, nodes, width)
        require_array(self.missing_left, "missing_left", np.bool_, nodes)
        for name, length in {"roots": trees, "first_output": trees, "feature": nodes, "left": nodes}.items():
            require_array(getattr(self, name), name, np.int32, length)
        for name in ("threshold", "cover", "gain"):
            require_array(getattr(self, name), name, np.float32, nodes)
        numbers = (self.base, self.value, self.cover, self.gain)
        require(all(np.isfinite(array).all() for array in numbers), "a tree holds a number that is not finite")
        require((self.cover >= 0).all() and not np.isnan(self.threshold).any(), "a cover or threshold is impossible")

        ends = np.append(self.roots[1:], nodes)
        require(trees and self.roots[0] == 0 and (self.roots < ends).all(), "the trees' roots are out of order")
        last_start = self.outputs - width
        require(width and 0 <= self.first_output.min() <= self.first_output.max() <= last_start, "no such output")
        require(self.feature.min() >= -1 and self.feature.max() < features, "a split names no feature")
        splits = np.flatnonzero(self.feature >= 0)
        lefts = self.left[splits].astype(np.int64)
        require(((lefts > splits) & (lefts + 1 < ends[self.tree_of[splits]])).all(), "a child is outside its tree")
        parents = np.bincount(np.concatenate([self.roots, lefts, lefts + 1]), minlength=nodes)
        require((parents == 1).all(), "a node does not have one parent")
        require(self.depth <= MOST_DEPTH, "a tree is too deep")

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self)
