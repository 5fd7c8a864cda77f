"""Fitted xgboost and scikit-learn models to plain arrays that score as they do."""

from __future__ import annotations

import heapq
from dataclasses import fields
from typing import Any, NamedTuple

import msgspec
import numpy as np

from xtriage.errors import InputError
from xtriage.model.estimator import Estimator, Link
from xtriage.model.network import NUMBER, Network, Scaling
from xtriage.model.trees import Trees

XGBOOST_LINKS: dict[str, Link] = {
    "binary:logistic": "logistic",
    "reg:logistic": "logistic",
    "multi:softprob": "softmax",
    "multi:softmax": "softmax",
    "reg:squarederror": "identity",
}


class _Tree(NamedTuple):
    """One tree in its library's order. `left` is -1 at a leaf."""

    left: np.ndarray
    right: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    value: np.ndarray
    cover: np.ndarray
    gain: np.ndarray


def from_xgboost(booster: Any, scale: float = 1.0, shift: float = 0.0) -> Trees:
    """The raw output is `scale` times the booster's margin, plus `shift`: Platt's calibration, folded in."""
    learner = msgspec.json.decode(booster.save_raw("json"))["learner"]
    objective, kind = learner["objective"]["name"], learner["gradient_booster"]["name"]
    if objective not in XGBOOST_LINKS or kind != "gbtree":
        raise InputError(f"an xgboost model of the kind {kind} with the objective {objective} cannot be converted")
    link, stored = XGBOOST_LINKS[objective], learner["gradient_booster"]["model"]
    if any(any(tree["split_type"]) or int(tree["tree_param"]["size_leaf_vector"]) > 1 for tree in stored["trees"]):
        raise InputError("an xgboost model with categorical splits or vector leaves cannot be converted")
    if not stored["trees"]:
        raise InputError("an xgboost model with no trees cannot be converted")
    settings = learner["learner_model_param"]
    base = np.zeros(max(int(settings["num_class"]), 1)) + msgspec.json.decode(settings["base_score"])
    if link == "logistic":
        base = np.log(base / (1 - base))
    trees = [_xgboost_tree(tree, scale) for tree in stored["trees"]]
    return _joined(trees, stored["tree_info"], base * scale + shift, link)


def from_sklearn(
    estimator: Any, scaling: Scaling | None = None, background: np.ndarray | None = None, scale: float = 1.0
) -> Estimator:
    """Convert a decision tree, forest, xgboost wrapper, linear classifier or MLP. Classes keep their order.

    The other arguments are for the last two: how their inputs were made from the features, made-up rows of those
    inputs for SHAP to compare with (else zeros), and a factor on the margins that calibrates an SVM.
    """
    name = type(estimator).__name__
    if hasattr(estimator, "get_booster"):
        if not np.isnan(estimator.missing):
            raise InputError("an xgboost model whose missing value is not NaN cannot be converted")
        rounds = getattr(estimator, "best_iteration", None)
        return from_xgboost(estimator.get_booster() if rounds is None else estimator.get_booster()[: rounds + 1])
    if hasattr(estimator, "tree_"):
        return _sklearn_trees([estimator])
    if name.startswith(("RandomForest", "ExtraTrees")):
        return _sklearn_trees(estimator.estimators_)
    if name == "MLPClassifier" and estimator.activation == "relu":
        layers = [np.vstack(layer) for layer in zip(estimator.coefs_, estimator.intercepts_, strict=True)]
    elif name in ("LogisticRegression", "LinearSVC"):
        layers = [np.vstack([estimator.coef_.T, np.broadcast_to(estimator.intercept_, len(estimator.coef_))]) * scale]
    else:
        raise InputError(f"a scikit-learn model of the kind {name} cannot be converted")
    return _network(layers, scaling, background)


def _network(layers: list[np.ndarray], scaling: Scaling | None, background: np.ndarray | None) -> Network:
    inputs = len(layers[0]) - 1
    scaling = scaling or Scaling(
        source=np.arange(inputs, dtype=np.int32),
        reading=np.full(inputs, NUMBER, np.int32),
        centre=np.zeros(inputs),
        spread=np.ones(inputs),
    )
    return Network(
        link="logistic" if layers[-1].shape[1] == 1 else "softmax",
        sizes=np.array([inputs, *(layer.shape[1] for layer in layers)], np.int32),
        weights=np.concatenate([layer.ravel() for layer in layers], dtype=np.float64),
        background=np.zeros((1, inputs)) if background is None else background.astype(np.float64),
        **{field.name: getattr(scaling, field.name) for field in fields(Scaling)},
    )


