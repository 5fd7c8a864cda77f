"""An explanation on the terminal: the verdict and a sentence for a ticket, then SHAP, LIME and a counterfactual."""

from __future__ import annotations

import math
from datetime import datetime

from rich.console import Console
from rich.table import Table
from rich.text import Text

from xtriage.explain.counterfactual import MOST_CHANGES
from xtriage.explain.local import ShapPart
from xtriage.explain.local_fits import Agreement, LemnaPart, LimePart, Weight
from xtriage.explain.wording import ANY_VALUE, condition, span_text
from xtriage.flows.features.feature import percent, show_quantity
from xtriage.flows.packet_line import PacketLine
from xtriage.render.evidence import evidence_name
from xtriage.render.marks import MARK_STYLE, mark_text
from xtriage.render.matched import print_matches
from xtriage.render.text import heading, plain_table, prose_console, safe
from xtriage.render.weights import DIRECTIONS, diverging_bar, signed
from xtriage.reports.explanation import Explanation, Opinion
from xtriage.reports.matched import FlowlessExplanation
from xtriage.results.scan import Finding


def print_explanation(result: Explanation | FlowlessExplanation, top: int) -> None:
    screen = prose_console()
    if isinstance(result, FlowlessExplanation) or result.is_match:
        _print_match(screen, result)
    else:
        _print_scored(screen, result, top)
    if isinstance(result, Explanation) and result.packets is not None:
        listed, total = len(result.packets), result.identity["packets"]
        count = f"the first {listed:,} of {total:,} (see --max-packets)" if listed < total else f"all {total:,}"
        screen.print(heading("Packets", f"{count}; → is from the initiator; the evidence is unchanged"))
        screen.print(_packets(result.packets))
    screen.print("\n" + safe(f"{evidence_name(result.evidence)}, case {result.case}"), style="dim")


def _print_match(screen: Console, result: Explanation | FlowlessExplanation) -> None:
    assert result.finding
    if isinstance(result, Explanation) and not result.whole_finding:
        _print_flow(screen, result)
    else:
        _print_finding_heading(screen, result.finding, f"basis {result.basis}")
    screen.print("\n" + safe(result.summary))
    print_matches(screen, result.finding.basis, result.reasons, result.events)


def _print_scored(screen: Console, result: Explanation, top: int) -> None:
    labels = {each.feature: each.label for each in result.shap.contributions}
    if result.whole_finding:
        _print_finding(screen, result, top)
    else:
        _print_flow(screen, result)
        _print_summary(screen, result)
        _print_shap(screen, result.shap, "", top)
    if result.lime and result.agreement:
        _print_lime(screen, result, result.lime, labels, top)
        screen.print(
            _agreement(result.agreement, result.lime, labels), style="" if result.agreement.agree else "yellow"
        )
        if result.lemna:
            _print_lemna(screen, result, result.lemna, top)
        if result.path:
            steps = (condition(labels[step.feature], step.interval) for step in result.path)
            screen.print(heading("Decision path", f"{' → '.join(steps)} → {result.verdict}"))
        if result.lime.compared_with != "baseline":
            screen.print(_counterfactual(result))
    else:
        screen.print(
            "\nThis model holds no summary of training data, which LIME, ranks and a counterfactual need.", style="dim"
        )
    print_matches(screen, "model", (), result.events)


def _print_flow(screen: Console, result: Explanation, title: str = "Flow") -> None:
    flow = result.identity
    between = safe(result.conversation) if flow["src_ip"] else ""
    screen.print(Text.assemble((f"{title} {result.flow}", "bold"), "   " * bool(between), between))
    facts = [
        f"{flow['start'][:10]} {flow['start'][11:23].rstrip('Z')}{' UTC' * flow['start'].endswith('Z')}"
        if flow["start"]
        else "",
        "" if flow["duration"] is None else show_quantity(flow["duration"], "s"),
        f"protocol {flow['protocol']}" if str(flow["protocol"]).isdigit() else flow["protocol"],
        "" if flow["packets"] is None else f"{flow['packets']:,} packet{'s' * (flow['packets'] != 1)}",
        "" if flow["bytes"] is None else show_quantity(flow["bytes"], "bytes"),
        *(part for part in (flow["dst_ip"], flow["name"]) if part and part not in result.conversation),
        f"labelled {result.label}" if result.label else "",
    ]
    if any(facts):
        screen.print(safe("   ".join(filter(None, facts))))
    own = Opinion(result.model, result.verdict, result.family, result.score)
    if not result.is_match:
        screen.print(_opinion(own) + f" (attack above {result.threshold:.3g})")
    if first := result.first_opinion:
        relation = "agrees" if first.verdict == result.verdict else "disagrees"
        screen.print(_opinion(first) + f", which scanned the case, {relation}")
    if result.finding and not result.whole_finding:
        screen.print(safe(f"In finding {result.finding.id}: {result.finding.summary}"))
    if result.mark and not (result.whole_finding and result.mark.finding):
        screen.print(safe(mark_text(result.mark)), style=MARK_STYLE)


