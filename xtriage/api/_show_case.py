"""`xtriage cases show`."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from xtriage.api._opening import opened
from xtriage.api._reading import Paths, as_texts
from xtriage.cases.selection import moment_in
from xtriage.cases.showing import narrowed
from xtriage.results.scan import ScanResult, Selection

if TYPE_CHECKING:
    from xtriage.cases.allowing import AllowList
    from xtriage.detectors.intel.lists import Intel


def stored_scan(
    case: str | None = None,
    *,
    allow: AllowList | Path | str | None = None,
    intel: Intel | Paths = (),
    password: str | None = None,
) -> ScanResult:
    """What `scan` said of a case. Findings that `allow` hides are counted, and the others keep their numbers.

    Flows that were marked as attacks, and matches of the indicator lists in `intel`, are further findings.
    """
    return show_case(case, allow=allow, intel=intel, password=password)


def show_case(
    case: str | None = None,
    *,
    hosts: Sequence[str] = (),
    ports: Sequence[int] = (),
    since: str | datetime | None = None,
    until: str | datetime | None = None,
    families: Sequence[str] = (),
    min_score: float | None = None,
    allow: AllowList | Path | str | None = None,
    intel: Intel | Paths = (),
    password: str | None = None,
) -> ScanResult:
    """What `scan` said, with marks. With any filter, the result is narrowed to the flows that meet them all."""
    stored, allow_list = opened(case, intel, password), _allow_list(allow)
    selection = Selection(
        hosts=as_texts(hosts),
        ports=list(ports),
        since=moment_in(stored, since, "--since"),
        until=moment_in(stored, until, "--until"),
        families=as_texts(families),
        min_score=min_score,
    )
    return narrowed(stored, selection, allow_list)


def _allow_list(allow: AllowList | Path | str | None) -> AllowList | None:
    if not allow:
        return None
    from xtriage.cases.allowing import AllowList

    return AllowList.read(allow)
