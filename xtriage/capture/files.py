"""The files that paths on a command line stand for."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from xtriage import progress
from xtriage.errors import InputError

STDIN = "-"


@dataclass
class Omitted:
    """What folders and archives held that is not read. Each entry is "name: why"."""

    left_out: list[str] = field(default_factory=list)
    """It is not evidence."""
    unread: list[str] = field(default_factory=list)
    """It may be."""


def files_below(paths: Sequence[Path | str], omitted: Omitted | None = None) -> list[Path]:
    """Each file, and each visible file below each folder, through links too. A file that is reached twice counts once.

    Without `omitted`, a link or folder that cannot be followed gets a notice.
    """
    files: dict[Path, Path] = {}
    passed = omitted or Omitted()
    for path in map(Path, paths):
        found = [path]
        if str(path) != STDIN and os.path.isdir(path):  # noqa: PTH112  (Path.is_dir raises for a forbidden path)
            found = sorted(_walk(path, passed))
            if not found:
                raise InputError(passed.unread[0] if passed.unread else f"{path_text(path)}: the folder holds no files")
        for file in found:
            files.setdefault(Path(os.path.realpath(file)), file)
    for line in passed.unread if omitted is None else ():
        progress.notice(f"Not read: {line}")
    return list(files.values())


def _walk(top: Path, omitted: Omitted) -> Iterator[Path]:
    waiting, seen = [top], {top.resolve()}
    while waiting:
        folder = waiting.pop()
        try:
            entries = sorted(folder.iterdir())
        except OSError as error:
            omitted.unread.append(f"{path_text(folder)}: the folder cannot be opened ({cause_of(error)})")
            continue
        for entry in entries:
            if entry.name.startswith("."):
                omitted.left_out.append(f"{path_text(entry)}: hidden")
                continue
            try:
                mode = entry.stat().st_mode
            except OSError as error:
                what = "the link cannot be followed" if os.path.islink(entry) else "cannot be opened"  # noqa: PTH114
                omitted.unread.append(f"{path_text(entry)}: {what} ({cause_of(error)})")
                continue
            if stat.S_ISREG(mode):
                yield entry
            elif not stat.S_ISDIR(mode):
                omitted.left_out.append(f"{path_text(entry)}: not a regular file")
            elif (real := entry.resolve()) not in seen:
                seen.add(real)
                waiting.append(entry)


def cause_of(error: OSError) -> str:
    return (error.strerror or str(error)).lower()


def path_text(path: Path | str) -> str:
    """A file name may hold bytes that are not text, which JSON cannot."""
    return str(path).encode(errors="surrogateescape").decode(errors="backslashreplace")
