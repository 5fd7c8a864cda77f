"""A case's flows as any model reads them, also one that the case was not scanned with."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from xtriage.cases.case import Case
from xtriage.detectors.scoring import score_table
from xtriage.detectors.second_pass import needs_second_pass
from xtriage.errors import InputError
from xtriage.flows.features.catalogue import feature_frame, missing_features
from xtriage.flows.table import FlowTable
from xtriage.model.model import Model


def matrix_at(case: Case, model: Model, rows: np.ndarray) -> np.ndarray:
    """The model's matrix for these rows of the case, which are in order."""
    table = case.table(slice(int(rows[0]), int(rows[-1]) + 1))
    table = replace(table, frame=table.frame[rows - rows[0]])
    # What the case's own model asked for and the case lacks, the evidence cannot give.
    if set(model.card.features).issubset([*table.frame.columns, *case.model.card.features]):
        return model.matrix(table)
    # Some features count a flow's neighbours, so they are computed on all flows.
    whole, names = whole_table(case, model), model.card.features
    features = feature_frame(whole, names, model.card.optional_features).drop(missing_features(whole, names))
    places = whole.frame["flow"].search_sorted(table.frame["flow"])
    return model.matrix(replace(whole, frame=features[places].with_columns(table.frame["flow"])))


def whole_table(case: Case, model: Model) -> FlowTable:
    """All the flows, with what the model needs. If the case lacks some of that, the evidence is read again."""
    if not case.manifest.flows:
        raise InputError(f"case {case.name} has no flows for a model to read")
    if set(missing_features(case.table(slice(0, 1)), model.card.features)).issubset(case.model.card.features):
        return with_second_pass(case.table(), model)
    from xtriage.flows.evidence import read_sources

    try:
        sources = case.sources()
    except InputError as error:
        raise InputError(f"{model.card.name} needs features that case {case.name} does not hold, and {error}") from None
    return with_second_pass(read_sources(sources, model.card.features), model)


def with_second_pass(table: FlowTable, model: Model) -> FlowTable:
    """Some features come from a first pass of the model itself."""
    return score_table(table, model).table if needs_second_pass(table, model) else table
