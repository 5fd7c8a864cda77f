"""The hashes of the files that a capture carried. They take another pass over it, so they are made only on need."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING

import polars as pl

from xtriage import progress
from xtriage.capture.source import Source
from xtriage.errors import InputError
from xtriage.flows.table import FlowTable
from xtriage.protocols.logged_files import FILES, HASHES
from xtriage.results.scan import Finding

if TYPE_CHECKING:
    from xtriage.flows.transfers import File, Keeper

Opener = Callable[[], Sequence[Source]]


class CarriedFiles:
    """The files of one table's capture. Once all have been read for an indicator list, the findings use those."""

    def __init__(self, sources: Opener) -> None:
        self._sources = sources
        self._all: list[File] | None = None

    def hashes(self, table: FlowTable) -> pl.DataFrame:
        """flow and key: the MD5, SHA-1 and SHA-256 of each whole file, for an indicator list to be matched against."""
        if FILES in table.events:  # a log has the hashes that its monitor worked out
            logged = table.events[FILES].unpivot(list(HASHES), index="flow", value_name="key").drop_nulls()
            if len(logged):
                return logged.select("flow", pl.col("key").str.to_lowercase())
        digests = _Digests()
        try:
            self._all = self._read(table, None, digests)
        except InputError as error:
            progress.notice(f"The lists' hashes were not compared with files: {error}.")
        return pl.DataFrame(digests.rows, {"flow": pl.UInt32, "key": pl.String}, orient="row")

    def add_hashes(self, findings: Sequence[Finding], table: FlowTable) -> None:
        """Give each of the findings' files its SHA-256, where all of it is there and there is no doubt which it is."""
        files = [file for finding in findings for file in finding.files if not file.sha256]
        if not files or table.kind != "capture":
            return
        by_flow = defaultdict(list)
        try:
            for carried in self._read(table, {file.flow for file in files}) if self._all is None else self._all:
                by_flow[carried.flow].append(carried)
        except InputError as error:
            progress.notice(f"The findings' files were not hashed: {error}.")
        for file in files:
            alike = [each for each in by_flow[file.flow] if file.type in (None, each.type)]
            named = [each for each in alike if file.name in (each.name, (each.location or "").rpartition("/")[2])]
            alike = named or alike
            if len({each.sha256 for each in alike}) == 1 and alike[0].complete:
                file.sha256, file.bytes = alike[0].sha256, alike[0].bytes

    def _read(self, table: FlowTable, flows: Collection[int] | None, keeper: Keeper | None = None) -> list[File]:
        from xtriage.flows.transfers import transferred

        if table.kind != "capture":
            raise InputError("a flow log holds none")
        if "segment" not in table.frame:
            raise InputError("a case of format 1 needs a new scan for them")
        opened = self._sources()
        if not all(source.can_reopen for source in opened):
            raise InputError("the capture came through a pipe, and cannot be read again")
        with progress.task("Hashing the files that were carried"):
            return transferred(opened, table, flows, keeper)[0]


class _Digests:
    def __init__(self) -> None:
        self.rows: list[tuple[int, str]] = []
        self._start()

    def _start(self) -> None:
        self._older = hashlib.md5(usedforsecurity=False), hashlib.sha1(usedforsecurity=False)

    def write(self, block: bytes) -> None:
        for digest in self._older:
            digest.update(block)

    def end(self, file: File) -> None:
        if file.complete and file.bytes:
            self.rows += [(file.flow, key) for key in (file.sha256, *(digest.hexdigest() for digest in self._older))]
        self._start()
