"""Where cases are kept, and the little that every writer of a file must know of them."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import cycle
from pathlib import Path

import msgspec
import platformdirs

from xtriage.cores import ahead

MANIFEST = "manifest.json"
READ_AT_ONCE = 1 << 25


class Member(msgspec.Struct):
    """A file in an archive."""

    name: str
    sha256: str
    bytes: int


class Evidence(msgspec.Struct):
    path: str
    """Absolute; "-" for a pipe, which cannot be read again."""
    sha256: str
    bytes: int
    members: list[Member] = []
    """For an archive, those that were read."""

    @property
    def file(self) -> Path:
        """`path` spells the bytes of a name that are not text as \\xff."""
        spelled = self.path.encode()
        raw = re.sub(rb"\\x([89a-f][0-9a-f])", lambda match: int(match[1], 16).to_bytes(), spelled)
        return Path(self.path if raw == spelled or Path(self.path).exists() else os.fsdecode(raw))


class Custody(msgspec.Struct):
    """What a manifest of any format holds."""

    evidence: list[Evidence]
    folder: str | None = None
    """Where the scan was run."""


def home_folder() -> Path:
    return Path(os.environ.get("XTRIAGE_HOME") or platformdirs.user_data_dir("xtriage", appauthor=False))


def cases_folder() -> Path:
    return home_folder() / "cases"


def key_of(path: Path) -> str:
    """A file name that stands for a path."""
    return hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:32]


def case_holding(path: Path) -> str | None:
    """The stored case whose folder this path is in."""
    store = cases_folder().resolve()
    folders = (folder for folder in path.resolve().parents if folder.parent == store)
    return next((folder.name for folder in folders if (folder / MANIFEST).exists()), None)


def custody_of(case: Path) -> Custody | None:
    """None if the manifest in this folder cannot be read."""
    try:
        return msgspec.json.decode((case / MANIFEST).read_bytes(), type=Custody)
    except (OSError, UnicodeError, msgspec.DecodeError):
        return None


def case_of_evidence(path: Path) -> str | None:
    """A stored case that was made from this file, even if it has moved since."""
    size, digest = path.stat().st_size, cache(lambda: sha256_of(path))
    for case in cases_folder().glob("[!.]*/"):
        with suppress(OSError):
            for evidence in custody.evidence if (custody := custody_of(case)) else ():
                if evidence.file == path.resolve() or (evidence.bytes == size and evidence.sha256 == digest()):
                    return case.name
    return None


def sha256_of(path: Path) -> str:
    """The file is never mapped, as one that shrinks would then kill the process."""
    digest = hashlib.sha256()
    is_large = path.stat().st_size > READ_AT_ONCE
    for block in ahead(_blocks(path)) if is_large else [path.read_bytes()]:
        digest.update(block)
    return digest.hexdigest()


def _blocks(path: Path) -> Iterator[bytes | memoryview]:
    """Large, as each waits for the interpreter's lock while the main thread is importing. Two buffers take turns."""
    with path.open("rb", buffering=0) as file:
        for buffer in cycle(memoryview(bytearray(READ_AT_ONCE)) for _ in range(2)):
            if not (count := file.readinto(buffer)):
                return
            yield buffer[:count]
