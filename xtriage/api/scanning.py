"""`scan`: evidence in, a stored case and its findings out."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import msgspec

from xtriage.capture.source import open_sources
from xtriage.cases.evidence import Evidence, Hashing
from xtriage.triage.summary import Summary


class ScanResult(Summary, kw_only=True):
    schema: str = "xtriage.scan/1"
    case: str
    evidence: list[Evidence]


def scan(
    evidence: Sequence[Path | str],
    *,
    model: str | Path | None = None,
    baseline: Sequence[Path | str] = (),
    case: str | None = None,
    gating: bool = False,
) -> ScanResult:
    """Score captures or flow files as one case, store it, and say what happened.

    With no `model`, the best bundled one that the input can feed is used. `gating` says that a decision hangs on the
    result, so that a data-set model must have been named. `baseline` is clean captures for "kitsune" to learn from.
    """
    sources = open_sources(evidence)
    hashing = Hashing(sources)  # first, so that it runs beside the imports
    from xtriage.api.analysing import analyse

    name, summary, records = analyse(sources, hashing, model, case, gating, baseline)
    return ScanResult(case=name, evidence=records, **msgspec.structs.asdict(summary))
