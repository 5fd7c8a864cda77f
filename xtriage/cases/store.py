"""Where cases live, how one is added whole or not at all, and which one a command means."""

from __future__ import annotations

import os
import re
import secrets
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import platformdirs

from xtriage.cases.case import MANIFEST, Case
from xtriage.errors import InputError
from xtriage.output import atomic_output

RE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")
DRAFT_PREFIX = ".draft-"
ABANDONED_AFTER_SECONDS = 86400
CURRENT = ".current"


def cases_folder() -> Path:
    return Path(os.environ.get("XTRIAGE_HOME") or platformdirs.user_data_dir("xtriage", appauthor=False)) / "cases"


def case_names() -> list[str]:
    """Oldest first."""
    manifests = [path for path in cases_folder().glob(f"*/{MANIFEST}") if RE_NAME.fullmatch(path.parent.name)]
    return [path.parent.name for path in sorted(manifests, key=lambda path: path.stat().st_mtime_ns)]


def open_case(name: str | None = None) -> Case:
    """The named case, else XTRIAGE_CASE, else the one last scanned or selected."""
    name = name or os.environ.get("XTRIAGE_CASE") or current_name()
    if name is None:
        raise InputError("there is no case yet; make one with: xtriage scan EVIDENCE")
    if not _exists(name):
        known = ", ".join(case_names()[:-9:-1]) or "none yet"
        raise InputError(f"there is no case named {name}; the newest are: {known}")
    case = Case(cases_folder() / name)
    _ = case.manifest  # refuses a newer format before anything else is read
    return case


def current_name() -> str | None:
    pointer = cases_folder() / CURRENT
    name = pointer.read_text(errors="replace") if pointer.is_file() else ""
    return name if _exists(name) else next(reversed(case_names()), None)


def make_current(name: str) -> None:
    with atomic_output(cases_folder() / CURRENT) as draft:
        draft.write_text(name)


def new_name(wanted: str | None, evidence: Path) -> str:
    """Check the name that the user chose, or make one from the evidence and the time."""
    if wanted is None:
        stem = re.sub(r"[^A-Za-z0-9_-]+", "-", evidence.name.partition(".")[0]).strip("-_")[:40] or "case"
        return f"{stem}-{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
    if not RE_NAME.fullmatch(wanted):
        raise InputError(f"--case {wanted}: use up to 100 letters, digits, dots, dashes and underscores")
    if (cases_folder() / wanted).exists():
        raise InputError(f"case {wanted} exists; choose another name, or first run: xtriage cases remove {wanted}")
    return wanted


@contextmanager
def drafting(name: str) -> Iterator[Path]:
    """Yield a private folder to fill, which becomes the case only if the block ends without an error."""
    folder = cases_folder()
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    _remove_abandoned(folder)
    draft = Path(tempfile.mkdtemp(prefix=DRAFT_PREFIX, dir=folder))
    try:
        yield draft
        for file in draft.iterdir():
            file.chmod(0o600)
        try:
            draft.rename(folder / name)
        except OSError:
            new_name(name, draft)  # says so, if another scan took the name meanwhile
            raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    make_current(name)


def _exists(name: str) -> bool:
    return bool(RE_NAME.fullmatch(name)) and (cases_folder() / name / MANIFEST).is_file()


def _remove_abandoned(folder: Path) -> None:
    """A scan that was killed leaves its draft."""
    for entry in os.scandir(folder):
        if entry.name.startswith(DRAFT_PREFIX):
            with suppress(FileNotFoundError):
                if time.time() - entry.stat().st_mtime > ABANDONED_AFTER_SECONDS:
                    shutil.rmtree(entry.path, ignore_errors=True)
