"""Labelled captures, as a manifest lists them."""

from __future__ import annotations

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from xtriage.errors import InputError
from xtriage.flows.identity import identity_frame
from xtriage.flows.table import NORMAL, FlowTable

MANIFEST_COLUMNS = ("file", "labels", "source")
LAB_PREFIX = "lab-"


@dataclass(frozen=True)
class Entry:
    path: Path
    labels: Path | None
    """A CSV of the attack's flows: community_id, label. None for a benign capture."""
    source: str
    """One network or author. Evaluation never splits one."""
    rest_is_benign: bool
    """Whether the flows that `labels` does not list are benign, or unknown."""

    @property
    def is_lab(self) -> bool:
        """Made by the project, so trained on but never scored."""
        return self.source.startswith(LAB_PREFIX)


def is_manifest(path: Path) -> bool:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return set(MANIFEST_COLUMNS).issubset(file.readline(4096).strip().split(","))
    except OSError:
        return False


def read_manifests(manifests: Sequence[Path]) -> list[Entry]:
    entries = []
    for manifest in manifests:
        if not is_manifest(manifest):
            raise InputError(f"{manifest}: not a manifest of captures, with the columns {', '.join(MANIFEST_COLUMNS)}")
        with manifest.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            for row in csv.DictReader(file, restval=""):
                if row["file"]:
                    labels = manifest.parent / row["labels"] if row["labels"] else None
                    entries.append(
                        Entry(manifest.parent / row["file"], labels, row["source"], row.get("rest") != "unknown")
                    )
    return entries


def labels_of(entry: Entry, table: FlowTable) -> pl.Series:
    """Each flow's family, NORMAL, or null where it is unknown."""
    rest = NORMAL if entry.rest_is_benign else None
    if entry.labels is None:
        return pl.repeat(rest, len(table.frame), dtype=pl.String, eager=True).alias("label")
    try:
        listed = pl.read_csv(entry.labels, columns=["community_id", "label"], infer_schema=False, glob=False)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{entry.labels}: not a CSV with the columns community_id and label") from error
    listed = listed.unique("community_id")
    ids = identity_frame(table)["community_id"]
    return ids.replace_strict(listed["community_id"], listed["label"], default=rest, return_dtype=pl.String).alias(
        "label"
    )
