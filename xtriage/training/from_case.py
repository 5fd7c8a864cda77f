"""Adapting a model to the marks of stored cases."""

from __future__ import annotations

import shlex
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from xtriage import progress
from xtriage.capture.files import path_text
from xtriage.cases.case import FLOWS, VERDICTS, Case
from xtriage.cases.features import whole_table
from xtriage.cases.marks import read_marks
from xtriage.detectors.scoring import Scored, score_table
from xtriage.errors import InputError
from xtriage.flows.table import NORMAL, FlowTable
from xtriage.model.anomaly import Teachable
from xtriage.model.card import Card
from xtriage.model.model import Model
from xtriage.model.store import load_model, save_model
from xtriage.output import atomic_output, check_output
from xtriage.results.scan import SCORED_BASES
from xtriage.review.causes import spread
from xtriage.training.adapting import Correction, adapted, check_adaptable
from xtriage.training.labels import with_labels
from xtriage.training.summaries import refresh_summaries

SURVEYED_ROWS = 20_000


class Lesson(msgspec.Struct):
    """What one case taught."""

    case: str
    marked: int
    """Flows marked attack or normal."""
    wrong_before: int
    wrong_after: int
    unmarked_to_attack: int
    """Unmarked flows of the case whose verdict the rules change."""
    unmarked_to_normal: int
    rules: list[Correction]


class Adaptation(msgspec.Struct, kw_only=True):
    schema: str = "xtriage.adapt/1"
    path: str
    base: str
    lessons: list[Lesson]
    card: Card


def adapt_to_marks(
    stored: list[Case], output: Path, model: str | Path | None, force: bool, labels: Path | None = None
) -> Adaptation:
    check_output(output, [evidence.path for case in stored for evidence in case.manifest.evidence], force=force)
    base = current = stored[0].model if model is None else load_model(model)
    is_taught = isinstance(base.detector, Teachable)
    if not is_taught:
        check_adaptable(base)
    if labels:
        check_output(output, [labels], force=force)
        if not is_taught or len(stored) > 1:
            raise InputError("--labels does not go with --from-case, but for one case that enidrift scanned")
    lessons = []
    for case in stored:
        table = whole_table(case, base)
        marks = _marks_on(case, table, labels)
        before = score_table(table, current)
        with progress.task("Learning from the marks"):
            current, rules = _taught(before, marks) if is_taught else adapted(before, marks)
        was, now = before.verdicts.attack, score_table(table, current).verdicts.attack
        is_attack, is_normal = (marks["mark"].eq_missing(verdict).to_numpy() for verdict in ("attack", "normal"))
        is_marked = is_attack | is_normal
        counted = [is_marked, is_marked & (was != is_attack), is_marked & (now != is_attack)]
        counted += [~is_marked & now & ~was, ~is_marked & was & ~now]
        marked, wrong_before, wrong_after, to_attack, to_normal = (int(each.sum()) for each in counted)
        lessons.append(Lesson(case.name, marked, wrong_before, wrong_after, to_attack, to_normal, rules))
    if not any(lesson.wrong_before if is_taught else lesson.rules for lesson in lessons):
        if any(lesson.wrong_before for lesson in lessons):
            raise InputError("no rule tells the marked flows from others of the case; mark those too, or use --allow")
        hint = "; what a rule or an indicator list flagged is hidden with --allow" * any(
            map(_dismisses_a_match, stored)
        )
        raise InputError(f"{base.card.name} already agrees with every mark, so there is nothing to learn{hint}")
    if not is_taught:
        current = refresh_summaries(current, before.matrix(spread(np.arange(len(marks)), SURVEYED_ROWS)), 0)
    current.card = _card(base, output, lessons)
    with atomic_output(output, force=force) as draft:
        save_model(current, draft)
    return Adaptation(path=path_text(output), base=base.card.name, lessons=lessons, card=current.card)


def _taught(scored: Scored, marks: pl.DataFrame) -> tuple[Model, list[Correction]]:
    """Such a detector learns no rules."""
    detector = scored.model.detector
    assert isinstance(detector, Teachable)
    rows = (marks["mark"].eq_missing(verdict).arg_true().to_numpy() for verdict in ("normal", "attack"))
    normal, attacks = (scored.matrix(spread(each, SURVEYED_ROWS)) for each in rows)
    return replace(scored.model, detector=detector.taught(normal, attacks)), []


def _marks_on(case: Case, table: FlowTable, labels: Path | None) -> pl.DataFrame:
    """A mark overrules a label."""
    flows = case.read(FLOWS, columns=["flow"])
    marks = read_marks(case).columns(flows["flow"], case.read(VERDICTS, columns=["finding"])["finding"])
    if labels:
        label = pl.lit(with_labels(case.table(), labels, case.options).frame["label"])
        verdict = pl.when(label == NORMAL).then(pl.lit("normal")).when(label != NORMAL).then(pl.lit("attack"))
        marks = marks.with_columns(pl.col("mark").fill_null(verdict))
    if not marks["mark"].is_in(["attack", "normal"]).any():
        raise InputError(f"case {case.name} has no flow marked attack or normal; see xtriage mark --help")
    return table.frame.select("flow").join(flows.hstack(marks), on="flow", how="left", maintain_order="left")


def _dismisses_a_match(case: Case) -> bool:
    verdicts = case.read(VERDICTS)
    marks = read_marks(case).columns(case.read(FLOWS, columns=["flow"])["flow"], verdicts["finding"])
    return (marks["mark"].eq("normal") & ~verdicts["basis"].cast(pl.String).is_in(SCORED_BASES)).any()


def _card(base: Model, output: Path, lessons: list[Lesson]) -> Card:
    """The base's scores are not this model's, so they go. No address is written: the model may be passed on."""
    card, rules = base.card, [rule for lesson in lessons for rule in lesson.rules]
    cases = " ".join(lesson.case for lesson in lessons)
    learned = [f"From marks, {rule.family or rule.verdict} if: {'; '.join(rule.conditions)}." for rule in rules]
    return msgspec.structs.replace(
        card,
        name=path_text(output.stem),
        description=f"{card.name}, adapted to {sum(lesson.marked for lesson in lessons):,} marked flows",
        metrics={},
        notes=[*card.notes, *learned, f"Its false-alarm rate is that of {card.name}, and was not measured again."],
        command=f"xtriage train --from-case {cases} -o {shlex.quote(path_text(output.name))}",
    )
