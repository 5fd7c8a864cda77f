"""Labelled captures, as a manifest lists them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import polars as pl

from xtriage.capture.source import Source
from xtriage.errors import InputError
from xtriage.flows.files.labels import canonical_labels
from xtriage.flows.files.layout import find_layout
from xtriage.flows.files.tables import places_of, read_table
from xtriage.flows.identity import identity_frame
from xtriage.flows.table import NORMAL, FlowTable
from xtriage.progress import notice

MANIFEST_COLUMNS = ("file", "source")
OPTIONAL_COLUMNS = ("labels", "kind", "split", "family", "campaign", "rest", "attacker", "affected")
MANY_CAMPAIGNS = 30
"""A source with this many is one collector's recordings of many networks, and is split by campaign."""
LAB_PREFIX = "lab-"


class KnownAttack(NamedTuple):
    """What a manifest says of one family in a capture."""

    family: str
    attacker: str | None
    affected: str | None


@dataclass(frozen=True)
class Entry:
    path: Path
    labels: Path | None
    """A CSV of the attack's flows: community_id, label. None for a benign capture, or an attack by ARP alone."""
    source: str
    """One network or author."""
    rest_is_benign: bool
    """Whether the flows that `labels` does not list are benign, or unknown."""
    attacks: tuple[KnownAttack, ...] = ()
    campaign: str = ""
    """Set only in a source that is split by campaign."""
    is_capture: bool = True
    """A manifest with the column `kind` lists logs."""

    @property
    def group(self) -> str:
        """What is left out together."""
        return f"{self.source}/{self.campaign}" if self.campaign else self.source

    @property
    def is_benign(self) -> bool:
        return self.rest_is_benign and not (self.labels or self.attacks)

    @property
    def is_lab(self) -> bool:
        """Made by the project, so trained on but never scored."""
        return self.source.startswith(LAB_PREFIX)


def is_manifest(path: Path) -> bool:
    try:
        found = places_of(find_layout(Source(path)).headings, dict.fromkeys((*MANIFEST_COLUMNS, "labels", "kind"), ()))
        return set(found) > set(MANIFEST_COLUMNS)
    except InputError:
        return False


def read_manifests(manifests: Sequence[Path], sealed: bool = False) -> list[Entry]:
    """An entry for each file. Rows whose `split` is test are sealed: they are given only if asked for, and alone."""
    entries = []
    for manifest in manifests:
        if not is_manifest(manifest):
            raise InputError(f"{manifest}: not a manifest of captures, with the columns file, labels and source")
        rows = read_table(manifest, dict.fromkeys((*MANIFEST_COLUMNS, *OPTIONAL_COLUMNS), ()))
        rows = rows.with_columns(pl.lit(None, pl.String).alias(name) for name in OPTIONAL_COLUMNS if name not in rows)
        rows = rows.with_columns(pl.col("split", "rest", "family").str.to_lowercase())
        rows = rows.drop_nulls("file").filter(pl.col("split").eq_missing("test") == sealed)
        if strange := set(rows["rest"]) - {"benign", "unknown", None}:
            raise InputError(f"{manifest}: rest must be benign or unknown, and not {min(strange)[:40]!r}")
        campaigns = _campaigns(rows)
        for own in rows.partition_by("file"):
            row = own.with_columns(pl.col("labels").backward_fill()).row(0, named=True)
            if own["labels"].drop_nulls().n_unique() > 1:
                raise InputError(f"{manifest}: {row['file']} has several files of labels; join them into one")
            attacks = own.filter(pl.col("family") != "benign").unique("family", keep="first", maintain_order=True)
            entries.append(
                Entry(
                    manifest.parent / row["file"],
                    manifest.parent / row["labels"] if row["labels"] else None,
                    row["source"] or "",
                    row["rest"] != "unknown" and bool(row["labels"] or attacks.is_empty()),
                    tuple(KnownAttack(*each) for each in attacks.select(KnownAttack._fields).rows()),
                    campaigns.get(row["file"], ""),
                    row["kind"] is None,
                )
            )
    return entries


def _campaigns(rows: pl.DataFrame) -> dict[str, str]:
    """By file. Campaigns that share a file, such as an exploit kit and its payload, are one."""
    rows = rows.drop_nulls("campaign").filter(pl.col("campaign").n_unique().over("source") >= MANY_CAMPAIGNS)
    rows = rows.with_columns(joined="campaign")
    while True:
        wider = rows.with_columns(pl.col("joined").min().over("file"))
        wider = wider.with_columns(pl.col("joined").min().over("campaign"))
        if wider.equals(rows):
            return dict(rows.select("file", "joined").rows())
        rows = wider


def labels_of(entry: Entry, table: FlowTable) -> pl.Series:
    """Each flow's family, NORMAL, or null where it is unknown."""
    rest = NORMAL if entry.rest_is_benign else None
    if entry.labels is None:
        return pl.repeat(rest, len(table.frame), dtype=pl.String, eager=True).alias("label")
    columns = ("community_id", "label")
    listed = read_table(entry.labels, dict.fromkeys(columns, ()), columns).unique("community_id")
    ids = identity_frame(table)["community_id"]
    if len(listed) and not ids.is_in(listed["community_id"].implode()).any():
        notice(f"{entry.labels}: none of its {len(listed):,} labels matches a flow of {entry.path}")
    labels = canonical_labels(listed["label"], str(entry.labels))
    return ids.replace_strict(listed["community_id"], labels, default=rest, return_dtype=pl.String).alias("label")
