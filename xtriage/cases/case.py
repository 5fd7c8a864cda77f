"""One stored case: a folder that never changes after the scan that wrote it."""

from __future__ import annotations

import shlex
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import msgspec
import numpy as np
import polars as pl

from xtriage import progress
from xtriage.capture.options import ReadOptions
from xtriage.capture.source import Source, open_sources
from xtriage.cases import format_1
from xtriage.cases.evidence import unchanged_paths
from xtriage.cases.manifest import FORMAT, Manifest, Versioned, option_words
from xtriage.cases.sums import SUMS, changed_files
from xtriage.errors import InputError, without_panic_message
from xtriage.flows.inside import inside_hosts
from xtriage.flows.table import CORE_SCHEMA, FlowTable
from xtriage.home import MANIFEST
from xtriage.protocols import KINDS
from xtriage.protocols.dns import DNS
from xtriage.protocols.events import EventKind, Events
from xtriage.protocols.hosts import NAMES
from xtriage.results.intel import IntelUse
from xtriage.results.scan import Finding, Summary
from xtriage.results.zones import without_zone

if TYPE_CHECKING:
    from xtriage.flows.packets import Numbered
    from xtriage.model.model import Model

Result = TypeVar("Result")

SUMMARY, MODEL = "summary.json", "model.xtm"
FLOWS, VERDICTS, HOSTS = "flows", "verdicts", "hosts"
ROWS_IN_GROUP = 1 << 16
"""Reading one flow decompresses one group."""
DAMAGE = (OSError, UnicodeError, msgspec.DecodeError, pl.exceptions.PolarsError, pl.exceptions.PanicException)


