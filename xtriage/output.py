"""Writing a file that the user named: whole or not at all, and only over what xtriage itself wrote there."""

from __future__ import annotations

import errno
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from xtriage.errors import InputError
from xtriage.home import case_holding, case_of_evidence, home_folder, key_of, sha256_of

FAILED_WRITES = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


class OccupiedError(InputError):
    """The path holds a file that is the user's."""


def check_output(path: Path, protected: Iterable[Path | str] = (), *, force: bool = False) -> None:
    """Refuse a path that cannot or must not be written, before any long work. `protected` is the command's input.

    `force` allows replacing a file of the user's, but never evidence or a stored case.
    """
    if str(path) == "-":
        raise InputError("-: this output cannot go to standard output; name a file to write")
    try:
        if path.is_dir():
            raise InputError(f"{path}: is a folder; name a file to write")
    except OSError as error:  # such as a folder that may not be entered
        raise InputError(f"{path}: cannot be written: {error.strerror}") from error
    if not path.parent.is_dir():
        raise InputError(f"{path}: the folder {path.parent} does not exist")
    for other in map(Path, protected):
        if other.is_dir() and path.resolve().is_relative_to(other.resolve()):
            raise InputError(f"{path}: is inside a folder of evidence, where nothing is written")
        if path.exists() and other.exists() and path.samefile(other):
            raise InputError(f"{path}: is evidence, which is never overwritten")
    if case := case_holding(path):
        raise InputError(f"{path}: is inside the stored case {case}, which never changes")
    if path.is_file() and (case := case_of_evidence(path)):
        raise InputError(f"{path}: is the evidence of case {case}, or a copy of it, which is never overwritten")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"{path}: cannot be written: it is read-only")
    if not force and path.is_file() and path.stat().st_size and not _is_ours(path):
        raise OccupiedError(f"{path}: exists, and is not as xtriage wrote it; name another file, or add --force")


@contextmanager
def atomic_output(path: Path, protected: Iterable[Path | str] = (), *, force: bool = False) -> Iterator[Path]:
    """Yield a draft path to write, if `path` may be written, and remember what was put there."""
    check_output(path, protected, force=force)
    with replacing(path) as draft:
        yield draft
    if path.is_file():
        with suppress(OSError):  # without the record, replacing it needs --force
            home_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
            _record(path).parent.mkdir(mode=0o700, exist_ok=True)
            _record(path).write_text(sha256_of(path))


def _record(path: Path) -> Path:
    """Holds the hash of what was last written at this path."""
    return home_folder() / "written" / key_of(path)


def _is_ours(path: Path) -> bool:
    try:
        return _record(path).read_bytes() == sha256_of(path).encode()
    except OSError:
        return False


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft path to write. It takes the place and the mode of `path` only if the block ends well."""
    if path.exists() and not path.is_file():  # a device or a pipe cannot be replaced
        yield path
        return
    target = path.resolve()
    draft = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.part")
    try:
        draft.touch(exist_ok=False)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from error
    try:
        if target.exists():  # first, so that a private file's new content is never open to others
            shutil.copymode(target, draft)
        with naming_failures(path):
            yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def naming_failures(destination: Path) -> Iterator[None]:
    """A failed write, as on a full disk, does not say which file it was."""
    try:
        yield
    except Exception as error:
        if (number := _error_number(error)) not in FAILED_WRITES:
            raise
        raise OSError(f"{destination}: not written: {os.strerror(number or 0)}") from error


def _error_number(error: Exception) -> int | None:
    if isinstance(error, OSError) and error.errno:
        return error.errno
    quoted = re.search(r"\(os error (\d+)\)", str(error))  # as polars gives it
    return int(quoted[1]) if quoted else None
