"""LIME, `explain --flow` and `global`, beside the lime and eli5 packages. Needs XTRIAGE_DATA.

python benchmarks/explaining.py [--flows N] [--runs N]
"""

from __future__ import annotations

import argparse
import os
import shutil
import sys
import time
from pathlib import Path

import joblib
import numpy as np
from harness import SCRATCH, XTRIAGE, measure, print_table
from lime.lime_tabular import LimeTabularExplainer
from sklearn.tree import DecisionTreeClassifier

from xtriage.explain.lime import lime_weights
from xtriage.flows.evidence import read_evidence
from xtriage.flows.table import NORMAL
from xtriage.model.model import Model
from xtriage.model.store import load_model
from xtriage.training.summaries import attach_summaries

TOP = 5
# The peers start from a fitted tree and a prepared matrix, and give less: no SHAP, flip, value maps or rules.
LIME_SCRIPT = """
import sys, joblib
from lime.lime_tabular import LimeTabularExplainer
tree, matrix, _, categories = joblib.load(sys.argv[1])
explainer = LimeTabularExplainer(matrix, categorical_features=categories)
print(explainer.explain_instance(matrix[41], tree.predict_proba).as_list())
"""
ELI5_SCRIPT = """
import sys, joblib, eli5
from eli5.sklearn import PermutationImportance
tree, matrix, labels, _ = joblib.load(sys.argv[1])
print(eli5.format_as_text(eli5.explain_weights(PermutationImportance(tree).fit(matrix[::14], labels[::14]))))
"""


def table_path(name: str) -> Path:
    if not os.environ.get("XTRIAGE_DATA"):
        raise SystemExit("Set XTRIAGE_DATA to the folder of public data.")
    return Path(os.environ["XTRIAGE_DATA"], "tables", f"{name}.csv.gz")


def labelled_matrix(model: Model, name: str) -> tuple[np.ndarray, np.ndarray]:
    table = read_evidence([table_path(name)], model.card.features)
    return model.matrix(table), (table.frame["label"] != NORMAL).to_numpy()


def category_columns(model: Model) -> list[int]:
    return [model.card.features.index(name) for name in model.card.categories]


class LimePackage:
    """With every feature in the fit, which is also the package's fastest setting."""

    def __init__(self, model: Model, training: np.ndarray) -> None:
        self.model = model
        self.explainer = LimeTabularExplainer(
            training.astype(float),
            categorical_features=category_columns(model),
            feature_selection="none",
            random_state=0,
        )

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        runs = [self.explainer.explain_instance(row, self._predict) for row in matrix.astype(float)]
        return np.array([[weight for _, weight in sorted(run.local_exp[1])] for run in runs])

    def _predict(self, rows: np.ndarray) -> np.ndarray:
        attack = self.model.probability(rows.astype(np.float32))
        return np.column_stack([1 - attack, attack])


def shared_top(weights: np.ndarray, others: np.ndarray) -> float:
    """The mean share of the five largest weights that are the same features."""
    mine, theirs = (np.argsort(-np.abs(each), kind="stable")[..., :TOP] for each in (weights, others))
    return float((mine[..., :, None] == theirs[..., None, :]).any(axis=-1).mean())


def lime_row(name: str, flows: int, runs: int) -> list[str]:
    model = load_model(name)
    training, is_attack = labelled_matrix(model, "unsw-nb15.train")
    model = attach_summaries(model, training, is_attack, seed=0)  # so that both start from the very same rows
    test = np.random.default_rng(0).permutation(labelled_matrix(model, "unsw-nb15.test")[0])[:10_000]
    began = time.perf_counter()
    ours = lime_weights(model, test).weights
    our_time = (time.perf_counter() - began) / len(test)
    package = LimePackage(model, training)
    began = time.perf_counter()
    theirs = np.array([package(test[:flows]) for _ in range(runs)])
    their_time = (time.perf_counter() - began) / (flows * runs)
    # Each run is compared with the average of the other runs, and so is xtriage.
    averages = (theirs.sum(axis=0) - theirs) / (runs - 1)
    closeness = [f"{shared_top(each, averages) * 100:.0f} %" for each in (ours[:flows], theirs)]
    return [
        name,
        f"{our_time * 1e6:.1f} µs",
        f"{their_time * 1e3:.1f} ms",
        f"{their_time / our_time:,.0f}x",
        *closeness,
    ]


def process_rows() -> list[list[str]]:
    model, home = load_model("unsw-dt"), SCRATCH / "explaining"
    shutil.rmtree(home, ignore_errors=True)
    measure(f"{XTRIAGE} scan {table_path('unsw-nb15.test')} --model unsw-dt", XTRIAGE_HOME=str(home))
    matrix, labels = labelled_matrix(model, "unsw-nb15.train")
    tree = DecisionTreeClassifier(max_leaf_nodes=80, random_state=0).fit(matrix, labels)
    joblib.dump((tree, matrix, labels, category_columns(model)), home / "peer.joblib")
    rows = []
    for command, script in (("explain --flow 42", LIME_SCRIPT), ("global --model unsw-dt", ELI5_SCRIPT)):
        (home / "peer.py").write_text(script)
        ours = measure(f"{XTRIAGE} {command}", 5, XTRIAGE_HOME=str(home))
        peer = measure(f"{sys.executable} {home}/peer.py {home}/peer.joblib", 3)
        rows.append(
            [f"`{command}`", f"{ours.seconds:.2f} s", f"{peer.seconds:.2f} s", f"{peer.seconds / ours.seconds:.1f}x"]
        )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--flows", type=int, default=6, help="how many flows the lime package explains")
    parser.add_argument("--runs", type=int, default=20, help="how many times it explains each")
    arguments = parser.parse_args()
    print_table(
        [
            "LIME on",
            "xtriage, a flow of 10,000",
            "lime, a flow",
            "Ratio",
            "Top five: xtriage",
            "Top five: a run of lime",
        ],
        (lime_row(name, arguments.flows, arguments.runs) for name in ("unsw-dt", "unsw-xgb")),
    )
    print()
    print_table(["Whole process", "xtriage", "A minimal lime or eli5 script", "Ratio"], process_rows())


if __name__ == "__main__":
    main()
