"""`xtriage audit`: whether to trust a detector."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Unpack, overload

from xtriage.api._reading import Paths, Reading, as_paths, as_texts, read_options
from xtriage.audit.audit import Audit, run_audit
from xtriage.audit.comparison import Comparison, run_comparison
from xtriage.audit.rewrites import rewrites
from xtriage.audit.setup import Request
from xtriage.audit.trustee import Settings
from xtriage.errors import InputError


@overload
def audit(data: Paths = (), *, model: str | Path | None = None, **options: Any) -> Audit: ...
@overload
def audit(data: Paths = (), *, model: list[str | Path], **options: Any) -> Comparison: ...
def audit(  # type: ignore[misc]
    data: Paths = (),
    *,
    model: str | Path | list[str | Path] | None = None,
    case: str | None = None,
    baseline: Paths = (),
    labels: Path | str | None = None,
    label_column: str | None = None,
    scores: str | None = None,
    threshold: float | None = None,
    features: Sequence[str] = (),
    trained_on: Paths = (),
    allow_pickle: bool = False,
    top: int = 10,
    full: bool = False,
    rates: Sequence[str] = (),
    paddings: Sequence[int] = (),
    ttls: Sequence[int] = (),
    seed: int = 0,
    **reading: Unpack[Reading],
) -> Audit | Comparison:
    """Audit a model on `data`, or else on a case. With `scores`, audit whatever detector wrote that column.

    `allow_pickle` lets `model` be a joblib file, whose code then runs. `full` adds the rules of the unpruned tree.
    A list of models gives a `Comparison` of their audits.
    """
    single = None if isinstance(model, list) else model
    request = Request(
        as_paths(data), single, as_paths(baseline), Path(labels) if labels else None, label_column,
        scores, threshold, as_texts(features), as_paths(trained_on), allow_pickle, read_options(**reading),
    )  # fmt: skip
    if top < 1 or seed < 0:
        raise InputError("--top must be 1 or more, and --seed 0 or more")
    settings, changes = Settings(branches=top, seed=seed), rewrites(as_texts(rates), paddings, ttls, seed)
    if isinstance(model, list):
        return run_comparison(request, model, case, settings, changes, full)
    return run_audit(request, case, settings, changes, full)