def _print_finding(screen: Console, result: Explanation, top: int) -> None:
    finding, whole = result.finding, result.whole_finding
    assert finding and whole
    _print_finding_heading(
        screen, finding, f"score {span_text(*(f'{score:.2f}' for score in whole.scores))} by {result.model}"
    )
    _print_summary(screen, result)
    _print_shap(screen, whole.shap, f"; mean of {whole.sampled:,} flows" * (whole.sampled > 1), top)
    screen.print()
    _print_flow(screen, result, "Its most typical flow,")


def _print_finding_heading(screen: Console, finding: Finding, judged: str) -> None:
    screen.print(Text.assemble((f"Finding {finding.id}", "bold"), "   ", safe(finding.summary)))
    facts = [finding.severity, f"ATT&CK {finding.technique}" if finding.technique else ""]
    if finding.first and finding.last:
        facts.append(f"{finding.first:%Y-%m-%d %H:%M:%S %Z}".rstrip())
        facts.append(show_quantity((finding.last - finding.first).total_seconds(), "s"))
    facts.append(judged)
    screen.print(safe("   ".join(filter(None, facts))))
    if finding.mark:
        screen.print(safe(mark_text(finding.mark)), style=MARK_STYLE)
    if finding.filter:
        screen.print(safe(f"Wireshark: {finding.filter}"), soft_wrap=True)


def _print_summary(screen: Console, result: Explanation) -> None:
    if result.false_alarm_rate is not None:
        share = f"{result.false_alarm_rate * 100:.1f} %"
        warning = f"{result.model} is a data-set model: it flags {share} of benign flows in real captures."
        screen.print(safe(warning), style="yellow")
    screen.print()
    screen.print(safe(result.summary))


def _opinion(opinion: Opinion) -> Text:
    family = f": {opinion.family}" if opinion.family not in (None, "attack") else ""
    style = "bold red" if opinion.verdict == "attack" else "bold green"
    verdict = safe(opinion.verdict + family)
    return Text.assemble((verdict, style), f"   score {opinion.score:.2f}   by {safe(opinion.model)}")


def _print_shap(screen: Console, shap: ShapPart, subject: str, top: int) -> None:
    by_name = {each.feature: each for each in shap.contributions}
    causes, rest = shap.causes[:top], shap.causes[top:]
    remainder = sum(cause.contribution for cause in rest)
    largest = max([abs(remainder), *(abs(cause.contribution) for cause in causes)])
    unit = shap.unit + (f" (sub-model: {shap.expert})" if shap.expert else "") + ", sampled" * (not shap.exact)
    screen.print(heading("SHAP", f"{unit}, from base {shap.base:.2f} to {shap.output:.2f}{subject}"))
    has_usual, has_rank = shap.contributions[0].usual is not None, shap.contributions[0].rank is not None
    known = [*["Usual in benign"] * has_usual, *[">Rank"] * has_rank]
    table = plain_table("Feature (+ related)", "Value", *known, DIRECTIONS, ">")
    for cause in causes:
        lead = by_name[cause.features[0]]
        related = f" (+{len(cause.features) - 1})" if len(cause.features) > 1 else ""
        cells = map(safe, [lead.label + related, lead.shown, *[lead.usual] * has_usual, *[lead.rank] * has_rank])
        table.add_row(*cells, diverging_bar(cause.contribution, largest), signed(cause.contribution, largest))
    if rest:
        others = f"{sum(len(cause.features) for cause in rest)} more"
        table.add_row(others, *[""] * (1 + len(known)), diverging_bar(remainder, largest), signed(remainder, largest))
    table.columns[-2].no_wrap = True
    screen.print(table)