@dataclass
class Case:
    folder: Path
    password: str | None = field(default=None, repr=False)
    """For reading the evidence again."""

    @property
    def name(self) -> str:
        return self.folder.name

    @cached_property
    def manifest(self) -> Manifest:
        with self._reading(MANIFEST):
            content = (self.folder / MANIFEST).read_bytes()
            if msgspec.json.decode(content, type=Versioned).format > FORMAT:
                raise InputError(f"case {self.name} was stored by a newer xtriage; upgrade to open it")
            return msgspec.json.decode(content, type=Manifest)

    @property
    def is_hashed(self) -> bool:
        """Format 1 recorded no hashes of its own parts."""
        return self.manifest.format > 1 or (self.folder / SUMS).exists()

    @property
    def files(self) -> list[str]:
        tables = (FLOWS, VERDICTS, HOSTS, *self.event_parts.values())
        return [MANIFEST, SUMMARY, MODEL, *(f"{part}.parquet" for part in tables)]

    def changed(self, *files: str) -> list[str]:
        """A line for each of these files, by default all, that is not as the scan wrote it."""
        if not self.is_hashed:
            return []
        with self._reading(SUMS):
            # The manifest says which files there are, so it is trusted first.
            names = changed_files(self.folder, [MANIFEST]) or changed_files(self.folder, files or self.files)
        return [f"case {self.name} is damaged: its {name} is missing, or has changed since the scan" for name in names]

    @property
    def options(self) -> ReadOptions:
        return msgspec.structs.replace(self.manifest.reading, password=self.password)

    def sources(self) -> list[Source]:
        """The evidence, to be read as it was scanned, after hashing it again."""
        with progress.task("Checking the evidence"):
            return open_sources(unchanged_paths(self.manifest.evidence), self.options)

    @cached_property
    def summary(self) -> Summary:
        with self._reading(SUMMARY):
            return msgspec.json.decode((self.folder / SUMMARY).read_bytes(), type=Summary)

    @cached_property
    def model(self) -> Model:
        from xtriage.model.store import load_model

        with self._reading(MODEL, InputError):
            return load_model(self.folder / MODEL)

    def read(self, part: str, rows: slice | None = None, columns: list[str] | None = None) -> pl.DataFrame:
        """FLOWS, VERDICTS (a row for each row of FLOWS), HOSTS, or one of `event_parts`."""
        with self._reading(part), nullcontext() if self.is_hashed else without_panic_message():
            frame = pl.scan_parquet(self.folder / f"{part}.parquet", glob=False)
            if part == VERDICTS and self.manifest.format == 1:
                frame = format_1.with_later_columns(frame, self.manifest.model)
            frame = frame if rows is None else frame.slice(rows.start, rows.stop - rows.start)
            return (frame if columns is None else frame.select(columns)).collect()

    @property
    def intel(self) -> list[IntelUse]:
        return self.manifest.intel

    def packets(
        self, flows: Collection[int] | pl.Series, sources: Sequence[Source] | None = None
    ) -> Generator[Numbered, None, None]:
        """The packets of these flows, from the evidence."""
        from xtriage.flows.packets import packets_of

        return packets_of(sources or self.sources(), self.packet_table(), flows)

    def packet_table(self) -> FlowTable:
        """As much of the flow table as finds a flow's packets."""
        from xtriage.flows.packets import COLUMNS

        self.require_packets()
        frame = self.read(FLOWS, columns=[name for name in self.columns if name in COLUMNS])
        return FlowTable(frame, self.hosts, "capture", self.manifest.intake)

    def require_packets(self) -> None:
        if self.manifest.input != "capture":
            raise InputError(f"case {self.name} is of a {self.manifest.input} table, which holds no packets")

    def table(self, rows: slice | None = None, *, events: bool = False) -> FlowTable:
        """The flows, or a run of them, with the features that the case's model read."""
        manifest, tables = self.manifest, self.events() if events else {}
        return FlowTable(
            self.read(FLOWS, rows), self.hosts, manifest.input, manifest.intake, tables, home=manifest.reading.home
        )

    @cached_property
    def event_parts(self) -> dict[EventKind, str]:
        """The part that holds each kind of event."""
        if self.manifest.format > 1:
            return {KINDS[name]: name for name in self.manifest.events}
        parts = {KINDS[name]: part for name, (part, _) in format_1.EVENTS.items()}
        return parts if self.manifest.input == "capture" else {}

    def require_events(self) -> None:
        if self.manifest.format == 1:
            raise InputError(
                f"case {self.name} is of format 1, which kept few events; it needs a new scan: {self.scan_command}"
            )

    @property
    def scan_command(self) -> str:
        """Scans the same evidence in the same way."""
        manifest = self.manifest
        words = ["xtriage", "scan", *(evidence.path for evidence in manifest.evidence)]
        words += [word for name, value in manifest.options.items() for word in (f"--{name}", value)]
        words += [word for path in manifest.baseline for word in ("--baseline", path)]
        words += [word for each in self.intel for word in ("--intel", each.path)]
        return shlex.join([*words, *option_words(manifest.reading)])

    def events(self, *kinds: EventKind) -> Events:
        """Those of `kinds` that the case holds; by default all."""
        tables = {kind: self.read(part) for kind, part in self.event_parts.items() if kind in kinds or not kinds}
        if self.manifest.format == 1:
            tables = {kind: format_1.EVENTS[kind.name][1](frame) for kind, frame in tables.items()}
            if DNS in tables:
                tables[DNS] = format_1.paired_dns(tables[DNS], self.events(NAMES)[NAMES], self.hosts)
        return {kind: kind.typed(frame) for kind, frame in tables.items()}

    @cached_property
    def hosts(self) -> pl.Series:
        return self.read(HOSTS).to_series()

    @cached_property
    def inside(self) -> np.ndarray:
        """For each host, whether it is the site's own."""
        hosts = self.read(HOSTS)
        return hosts["inside"].to_numpy() if "inside" in hosts else inside_hosts(self.table())

    def zoned(self, result: Result) -> Result:
        """The result as it is shown: its times are UTC only if the evidence or --timezone said so."""
        return without_zone(result) if self.manifest.intake.zoneless else result

    def row_of(self, flow: int) -> int:
        """A table's bad rows leave gaps in the numbers, so a flow's row is looked up."""
        numbers = self.read(FLOWS, columns=["flow"]).to_series()
        row = numbers.search_sorted(flow) if 0 < flow < 1 << 32 else len(numbers)
        if row == len(numbers) or numbers[row] != flow:
            known = f"its flows are {numbers[0]} to {numbers[-1]}" if len(numbers) else "it has none"
            if len(numbers) and len(numbers) < numbers[-1]:
                left_out = "; ".join(f"{count:,} {why}" for why, count in self.manifest.intake.skipped.items())
                known += f", with gaps (not scored: {left_out})"
            raise InputError(f"case {self.name} has no flow {flow}; {known}")
        return row

    def finding(self, number: int) -> Finding:
        findings = self.summary.findings
        if not 0 < number <= len(findings):
            choices = {0: "it has no findings", 1: "its only finding is 1"}
            known = choices.get(len(findings), f"its findings are 1 to {len(findings)}")
            raise InputError(f"case {self.name} has no finding {number}; {known}")
        return findings[number - 1]

    @cached_property
    def columns(self) -> list[str]:
        return self.read(FLOWS, slice(0, 0)).columns

    def core(self) -> pl.DataFrame:
        """Every flow's core columns and verdict. A column that the input lacks is null."""
        held = self.columns
        flows = self.read(FLOWS, columns=[name for name in CORE_SCHEMA if name in held])
        lacking = [pl.lit(None, dtype).alias(name) for name, dtype in CORE_SCHEMA.items() if name not in held]
        return pl.concat([flows, self.read(VERDICTS)], how="horizontal").with_columns(lacking)

    @contextmanager
    def _reading(self, part: str, *others: type[Exception]) -> Iterator[None]:
        try:
            yield
        except DAMAGE + others as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"case {self.name} is damaged: its {part} cannot be read ({cause})") from error


def findings_of_rows(verdicts: pl.DataFrame) -> pl.Series:
    """Each finding once for each of these rows that is in it."""
    return pl.concat([verdicts["finding"], verdicts["also_in"].drop_nulls().explode()]).drop_nulls()


def is_in_findings(numbers: Collection[int]) -> pl.Expr:
    """True for the rows of VERDICTS that are in any of them, as their gravest finding or as another."""
    others = (pl.col("also_in").list.contains(number) for number in numbers)
    return pl.any_horizontal(pl.col("finding").is_in(list(numbers)), *others).fill_null(False)


def packets_in(flows: pl.DataFrame) -> int:
    return int(flows["src_packets"].sum()) + int(flows["dst_packets"].sum())
