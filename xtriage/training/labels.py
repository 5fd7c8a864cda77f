"""Class names, and labels that come in a file of their own."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import polars as pl

from xtriage.capture.source import Source
from xtriage.errors import InputError
from xtriage.flows.files import read_flow_files
from xtriage.flows.files.dialect import fold
from xtriage.flows.identity import identity_frame
from xtriage.flows.table import NORMAL, FlowTable
from xtriage.progress import notice

KEYS = {"flow": "flow", "columnflow": "flow", "communityid": "community_id"}


def class_key(name: str) -> str:
    """Equal for all spellings of one class."""
    return fold(name) or name


def one_spelling(labels: pl.Series) -> pl.Series:
    """Give each class the spelling that comes first."""
    names, first = labels.unique(maintain_order=True).to_list(), {NORMAL: NORMAL}
    return labels.replace_strict(names, [first.setdefault(class_key(name), name) for name in names])


def renamed(labels: pl.Series, new_names: Mapping[str, str]) -> pl.Series:
    by_key = {class_key(old): new for old, new in new_names.items()}
    names = labels.unique().to_list()
    return one_spelling(labels.replace_strict(names, [by_key.get(class_key(name), name) for name in names]))


def with_labels(table: FlowTable, path: Path) -> FlowTable:
    """Label flows by number or Community ID. If the file lists attacks only, the other flows are normal."""
    listed = read_flow_files([Source(path)], any_table=True).frame.drop("flow")
    listed = listed.rename({name: KEYS[fold(name)] for name in listed.columns if fold(name) in KEYS})
    key = next((name for name in ("flow", "community_id") if name in listed), None)
    if key is None or "label" not in listed:
        raise InputError(f"{path}: needs a column named label, and one named flow or community_id")
    flows = identity_frame(table).select(key)
    listed = listed.select(pl.col(key).cast(flows[key].dtype, strict=False), "label").unique(key, keep="last")
    if unmatched := len(listed.join(flows, on=key, how="anti")):
        if unmatched == len(listed):
            raise InputError(f"{path}: none of its labels matches a flow")
        notice(f"{path}: {unmatched:,} of {len(listed):,} labels match no flow")
    labels = flows.join(listed, on=key, how="left", maintain_order="left")["label"]
    labels = labels if NORMAL in listed["label"] else labels.fill_null(NORMAL)
    return replace(table, frame=table.frame.with_columns(labels))
