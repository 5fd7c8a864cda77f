"""The record of what a case was made from."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import TypeVar

from xtriage.capture.files import STDIN, path_text
from xtriage.capture.source import Source
from xtriage.errors import InputError
from xtriage.home import Evidence, Member, sha256_of

Result = TypeVar("Result")


class Hashing:
    """Hashes files on a thread of its own, from now until `result`; a pipe hashes itself as it is read."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self._files: dict[Path, list[Source]] = {}  # an archive's members share its path
        for source in sources:
            self._files.setdefault(source.path, []).append(source)
        self._states = [None if own[0].pipe else file_state(path) for path, own in self._files.items()]
        self._digests = in_background(
            lambda: [("" if own[0].pipe else sha256_of(path), _members(own)) for path, own in self._files.items()]
        )

    def check_unchanged(self) -> None:
        for path, state in zip(self._files, self._states, strict=True):
            if state and file_state(path) != state:
                raise InputError(f"{path_text(path)}: changed while it was being read; scan a copy")

    def result(self) -> list[Evidence]:
        self._digests.exception()  # waits
        self.check_unchanged()
        records = []
        for (path, own), state, (digest, members) in zip(
            self._files.items(), self._states, self._digests.result(), strict=True
        ):
            if state:
                records.append(Evidence(path_text(path.resolve()), digest, state[0], members))
            elif pipe := own[0].pipe:
                records.append(Evidence(STDIN, pipe.sha256.hexdigest(), pipe.size, members))
        return records


def in_background(work: Callable[[], Result]) -> Future[Result]:
    """On a thread that the process does not wait for, if it ends with an error meanwhile."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def _members(sources: list[Source]) -> list[Member]:
    return [Member(path_text(each.member), each.member_sha256(), each.size or 0) for each in sources if each.member]


def fault_of(evidence: Evidence) -> str | None:
    """Why this evidence cannot be read again as it was scanned; None if it can."""
    path = evidence.file
    if evidence.path == STDIN:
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
            raise InputError(f"{'the evidence' if evidence.path == STDIN else evidence.path} {fault}")
    return [evidence.file for evidence in records]


def located(records: Sequence[Evidence], candidates: Sequence[Path]) -> list[Path]:
    """The evidence's files, unchanged: each among the candidates, where it may have moved to, or where it was."""
    sizes = {evidence.bytes for evidence in records}
    moved = {sha256_of(path): path for path in candidates if path.is_file() and path.stat().st_size in sizes}
    return [moved.get(evidence.sha256) or unchanged_paths([evidence])[0] for evidence in records]


def file_state(path: Path) -> tuple[int, int] | None:
    """Its size and time of change; None if it is not there."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
