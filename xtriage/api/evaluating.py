"""`xtriage evaluate`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import msgspec

from xtriage import progress
from xtriage.api.analysing import DEFAULT_MODEL, best_model
from xtriage.errors import InputError
from xtriage.model.model import Model
from xtriage.model.store import load_model
from xtriage.training.labelled import Data, Labelled, read_labelled
from xtriage.training.metrics import Scores, measure_model
from xtriage.training.selection import correlations


class ModelScores(Scores, kw_only=True):
    model: str
    caveat: str | None = None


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


def evaluate(
    data: Sequence[Path | str],
    models: Sequence[str | Path] | str | Path = (),
    *,
    labels: Path | str | None = None,
    label_column: str | None = None,
    for_plots: bool = False,
) -> Evaluation:
    """Score models on labelled data. `for_plots` adds the curves, and the correlation of the first one's features."""
    source = Data([Path(path) for path in data], None if labels is None else Path(labels), label_column)
    names = [models] if isinstance(models, str | Path) else list(dict.fromkeys(models))
    names = names or [DEFAULT_MODEL if source.is_manifest else best_model(source.sources)]
    loaded = {str(name): load_model(name) for name in names}
    features = list(dict.fromkeys(name for model in loaded.values() for name in model.card.features))
    labelled = read_labelled(source, features)
    for problem in labelled.problems:
        progress.notice(problem)
    titles = [model.card.name for model in loaded.values()]
    titles = titles if len(set(titles)) == len(titles) else list(loaded)
    with progress.task("Scoring"):
        first, *others = (
            _scores(title, model, labelled, source, for_plots)
            for title, model in zip(titles, loaded.values(), strict=True)
        )
    result = Evaluation(
        **msgspec.structs.asdict(first),
        schema="xtriage.evaluate/1",
        data=list(map(str, source.paths)),
        skipped=dict(labelled.left_out),
        others=others,
    )
    if for_plots:
        model = next(iter(loaded.values()))
        numeric, values = correlations(model.card, model.matrix(labelled.table))
        result.correlation = Correlation(numeric, values.round(3).tolist())
    return result


def _scores(title: str, model: Model, labelled: Labelled, source: Data, curve: bool) -> ModelScores:
    try:
        matrix = model.matrix(labelled.table)
    except InputError as error:
        raise InputError(f"{source}: {title} cannot score it: {error}") from error
    scores = measure_model(model, matrix, labelled.rows["label"], curve=curve)
    return ModelScores(**msgspec.structs.asdict(scores), model=title, caveat=model.card.caveat or None)
