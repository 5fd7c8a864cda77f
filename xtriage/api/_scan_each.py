"""`scan --each`: a case of each file, on this machine's cores or on a Dask cluster."""

from __future__ import annotations

from pathlib import Path
from typing import Unpack

from xtriage.api._reading import Paths, Reading, as_paths, read_options
from xtriage.cases.allowing import AllowList
from xtriage.detectors.intel.lists import Intel
from xtriage.pipeline.analysis import Request
from xtriage.pipeline.each import EachResult, scan_files


def scan_each(
    evidence: Paths,
    *,
    model: str | Path | None = None,
    baseline: Paths = (),
    case: str | None = None,
    gating: bool = False,
    allow: AllowList | Path | str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    intel: Intel | Paths = (),
    **reading: Unpack[Reading],
) -> EachResult:
    """Scan every file as a case of its own. One that fails is listed, and does not stop the others.

    `case` is put before each file's name to name its case. The workers at `scheduler` must see the files at the same
    paths; the cases are stored here.
    """
    request = Request(model, gating, as_paths(baseline), Intel.read(intel), Path.cwd())
    allow_list = AllowList.read(allow) if allow else None
    return scan_files(as_paths(evidence), read_options(**reading), request, case, allow_list, jobs, scheduler)
