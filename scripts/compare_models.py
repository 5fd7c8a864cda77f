"""Measure the tables of docs/methods/models.md, or those that are named, and write them into it.

python scripts/compare_models.py [bundled] [algorithms] [elsewhere]
"""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence

from pages import table, write_block
from public_data import data_folder
from rebuild_models import CIC, MODELS, ON_CAPTURES, ROOT, UNSW, DataSet

from xtriage import api
from xtriage.errors import InputError
from xtriage.model.store import bundled_models, load_card
from xtriage.render.scores import figure, percent
from xtriage.render.status import showing_progress
from xtriage.training.algorithms import ALGORITHMS
from xtriage.training.fitting import fit_model
from xtriage.training.labelled import Data, read_labelled
from xtriage.training.metrics import Scores, measure_model
from xtriage.training.preparation import prepare
from xtriage.training.recipe import Recipe

PAGE = ROOT / "docs" / "methods" / "models.md"
TTL = ["sttl", "dttl", "ct_state_ttl"]
Rows = Iterator[Sequence[str]]


def bundled() -> Rows:
    yield "Model", "Test file", "Accuracy", "F1", "False-positive rate", "Accuracy of the class", "Macro-F1"
    for name, (source, _, options) in MODELS.items():
        for file, path in zip(source.files, source.paths("test"), strict=True):
            scores = api.evaluate([path], name)
            by_class = (scores.class_accuracy, scores.macro_f1) if options.get("multiclass") else (None, None)
            yield f"`{name}`", file, *map(figure, (scores.accuracy, scores.f1, scores.fpr, *by_class))


def algorithms() -> Rows:
    yield "Algorithm", "UNSW-NB15", "UNSW-NB15 without TTL", "CICIDS2017", "Corrected CICIDS2017"
    for name, *results in zip(ALGORITHMS, _each(UNSW, []), _each(UNSW, TTL), _each(CIC, []), strict=True):
        yield f"`{name}`", *(f"{figure(each.accuracy)} / {figure(each.f1)}" for result in results for each in result)


def _each(source: DataSet, drop: list[str]) -> Iterator[list[Scores]]:
    """For each algorithm at its defaults, the scores on the data set's test files."""
    prepared = prepare(Data(source.paths("train")), Recipe(drop=drop, **source.options))
    tests = [read_labelled(Data([path]), prepared.features) for path in source.paths("test")]
    for name in ALGORITHMS:
        model = fit_model(prepared.data.rows, prepared.features, Recipe(algorithm=name), {})
        yield [measure_model(model, model.matrix(test.table), test.rows["label"]) for test in tests]


def elsewhere() -> Rows:
    yield "Data", "Model", "Attack flows caught", "Benign flows flagged", "MCC", "ROC-AUC"
    for place, file in {"CSE-CIC-IDS2018": "cse-cic-ids2018", "LITNET-2020": "litnet-2020"}.items():
        for name in bundled_models():
            try:
                yield _row(
                    place, name, api.evaluate([data_folder() / "tables" / f"{file}.test.csv.gz"], name).headline()
                )
            except InputError as error:
                print(error, file=sys.stderr)
    for name in MODELS:  # not triage, which was trained on these
        yield _row("Real captures", name, load_card(name).metrics[ON_CAPTURES])


def _row(place: str, name: str, scores: dict[str, float | None]) -> Sequence[str]:
    shares = (percent(scores.get(each) or 0) for each in ("recall", "fpr"))
    return place, f"`{name}`", *shares, *(figure(scores.get(each), 2) for each in ("mcc", "roc_auc"))


if __name__ == "__main__":
    makers = {make.__name__: make for make in (bundled, algorithms, elsewhere)}
    if not makers.keys() >= set(sys.argv[1:]):
        raise SystemExit(__doc__)
    with showing_progress():
        for wanted in sys.argv[1:] or makers:
            write_block(PAGE, wanted, table(makers[wanted]()))
