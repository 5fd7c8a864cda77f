"""LIME, `explain --flow` and `global`, beside the lime and eli5 packages. Needs XTRIAGE_DATA.

python benchmarks/explaining.py [--runs N]
"""

from __future__ import annotations

import argparse
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path

import joblib
import numpy as np
from harness import SCRATCH, XTRIAGE, measure, print_table, public_data
from lime.lime_tabular import LimeTabularExplainer
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from xtriage.detectors.scoring import score_table
from xtriage.explain.distribution import training_distribution
from xtriage.explain.lime import lime_weights
from xtriage.explain.local_lime import LocalLime
from xtriage.flows.evidence import read_evidence
from xtriage.flows.table import NORMAL
from xtriage.model.model import Model
from xtriage.model.store import bundled_models, load_model

sys.path.insert(0, str(Path(__file__).parent.parent / "scripts"))
from pages import DOCS, table, write_block

TOP = 5
FLOWS = 1000
SAMPLES = Path(__file__).parent.parent / "samples"
TABLES = {"unsw": "unsw-nb15", "cic": "cicids2017"}
MISSING = -1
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
    return public_data("tables", f"{name}.csv.gz")


def labelled_matrix(model: Model, name: str) -> tuple[np.ndarray, np.ndarray]:
    flows = read_evidence([table_path(name)], model.card.features)
    return model.matrix(flows), (flows.frame["label"] != NORMAL).to_numpy()


def held_out(model: Model) -> np.ndarray:
    """Flows that the model was not trained on, shuffled: its data set's test file, or the sample captures."""
    if model.card.dataset:
        matrix = labelled_matrix(model, f"{TABLES[model.card.dataset]}.test")[0]
    else:
        paths = sorted(SAMPLES.glob("*.pcap*"))
        scored = [score_table(read_evidence([path], model.card.features), model) for path in paths]
        matrix = np.vstack([model.matrix(each.table) for each in scored])  # with the second pass's features
    return np.random.default_rng(0).permutation(matrix)


def training_rows(model: Model) -> np.ndarray:
    if model.card.dataset:
        return labelled_matrix(model, f"{TABLES[model.card.dataset]}.train")[0]
    return training_distribution(model).made_up_rows(10_000)


def category_columns(model: Model) -> list[int]:
    return [model.card.features.index(name) for name in model.card.categories]


class LimePackage:
    """With every feature in the fit, which is also the package's fastest setting. It takes no gaps, so they are -1."""

    def __init__(self, model: Model, training: np.ndarray) -> None:
        self.model, self.has_gaps = model, np.isnan(training).any(axis=0)
        self.explainer = LimeTabularExplainer(
            np.nan_to_num(training, nan=MISSING).astype(float),
            categorical_features=category_columns(model),
            feature_selection="none",
            random_state=0,
        )

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        runs = [
            self.explainer.explain_instance(row, self._predict)
            for row in np.nan_to_num(matrix, nan=MISSING).astype(float)
        ]
        return np.array([[weight for _, weight in sorted(run.local_exp[1])] for run in runs])

    def _predict(self, rows: np.ndarray) -> np.ndarray:
        attack = self.model.probability(np.where(self.has_gaps & (rows < 0), np.nan, rows).astype(np.float32))
        return np.column_stack([1 - attack, attack])


def shared_top(weights: np.ndarray, others: np.ndarray) -> float:
    """The mean share of the five largest weights that are the same features."""
    mine, theirs = (np.argsort(-np.abs(each), kind="stable")[..., :TOP] for each in (weights, others))
    return float((mine[..., :, None] == theirs[..., None, :]).any(axis=-1).mean())


def lime_row(name: str, runs: int) -> list[str]:
    """Processor time on one core, so that neither side gains from threads."""
    model = load_model(name)
    matrix, training = held_out(model), training_rows(model)
    flows = np.resize(matrix[model.score(matrix).attack], (FLOWS, matrix.shape[1]))
    with threadpool_limits(1):
        ours = _seconds(lambda: list(LocalLime(model).fits(flows))) / FLOWS
        classic = _seconds(lambda: lime_weights(model, flows)) / FLOWS
        package = LimePackage(model, training)
        theirs = _seconds(lambda: LimePackage(model, training)) / FLOWS + _seconds(lambda: package(flows[:runs])) / runs
    return [name, f"{ours * 1e3:.2f} ms", f"{theirs * 1e3:.0f} ms", f"{theirs / ours:.0f}x", f"{classic * 1e6:.0f} µs"]


def _seconds(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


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
    parser.add_argument("--runs", type=int, default=30, help="how many flows the lime package explains")
    arguments = parser.parse_args()
    headings = ["Model", "Local LIME", "`lime` package", "Ratio", "Classic, prepared in training"]
    rows = [lime_row(name, arguments.runs) for name in bundled_models()]
    write_block(DOCS / "methods" / "explanations.md", "speed", table([headings, *rows]))
    print()
    print_table(["Whole process", "xtriage", "A minimal lime or eli5 script", "Ratio"], process_rows())


if __name__ == "__main__":
    main()
