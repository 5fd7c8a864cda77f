"""The files that paths on a command line stand for."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from xtriage.errors import InputError

STDIN = "-"


def files_below(paths: Sequence[Path | str]) -> list[Path]:
    """Each file, and each visible file below each folder. A file named twice counts once."""
    files: dict[Path, Path] = {}
    for path in map(Path, paths):
        found = [path]
        if str(path) != STDIN and path.is_dir():
            below = (file for file in path.rglob("*") if file.is_file())
            found = sorted(file for file in below if not any(part[0] == "." for part in file.relative_to(path).parts))
            if not found:
                raise InputError(f"{path}: the folder holds no files")
        for file in found:
            files.setdefault(file.resolve(), file)
    return list(files.values())


def path_text(path: Path | str) -> str:
    """A file name may hold bytes that are not text, which JSON cannot."""
    return str(path).encode(errors="surrogateescape").decode(errors="backslashreplace")
