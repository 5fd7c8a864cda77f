"""A scan on the terminal: the incidents first, then a typical flow of each finding, the leads, and what is unjudged."""

from __future__ import annotations

import shlex
from pathlib import Path

from rich.console import Console
from rich.text import Text

from xtriage.flows.features.catalogue import feature_named
from xtriage.render.evidence import coverage_warnings, evidence_name, scored_share, span_text
from xtriage.render.findings import coverage_notes, print_incidents
from xtriage.render.lines import print_packed, print_wrapped, wrapped
from xtriage.render.marks import MARK_STYLE, allowed_text, print_marks
from xtriage.render.text import bar, console, print_next, safe
from xtriage.results.scan import Narrowing, Reason, ScanResult, TopFlow
from xtriage.wording import counted

NOT_CLEAN = "This does not mean that the evidence is clean: quiet or encrypted attacks can look normal."
LEADS_BESIDE_FINDINGS = 3
CONTRIBUTIONS = "Top contributions"


def print_scan(result: ScanResult) -> None:
    screen = console()
    _print_header(screen, result)
    screen.print()
    shown = print_incidents(screen, result) if result.findings else _print_nothing(screen, result)
    if result.allowed:
        print_wrapped(screen, allowed_text(result.allowed), "yellow")
        screen.print()
    leads = result.leads[:LEADS_BESIDE_FINDINGS] if result.findings else result.leads
    examples = {finding.example_flow for finding in result.findings if finding.id in shown}
    _print_flows(screen, [each for each in result.top_flows if result.narrowed or each.flow in examples])
    _print_rows(screen, "Leads", [(each.flow, f"{each.conversation}  {'; '.join(each.why[:3])}") for each in leads])
    _print_rows(screen, "Not judged", _fact_rows(result))
    if other_marks := [mark for mark in result.marks if mark.finding not in shown]:
        print_marks(screen, other_marks)
        screen.print()
    _print_footer(screen, result)


def _print_header(screen: Console, result: ScanResult) -> None:
    coverage, totals = result.coverage, result.totals
    share = "" if result.narrowed else f" ({scored_share(coverage)} % scored)"
    if result.input == "capture":
        share = " (all read)" if share and coverage.complete else share
        parts = [counted(totals.packets or 0, "packet") + share, counted(totals.flows, "flow")]
    else:
        records = totals.flows if result.narrowed else coverage.records or totals.flows
        parts = [counted(records, f"{result.input} row") + share, counted(totals.flows, "flow")]
        parts = parts[: 1 + (records != totals.flows)]
    if coverage.first and coverage.last:
        parts.append(span_text(coverage.first, coverage.last))
    used = [
        each for each in result.evidence if not any(f"{Path(each.path).name}: " in line for line in coverage.left_out)
    ]
    print_packed(screen, [evidence_name(used or result.evidence), *parts], style="bold")
    if totals.skipped:
        print_wrapped(screen, "In no flow: " + "; ".join(f"{why} ({n:,})" for why, n in totals.skipped.items()), "dim")
    for note in coverage_notes(coverage):
        print_wrapped(screen, note, "dim")
    warnings = coverage_warnings(result)
    for warning in warnings + ([_narrowing(result, result.narrowed)] if result.narrowed else []):
        print_wrapped(screen, warning, "yellow")


def _narrowing(result: ScanResult, narrowed: Narrowing) -> str:
    conditions = {
        "host": " or ".join(narrowed.hosts),
        "port": " or ".join(map(str, narrowed.ports)),
        "since": narrowed.since and f"{narrowed.since:%Y-%m-%d %H:%M:%S}",
        "until": narrowed.until and f"{narrowed.until:%Y-%m-%d %H:%M:%S}",
        "family": " or ".join(narrowed.families),
        "score at least": narrowed.min_score is not None and f"{narrowed.min_score:g}",
    }
    flows = f"{result.totals.flows:,} of {counted(narrowed.of_flows, 'flow')}"
    findings = f"{len(result.findings):,} of {counted(narrowed.of_findings, 'finding')}"
    return f"Narrowed to {flows}, in {findings}: " + ", ".join(f"{k} {text}" for k, text in conditions.items() if text)


def _print_nothing(screen: Console, result: ScanResult) -> set[int]:
    if result.narrowed:
        screen.print("None of these flows is in a finding.")
    else:
        other = " else" if result.allowed and result.allowed.findings else ""
        print_wrapped(screen, f"Nothing{other} found in these families: {', '.join(result.sought)}.")
        print_wrapped(screen, NOT_CLEAN + (" Start with the leads." if result.leads else ""), "bold")
    screen.print()
    return set()


