"""`files`: what was transferred, read from the evidence on demand."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from operator import attrgetter
from pathlib import Path
from typing import IO

import msgspec

from xtriage.capture.files import cause_of, path_text
from xtriage.cases.case import Case
from xtriage.cases.extraction import chosen_flows
from xtriage.cases.rechecking import Recheck
from xtriage.errors import InputError
from xtriage.flows.transfers import EVENTS, File, transferred
from xtriage.home import Evidence, case_holding, sha256_of
from xtriage.output import naming_failures
from xtriage.protocols.logged_files import FILES

MOST_PENDING = 1 << 20
SEARCHED = attrgetter("name", "location", "type", "sha256", "protocol", "sender", "receiver")


class FileList(msgspec.Struct, kw_only=True):
    schema: str = "xtriage.files/1"
    case: str
    evidence: list[Evidence]
    files: list[File]
    """In order of time."""
    unparsed: dict[str, int]
    """By protocol, the stretches of a conversation that could not be parsed, and may hold more files."""
    saved_in: str | None
    """The folder that holds each listed file under its SHA-256."""


def list_files(
    case: Case,
    flows: Sequence[int],
    findings: Sequence[int],
    match: str | None,
    save: Path | None,
    evidence: Recheck,
) -> FileList:
    if FILES in case.event_parts:
        raise InputError(f"a log holds no files, but it names some: xtriage events files --case {case.name}")
    table = case.packet_table()
    case.require_events()
    table.events = case.events(*EVENTS)
    chosen = chosen_flows(case, flows, findings)["flow"].to_list() if flows or findings else None

    def is_wanted(file: File) -> bool:
        return not match or any(match.lower() in text.lower() for text in SEARCHED(file) if text)

    with ExitStack() as stack:
        saver = stack.enter_context(_Saver(save, is_wanted, evidence.moved_to)) if save else None
        with evidence.sources(case) as sources:
            files, unparsed = transferred(sources, table, chosen, saver)
    return FileList(
        case=case.name,
        evidence=case.manifest.evidence,
        files=list(filter(is_wanted, files)),
        unparsed=unparsed,
        saved_in=path_text(save) if save else None,
    )


class _Saver(ExitStack):
    """Writes into a hidden folder, and moves the files out only when the evidence has proved unchanged."""

    def __init__(self, folder: Path, is_wanted: Callable[[File], bool], evidence: Sequence[Path | str]) -> None:
        super().__init__()
        self._folder, self._is_wanted = folder, is_wanted
        if case := case_holding(folder / "file"):
            raise InputError(f"{folder}: is inside the stored case {case}, which never changes")
        if any(Path(path).is_dir() and folder.resolve().is_relative_to(Path(path).resolve()) for path in evidence):
            raise InputError(f"{folder}: is inside a folder of evidence, where nothing is written")
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            near = folder if os.path.lexists(folder) else folder.parent
            self._drafts = Path(self.enter_context(tempfile.TemporaryDirectory(prefix=".", dir=near)), "files")
            self._drafts.mkdir()
        except OSError as error:
            raise InputError(f"{folder}: cannot be used as a folder to write in: {cause_of(error)}") from error
        self.enter_context(naming_failures(folder))
        self.push(self._publish)
        self._pending: list[bytes] = []
        self._size = 0
        self._large: IO[bytes] | None = None
        self._saved: set[str] = set()

    def write(self, block: bytes) -> None:
        """Most files are small, and wait in memory until their names are known."""
        self._pending.append(block)
        self._size += len(block)
        if self._size > MOST_PENDING:
            self._large = self._large or open(self._drafts / "draft", "wb", opener=_private)  # noqa: SIM115
            self._large.writelines(self._pending)
            self._pending.clear()

    def end(self, file: File) -> None:
        large, self._large = self._large, None
        if large:
            large.close()
        if file.bytes and file.sha256 not in self._saved and self._is_wanted(file):
            self._saved.add(file.sha256)
            if large:
                (self._drafts / "draft").replace(self._drafts / file.sha256)
            else:
                _write_new(f"{self._drafts}/{file.sha256}", b"".join(self._pending))
        self._pending.clear()
        self._size = 0

    def _publish(self, failure: object, *_: object) -> None:
        if self._large:
            self._large.close()
        if failure:
            return
        if not os.path.lexists(self._folder):
            (self._drafts / "draft").unlink(missing_ok=True)
            self._drafts.rename(self._folder)
            return
        for path in self._folder.iterdir():
            if path.name in self._saved and (path.is_symlink() or not path.is_file() or sha256_of(path) != path.name):
                raise InputError(f"{path}: exists, and is not the file with that hash; move it, or name another folder")
        for name in self._saved:
            (self._drafts / name).replace(self._folder / name)


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _write_new(path: str, content: bytes) -> None:
    """Python's file objects would make three more system calls."""
    descriptor = _private(path, os.O_WRONLY | os.O_CREAT | getattr(os, "O_BINARY", 0))
    try:
        while content:
            content = content[os.write(descriptor, content) :]
    finally:
        os.close(descriptor)