def _print_lime(screen: Console, result: Explanation, lime: LimePart, labels: dict[str, str], top: int) -> None:
    ranks = {each.feature: each.rank for each in result.shap.contributions}
    title = heading("LIME" + " (classic)" * (lime.method == "classic"), f"weights on the {lime.unit}; ")
    title.append(f"a {lime.fit} fit", "yellow" if lime.fit == "poor" else "")
    title.append(f" (fidelity {_floored(lime.fidelity)}; it predicts {lime.prediction:z.2f})")
    screen.print(title)
    leading = lime.by_effect()[:top]
    has_rank = result.shap.contributions[0].rank is not None
    table = plain_table("Feature", "Interval", *[">Rank"] * has_rank, ">Weight", DIRECTIONS, ">Effect")
    for each in leading:
        largest = abs(leading[0].effect)
        cells = (labels[each.feature], each.interval, *[ranks[each.feature]] * has_rank, signed(each.weight, largest))
        table.add_row(*map(safe, cells), diverging_bar(each.effect, largest), signed(each.effect, largest))
    table.columns[-2].no_wrap = True
    if leading or not lime.of_scope():
        screen.print(table if leading else "No change of a few features moves the score.")
    if scope := [
        f"{_kind(labels[each.feature], each)} ({signed(each.effect, abs(each.effect))})" for each in lime.of_scope()
    ]:
        screen.print(safe(f"The kind of flow counts too: {'; '.join(scope[:top])}."))
    near = f"Neighbours differ from this flow in about {lime.replaced:g} features. " if lime.replaced else ""
    effect = f"An effect is the weight, times the share of {lime.compared_with} flows outside the interval."
    screen.print(near + effect, style="dim")


def _kind(label: str, weight: Weight) -> str:
    return f'"{label}" has a value' if weight.interval == ANY_VALUE else condition(label, weight.interval)


def _print_lemna(screen: Console, result: Explanation, lemna: LemnaPart, top: int) -> None:
    by_name = {each.feature: each for each in result.shap.contributions}
    fit = f"fidelity {_floored(lemna.fidelity)}; its component holds {percent(lemna.share)} of samples"
    screen.print(heading("LEMNA", f"weights on the {lemna.unit}; {fit}"))
    table = plain_table("Feature", "Value", "In place of", DIRECTIONS, ">Weight")
    largest = abs(lemna.weights[0].weight)
    for each in lemna.weights[:top]:
        if each.weight:
            cells = map(safe, (by_name[each.feature].label, by_name[each.feature].shown, each.typical))
            table.add_row(*cells, diverging_bar(each.weight, largest), signed(each.weight, largest))
    table.columns[-2].no_wrap = True
    screen.print(table)


def _floored(fidelity: float) -> str:
    return f"{math.floor(fidelity * 100) / 100:.2f}"


def _agreement(agreement: Agreement, lime: LimePart, labels: dict[str, str]) -> str:
    text = f"LIME and SHAP {'agree' if agreement.agree else 'disagree'}: "
    if agreement.compared == 1:
        text += f"their top feature is {'the same' if agreement.shared else 'not the same'}"
    else:
        text += f"they share {len(agreement.shared)} of their top {agreement.compared} features"
    if agreement.opposed:
        text += f", and differ in sign on {', '.join(labels[name] for name in agreement.opposed)}"
    is_local = lime.method == "local" and lime.fit != "poor"
    return safe(f"{text}." + " LIME is the more local." * (is_local and not agreement.agree))


def _counterfactual(result: Explanation) -> Text:
    title = f"To make it {'normal' if result.verdict == 'attack' else 'an attack'}"
    if not (nearest := result.counterfactual):
        return heading(title, f"no change of up to {MOST_CHANGES} features was found")
    changes = "; ".join(change.text for change in nearest.changes)
    decimals = 4 if abs(nearest.score - result.threshold) < 0.01 else 2
    return heading(title, f"change {changes}. It then scores {nearest.score:.{decimals}f}.")


def _packets(packets: list[PacketLine]) -> Table:
    table = plain_table(">Frame", ">Seconds", "", ">Bytes", ">Data", "Flags", "Content")
    times = [datetime.fromisoformat(packet.time) for packet in packets]
    for packet, time in zip(packets, times, strict=True):
        table.add_row(
            str(packet.frame),
            f"{(time - times[0]).total_seconds():.6f}",
            "→" if packet.outbound else "←",
            str(packet.bytes),
            str(packet.payload),
            packet.flags,
            safe(packet.content),
        )
    return table
