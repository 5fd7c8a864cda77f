"""Other people's detectors: a model saved by joblib, or only a column of its scores."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from xtriage.audit.subject import Detector, Query
from xtriage.errors import InputError
from xtriage.explain.shap_anomaly import ORDERS, walked_shap
from xtriage.flows.features.catalogue import CATALOGUE, feature_frame
from xtriage.flows.table import FlowTable
from xtriage.model.card import Card
from xtriage.progress import notice
from xtriage.training.columns import offered_columns, resolve, why_no_feature

PICKLE_SUFFIXES = {".joblib", ".pkl", ".pickle", ".sav"}
PICKLE_STARTS = (b"\x80", b"\x78", b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x5d\x00", b"\x04\x22\x4d\x18", b"ZF")
"""A pickle, and each way that joblib compresses one."""
NORMAL_WORDS = ("0", "0.0", "false", "normal", "benign", "no")
MOST_CATEGORIES = 1000
HEAVY_TAIL = 100


def is_pickle(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            return path.suffix.lower() in PICKLE_SUFFIXES or file.read(8).startswith(PICKLE_STARTS)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error


def load_pickle(path: Path) -> Any:
    """This runs the file's code: call it only if the user has allowed that."""
    import joblib

    try:
        estimator = joblib.load(path)
    except Exception as error:  # a pickle can raise anything
        raise InputError(f"{path}: cannot be loaded by joblib ({_one_line(error)})") from error
    if not hasattr(estimator, "predict"):
        raise InputError(f"{path}: holds a {type(estimator).__name__}, not a scikit-learn or XGBoost model")
    return estimator


def feature_names(estimator: Any) -> list[str]:
    """Empty if it was fitted on an array."""
    names = estimator.feature_names if _is_booster(estimator) else getattr(estimator, "feature_names_in_", None)
    return [] if names is None else list(map(str, names))


def choose_features(table: FlowTable, wanted: Sequence[str], beside: str | None = None) -> list[str]:
    """The columns asked for, or else all but identifiers, addresses, times and labels."""
    if wanted:
        return resolve(wanted, [*offered_columns(table), *table.frame.columns, *CATALOGUE], "--feature")
    offered = [name for name in offered_columns(table) if name != beside]
    frame = table.frame
    labels = frame["label"] if "label" in frame else pl.repeat("", len(frame), eager=True)
    left_out = {name: why for name in offered if name in frame and (why := why_no_feature(frame[name], labels))}
    if left_out:
        notice("Not taken for features: " + "; ".join(f"{name} ({why})" for name, why in left_out.items()))
    if len(left_out) == len(offered):
        raise InputError("the data has no column that can be a feature; name them with --feature")
    return [name for name in offered if name not in left_out]


def card_of(name: str, features: list[str], tables: Sequence[FlowTable]) -> Card:
    """Text becomes categories, the commonest first."""
    frame = pl.concat([feature_frame(table, features) for table in tables], how="vertical_relaxed")
    categories = {}
    for column in frame.select(pl.col(pl.String, pl.Enum).cast(pl.String)):
        words = column.drop_nulls().alias("word").value_counts().sort("count", "word", descending=[True, False])
        categories[column.name] = words["word"][:MOST_CATEGORIES].to_list()
    return Card(name=name, features=features, categories=categories, dataset="custom")


