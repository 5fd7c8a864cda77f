"""A case as rows: every flow with its verdict and reasons."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from xtriage.cases.case import ROWS_IN_GROUP, VERDICTS, Case
from xtriage.cases.store import open_case
from xtriage.flows.identity import identity_frame
from xtriage.triage.reasons import REASON_LIST, reason_table

ROWS_AT_ONCE = 2 * ROWS_IN_GROUP


def flow_rows(case: str | None = None, *, reasons_as_text: bool = False) -> Iterator[pl.DataFrame]:
    """The case's flows, in batches. Flagged and doubtful flows have reasons; the others have none."""
    stored = open_case(case)
    for start in range(0, stored.manifest.flows, ROWS_AT_ONCE):
        yield _rows(stored, slice(start, start + ROWS_AT_ONCE), reasons_as_text)


def _rows(case: Case, rows: slice, reasons_as_text: bool) -> pl.DataFrame:
    table, verdicts = case.table(rows), case.read(VERDICTS, rows)
    is_attack = verdicts["family"].is_not_null()
    has_reasons = is_attack | verdicts["review"]
    lists, which = pl.Series([[]], dtype=REASON_LIST), np.zeros(len(verdicts), np.int64)
    if has_reasons.any():
        matrix = case.model.matrix(replace(table, frame=table.frame.filter(has_reasons)))
        distinct, chosen = reason_table(case.model, matrix)
        lists, which[has_reasons.to_numpy()] = lists.append(distinct), chosen + 1
    if reasons_as_text:
        lists = lists.list.eval(pl.element().struct["text"]).list.join("; ").replace("", None)
    return identity_frame(table).with_columns(
        verdict=pl.when(is_attack).then(pl.lit("attack")).otherwise(pl.lit("normal")),
        family=verdicts["family"].cast(pl.String),
        score=verdicts["score"].round(6),
        review=verdicts["review"],
        finding=verdicts["finding"],
        reasons=lists.gather(which),
    )
