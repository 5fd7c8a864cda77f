"""How well verdicts agree with labels. A figure that the rows cannot give, such as recall with no attacks, is None."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl

from xtriage.flows.table import NORMAL
from xtriage.model.model import Model
from xtriage.training.labels import class_key, renamed

ATTACK = "attack"
CURVE_POINTS = 400


class Rates(msgspec.Struct, kw_only=True):
    """One class against all the others."""

    rows: int
    accuracy: float
    balanced_accuracy: float | None
    precision: float | None
    recall: float | None
    f1: float | None
    fpr: float | None
    tnr: float | None
    mcc: float | None
    roc_auc: float | None
    pr_auc: float | None
    """Average precision."""


class Confusion(msgspec.Struct):
    classes: list[str]
    counts: list[list[int]]
    """A row for each true class, and a column for each predicted one."""


class Flagged(msgspec.Struct):
    rows: int
    flagged: int


class Curve(msgspec.Struct):
    """Points as the threshold falls."""

    fpr: list[float]
    recall: list[float]
    precision: list[float]


class Scores(Rates, kw_only=True, omit_defaults=True):
    """The rates are of attack against normal, and `rows` is all rows."""

    macro_f1: float
    class_accuracy: float
    """The share of rows that are given their own class."""
    per_class: dict[str, Rates]
    confusion: Confusion
    per_label: dict[str, Flagged]
    """How many rows of each of the data's own labels were called attacks."""
    curve: Curve | None = None

    def headline(self) -> dict[str, float | None]:
        """The single figures, as a card holds them."""
        figures = msgspec.structs.asdict(self).items()
        return {name: round(value, 5) for name, value in figures if isinstance(value, int | float)}


class Predictions(NamedTuple):
    score: np.ndarray
    family: np.ndarray
    """A position in `classes`, or -1 for normal."""
    classes: Sequence[str] = (ATTACK,)
    chances: np.ndarray | None = None
    """(rows, classes): the probability of each class, given an attack."""


def measure_model(model: Model, matrix: np.ndarray, labels: pl.Series, *, curve: bool = False) -> Scores:
    verdicts = model.score(matrix)
    chances = model.families(matrix) if len(model.card.classes) > 1 else None
    predictions = Predictions(verdicts.score, verdicts.family, model.card.classes, chances)
    return measure(renamed(labels, model.card.renamed_labels), predictions, curve=curve)


def measure(labels: pl.Series, predictions: Predictions, *, curve: bool = False) -> Scores:
    """Score by class where the labels use the model's class names, and otherwise as attack or normal."""
    names = sorted(labels.unique(), key=lambda name: (name != NORMAL, name))
    codes = labels.cast(pl.Enum(names)).to_physical().to_numpy()
    is_attack, flagged = (labels != NORMAL).to_numpy(), predictions.family >= 0

    classes = [NORMAL, *predictions.classes]
    known = {class_key(name): number for number, name in enumerate(classes)}
    if len(classes) > 2 and any(known.get(class_key(name)) for name in names):
        classes += [name for name in names if class_key(name) not in known]
        truth = np.array(
            [known[class_key(name)] if class_key(name) in known else classes.index(name) for name in names]
        )[codes]
        predicted = predictions.family.astype(np.int64) + 1
    else:
        classes, truth, predicted = [NORMAL, ATTACK], is_attack.astype(np.int64), flagged.astype(np.int64)
    counts = np.bincount(truth * len(classes) + predicted, minlength=len(classes) ** 2).reshape(len(classes), -1)
    seen = np.flatnonzero(counts.sum(axis=0) + counts.sum(axis=1)).tolist()

    def class_score(number: int) -> np.ndarray | None:
        if number == 0 or len(classes) == 2:
            return predictions.score if number else -predictions.score
        if predictions.chances is None or number > len(predictions.classes):
            return None
        return predictions.score * predictions.chances[:, number - 1]

    per_class = {classes[number]: _rates(truth == number, predicted == number, class_score(number)) for number in seen}
    overall = per_class.get(ATTACK) if len(classes) == 2 else None
    overall = overall or _rates(is_attack, flagged, predictions.score)
    sizes, hits = np.bincount(codes).tolist(), np.bincount(codes[flagged], minlength=len(names)).tolist()
    return Scores(
        **msgspec.structs.asdict(overall) | {"rows": len(labels)},
        macro_f1=float(np.mean([rates.f1 or 0 for rates in per_class.values()])),
        class_accuracy=float(counts.trace() / len(labels)),
        per_class=per_class,
        confusion=Confusion(list(per_class), counts[np.ix_(seen, seen)].tolist()),
        per_label={name: Flagged(size, hit) for name, size, hit in zip(names, sizes, hits, strict=True)},
        curve=_curve(is_attack, predictions.score) if curve and overall.roc_auc is not None else None,
    )


def _rates(truth: np.ndarray, predicted: np.ndarray, score: np.ndarray | None) -> Rates:
    right_no, false_yes, false_no, right_yes = np.bincount(truth * 2 + predicted, minlength=4).tolist()
    yes, no, said_yes = right_yes + false_no, right_no + false_yes, right_yes + false_yes
    recall, tnr = _share(right_yes, yes), _share(right_no, no)
    roc_auc = pr_auc = mcc = None
    if yes and no:
        spread = math.sqrt(yes * no * said_yes * (len(truth) - said_yes))
        mcc = (right_yes * right_no - false_yes * false_no) / (spread or 1)
        if score is not None:
            fprs, recalls, precisions = _sweep(truth, score)
            roc_auc, pr_auc = float(np.trapezoid(recalls, fprs)), float(np.diff(recalls) @ precisions[1:])
    return Rates(
        rows=yes,
        accuracy=(right_yes + right_no) / len(truth),
        balanced_accuracy=None if recall is None or tnr is None else (recall + tnr) / 2,
        precision=_share(right_yes, said_yes),
        recall=recall,
        f1=_share(2 * right_yes, yes + said_yes),
        fpr=_share(false_yes, no),
        tnr=tnr,
        mcc=mcc,
        roc_auc=roc_auc,
        pr_auc=pr_auc,
    )


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _sweep(truth: np.ndarray, score: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The false-positive rate, recall and precision with nothing flagged, and then at each distinct score."""
    ascending, positives = np.sort(score), np.sort(score[truth])
    starts = np.flatnonzero(np.diff(ascending, prepend=-np.inf))[::-1]
    flagged = len(score) - starts
    right = len(positives) - np.searchsorted(positives, ascending[starts])
    fprs = (flagged - right) / (len(score) - len(positives))
    return np.append(0, fprs), np.append(0, right / len(positives)), np.append(1, right / flagged)


def _curve(truth: np.ndarray, score: np.ndarray) -> Curve:
    fprs, recalls, precisions = _sweep(truth, score)
    travelled = np.cumsum(sum(np.abs(np.diff(axis, prepend=0)) for axis in (fprs, recalls, precisions)))
    marks = np.linspace(travelled[0], travelled[-1], CURVE_POINTS)
    after = np.searchsorted(travelled, marks)
    kept = np.unique(np.concatenate([after, (after - 1).clip(0)]))
    return Curve(fprs[kept].tolist(), recalls[kept].tolist(), precisions[kept].tolist())
