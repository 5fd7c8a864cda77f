"""What a normal flow lacks: the values of a feature that would point to attack, given the flow's others."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np

from xtriage.explain.scale import Scale
from xtriage.explain.shap_trees import node_worth
from xtriage.explain.sweep import ROUNDING, feature_cuts
from xtriage.explain.wording import Range, Wording
from xtriage.flows.features.catalogue import feature_named
from xtriage.model.ensemble import Ensemble
from xtriage.model.trees import Trees

BOUNDED = ("", "share", "flag")
"""Units in which a value beyond the training range may be impossible, as a correlation of 2 is."""


class _Turns(NamedTuple):
    """The splits that a row meets, in all the trees."""

    nodes: np.ndarray
    goes_right: np.ndarray
    gains: np.ndarray
    """What the other branch is worth on average, beyond the one taken."""


def attack_intervals(wording: Wording, row: np.ndarray, features: list[int]) -> list[str | None]:
    """For each feature, in words, or None if no value of it would point to attack."""
    trees = wording.model.detector
    if isinstance(trees, Trees) and features:
        turns = _turns(trees, row)
        return [_best(wording, feature, *_by_branches(wording, trees, turns, feature)) for feature in features]
    return [_best(wording, feature, *_by_trying(wording, row, feature)) for feature in features]


def _best(wording: Wording, feature: int, cuts: np.ndarray, gains: np.ndarray) -> str | None:
    """`gains` are those of the intervals that the cuts make, or of the categories."""
    if gains.max() <= ROUNDING:
        return None
    is_strong = gains >= gains.max() / 2
    if wording.names[feature] in wording.model.card.categories:
        return re.sub("^not ", "anything but ", wording.categories(feature, np.flatnonzero(is_strong).tolist()))
    runs, limits = np.cumsum(~is_strong), [-np.inf, *cuts.tolist(), np.inf]
    first, last = np.flatnonzero(is_strong & (runs == runs[gains.argmax()]))[[0, -1]]
    return wording.interval(feature, Range(limits[first], limits[last + 1]))


def _by_branches(wording: Wording, trees: Trees, turns: _Turns, feature: int) -> tuple[np.ndarray, np.ndarray]:
    """The branches' means show a way even where one change alone would not move the score."""
    here = trees.feature[turns.nodes] == feature
    thresholds = trees.threshold[turns.nodes[here]]
    if wording.names[feature] in wording.model.card.categories:
        cuts = feature_cuts(wording.model, wording.known, feature)
    else:  # beyond the training range, a split only sets the missing value apart
        cuts = _within_range(wording, feature, np.unique(thresholds))
    return cuts, ((_values(wording, feature, cuts)[:, None] > thresholds) != turns.goes_right[here]) @ turns.gains[here]


def _by_trying(wording: Wording, row: np.ndarray, feature: int) -> tuple[np.ndarray, np.ndarray]:
    """The values that would get the flow flagged or, if none would, how far each raises the output."""
    scale, cuts = Scale(wording.model), feature_cuts(wording.model, wording.known, feature)
    if (
        feature_named(wording.names[feature]).unit in BOUNDED
        and wording.names[feature] not in wording.model.card.categories
    ):
        cuts = _within_range(wording, feature, cuts)
    rows = np.tile(row, (len(cuts) + 2, 1))
    rows[1:, feature] = _values(wording, feature, cuts)
    own, *others = scale(rows)
    flips = np.array(others) > max(scale.threshold, own)
    here = cuts.searchsorted(row[feature])
    # Of two ranges that would get it flagged, the nearer is told.
    gains = flips * (4 - np.abs(np.arange(len(flips)) - here) / len(flips)) if flips.any() else others - own
    gains[here] = 0
    return cuts, gains


def _within_range(wording: Wording, feature: int, cuts: np.ndarray) -> np.ndarray:
    least, most = wording.known.quantiles[feature, [0, -1]]
    return cuts[(cuts >= least) & (cuts < most)]


def _values(wording: Wording, feature: int, cuts: np.ndarray) -> np.ndarray:
    """One in each interval."""
    most, last = wording.known.quantiles[feature, -1], cuts.max(initial=-1)
    return np.append(cuts, most if most > last else last + 1)


def _turns(trees: Trees, row: np.ndarray) -> _Turns:
    """Of the output that SHAP explains: the strongest sub-model's, or the likeliest class's against normal."""
    raw = (trees.sub_models if isinstance(trees, Ensemble) else trees).raw(row[None])[0]
    each = np.eye(len(raw))
    if trees.outputs == 1:
        mix = each[raw.argmax()]
    else:
        mix = 1 - each[0] if trees.link == "identity" else each[raw[1:].argmax() + 1] - each[0]
    worth, nodes = node_worth(trees, mix)
    found = [(nodes[:0], nodes[:0] > 0, worth[:0])]
    while len(nodes := nodes[trees.feature[nodes] >= 0]):
        values, left = row[trees.feature[nodes]], trees.left[nodes]
        goes_right = np.where(np.isnan(values), ~trees.missing_left[nodes], values > trees.threshold[nodes])
        found.append((nodes, goes_right, worth[left + ~goes_right] - worth[left + goes_right]))
        nodes = left + goes_right
    return _Turns(*map(np.concatenate, zip(*found, strict=True)))
