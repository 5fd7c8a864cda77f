"""A case as one web page. It holds no script, and its policy forbids loading anything."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from xtriage.flows.features.feature import show_quantity
from xtriage.output import atomic_output
from xtriage.render.evidence import coverage_warnings, evidence_name, scored_share, span_text
from xtriage.render.findings import basis_text, coverage_notes, outcome_text, reason_texts
from xtriage.render.host import event_text
from xtriage.render.marks import allowed_text, mark_text, marked_thing
from xtriage.render.report import charts
from xtriage.render.text import safe
from xtriage.reports.report import DETAILED_FINDINGS, Report
from xtriage.results.scan import SCORED_BASES
from xtriage.wording import counted, listing

HELPERS = (
    allowed_text, counted, coverage_warnings, event_text, evidence_name, listing, mark_text, marked_thing,
    scored_share, show_quantity, span_text, basis_text, coverage_notes, outcome_text, reason_texts,
)  # fmt: skip


def write_report(report: Report, path: Path | str, force: bool = False) -> None:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        autoescape=True,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.globals |= {helper.__name__: helper for helper in HELPERS} | {"charts": charts}
    pages.globals |= {"DETAILED_FINDINGS": DETAILED_FINDINGS, "SCORED_BASES": SCORED_BASES}
    pages.filters["number"] = "{:,}".format
    page = pages.get_template("page.html").render(report=report, scan=report.scan)
    with atomic_output(Path(path), force=force) as draft:
        draft.write_text(page, encoding="utf-8")


def _as_text(value: Any) -> Any:
    """Escaping leaves the characters that reorder or hide text, so they are spelled out first."""
    return value if isinstance(value, Markup) else "" if value is None else safe(value)
