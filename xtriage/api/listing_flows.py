"""A case as rows: every flow with its verdict and reasons."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from xtriage.cases.allowing import AllowList
from xtriage.cases.case import ROWS_IN_GROUP, VERDICTS, Case
from xtriage.cases.marks import read_marks
from xtriage.cases.store import open_case
from xtriage.flows.identity import identity_frame
from xtriage.flows.table import FlowTable
from xtriage.triage.reasons import REASON_LIST, reason_table

ROWS_AT_ONCE = 2 * ROWS_IN_GROUP


def flow_rows(
    case: str | None = None, *, reasons_as_text: bool = False, allow: AllowList | Path | str | None = None
) -> Iterator[pl.DataFrame]:
    """The case's flows, in batches. Flagged and doubtful flows have reasons; the others have none.

    A case with marks adds the columns mark, mark_family and note. An allow-list adds `allowed`, the rule's reason.
    """
    stored = open_case(case)
    marks, allowance = read_marks(stored), AllowList.read(allow).over(stored) if allow else None
    for start in range(0, stored.manifest.flows, ROWS_AT_ONCE):
        run = slice(start, start + ROWS_AT_ONCE)
        verdicts = stored.read(VERDICTS, run)
        rows = _rows(stored, stored.table(run), allowance.verdicts[run] if allowance else verdicts, reasons_as_text)
        if marks:
            rows = rows.hstack(marks.columns(rows["flow"], verdicts["finding"]))
        yield rows.with_columns(allowance.verdicts["allowed"][run]) if allowance else rows


def _rows(case: Case, table: FlowTable, verdicts: pl.DataFrame, reasons_as_text: bool) -> pl.DataFrame:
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
