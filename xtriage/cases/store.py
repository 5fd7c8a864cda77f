"""Where cases live, how one is added whole or not at all, and which one a command means."""

from __future__ import annotations

import os
import re
import secrets
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from xtriage.capture.files import path_text
from xtriage.errors import InputError
from xtriage.home import MANIFEST, cases_folder, custody_of, key_of
from xtriage.output import naming_failures, replacing

if TYPE_CHECKING:
    from xtriage.cases.case import Case

RE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")
DRAFT_PREFIX = ".draft-"
ABANDONED_AFTER_SECONDS = 86400
SELECTED = ".current"


def case_names() -> list[str]:
    """Oldest first."""
    return [name for _, name in sorted(_scans())]


def open_case(name: str | None = None, password: str | None = None) -> Case:
    """The named case, or the one that `meant_name` gives. One that is damaged or of a newer format is refused."""
    from xtriage.cases.verification import check

    case = find_case(name)
    case.password = password
    check(case)
    return case


def find_case(name: str | None = None) -> Case:
    """As `open_case`, but it may be damaged, or of a newer format."""
    from xtriage.cases.case import Case

    return Case(case_folder(name))


def case_folder(name: str | None) -> Path:
    """Needs none of the heavy libraries."""
    name = name or meant_name()
    if name is None:
        raise InputError("there is no case yet; make one with: xtriage scan EVIDENCE")
    if not _exists(name):
        known = ", ".join(case_names()[:-9:-1]) or "none yet"
        raise InputError(f"there is no case named {name}; the newest are: {known}")
    return cases_folder() / name


def meant_name() -> str | None:
    """XTRIAGE_CASE, else the case last scanned or selected in the working folder, else the last anywhere."""
    if name := os.environ.get("XTRIAGE_CASE", ""):
        return name
    here = Path.cwd()
    choices = [*((when, name, None) for when, name in _scans()), *_selections()]
    choices = sorted((choice for choice in choices if _exists(choice[1])), key=lambda choice: choice[:2], reverse=True)
    own = (name for _, name, pointer in choices if (pointer == _pointer(here) if pointer else _is_from(name, here)))
    return next(own, choices[0][1] if choices else None)


def make_current(name: str) -> None:
    with replacing(_pointer(Path.cwd())) as draft:
        draft.write_text(name)
        draft.chmod(0o600)


def new_name(wanted: str | None, evidence: Path) -> str:
    """Check the name that the user chose, or make one from the evidence and the time."""
    if wanted is None:
        return f"{_stem(evidence)}-{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
    if not RE_NAME.fullmatch(wanted):
        raise InputError(f"--case {wanted}: use up to 100 letters, digits, dots, dashes and underscores")
    if (cases_folder() / wanted).exists():
        raise InputError(f"case {wanted} exists; choose another name, or first run: xtriage cases remove {wanted}")
    return wanted


def new_names(prefix: str | None, files: Sequence[Path]) -> list[str]:
    """A name for each file. Files of one name are numbered, whatever their letter case, as a disk may ignore that."""
    names: dict[str, str] = {}
    for position, file in enumerate(files, 1):
        name = new_name(None, file) if prefix is None else f"{prefix}-{_stem(file)}"
        while name.lower() in names:
            name += f"-{position}"
        names[name.lower()] = new_name(name, file)
    return list(names.values())


@contextmanager
def scratch() -> Iterator[Path]:
    """A private folder inside the store, which no listing shows, and which is gone when the block ends."""
    folder = cases_folder()
    try:
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        draft = Path(tempfile.mkdtemp(prefix=DRAFT_PREFIX, dir=folder))
    except OSError as error:
        raise OSError(f"{folder}: cannot store a case: {error.strerror}; XTRIAGE_HOME names another place") from error
    try:
        _remove_abandoned(folder)
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def drafting(name: str) -> Iterator[Path]:
    """Yield a folder to fill, which becomes the case only if the block ends without an error."""
    with scratch() as draft:
        with naming_failures(cases_folder() / name):
            yield draft
        publish(draft, name)


def publish(draft: Path, name: str) -> None:
    """Make a filled folder the newest case, in one step."""
    for file in draft.iterdir():
        file.chmod(0o600)
    try:
        draft.rename(cases_folder() / name)
    except OSError:
        new_name(name, draft)  # says so, if another scan took the name meanwhile
        raise


def remove_case(case: Case) -> None:
    """It is first renamed, so that an interrupted removal leaves no half of a case."""
    doomed = case.folder.rename(case.folder.with_name(DRAFT_PREFIX + secrets.token_hex(8)))
    shutil.rmtree(doomed)
    for _, name, pointer in _selections():
        if name == case.name:
            pointer.unlink(missing_ok=True)


def _stem(evidence: Path) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "-", evidence.name.partition(".")[0]).strip("-_")[:40] or "case"


def _exists(name: str) -> bool:
    return bool(RE_NAME.fullmatch(name)) and (cases_folder() / name).is_dir()


def _scans() -> Iterator[tuple[int, str]]:
    """The time and name of each case. One that has lost its manifest still counts, so that it is seen to be damaged."""
    for folder in cases_folder().glob("*/"):
        with suppress(FileNotFoundError):  # removed meanwhile
            if _exists(folder.name):
                yield (folder / MANIFEST if (folder / MANIFEST).exists() else folder).stat().st_mtime_ns, folder.name


def _selections() -> Iterator[tuple[int, str, Path]]:
    """The time, case and file of each folder's last `cases select`."""
    for pointer in cases_folder().glob(f"{SELECTED}*"):
        with suppress(FileNotFoundError):
            yield pointer.stat().st_mtime_ns, pointer.read_text(errors="replace"), pointer


def _pointer(folder: Path) -> Path:
    return cases_folder() / f"{SELECTED}-{key_of(folder)}"


def _is_from(name: str, folder: Path) -> bool:
    """A damaged case may be, and passing over it would answer from another."""
    custody = custody_of(cases_folder() / name)
    return custody is None or custody.folder == path_text(folder)


def _remove_abandoned(folder: Path) -> None:
    """A scan that was killed leaves its draft."""
    for entry in os.scandir(folder):
        if entry.name.startswith(DRAFT_PREFIX):
            with suppress(FileNotFoundError):
                if time.time() - entry.stat().st_mtime > ABANDONED_AFTER_SECONDS:
                    shutil.rmtree(entry.path, ignore_errors=True)