def _xgboost_tree(tree: dict[str, Any], scale: float) -> _Tree:
    conditions = np.array(tree["split_conditions"], np.float32)  # at a leaf, its value
    return _Tree(
        left=np.array(tree["left_children"]),
        right=np.array(tree["right_children"]),
        feature=np.array(tree["split_indices"]),
        threshold=np.nextafter(conditions, np.float32(-np.inf)),  # xgboost goes left below its threshold, not at it
        missing_left=np.array(tree["default_left"]),
        value=conditions.astype(np.float64)[:, None] * scale,
        cover=np.array(tree["sum_hessian"]),
        gain=np.array(tree["loss_changes"]),
    )


def _sklearn_trees(members: list[Any]) -> Trees:
    trees = []
    for member in members:
        tree = member.tree_
        left, right, value = tree.children_left, tree.children_right, tree.value[:, 0, :]
        # scikit-learn compares float32 values with a float64 threshold, so round down.
        nearest = tree.threshold.astype(np.float32)
        impurity = tree.impurity * tree.weighted_n_node_samples
        trees.append(
            _Tree(
                left=left,
                right=right,
                feature=tree.feature,
                threshold=np.where(nearest > tree.threshold, np.nextafter(nearest, np.float32(-np.inf)), nearest),
                missing_left=tree.missing_go_to_left,
                value=(value[:, 1:] if value.shape[1] == 2 else value) / len(members),
                cover=tree.weighted_n_node_samples,
                gain=impurity - impurity[left] - impurity[right],
            )
        )
    return _joined(trees, [0] * len(trees), np.zeros(trees[0].value.shape[1]), "identity")


def _busiest_first(tree: _Tree) -> list[int]:
    """Order the nodes with siblings together, opening the split with the most cover first."""
    left, right, cover = tree.left.tolist(), tree.right.tolist(), tree.cover.tolist()
    order, waiting = [0], [(0.0, 0)]
    while waiting:
        _, node = heapq.heappop(waiting)
        if left[node] >= 0:
            for child in (left[node], right[node]):
                order.append(child)
                heapq.heappush(waiting, (-cover[child], child))
    return order


def _joined(trees: list[_Tree], first_output: list[int], base: np.ndarray, link: Link) -> Trees:
    ordered, roots = [], [0]
    for tree in trees:
        order = _busiest_first(tree)
        position = np.zeros(len(tree.left), np.int64)
        position[order] = np.arange(len(order)) + roots[-1]
        renumbered = tree._replace(left=np.where(tree.left < 0, -1, position[tree.left]))
        ordered.append([array[order] for array in renumbered])
        roots.append(roots[-1] + len(order))
    whole = _Tree(*map(np.concatenate, zip(*ordered, strict=True)))
    is_split = whole.left >= 0
    joined = Trees(
        link=link,
        base=base,
        roots=np.array(roots[:-1], np.int32),
        first_output=np.array(first_output, np.int32),
        feature=np.where(is_split, whole.feature, -1).astype(np.int32),
        threshold=np.where(is_split, whole.threshold, 0).astype(np.float32),
        missing_left=is_split & whole.missing_left.astype(bool),
        left=np.where(is_split, whole.left, 0).astype(np.int32),
        value=whole.value,
        cover=whole.cover.astype(np.float32),
        gain=np.where(is_split, whole.gain, 0).astype(np.float32),
    )
    _average_splits(joined)
    return joined


def _average_splits(trees: Trees) -> None:
    """Give each split the mean value of its leaves."""
    levels, nodes = [], trees.roots
    while len(splits := nodes[trees.feature[nodes] >= 0]):
        levels.append(splits)
        nodes = np.concatenate([trees.left[splits], trees.left[splits] + 1])
    for splits in reversed(levels):
        children = (trees.left[splits], trees.left[splits] + 1)
        trees.value[splits] = sum(trees.value[child] * trees.shares[child, None] for child in children)
