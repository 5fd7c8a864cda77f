"""The steps of a scan: choose the model, read, score, summarise and store."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from xtriage import __version__, progress
from xtriage.capture.files import path_text
from xtriage.capture.source import Source
from xtriage.cases.case import MANIFEST, MODEL, SUMMARY, VERDICTS
from xtriage.cases.evidence import Hashing
from xtriage.cases.file_hashes import CarriedFiles
from xtriage.cases.manifest import Manifest
from xtriage.cases.sums import write_sums
from xtriage.cases.writing import write_part, write_table
from xtriage.detectors.choosing import best_model, detectors_of_scan
from xtriage.detectors.detector import run_detectors
from xtriage.errors import InputError
from xtriage.incidents.summary import summarise
from xtriage.memory import release_freed
from xtriage.model.store import load_card, model_path, save_model
from xtriage.registry import ANOMALY_DETECTORS

if TYPE_CHECKING:
    from xtriage.detectors.intel.lists import Intel


class Request(NamedTuple):
    """What a scan is asked to do."""

    model: str | Path | None
    gating: bool
    baseline: Sequence[Path | str]
    intel: Intel | None
    folder: Path
    """Where the user ran it."""


def analyse(draft: Path, sources: Sequence[Source], hashing: Hashing, request: Request) -> None:
    """Fill the folder `draft` with a case."""
    _write_case(draft, sources, hashing, request)
    write_sums(draft)  # once the tables have left memory


def _write_case(draft: Path, sources: Sequence[Source], hashing: Hashing, request: Request) -> None:
    wanted, gating, baseline, intel, scanned_from = request
    name = wanted or best_model(sources)
    if gating and wanted is None and load_card(name).dataset:
        raise InputError(
            f"{sources[0].name}: only the data-set model {name} can score this table, and its verdicts do"
            f" not carry over to other networks; to use --fail-on with it, add --model {name}"
        )
    detectors = detectors_of_scan(wanted, name, baseline, sources)
    files = CarriedFiles(lambda: sources)
    if intel:
        from xtriage.detectors.intel.matching import IntelDetector

        detectors.append(IntelDetector(intel, files.hashes))
    try:
        scored, detections = run_detectors(detectors, sources)
    except InputError:
        hashing.check_unchanged()  # that is then the cause to name
        raise
    table = scored.table
    release_freed()
    with ThreadPoolExecutor(1) as writer:
        written = writer.submit(write_table, draft, table)
        summary, verdicts = summarise(scored, detections)
        release_freed()
        files.add_hashes(summary.findings, table)
        with progress.task("Storing the case"):
            write_part(draft, VERDICTS, verdicts)
            if name in ANOMALY_DETECTORS:
                save_model(scored.model, draft / MODEL)
            else:
                shutil.copyfile(model_path(name), draft / MODEL)
            (draft / SUMMARY).write_bytes(msgspec.json.encode(summary))
            written.result()
        with progress.task("Hashing the evidence"):
            records = hashing.result()
        manifest = Manifest(
            version=__version__,
            created=datetime.now(UTC),
            evidence=records,
            options={"model": path_text(wanted)} if wanted else {},
            model=scored.model.card.name,
            input=table.kind,
            flows=len(table.frame),
            intake=table.intake,
            events=[kind.name for kind in table.events],
            baseline=[path_text(Path(each).absolute()) for each in baseline],
            reading=msgspec.structs.replace(sources[0].options, password=None),
            folder=path_text(scanned_from),
            intel=intel.uses if intel else [],
        )
        (draft / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)))
