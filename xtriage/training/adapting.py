"""Adapting a model to an analyst's marks, without its training data: a narrow rule for each kind of error."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

import msgspec
import numpy as np
import polars as pl

from xtriage.errors import InputError
from xtriage.explain.distribution import Distribution
from xtriage.explain.wording import Wording, condition, label_of
from xtriage.model.model import Model
from xtriage.model.trees import Trees
from xtriage.training.corrections import rule_for
from xtriage.training.grafting import grafted
from xtriage.triage.causes import spread
from xtriage.triage.likeness import group_alike
from xtriage.triage.ranking import SECOND
from xtriage.triage.scoring import Scored

MOST_RULES = 100
MOST_BYSTANDERS, MOST_MARKED = 20_000, 5_000


class Correction(msgspec.Struct):
    verdict: Literal["attack", "normal"]
    family: str | None
    marks: int
    """The marked flows that it was made from."""
    conditions: list[str]


def check_adaptable(model: Model) -> None:
    if not isinstance(model.detector, Trees):
        raise InputError(f"{model.card.name} is not made of trees, and only those can be adapted; use another --model")
    Distribution.of(model)


def adapted(scored: Scored, marks: pl.DataFrame) -> tuple[Model, list[Correction]]:
    """`marks` has each row's `mark` and `mark_family`. Only kinds of flow that the model gets wrong give a rule."""
    model, corrections = scored.model, []
    verdicts = marks["mark"].fill_null("")
    is_marked = verdicts.is_in(["attack", "normal"]).to_numpy()
    for verdict, other in (("normal", "attack"), ("attack", "normal")):
        is_attack, rows = verdict == "attack", verdicts.eq(verdict).arg_true().to_numpy().astype(np.int64)
        is_wrong = scored.verdicts.attack != is_attack
        if not is_wrong[rows].any():
            continue
        # Unmarked flows that are like the marked ones may well be the same thing, so they are no bystanders.
        unmarked = np.flatnonzero(is_wrong & ~is_marked)
        groups = group_alike(scored, np.concatenate([rows, unmarked]), attacks=not is_attack).groups
        own, theirs = groups[: len(rows)], groups[len(rows) :]
        bystanders = scored.matrix(spread(unmarked[~np.isin(theirs, own)], MOST_BYSTANDERS))
        opposed = scored.matrix(spread(verdicts.eq(other).arg_true().to_numpy(), MOST_BYSTANDERS))
        mistaken = np.unique(own[is_wrong[rows]])
        if len(corrections) + len(mistaken) > MOST_RULES:
            raise InputError(
                f"the marks are of over {MOST_RULES} kinds of error; with so many, train a model on labelled flows"
            )
        for group in mistaken:
            members = rows[own == group]
            marked = scored.matrix(spread(members, MOST_MARKED))
            if (model.score(marked).attack == is_attack).all():
                continue  # an earlier rule covers them
            named = marks["mark_family"].gather(members).drop_nulls().mode().sort()
            family = next((name for name in named if name in model.card.classes), None)
            model, conditions = _corrected(model, marked, opposed, bystanders, is_attack, family)
            corrections.append(Correction("attack" if is_attack else "normal", family, len(members), conditions))
    return model, corrections


def _corrected(
    model: Model, marked: np.ndarray, opposed: np.ndarray, bystanders: np.ndarray, is_attack: bool, family: str | None
) -> tuple[Model, list[str]]:
    rule, wording = rule_for(model, marked, opposed, bystanders), Wording(model)
    assert isinstance(model.detector, Trees)
    detector = grafted(model.detector, rule, marked, is_attack, model.card.classes.index(family) if family else None)
    estimators = dict(model.estimators)
    if isinstance(second := estimators.get(SECOND), Trees):  # or review would bring the same flows up again
        estimators[SECOND] = grafted(second, rule, marked, is_attack, None)
    conditions = [
        condition(label_of(model, wording.names[each.feature]), wording.interval(each.feature, each.values))
        for each in rule
    ]
    return replace(model, detector=detector, estimators=estimators), conditions
