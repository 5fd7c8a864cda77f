"""xtriage's surrogate trees against the `trustee` package's, with its default settings on both sides.

usage: XTRIAGE_DATA=... XTRIAGE_PEER_PYTHON=<a Python with trustee 1.2> python benchmarks/surrogate.py [SEEDS]

Both are given a model's training table, and judged on its test table by scikit-learn's macro F1. The peer's expert
looks its answers up in a table, so it pays nothing for queries; xtriage's time includes scoring the rows.
"""

from __future__ import annotations

import json
import subprocess
import sys
import time

import numpy as np
from harness import PEER_PYTHON, SCRATCH, print_table, public_data
from sklearn.metrics import f1_score

from xtriage.audit.trustee import Settings, imitate
from xtriage.flows.evidence import read_evidence
from xtriage.model.model import Model
from xtriage.model.store import load_model

TABLES = {"unsw-xgb": "unsw-nb15", "cic-rf": "cicids2017"}
PEER = """
import json, sys, time
import numpy as np, pandas as pd
from trustee import ClassificationTrustee

given = np.load(sys.argv[1])
rows, fresh, verdicts = given["rows"], given["fresh"], given["verdicts"]
mixer = np.random.default_rng(0).integers(1 << 62, size=rows.shape[1]) | 1
key = lambda matrix: np.ascontiguousarray(matrix, np.float32).view(np.int32) @ mixer
keys, firsts = np.unique(key(rows), return_index=True)

clocks = lambda: np.array([time.perf_counter(), time.process_time()])

class Expert:
    seconds = 0
    def predict(self, frame):
        began = clocks()
        answers = verdicts[firsts[keys.searchsorted(key(frame))]]
        self.seconds += clocks() - began
        return answers

np.random.seed(int(sys.argv[2]))
expert, began = Expert(), clocks()
trustee = ClassificationTrustee(expert)
trustee.fit(pd.DataFrame(rows), pd.Series(verdicts), top_k=10, num_iter=50, num_stability_iter=5, num_samples=2000)
trees = trustee.explain()[:2]
seconds = (clocks() - began - expert.seconds).tolist()
print(json.dumps([seconds, [[len(set(tree.apply(rows))), tree.predict(fresh).tolist()] for tree in trees]]))
"""

Run = tuple[list[float], list[tuple[int, np.ndarray]]]
"""Wall and CPU seconds; then, for the full tree and the pruned one, the leaves and the verdicts on fresh rows."""


def ours(model: Model, rows: np.ndarray, fresh: np.ndarray, seed: int) -> Run:
    categorical = [model.card.features.index(name) for name in model.card.categories]
    began, cpu = time.perf_counter(), time.process_time()
    found = imitate(rows, model.score(rows).attack, False, categorical, Settings(seed=seed))
    seconds, ranks = [time.perf_counter() - began, time.process_time() - cpu], found.ranking.ranks(fresh)
    return seconds, [(len(tree.paths()), tree.predict(ranks)) for tree in (found.full, found.pruned)]


def theirs(model: Model, rows: np.ndarray, fresh: np.ndarray, seed: int) -> Run:
    SCRATCH.mkdir(parents=True, exist_ok=True)
    np.savez(SCRATCH / "surrogate.npz", rows=rows, fresh=fresh, verdicts=model.score(rows).attack.astype(int))
    command = [PEER_PYTHON, "-W", "ignore", "-c", PEER, str(SCRATCH / "surrogate.npz"), str(seed)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def main() -> None:
    seeds, lines = range(int(sys.argv[1]) if len(sys.argv) > 1 else 2), []
    for name, table in TABLES.items():
        model, folder = load_model(name), public_data("tables")
        rows, fresh = (
            model.matrix(read_evidence(list(folder.glob(f"{table}.{part}.*")), model.card.features))
            for part in ("train", "test")
        )
        verdicts = model.score(fresh).attack
        for tool, run in (("xtriage", ours), ("trustee", theirs)):
            figures = []
            for seed in seeds:
                seconds, trees = run(model, rows, fresh, seed)
                scores = [(f1_score(verdicts, np.array(said, bool), average="macro"), leaves) for leaves, said in trees]
                figures.append([*seconds, *scores[0], *scores[1]])
            means = np.mean(figures, axis=0)
            lines.append([name, tool, *map(format, means, (".2f", ".2f", ".4f", ".0f", ".4f", ".0f"))])
    print_table(
        ["Model", "Tool", "Seconds", "CPU seconds", "Fidelity, full", "Leaves", "Fidelity, top 10", "Leaves"], lines
    )


if __name__ == "__main__":
    main()
