"""The small tree that imitates a model, as branches and as rules."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

import msgspec
import numpy as np

from xtriage.explain.overview import MOST_TREE_FEATURES, Overview
from xtriage.explain.wording import Range, Wording, condition, label_of, short

Verdict = Literal["attack", "normal"]


class Branch(msgspec.Struct):
    condition: str
    """What leads here from the parent; empty at the root."""
    share: float
    """Of all flows."""
    flagged: float
    """The share of this branch's flows that the model calls attacks."""
    branches: list[Branch]


class Rule(msgspec.Struct):
    conditions: list[str]
    verdict: Verdict
    share: float
    agreement: float
    """The share of the rule's flows that the model gives the same verdict."""


class SmallTree(msgspec.Struct):
    features: list[str]
    """Those that it could choose from."""
    fidelity: float | None
    """How often it agrees with the model, on flows that it was not fitted to."""
    rules: list[Rule]
    root: Branch


def small_tree(wording: Wording, overview: Overview, top: int) -> SmallTree:
    """The tree on the `top` features, without the splits that change no verdict."""
    top = min(top, MOST_TREE_FEATURES)
    nodes, rules = overview.trees[top - 1], []

    def test(feature: int, values: Range) -> str:
        return condition(label_of(wording.model, wording.names[feature]), wording.interval(feature, values))

    def grow(position: int, text: str, ranges: dict[int, Range]) -> Branch:
        node = nodes[position]
        branch = Branch(text, short(node["share"]), short(node["flagged"]), [])
        if len(set(_verdicts(nodes, position))) == 1:
            verdict = next(_verdicts(nodes, position))
            agreement = branch.flagged if verdict == "attack" else short(1 - branch.flagged)
            rules.append(Rule([test(*each) for each in ranges.items()], verdict, branch.share, agreement))
            return branch
        feature = int(node["feature"])
        whole = ranges.get(feature, wording.everything(feature))
        sides = whole.split(float(node["threshold"]), bool(node["missing_left"]))
        for child, side in zip((node["left"], node["right"]), sides, strict=True):
            branch.branches.append(grow(child, test(feature, side), ranges | {feature: side}))
        return branch

    root, fidelity = grow(0, "", {}), overview.tree_fidelity[top - 1]
    rules.sort(key=lambda rule: (rule.verdict, -rule.share))
    features = [wording.names[feature] for feature in overview.ranking[:top]]
    return SmallTree(features, None if np.isnan(fidelity) else short(fidelity), rules, root)


def _verdicts(nodes: np.ndarray, position: int) -> Iterator[Verdict]:
    """Of the leaves below a node."""
    node = nodes[position]
    if node["feature"] < 0:
        yield "attack" if node["flagged"] > 0.5 else "normal"
    else:
        yield from _verdicts(nodes, node["left"])
        yield from _verdicts(nodes, node["right"])
