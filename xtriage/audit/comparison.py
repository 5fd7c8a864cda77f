"""`xtriage audit --model A --model B`: several detectors, audited on the same data and set side by side."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from xtriage.audit.audit import Audit, check_request, run_audit
from xtriage.audit.results import Agreement, Surrogate
from xtriage.audit.rewrites import Rewrite
from xtriage.audit.setup import Request
from xtriage.audit.trustee import Settings
from xtriage.capture.files import STDIN
from xtriage.detectors.choosing import check_baseline
from xtriage.errors import InputError
from xtriage.flows.features.catalogue import group_of
from xtriage.model.store import model_path
from xtriage.registry import ANOMALY_DETECTORS

TOP = 3


class TopFeatures(msgspec.Struct):
    tree: list[str]
    """Those of the pruned tree that split most rows."""
    shap: list[str]
    """Those that rank highest over the tree's top branches, each branch counting by its share of the rows."""
    tree_groups: list[str]
    shap_groups: list[str]
    same_features: float | None
    same_groups: float | None
    """The share of the tree's that are among SHAP's. None if the tree has no split, as that agrees with anything."""


class Side(msgspec.Struct):
    top: TopFeatures
    audit: Audit


class Comparison(msgspec.Struct, kw_only=True):
    schema: str = "xtriage.comparison/1"
    detectors: list[Side]


def run_comparison(
    request: Request,
    models: Sequence[str | Path],
    case: str | None,
    settings: Settings,
    changes: list[Rewrite],
    full: bool,
) -> Comparison:
    if len(set(map(str, models))) < max(len(models), 2):
        raise InputError("--model: name two or more detectors to compare, each once")
    if any(str(path) == STDIN or path.is_fifo() for path in (*request.data, *request.baseline)):
        raise InputError("each --model reads the data again, so it must be in files and not come through a pipe")
    check_baseline(next((each for each in models if each in ANOMALY_DETECTORS), models[0]), request.baseline)
    requests = [
        replace(request, model=each, baseline=request.baseline if each in ANOMALY_DETECTORS else []) for each in models
    ]
    for each, model in zip(requests, models, strict=True):  # before the long work
        check_request(each, case)
        if model not in ANOMALY_DETECTORS:
            model_path(model)
    audits = [run_audit(each, case, settings, changes, full) for each in requests]
    return Comparison(detectors=[Side(top_features(each.surrogate, each.agreement), each) for each in audits])


def top_features(surrogate: Surrogate, branches: Sequence[Agreement]) -> TopFeatures:
    points: Counter[str] = Counter()
    for branch in branches:
        points.update({name: branch.share / rank for rank, name in enumerate(branch.shap_top, 1)})
    tree, shap = list(surrogate.recurring)[:TOP], [name for name, _ in points.most_common(TOP)]
    groups = [list(dict.fromkeys(map(group_of, each))) for each in (tree, shap)]
    return TopFeatures(tree, shap, groups[0], groups[1], _shared(tree, shap), _shared(*groups))


def _shared(tree: list[str], shap: list[str]) -> float | None:
    return len(set(tree) & set(shap)) / len(tree) if tree and shap else None
