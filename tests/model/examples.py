"""Small labelled matrices, and models of them."""

import numpy as np
import xgboost

from xtriage.model.card import Card
from xtriage.model.model import Model
from xtriage.training.convert import from_sklearn

FEATURES = list("abcdefgh")


def labelled_rows(rows=800, classes=2, gaps=True):
    random = np.random.default_rng(1)
    matrix = random.normal(size=(rows, len(FEATURES))).astype(np.float32)
    matrix[:, 3] = random.integers(0, 4, rows)
    signal = matrix[:, 0] * matrix[:, 1] + matrix[:, 2] + (matrix[:, 3] == 2) + random.normal(size=rows)
    if gaps:
        matrix[random.random(matrix.shape) < 0.1] = np.nan
    return matrix, np.searchsorted(np.quantile(signal, np.linspace(0.4, 0.8, classes - 1)), signal)


def boosted(matrix, labels, **settings):
    return xgboost.XGBClassifier(**{"n_estimators": 12, "max_depth": 5, "n_jobs": 1, **settings}).fit(matrix, labels)


def model_of(fitted, **conversion):
    classes = [f"class {number}" for number in fitted.classes_[1:]]
    return Model(Card(name="example", features=FEATURES, classes=classes), from_sklearn(fitted, **conversion))
