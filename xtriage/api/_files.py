"""`xtriage files`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from xtriage.api._reading import Paths, as_paths
from xtriage.cases.rechecking import Recheck

if TYPE_CHECKING:
    from xtriage.cases.files import FileList


def files(
    *,
    case: str | None = None,
    flows: Sequence[int] = (),
    findings: Sequence[int] = (),
    match: str | None = None,
    save: Path | str | None = None,
    evidence: Paths = (),
    password: str | None = None,
) -> FileList:
    """What HTTP, SMB, FTP, mail and TFTP transferred. `save` is a folder to write each file into, under its SHA-256."""
    recheck = Recheck(case, as_paths(evidence))
    from xtriage.api._opening import opened
    from xtriage.cases.files import list_files

    folder = Path(save) if save else None
    return list_files(opened(recheck.case, password=password), flows, findings, match, folder, recheck)
