"""What an audit finds. Every share is from 0 to 1."""

from __future__ import annotations

from typing import Literal

import msgspec


class Node(msgspec.Struct, omit_defaults=True):
    """A tree is a list of these, its root first."""

    share: float
    """Of the rows that the tree was fitted on."""
    feature: str | None = None
    tests: tuple[str, str] | None = None
    """In words, what holds for each child."""
    children: tuple[int, int] | None = None
    outcome: str | None = None
    """At a leaf: attack, normal, or a score."""
    is_alert: bool = False


class Rule(msgspec.Struct):
    conditions: list[str]
    outcome: str
    share: float
    held_out: int
    """Fresh rows that meet it."""
    agrees: float | None
    """The share of those for which the detector gives the rule's verdict."""


class Tree(msgspec.Struct, kw_only=True):
    fidelity: float
    """On rows that had no part in fitting or choosing it."""
    leaves: int
    depth: int
    rules: list[Rule] = []
    """One for each leaf, the largest first."""
    nodes: list[Node] = []


class Surrogate(Tree, kw_only=True):
    """The pruned tree."""

    measure: Literal["macro F1", "R²", "R² of the logarithm"]
    imitates: str
    branches: int
    held_out: int
    stability: float
    """The mean of the same measure between this tree and those of the other runs."""
    runs: int
    recurring: dict[str, int]
    """For each of its features, the runs whose tree has it."""
    full: Tree
    """Its rules and nodes are given only if they are asked for."""


class Agreement(msgspec.Struct):
    branch: int
    """Its place among the rules, from 1."""
    outcome: str
    share: float
    features: list[str]
    shap_top: list[str]
    shared: int


class Reliance(msgspec.Struct, kw_only=True):
    features: list[str]
    name: str
    reliance: float
    """0 if shuffling them changes no output, and 1 if the outputs then have nothing to do with what they were."""


class TestBed(Reliance, kw_only=True):
    alerts_lost: float | None
    """With these features set to their ordinary values."""


class Shortcut(msgspec.Struct, kw_only=True):
    feature: str
    why: str
    found_by: Literal["meaning", "second data set"]
    reliance: float
    alerts_lost: float | None


class Drift(msgspec.Struct):
    feature: str
    outside: float
    """The share of rows with a value that training never reached, or missing where it never was."""
    shift: float
    """The largest gap between the two cumulative distributions."""
    trained: str
    here: str


class Probe(msgspec.Struct):
    kind: Literal["none", "rate", "padding", "ttl"]
    change: str
    packets_changed: float
    """Of the attack's packets."""
    attacks: int
    """An attack is one family's flows in one capture."""
    caught: int
    """Attacks with an alert."""
    detected: float
    """The share of an attack's flows that are flagged, averaged over attacks."""
    by_family: dict[str, float]


class DataSet(msgspec.Struct):
    name: str
    rows: int
    audited: int
    flagged: float | None
    recall: float | None
    false_alarms: float | None
    """The last two need labels."""


class Findings(msgspec.Struct, kw_only=True):
    model: str
    data: list[DataSet]
    surrogate: Surrogate
    agreement: list[Agreement]
    rests_on: list[Reliance]
    test_bed: list[TestBed]
    """Every kind of feature that describes a test bed, whether or not the detector rests on it."""
    shortcuts: list[Shortcut]
    through_surrogate: bool
    """Whether reliance was measured on the full tree, as the detector itself cannot be asked."""
    drift: list[Drift]
    probes: list[Probe]
    not_run: dict[str, str]
    """Why, by part."""
