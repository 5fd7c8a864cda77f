"""`xtriage extract`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from xtriage.api._reading import Paths, as_paths
from xtriage.cases.rechecking import Recheck

if TYPE_CHECKING:
    from xtriage.cases.extraction import Extraction


def extract(
    output: Path | str,
    *,
    flows: Sequence[int] = (),
    findings: Sequence[int] = (),
    case: str | None = None,
    evidence: Paths = (),
    force: bool = False,
    password: str | None = None,
) -> Extraction:
    """Write every packet of these flows and findings. `evidence` is where the case's files are, if they have moved."""
    recheck = Recheck(case, as_paths(evidence))
    from xtriage.api._opening import opened
    from xtriage.cases.extraction import extract_packets

    return extract_packets(opened(recheck.case, password=password), Path(output), flows, findings, recheck, force)
