"""The record of what a case was made from."""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path

import msgspec

from xtriage.capture.source import STDIN, Source
from xtriage.errors import InputError

HASHED_AT_ONCE = 1 << 20
PIPED = STDIN


class Evidence(msgspec.Struct):
    path: str
    """Absolute; "-" for a pipe, which cannot be read again."""
    sha256: str
    bytes: int


class Hashing:
    """Hashes files on a thread of its own, from now until `result`; a pipe hashes itself as it is read."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self._sources = sources
        self._states = [None if source.pipe else _state(source.path) for source in sources]
        self._digests: Future[list[str]] = Future()
        threading.Thread(target=self._run, daemon=True).start()

    def result(self) -> list[Evidence]:
        records = []
        for source, state, digest in zip(self._sources, self._states, self._digests.result(), strict=True):
            if source.pipe:
                records.append(Evidence(PIPED, source.pipe.sha256.hexdigest(), source.pipe.size))
            elif state is None or _state(source.path) != state:
                raise InputError(f"{source.name}: changed while it was being read; scan a copy")
            else:
                records.append(Evidence(_as_text(source.path.resolve()), digest, state[0]))
        return records

    def _run(self) -> None:
        try:
            self._digests.set_result(["" if source.pipe else sha256_of(source.path) for source in self._sources])
        except OSError as error:
            self._digests.set_exception(error)


def sha256_of(path: Path) -> str:
    # Large reads, as each one waits for the interpreter's lock while the main thread is importing.
    digest, buffer = hashlib.sha256(), memoryview(bytearray(HASHED_AT_ONCE))
    with path.open("rb", buffering=0) as file:
        while count := file.readinto(buffer):
            digest.update(buffer[:count])
    return digest.hexdigest()


def fault_of(evidence: Evidence) -> str | None:
    """Why this evidence cannot be read again as it was scanned; None if it can."""
    path = Path(evidence.path)
    if evidence.path == PIPED:
        return "came through a pipe, and cannot be read again"
    if not path.is_file():
        return "is no longer there"
    try:
        is_same = path.stat().st_size == evidence.bytes and sha256_of(path) == evidence.sha256
    except OSError as error:
        return f"cannot be read: {error.strerror}"
    return None if is_same else "has changed since it was scanned"


def unchanged_paths(records: Sequence[Evidence]) -> list[Path]:
    """The evidence's files, after hashing them again."""
    for evidence in records:
        if fault := fault_of(evidence):
            raise InputError(f"{'the evidence' if evidence.path == PIPED else evidence.path} {fault}")
    return [Path(evidence.path) for evidence in records]


def _state(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _as_text(path: Path) -> str:
    """A file name may hold bytes that are not text, which JSON cannot."""
    return str(path).encode(errors="surrogateescape").decode(errors="backslashreplace")
