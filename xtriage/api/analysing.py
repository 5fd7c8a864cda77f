"""The steps of a scan: choose the model, read, score, summarise and store."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from xtriage import __version__, progress
from xtriage.capture.files import path_text
from xtriage.capture.source import Source, open_sources
from xtriage.cases.case import MANIFEST, MODEL, SUMMARY, VERDICTS, Manifest, write_part, write_table
from xtriage.cases.evidence import Evidence, Hashing
from xtriage.errors import InputError
from xtriage.flows.context import can_have_context
from xtriage.flows.evidence import are_captures, read_sources
from xtriage.model.kitsune.ensemble import KITSUNE, Ensemble
from xtriage.model.store import load_card, load_model, model_path, save_model
from xtriage.triage.scoring import score_table
from xtriage.triage.summarise import summarise
from xtriage.triage.summary import Summary

DEFAULT_MODEL = "triage"
TABLE_MODELS = ("cic-xgb", "unsw-xgb")
"""For tables that have no addresses or times."""


def analyse(
    draft: Path,
    sources: Sequence[Source],
    hashing: Hashing,
    wanted: str | Path | None,
    gating: bool,
    baseline: Sequence[Path | str],
) -> tuple[Summary, list[Evidence]]:
    """Fill the folder `draft` with a case."""
    if baseline and wanted != KITSUNE:
        raise InputError(f"--baseline is for Kitsune to learn from; add --model {KITSUNE}")
    path = None if wanted == KITSUNE else model_path(wanted or best_model(sources))
    model = load_model(path) if path else None
    if gating and model and model.card.dataset and wanted is None:
        raise InputError(
            f"{sources[0].name}: only the data-set model {model.card.name} can score this table, and its verdicts do"
            f" not carry over to other networks; to use --fail-on with it, add --model {model.card.name}"
        )
    if model is None or isinstance(model.detector, Ensemble):
        from xtriage.api.anomalies import score_anomalies

        scored = score_anomalies(sources, model or (open_sources(baseline) if baseline else ()))
    else:
        scored = score_table(read_sources(sources, model.card.features), model)
    table = scored.table
    with ThreadPoolExecutor(1) as writer:
        written = writer.submit(write_table, draft, table)
        summary, verdicts = summarise(scored)
        with progress.task("Storing the case"):
            write_part(draft, VERDICTS, verdicts)
            if path:
                shutil.copyfile(path, draft / MODEL)
            else:
                save_model(scored.model, draft / MODEL)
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
            details=list(table.details),
            baseline=[path_text(Path(each).absolute()) for each in baseline],
        )
        (draft / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)))
    return summary, records


def best_model(sources: Sequence[Source]) -> str:
    if are_captures(sources):
        return DEFAULT_MODEL
    from xtriage.flows.files import outline_flow_files

    outline = outline_flow_files(sources)
    if can_have_context(outline.columns):
        return DEFAULT_MODEL
    for name in TABLE_MODELS:
        if set(load_card(name).features).issubset(outline.columns):
            progress.notice(f"This {outline.kind} table has no addresses or times, so it is scored by {name}.")
            return name
    raise InputError(
        f"{sources[0].name}: no bundled model can score this {outline.kind} table: {DEFAULT_MODEL} needs addresses,"
        " ports, protocol, start time, packets and bytes, and the others their data set's columns"
    )
