"""Exact path-dependent TreeSHAP, by quadrature.

For one leaf, let z be the share of the cover that follows its path at a feature's splits, and o be 1 if the row does.
The feature's Shapley value is the leaf's value, times (o - z), times the integral over t in [0, 1] of the product of
z (1 - t) + o t over the path's other features. That is a polynomial, so a few Gauss-Legendre points give it exactly.
The products are shared on the way down a tree and the sums on the way up, so a node costs a few operations a point,
on a block of rows at once. There are no tables to build, and depth costs little.
"""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from xtriage.cores import in_slices
from xtriage.kernels import unchecked_kernel
from xtriage.model.binning import Binning, column_blocks
from xtriage.model.tree_scoring import node_records
from xtriage.model.trees import Trees

SHAP_BLOCK_ROWS = 384
MOST_POINTS = 16
"""Exact for 32 distinct features on a path. Beyond that, the error is far below float32's rounding."""
STOP = np.dtype([("node", "i8"), ("earlier", "i8"), ("share", "f8")], align=True)


def tree_shap(trees: Trees, matrix: np.ndarray, mix: np.ndarray) -> tuple[np.ndarray, float]:
    """The values, and the base, that explain `trees.raw(matrix) @ mix`."""
    if matrix.shape[1] <= trees.feature.max():
        raise ValueError("the matrix has fewer features than the model")
    nodes, shares = node_records(trees), trees.shares
    worth, roots = node_worth(trees, mix)
    count = min(max((min(trees.depth, matrix.shape[1]) + 1) // 2, 1), MOST_POINTS)
    points, point_weights = np.polynomial.legendre.leggauss(count)
    rule = np.array([(points + 1) / 2, point_weights / 2])
    values = np.empty(matrix.shape, np.float32)

    def explain(rows: slice) -> None:
        levels, width = trees.depth + 1, min(SHAP_BLOCK_ROWS, len(matrix))
        path, follows = np.ones(levels, STOP), np.ones((levels, width), np.float32)
        products, sums = np.ones((2, levels, count, width), np.float32)
        for block, columns in column_blocks(matrix, rows, SHAP_BLOCK_ROWS):
            found = np.zeros_like(columns)
            _add_shap(columns, roots, nodes, shares, worth, rule, path, follows, products, sums, found)
            values[block] = found.T

    in_slices(explain, len(matrix), least=SHAP_BLOCK_ROWS // 2)
    return values, float(trees.base @ mix + worth[trees.roots].sum())


def node_worth(trees: Trees, mix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What each node adds to that weighted sum of the outputs, and the roots of the trees that can change it."""
    weights = mix[trees.first_output[:, None] + np.arange(trees.value.shape[1])]
    worth = (trees.value * weights[trees.tree_of]).sum(axis=1)
    return worth, trees.roots[weights.any(axis=1) & (trees.feature[trees.roots] >= 0)]


@lru_cache(maxsize=4)
def binning_of(trees: Trees) -> Binning:
    """Of every split, where the scorer's has only those near a root."""
    splits = trees.feature >= 0
    return Binning(trees.feature[splits], trees.threshold[splits])


@unchecked_kernel
def _add_shap(
    columns: np.ndarray,
    roots: np.ndarray,
    nodes: np.ndarray,
    shares: np.ndarray,
    worth: np.ndarray,
    rule: np.ndarray,
    path: np.ndarray,
    follows: np.ndarray,
    products: np.ndarray,
    sums: np.ndarray,
    found: np.ndarray,
) -> None:
    """Walk each tree depth first. `path`, `follows` (o), `products` and `sums` have an entry a level; level 0 is ones.

    A path may split on a feature again. The later edge then replaces the `earlier` one's factor in the product, and
    takes back what the earlier one will be credited for the leaves below.
    """
    rows = columns.shape[1]
    for tree in range(len(roots)):
        path[0].node = roots[tree]
        path[1].node = nodes[roots[tree]].left
        level, descending = 1, True
        while level > 0:
            stop, split = path[level], nodes[path[level - 1].node]
            is_left, is_leaf = stop.node == split.left, nodes[stop.node].feature < 0
            if descending:
                earlier = level - 1
                while earlier > 0 and nodes[path[earlier - 1].node].feature != split.feature:
                    earlier -= 1
                stop.earlier = earlier
                stop.share = path[earlier].share * shares[stop.node]
            now, before, credit = follows[level], follows[stop.earlier], found[split.feature]
            if descending:
                values, threshold, missing_right = columns[split.feature], split.threshold, not split.missing_left
                for row in range(rows):
                    goes_right = (values[row] > threshold) | ((values[row] != values[row]) & missing_right)
                    now[row] = before[row] if goes_right != is_left else np.float32(0)

            z, earlier_z = stop.share, path[stop.earlier].share
            for point in range(rule.shape[1]):
                t, weight = rule[0, point], rule[1, point]
                factor, earlier_factor = z * (1 - t) + t, earlier_z * (1 - t) + t
                # The change in the product, and the credit, are each linear in the two o's.
                scale = worth[stop.node] if is_leaf else 1.0
                neither = np.float32(scale * shares[stop.node])
                if_before = np.float32(-scale * shares[stop.node] * t / earlier_factor)
                if_now = np.float32(scale * t / earlier_factor)
                gain, loss = np.float32(weight / (factor * (1 - t))), np.float32(weight / (earlier_factor * (1 - t)))
                above, above_sum = products[level - 1, point], sums[level - 1, point]
                product, below = products[level, point], sums[level, point]
                if is_leaf:
                    for row in range(rows):
                        term = above[row] * (neither + before[row] * if_before + now[row] * if_now)
                        credit[row] += term * (now[row] * gain - before[row] * loss)
                        above_sum[row] += term
                elif descending:
                    for row in range(rows):
                        product[row] = above[row] * (neither + before[row] * if_before + now[row] * if_now)
                        below[row] = 0
                else:
                    for row in range(rows):
                        term = below[row]
                        credit[row] += term * (now[row] * gain - before[row] * loss)
                        above_sum[row] += term

            if descending and not is_leaf:
                level += 1
                path[level].node = nodes[stop.node].left
            elif is_left:
                stop.node += 1
                descending = True
            else:
                level -= 1
                descending = False
