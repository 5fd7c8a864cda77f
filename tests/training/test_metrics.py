import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from xtriage.training.metrics import Predictions, measure

NAMES = np.array(["normal", "x", "y"])


@pytest.mark.filterwarnings("ignore")
@given(st.integers(0, 10_000), st.integers(0, 60))
def test_every_figure_is_scikit_learns(seed, extra_rows):
    random = np.random.default_rng(seed)
    truth = np.append([0, 1, 2], random.integers(0, 3, extra_rows))
    score, chances = random.integers(0, 11, len(truth)) / 10, random.dirichlet([1, 1], len(truth))
    family = np.where(score > 0.5, chances.argmax(axis=1), -1)
    scores = measure(pl.Series(NAMES[truth]), Predictions(score, family, ["x", "y"], chances))

    attack, flagged = truth > 0, family >= 0
    expected = {
        "rows": len(truth),
        "accuracy": metrics.accuracy_score(attack, flagged),
        "balanced_accuracy": metrics.balanced_accuracy_score(attack, flagged),
        "precision": metrics.precision_score(attack, flagged) if flagged.any() else None,
        "recall": metrics.recall_score(attack, flagged),
        "f1": metrics.f1_score(attack, flagged),
        "fpr": flagged[~attack].mean(),
        "tnr": metrics.recall_score(attack, flagged, pos_label=False),
        "mcc": metrics.matthews_corrcoef(attack, flagged),
        "roc_auc": metrics.roc_auc_score(attack, score),
        "pr_auc": metrics.average_precision_score(attack, score),
        "macro_f1": metrics.f1_score(truth, family + 1, average="macro"),
        "class_accuracy": metrics.accuracy_score(truth, family + 1),
    }
    assert {name: getattr(scores, name) for name in expected} == pytest.approx(expected)
    assert scores.confusion.counts == metrics.confusion_matrix(truth, family + 1).tolist()
    assert scores.per_class["y"].roc_auc == pytest.approx(metrics.roc_auc_score(truth == 2, score * chances[:, 1]))
    assert scores.per_class["normal"].pr_auc == pytest.approx(metrics.average_precision_score(truth == 0, 1 - score))


def test_benign_rows_alone_give_a_false_positive_rate_and_no_recall():
    scores = measure(pl.Series(["normal"] * 4), Predictions(np.array([0, 0, 0, 1.0]), np.array([-1, -1, -1, 0])))
    assert (scores.fpr, scores.recall, scores.roc_auc, scores.mcc) == (0.25, None, None, None)


def test_labels_are_matched_to_classes_in_any_spelling_or_else_count_as_attack():
    predictions = Predictions(np.array([0, 1.0, 1.0]), np.array([-1, 0, 1]), ["PortScan", "Bot"])
    matched = measure(pl.Series(["normal", "port scan", "Worm"]), predictions)
    assert matched.confusion.classes == ["normal", "PortScan", "Bot", "Worm"]
    assert matched.class_accuracy == pytest.approx(2 / 3)
    foreign = measure(pl.Series(["normal", "Smurf", "Worm"]), predictions)
    assert (foreign.confusion.classes, foreign.class_accuracy) == (["normal", "attack"], 1)
