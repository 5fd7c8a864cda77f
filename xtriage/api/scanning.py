"""`scan`: evidence in, a stored case and its findings out."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from xtriage.capture.source import open_sources
from xtriage.cases.evidence import Evidence, Hashing
from xtriage.triage.summary import Allowed, Mark, Narrowing, Summary

if TYPE_CHECKING:
    from xtriage.cases.allowing import AllowList


class ScanResult(Summary, kw_only=True):
    schema: str = "xtriage.scan/1"
    case: str
    evidence: list[Evidence]
    marks: list[Mark] = msgspec.field(default_factory=list)
    allowed: Allowed | None = None
    """None if no allow-list was given."""
    narrowed: Narrowing | None = None
    """If set, totals, top flows and facts are of the selected flows, and findings are those that hold one."""


def scan(
    evidence: Sequence[Path | str] | Path | str,
    *,
    model: str | Path | None = None,
    baseline: Sequence[Path | str] = (),
    case: str | None = None,
    gating: bool = False,
    allow: AllowList | Path | str | None = None,
) -> ScanResult:
    """Score captures or flow files as one case, store it, and say what happened.

    With no `model`, the best bundled one that the input can feed is used. `gating` says that a decision hangs on the
    result, so that a data-set model must have been named. `baseline` is clean captures for "kitsune" to learn from.
    `allow` hides findings from the result, but not from the stored case.
    """
    sources = open_sources([evidence] if isinstance(evidence, Path | str) else evidence)
    hashing = Hashing(sources)  # first, so that it runs beside the imports
    from xtriage.api.analysing import analyse
    from xtriage.api.recalling import stored_scan
    from xtriage.cases import store
    from xtriage.cases.allowing import AllowList

    allow_list = AllowList.read(allow) if allow else None  # before the long work, as it may be wrong
    name = store.new_name(case, sources[0].path)
    with store.drafting(name) as draft:
        summary, records = analyse(draft, sources, hashing, model, gating, baseline)
    if allow_list:
        return stored_scan(name, allow=allow_list)
    return ScanResult(case=name, evidence=records, **msgspec.structs.asdict(summary))