def _print_flows(screen: Console, flows: list[TopFlow]) -> None:
    """The contributions stand beside each flow where they fit, and else below it."""
    if not flows:
        return
    rows = [("Flow", "Conversation", "Verdict", "Score")]
    rows += [
        (str(each.flow), safe(each.conversation), safe(each.family or each.verdict), f"{each.score:.2f}")
        for each in flows
    ]
    number, _, verdict, score = (max(map(len, column)) for column in zip(*rows, strict=True))
    # A conversation that is too long goes on above its verdict, so that the columns stay in line.
    talks = [wrapped(row[1], max(screen.width - number - verdict - score - 6, 1)) for row in rows]
    talk = max(len(lines[-1]) for lines in talks)
    heading, *leads = (
        f"{a:>{number}}  " + f"\n{'':{number + 2}}".join([*b[:-1], f"{b[-1]:{talk}}  {c:{verdict}}  {d:>{score}}"])
        for (a, _, c, d), b in zip(rows, talks, strict=True)
    )
    pushes = [_contributions(flow.reasons) for flow in flows]
    widest = max((push.cell_len for own in pushes for push in own), default=0)
    is_beside = len(heading) + 2 + max(widest, len(CONTRIBUTIONS)) <= screen.width
    margin = " " * (len(heading) + 2 if is_beside else number + 4)
    screen.print(heading + ("  " if is_beside else "\n" + margin) + CONTRIBUTIONS, style="bold", soft_wrap=True)
    for flow, lead, own in zip(flows, leads, pushes, strict=True):
        *above, lead = lead.split("\n")
        if len(lead) > screen.width:
            *spilled, lead = wrapped(lead, screen.width, margin)
            above += spilled
        lines = [Text(lead)]
        for push in own + ([Text(f"marked {flow.mark.verdict}", MARK_STYLE)] if flow.mark else []):
            if (is_beside or len(lines) > 1) and lines[-1].cell_len + 2 + push.cell_len <= screen.width:
                lines[-1].append("  ").append(push)
            else:
                lines.append(Text(margin).append(push))
        screen.print(Text("\n").join([*map(Text, above), *lines]), soft_wrap=True)
    screen.print()


def _contributions(reasons: list[Reason]) -> list[Text]:
    largest, texts = max((abs(reason.contribution) for reason in reasons), default=0), []
    for reason in reasons[:2]:
        feature = feature_named(reason.feature)
        size = f"{reason.contribution:+.1f}" if largest >= 1 else f"{reason.contribution:+.2f}"
        words = safe(f"{feature.title} {feature.show(reason.value)} ")
        texts.append(Text.assemble(words, bar(reason.contribution, largest, 4), f" {size}"))
    return texts


def _fact_rows(result: ScanResult) -> list[tuple[int, str]]:
    """A line for each flow that is no lead."""
    texts: dict[int, str] = {}
    for fact in result.facts:
        start = f"{texts[fact.flow]}; " if fact.flow in texts else f"{fact.conversation}  "
        texts[fact.flow] = f"{start}{fact.kind}, {fact.detail}"
    return [row for row in texts.items() if all(lead.flow != row[0] for lead in result.leads)]


def _print_rows(screen: Console, heading: str, rows: list[tuple[int, str]]) -> None:
    if rows:
        screen.print(heading, style="bold")
        width = max(4, *(len(str(flow)) for flow, _ in rows))
        for flow, text in rows:
            print_wrapped(screen, text, lead=f"{flow:>{width}}  ")
        screen.print()


def _print_footer(screen: Console, result: ScanResult) -> None:
    totals = result.totals
    rest = f"{totals.flows - totals.attack:,} normal"
    if totals.review:
        rest += f", of which {totals.review:,} {'is' if totals.review == 1 else 'are'} worth a look"
    print_packed(screen, [f"{totals.attack:,} attack", rest, f"model {result.model}"])
    screen.print(f"Stored as case {result.case}", style="dim", soft_wrap=True)
    steps = [f"explain --finding {finding.id}" for finding in result.findings[:1]]
    flows = [each.flow for each in result.leads] or [each.flow for each in result.top_flows if result.narrowed]
    steps = steps or [f"explain --flow {flow}" for flow in flows[:1]]
    steps += [f"host {shlex.quote(host)}" for incident in result.incidents[:1] for host in incident.hosts[:1]]
    steps += ["review"] * bool(totals.review or not result.findings)
    print_next(*(f"xtriage {step} --case {result.case}" for step in steps))
