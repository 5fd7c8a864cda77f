"""A model's global view on the terminal: importances, what speaks for each verdict, value maps, and rules."""

from __future__ import annotations

import msgspec
import polars as pl
from rich.console import Console
from rich.table import Table

from xtriage.explain.rules import SmallTree
from xtriage.explain.value_maps import FEW_FLOWS
from xtriage.render.data import write_rows
from xtriage.render.evidence import evidence_name
from xtriage.render.text import PROSE_WIDTH, bar, heading, plain_table, prose_console, safe
from xtriage.render.weights import DIRECTIONS, diverging_bar, signed
from xtriage.reports.global_view import COMPARED, GlobalView

PROFILED = 4
LEAST_WEIGHT = 0.0005


def print_global(view: GlobalView, only_maps: bool = False) -> None:
    screen = prose_console()
    screen.print(heading(view.model, view.description)[1:])
    screen.print(safe(source_of(view) + "."))
    _print_importances(screen, view, list(view.value_maps) if only_maps else None)
    if not only_maps:
        screen.print(heading("What speaks for each verdict", "mean LIME effect toward it, over the flows that got it"))
        screen.print(_profiles(view))
    sampled = view.sampled["value_maps"]
    screen.print(
        heading(
            "Value maps", f"of {sampled:,} flows; mean SHAP value, and {view.lime} LIME weight on the {view.lime_unit}"
        )
    )
    screen.print(_value_maps(view))
    rows = [row for rows in view.value_maps.values() for row in rows]
    if any(row.few for row in rows):
        screen.print(f"few: under {FEW_FLOWS} flows, too few to rely on.", style="dim")
    if any(row.disputed for row in rows):
        screen.print("mixed: LIME's mean points against both SHAP and the verdicts, so it is set aside.", style="dim")
    if not only_maps:
        _print_rules(screen, view.tree)


def write_value_maps(view: GlobalView, form: str) -> None:
    rows = [{"feature": name, **msgspec.structs.asdict(row)} for name, rows in view.value_maps.items() for row in rows]
    write_rows([pl.DataFrame(rows, infer_schema_length=None)], form)


def source_of(view: GlobalView) -> str:
    if view.source == "summaries":
        return f"From the model's binned summaries of {view.flows:,} training flows"
    case = f" (case {view.case})" if view.case else ""
    return f"From the {view.flows:,} flows of {evidence_name(view.evidence)}{case}"


def _print_importances(screen: Console, view: GlobalView, only: list[str] | None) -> None:
    measure = "accuracy" if view.accuracy_against == "labels" else "agreement with its own verdicts"
    screen.print(heading("Importance", f"by the fall in {measure} when a feature is shuffled (ELI5)"))
    others = [ranking for ranking in (view.gain, view.shap) if ranking]
    places = [{each.feature: (rank, each.importance) for rank, each in enumerate(ranking, 1)} for ranking in others]
    gain = [f">{view.gain_kind.title()} (#)"] if view.gain_kind else []
    has_titles = any(name != title for name, title in view.titles.items())
    is_beside = has_titles and screen.width >= PROSE_WIDTH
    table = plain_table(">#", "Feature", *[""] * is_beside, ">Permutation", "", *gain, ">|SHAP| (#)")
    shown = only or [each.feature for each in view.permutation[: max(COMPARED, len(view.value_maps))]]
    for rank, each in enumerate(view.permutation, 1):
        if each.feature in shown:
            table.add_row(
                str(rank),
                *_named(each.feature, view.titles[each.feature] if has_titles else None, is_beside),
                f"{each.mean:z.4f} ± {each.std:.4f}",
                bar(each.mean, view.permutation[0].mean, 6) if each.mean > 0 else "",
                *(f"{place[each.feature][1]:.3f} {f'({place[each.feature][0]})':>4}" for place in places),
            )
    for column in table.columns:
        column.no_wrap = column.header not in ("", "Feature") or (is_beside and bool(column.header))
    screen.print(table)
    if not only:
        overlaps = "; ".join(f"{' and '.join(each.methods)} {len(each.shared)}" for each in view.overlap)
        screen.print(f"Features that the top tens share: {overlaps}.")


def _named(name: str, title: str | None, is_beside: bool) -> list[str]:
    """On a narrow screen, the description goes below the name."""
    if title is None or (title == name and not is_beside):
        return [safe(name)]
    return [safe(name), safe(title)] if is_beside else [f"{safe(name)}\n  {safe(title)}"]


def _profiles(view: GlobalView) -> Table:
    table = plain_table("Verdict", ">Flows", "Features")
    for profile in view.profiles:
        if profile.flows:
            leading = [each for each in profile.features[:PROFILED] if each.importance >= LEAST_WEIGHT]
            features = ", ".join(f"{each.feature} {each.importance:.3f}".replace(" ", "\xa0") for each in leading)
            table.add_row(safe(profile.verdict), f"{profile.flows:,}", safe(features or "none stands out"))
    return table


def _value_maps(view: GlobalView) -> Table:
    table = plain_table("Feature", "Interval", ">Flows", ">Flagged", DIRECTIONS, ">LIME", ">SHAP")
    table.columns[4].no_wrap = True
    everything = [row for rows in view.value_maps.values() for row in rows]
    largest_weight, largest_shap = (
        max(abs(getattr(row, name) or 0) for row in everything) for name in ("weight", "shap")
    )
    for name, rows in view.value_maps.items():
        largest = max(abs(row.weight) for row in rows)
        for position, row in enumerate(rows):
            table.add_row(
                "" if position else safe(name),
                safe(row.interval),
                "few: " * row.few + f"{row.count:,}",
                f"{row.flagged * 100:.0f} %",
                diverging_bar(row.weight, max(largest, largest_weight / 4)),
                "mixed" if row.disputed else signed(row.weight, max(largest_weight, 0.1)),
                "" if row.shap is None else signed(row.shap, largest_shap),
            )
    return table


def _print_rules(screen: Console, tree: SmallTree) -> None:
    fidelity = "" if tree.fidelity is None else f", which agrees with the model on {tree.fidelity * 100:.1f} % of flows"
    features = f"top {len(tree.features)} features" if len(tree.features) > 1 else "top feature"
    screen.print(heading("Rules", f"of a small tree on the {features}{fidelity}"))
    table = plain_table("Verdict", ">Flows", ">Agrees", "If")
    for rule in tree.rules:
        shares = (f"{share * 100:.1f} %" for share in (rule.share, rule.agreement))
        table.add_row(rule.verdict, *shares, safe(" and ".join(rule.conditions) or "always"))
    screen.print(table)
