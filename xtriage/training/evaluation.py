"""Scoring models on labelled data."""

from __future__ import annotations

from functools import cache
from pathlib import Path

import msgspec

from xtriage import progress
from xtriage.capture.files import path_text
from xtriage.detectors.choosing import DEFAULT_MODEL, best_model
from xtriage.errors import InputError
from xtriage.model.model import Model
from xtriage.model.store import load_model
from xtriage.training.corpus import read_manifests
from xtriage.training.labelled import Data, Labelled, read_labelled
from xtriage.training.metrics import Scores, measure, measure_model
from xtriage.training.selection import correlations
from xtriage.training.triage.results import LeftOutReport

LEFT_OUT_CAVEAT = (
    "Each source was scored by a model trained without it. Lab sources and flows of unknown label are not scored."
)
SEEN_CAVEAT = "The model that was adapted may have been trained on these sources, so expect worse scores elsewhere."


class ModelScores(Scores, kw_only=True):
    model: str
    caveat: str | None = None
    left_out: LeftOutReport | None = None
    """For a model like triage on its own sources: its findings with each left out."""


class Correlation(msgspec.Struct):
    features: list[str]
    values: list[list[float]]


class Evaluation(ModelScores, kw_only=True):
    """The first model's scores, at the top level."""

    schema: str
    data: list[str]
    skipped: dict[str, int]
    """Rows that were not scored, by reason."""
    others: list[ModelScores]
    correlation: Correlation | None = None

    @property
    def models(self) -> list[ModelScores]:
        return [self, *self.others]


def evaluate_models(source: Data, names: list[str | Path], for_plots: bool) -> Evaluation:
    names = names or [DEFAULT_MODEL if source.is_manifest else best_model(source.sources)]
    loaded = {path_text(name): load_model(name) for name in names}
    titles = [model.card.name for model in loaded.values()]
    titled = dict(zip(titles, loaded.values(), strict=True)) if len(set(titles)) == len(titles) else loaded

    @cache
    def labelled() -> Labelled:
        features = list(dict.fromkeys(name for model in loaded.values() for name in model.card.features))
        found = read_labelled(source, features)
        for problem in found.problems:
            progress.notice(problem)
        return found

    first, *others = (
        _left_out_scores(title, model, source, for_plots)
        if _was_trained_on(model, source) and not _is_adapted(model)
        else _scores(title, model, labelled(), source, for_plots)
        for title, model in titled.items()
    )
    result = Evaluation(
        **msgspec.structs.asdict(first),
        schema="xtriage.evaluate/1",
        data=list(map(path_text, source.paths)),
        skipped={} if first.left_out else dict(labelled().left_out),
        others=others,
    )
    if for_plots:
        model = next(iter(loaded.values()))
        numeric, values = correlations(model.card, model.matrix(labelled().table))
        result.correlation = Correlation(numeric, values.round(3).tolist())
    return result


def _was_trained_on(model: Model, source: Data) -> bool:
    """Whether this is a model like triage, and the data is manifests with a source that it may have seen."""
    if not source.is_manifest or model.family_classifier is None:
        return False
    names = {entry.source for entry in read_manifests(source.paths)}
    return not names.isdisjoint(model.card.training.get("sources", names))


def _is_adapted(model: Model) -> bool:
    """Training such a model again would lose what it learned from the marks, and so measure another model."""
    return model.card.command.startswith("xtriage train --from-case ")


def _left_out_scores(title: str, model: Model, source: Data, curve: bool) -> ModelScores:
    from xtriage.training.triage.building import cross_validate

    progress.notice(f"{title} was trained on these sources, so it is trained again with each of them left out.")
    left_out = cross_validate(source.paths, model.card.training.get("seed", 0))
    scores = measure(left_out.labels, left_out.predictions, curve=curve)
    return ModelScores(**msgspec.structs.asdict(scores), model=title, caveat=LEFT_OUT_CAVEAT, left_out=left_out.report)


def _scores(title: str, model: Model, labelled: Labelled, source: Data, curve: bool) -> ModelScores:
    try:
        matrix = model.matrix(labelled.table)
    except InputError as error:
        raise InputError(f"{source}: {title} cannot score it: {error}") from error
    with progress.task("Scoring"):
        scores = measure_model(model, matrix, labelled.rows["label"], curve=curve)
    caveat = SEEN_CAVEAT if _was_trained_on(model, source) else model.card.caveat
    return ModelScores(**msgspec.structs.asdict(scores), model=title, caveat=caveat or None)
