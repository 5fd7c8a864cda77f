"""Runs a rule over the evidence. Only an occurrence costs Python; events are handled as columns."""

from __future__ import annotations

from collections import defaultdict
from string import Formatter
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from xtriage.capture.packet import SECOND
from xtriage.detectors.detector import Detection, Match
from xtriage.detectors.rules.rule import Rule, Seen
from xtriage.detectors.rules.scene import Scene
from xtriage.protocols.events import EventKind
from xtriage.results.scan import Outcome
from xtriage.wording import listing, shortened

MOST_LISTED, MOST_USERS, LONGEST_VALUE = 3, 10, 80
Group = dict[str, Any]


class Values(NamedTuple):
    """A column's distinct values, as a field of a clause."""

    values: list[object]

    def __format__(self, spec: str) -> str:
        if spec == "n":
            return f"{len(self.values):,}"
        shown = [shortened(str(value), LONGEST_VALUE) for value in self.values[:MOST_LISTED]]
        return shown[0] if spec == "1" else listing([*shown, *self.values[MOST_LISTED:]], MOST_LISTED)


def detections(rule: Rule, scene: Scene) -> list[Detection]:
    required = [step for step in rule.when if not step.optional]
    if not all(scene.has(step.view.kind) for step in required):
        return []
    keys, found = None, {}
    for step in required:
        found[step] = _select(step, rule.by, scene, keys)
        if found[step].is_empty():
            return []
        keys = found[step].select(rule.by).unique()
    assert keys is not None
    for step in rule.unless:
        if scene.has(step.view.kind) and len(keys):
            keys = keys.join(_select(step, rule.by, scene, keys).select(rule.by), on=rule.by, how="anti")
    if keys.is_empty():
        return []
    groups: dict[tuple[object, ...], dict[Seen, Group]] = defaultdict(dict)
    for step in rule.when:
        if scene.has(step.view.kind):
            events = (
                found[step].join(keys, on=rule.by, how="semi") if step in found else _select(step, rule.by, scene, keys)
            )
            roles = (*rule.attackers, *rule.affected) if step is required[0] else ()
            for group in _summarise(step, rule.by, events, roles).iter_rows(named=True):
                groups[tuple(group["key"].values())][step] = group
    return [_detection(rule, steps, steps[required[0]]) for _, steps in sorted(groups.items())]


def _select(step: Seen, by: tuple[str, ...], scene: Scene, keys: pl.DataFrame | None) -> pl.DataFrame:
    """The step's events, in the groups that have enough of them."""
    events = scene.view(step.view)
    if events.is_empty():
        return events
    if keys is not None:
        events = events.join(keys, on=by, how="semi")
    events = events.filter(step.where).drop_nulls(by)
    if step.at_least == 1 or events.is_empty():
        return events
    counts = _counts(events, by, step.distinct or "row", step.within)
    return events.join(counts.filter(pl.col("count") >= step.at_least), on=by, how="semi")


def _counts(events: pl.DataFrame, by: tuple[str, ...], column: str, seconds: float | None) -> pl.DataFrame:
    """Each group's `count` of the column's distinct values: in all, or in its busiest window of this length."""
    seen = events.select(*by, "time", value=column).drop_nulls("value")
    if seconds is None:
        return seen.group_by(by).agg(count=pl.col("value").n_unique())
    # A value counts from each sighting until the window has passed, or until its next sighting takes over.
    time = pl.col("time")
    end = pl.min_horizontal(time + int(seconds * SECOND) + 1, time.shift(-1).over(*by, "value"))
    seen = seen.sort("time")
    edges = pl.concat([seen.select(*by, time, change=1), seen.select(*by, time=end, change=-1)])
    return edges.sort("time", "change").group_by(by).agg(count=pl.col("change").cum_sum().max())


def _fields(clause: str) -> list[str]:
    return [name for _, name, _, _ in Formatter().parse(clause) if name and name != "count"]


def _summarise(step: Seen, by: tuple[str, ...], events: pl.DataFrame, roles: tuple[str, ...]) -> pl.DataFrame:
    named = dict.fromkeys([*_fields(step.says), *roles, *(["user"] if "user" in events else [])])
    events = events.with_columns(
        key=pl.struct(by), worked=pl.lit(None, pl.Boolean) if step.worked is None else step.worked
    )
    return (
        events.sort("time", "row")
        .group_by("key")
        .agg(
            "row",
            pl.col("flow_row").drop_nulls(),
            pl.col(*named, "worked").drop_nulls().unique(maintain_order=True),
            undecided=pl.col("worked").is_null().any() & (step.worked is not None),
        )
    )


def _outcome(groups: list[Group]) -> Outcome:
    seen = {worked for group in groups for worked in group["worked"]}
    if True in seen:
        return "succeeded"
    return "failed" if seen and not any(group["undecided"] for group in groups) else "unknown"


def _detection(rule: Rule, steps: dict[Seen, Group], first: Group) -> Detection:
    clauses = []
    users: dict[str, None] = {}
    cited: dict[EventKind, list[int]] = defaultdict(list)
    for step, group in steps.items():
        cited[step.view.kind] += group["row"]
        users |= dict.fromkeys(filter(None, group.get("user", ())))
        values = {name: Values(group[name]) for name in _fields(step.says)}
        if step.says and all(each.values for each in values.values()):
            clauses.append(step.says.format(count=f"{len(group['row']):,}", **values))
    attackers, affected = (
        list(dict.fromkeys(host for column in role for host in first[column]))
        for role in (rule.attackers, rule.affected)
    )
    match = Match(
        rule.name,
        "; ".join(clauses) or rule.name,
        rule.technique,
        _outcome(list(steps.values())),
        attackers,
        affected,
        users=list(users)[:MOST_USERS],
        filter=rule.filter and rule.filter.format(**first["key"]),
    )
    rows = np.unique(np.array([row for group in steps.values() for row in group["flow_row"]], np.int64))
    return Detection(
        "rule", rule.family, rows, events={kind: np.unique(each) for kind, each in cited.items()}, match=match
    )
