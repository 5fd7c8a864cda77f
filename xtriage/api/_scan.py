"""`scan`: evidence in, a stored case and its findings out."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from xtriage.api._reading import Paths, Reading, as_paths, read_options
from xtriage.capture.source import open_sources
from xtriage.cases.evidence import Hashing
from xtriage.results.scan import ScanResult

if TYPE_CHECKING:
    from xtriage.cases.allowing import AllowList
    from xtriage.detectors.intel.lists import Intel


def scan(
    evidence: Paths,
    *,
    model: str | Path | None = None,
    baseline: Paths = (),
    case: str | None = None,
    gating: bool = False,
    allow: AllowList | Path | str | None = None,
    intel: Intel | Paths = (),
    **reading: Unpack[Reading],
) -> ScanResult:
    """Score captures or flow files as one case, store it, and say what happened.

    With no `model`, the best bundled one that the input can feed is used. `gating` says that a decision hangs on the
    result, so that a data-set model must have been named. `baseline` is clean captures for an anomaly detector.
    `allow` hides findings from the result, but not from the stored case. `intel` is lists of indicators to look for.
    """
    sources = open_sources(as_paths(evidence), read_options(**reading))
    hashing = Hashing(sources)  # first, so that it runs beside the imports
    from xtriage.cases import store
    from xtriage.cases.allowing import AllowList
    from xtriage.cases.case import Case
    from xtriage.cases.showing import scan_result
    from xtriage.home import cases_folder
    from xtriage.pipeline.analysis import Request, analyse

    allow_list = AllowList.read(allow) if allow else None  # before the long work, as it may be wrong
    lists = None
    if intel:
        from xtriage.detectors.intel.lists import Intel

        lists = Intel.read(intel)
    request = Request(model, gating, as_paths(baseline), lists, Path.cwd())
    name = store.new_name(case, sources[0].path)
    with store.drafting(name) as draft:
        analyse(draft, sources, hashing, request)
    return scan_result(Case(cases_folder() / name), allow_list)
