"""Writing a file that the user named: whole or not at all, and never over evidence."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from xtriage.errors import InputError


def check_output(path: Path, protected: Iterable[Path | str] = ()) -> None:
    """Refuse a path that cannot be written or is one of the `protected` inputs, before any long work."""
    if path.is_dir():
        raise InputError(f"{path}: is a folder; name a file to write")
    if not path.parent.is_dir():
        raise InputError(f"{path}: the folder {path.parent} does not exist")
    if path.exists() and any(Path(other).exists() and path.samefile(other) for other in protected):
        raise InputError(f"{path}: is evidence, which is never overwritten")


@contextmanager
def atomic_output(path: Path, protected: Iterable[Path | str] = ()) -> Iterator[Path]:
    """Yield a draft path to write; it replaces `path` only if the block ends without an error."""
    check_output(path, protected)
    if path.exists() and not path.is_file():  # a device or a pipe cannot be replaced
        yield path
        return
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}.part")
    try:
        draft.touch()
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from error
    try:
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
