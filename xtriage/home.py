"""Where cases are kept, and the little that every writer of a file must know of them."""

from __future__ import annotations

import hashlib
import mmap
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec
import platformdirs

MANIFEST = "manifest.json"
MAPPED_AT_ONCE, READ_AT_ONCE = 1 << 26, 1 << 20


class Evidence(msgspec.Struct):
    path: str
    """Absolute; "-" for a pipe, which cannot be read again."""
    sha256: str
    bytes: int


class _Custody(msgspec.Struct):
    """What a manifest of any format holds."""

    evidence: list[Evidence]


def cases_folder() -> Path:
    return Path(os.environ.get("XTRIAGE_HOME") or platformdirs.user_data_dir("xtriage", appauthor=False)) / "cases"


def case_holding(path: Path) -> str | None:
    """The stored case whose folder this path is in."""
    store = cases_folder().resolve()
    folders = (folder for folder in path.resolve().parents if folder.parent == store)
    return next((folder.name for folder in folders if (folder / MANIFEST).exists()), None)


def case_of_evidence(path: Path) -> str | None:
    """A stored case that was made from this file, even if it has moved since."""
    size, digest = path.stat().st_size, cache(lambda: sha256_of(path))
    for manifest in cases_folder().glob(f"[!.]*/{MANIFEST}"):
        with suppress(OSError, msgspec.DecodeError):
            for evidence in msgspec.json.decode(manifest.read_bytes(), type=_Custody).evidence:
                if evidence.path == str(path.resolve()) or (evidence.bytes == size and evidence.sha256 == digest()):
                    return manifest.parent.name
    return None


def sha256_of(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb", buffering=0) as file:
        # Mapping saves a copy, which is a fifth of a large scan. What is left, or cannot be mapped, is read.
        with suppress(OSError, ValueError):
            while file.tell() + MAPPED_AT_ONCE <= path.stat().st_size:
                with mmap.mmap(file.fileno(), MAPPED_AT_ONCE, offset=file.tell(), access=mmap.ACCESS_READ) as window:
                    digest.update(window)
                file.seek(MAPPED_AT_ONCE, os.SEEK_CUR)
        # Large reads, as each one waits for the interpreter's lock while the main thread is importing.
        while block := file.read(READ_AT_ONCE):
            digest.update(block)
    return digest.hexdigest()