def pickled_detector(estimator: Any, card: Card, sample: np.ndarray) -> Detector:
    """A classifier gives verdicts; an outlier detector or a regressor gives scores."""
    from sklearn.base import is_outlier_detector

    expected = estimator.num_features() if _is_booster(estimator) else getattr(estimator, "n_features_in_", None)
    if expected not in (None, len(card.features)):
        raise InputError(
            f"{card.name}: reads {expected} features and the data offers {len(card.features)};"
            " name them, in its order, with --feature"
        )

    def ask(method: str) -> Query:
        def call(matrix: np.ndarray) -> np.ndarray:
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    return np.asarray(getattr(estimator, method)(_as_given(estimator, card, matrix)))
            except Exception as error:  # it is someone else's code
                raise InputError(f"{card.name}: cannot score the data ({_one_line(error)})") from error

        return call

    def detector(query: Query, smooth: Query, is_score: bool, threshold: float | None) -> Detector:
        # Rows from the lowest output to the highest, so that every branch has some to differ from.
        some = sample[:: len(sample) // 2000 + 1]
        background = some[np.argsort(smooth(some))[np.linspace(0, len(some) - 1, 2 * ORDERS).astype(int)]]

        def shap(matrix: np.ndarray) -> np.ndarray:
            return walked_shap(smooth, background, matrix, rows_at_once=50)[0]

        return Detector(card, "score" if is_score else "verdict", is_score, threshold, query, shap)

    if _is_booster(estimator):

        def chance(matrix: np.ndarray) -> np.ndarray:
            said = ask("inplace_predict")(matrix)
            return said if said.ndim == 1 else 1 - said[:, 0]

        return detector(lambda matrix: (chance(matrix) > 0.5).astype(float), chance, False, 0.5)
    if hasattr(estimator, "classes_"):
        classes = [str(name).strip().lower() for name in estimator.classes_]
        if (normal := next((at for at, name in enumerate(classes) if name in NORMAL_WORDS), None)) is None:
            raise InputError(f"{card.name}: none of its classes ({', '.join(classes[:6])}) is 0, normal or benign")

        def verdicts(matrix: np.ndarray) -> np.ndarray:
            return (ask("predict")(matrix) != estimator.classes_[normal]).astype(float)

        has_chances = hasattr(estimator, "predict_proba")
        return detector(
            verdicts, (lambda m: 1 - ask("predict_proba")(m)[:, normal]) if has_chances else verdicts, False, 0.5
        )
    is_outlier = hasattr(estimator, "__sklearn_tags__") and is_outlier_detector(estimator)

    def scores(matrix: np.ndarray) -> np.ndarray:
        return -ask("decision_function")(matrix) if is_outlier else ask("predict")(matrix).astype(float)

    return detector(scores, scores, True, 0 if is_outlier else None)


def scored_detector(card: Card, column: pl.Series, threshold: float | None) -> tuple[Detector, np.ndarray]:
    """A detector known by a column of its scores or verdicts, and that column as outputs: NaN where there is none."""
    if not column.dtype.is_numeric():
        words = column.cast(pl.String).str.strip_chars().str.to_lowercase()
        if not words.is_in(NORMAL_WORDS).any():
            raise InputError(f"--scores {column.name}: holds neither numbers, nor verdicts such as normal or benign")
        column = ~words.is_in(NORMAL_WORDS)
    scores = column.cast(pl.Float64).to_numpy().copy()
    scores[~np.isfinite(scores)] = np.nan
    known = scores[~np.isnan(scores)]
    if not len(known):
        raise InputError(f"--scores {column.name}: holds no number")
    if np.isin(known, (0, 1)).all():
        return Detector(card, "verdict", False, 0.5), scores
    if known.min() < 0 or known.max() <= HEAVY_TAIL * np.median(known) or known.max() <= 1:
        return Detector(card, "score", True, threshold), scores
    # A few huge scores would be all that a tree was fitted to.
    least = known[known > 0].min()
    cut = None if threshold is None else float(np.log10(max(threshold, least / 2)))
    return Detector(card, "score", True, cut, is_logarithm=True), np.log10(scores.clip(least / 2))


def _is_booster(estimator: Any) -> bool:
    return hasattr(estimator, "inplace_predict")


def _as_given(estimator: Any, card: Card, matrix: np.ndarray) -> Any:
    """As it was fitted: an array, or a frame with its own column names and with text as text."""
    names = feature_names(estimator)
    if not names or _is_booster(estimator) or hasattr(estimator, "get_booster"):
        return matrix
    columns = []
    for name, feature, values in zip(names, card.features, matrix.T, strict=True):
        words = card.categories.get(feature)
        columns.append(
            pl.Series(name, values) if words is None else pl.Series(name, [*words, None]).gather(values.astype(int))
        )
    return pl.DataFrame(columns)


def _one_line(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:160]}"
