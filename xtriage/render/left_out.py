"""The triage model's results with whole sources left out, beside those of fixed thresholds."""

from __future__ import annotations

from rich.console import Console

from xtriage.render.text import plain_table, safe
from xtriage.training.triage.results import LeftOutReport, Measures

Rows = list[tuple[str, ...]]


def print_left_out(screen: Console, report: LeftOutReport) -> None:
    screen.print(
        f"{report.sources} sources in {report.folds} folds, each scored by a model that never saw it", style="bold"
    )
    for headings, *rows in left_out_tables(report):
        table = plain_table(headings[0], *(">" + heading for heading in headings[1:]))
        for row in rows:
            table.add_row(*row)
        screen.print(table, "")
    screen.print(safe(f"Missed: {', '.join(report.model.missed) or 'none'}"))


def left_out_tables(report: LeftOutReport) -> list[Rows]:
    """Overall, by family, by condition, and the reliability curve. Each table's first row is its headings."""
    model, baseline = report.model, report.baseline
    overall = [
        (name, text, other) for (name, text), (_, other) in zip(_overall(model), _overall(baseline), strict=True)
    ]
    families = [
        (name, str(own.attacks), str(own.caught), str(own.right_family), str(rules.caught), str(rules.right_family))
        for (name, own), rules in zip(model.families.items(), baseline.families.values(), strict=True)
    ]
    conditions = [
        (
            name,
            _of(own.caught, own.attacks),
            _flagged(own.benign_flows_flagged, own.benign_flows),
            _of(rules.caught, rules.attacks),
            _flagged(rules.benign_flows_flagged, rules.benign_flows),
        )
        for (name, own), rules in zip(model.conditions.items(), baseline.conditions.values(), strict=True)
    ]
    curve = [
        (f"{part.low:g} to {part.high:g}", f"{part.flows:,}", f"{part.mean_score:.3f}", f"{part.attack_share:.3f}")
        for part in report.reliability
    ]
    return [
        [("Measure", "Model", "Fixed thresholds"), *overall],
        [("Family", "Attacks", "Caught", "Right family", "Thresholds: caught", "Right family"), *families],
        [("Condition", "Caught", "Benign flagged", "Thresholds: caught", "Benign flagged"), *conditions],
        [("Score", "Flows", "Mean score", "Share that were attacks"), *curve],
    ]


def _overall(measures: Measures) -> Rows:
    tally = next(iter(measures.conditions.values()))
    hours, flagged = measures.host_hours, tally.benign_flows_flagged
    return [
        ("Attack captures caught", _of(tally.caught, tally.attacks)),
        ("Caught with the right family", _of(tally.right_family, tally.attacks)),
        (
            "Benign flows flagged",
            f"{flagged:,} of {tally.benign_flows:,} ({_flagged(flagged, tally.benign_flows)})",
        ),
        ("Benign captures with no finding", _of(tally.benign_captures_quiet, tally.benign_captures)),
        (
            "False findings a host-hour",
            f"{measures.false_findings} in {hours:,.0f} h ({measures.false_findings / hours:.3f})" if hours else "-",
        ),
        ("Roles right, among those caught", _of(measures.right_roles, tally.caught)),
        ("One finding, among those caught", _of(measures.single_findings, tally.caught)),
        ("Most findings for one attack", str(measures.most_findings)),
    ]


def _of(part: int, whole: int) -> str:
    return f"{part} of {whole} ({100 * part / whole:.1f} %)" if whole else "-"


def _flagged(part: int, whole: int) -> str:
    return f"{100 * part / whole:.3f} %" if whole else "-"
