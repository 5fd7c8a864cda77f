"""Exact path-dependent TreeSHAP: xtriage against xgboost, shap and woodelf-explainer, on the same cores.

xgboost and shap take time in proportion to the rows, so they run on fewer (--peer-rows) and their time is scaled up.
woodelf-explainer shares work between rows, so it gets them all. It runs in XTRIAGE_PEER_PYTHON, if installed there.
"""

from __future__ import annotations

import argparse
import subprocess
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import shap
import xgboost
from boosters import fitted, flows, timed
from harness import PEER_PYTHON, SCRATCH, print_table

from xtriage.explain.shap import shap_values

TREES, DEPTH = 200, 6
WOODELF = """
import sys, time, numpy, pandas, xgboost
from woodelf import WoodelfExplainer
folder = sys.argv[1]
booster, rows = xgboost.Booster(model_file=f"{folder}/booster.json"), numpy.load(f"{folder}/rows.npy")
frame = pandas.DataFrame(rows, columns=[f"f{number}" for number in range(rows.shape[1])])
began = time.perf_counter()
values = WoodelfExplainer(booster).shap_values(frame)
numpy.savez(f"{folder}/woodelf.npz", seconds=time.perf_counter() - began, values=numpy.asarray(values))
"""


def woodelf(booster: xgboost.Booster, matrix: np.ndarray) -> tuple[float, np.ndarray] | None:
    if subprocess.run([PEER_PYTHON, "-c", "import woodelf"], capture_output=True).returncode:
        return None
    SCRATCH.mkdir(parents=True, exist_ok=True)
    booster.save_model(SCRATCH / "booster.json")
    np.save(SCRATCH / "rows.npy", matrix)
    subprocess.run([PEER_PYTHON, "-c", WOODELF, SCRATCH], check=True, capture_output=True)
    with np.load(SCRATCH / "woodelf.npz") as result:
        return float(result["seconds"]), result["values"]


def compare(rows: int, peer_rows: int) -> Iterator[tuple[str, ...]]:
    booster, model = fitted(TREES, DEPTH)
    matrix = flows(rows, 1)[0]
    ours, found = timed(partial(shap_values, model), matrix)
    yield "xtriage", f"{rows:,}", f"{ours:.2f} s", "", ""
    peers: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "xgboost pred_contribs": lambda part: booster.predict(xgboost.DMatrix(part), pred_contribs=True)[:, :-1],
        "shap": partial(shap.TreeExplainer(booster).shap_values, check_additivity=False),
    }
    results = {name: timed(work, matrix[:peer_rows]) for name, work in peers.items()}
    for name, result in {**results, "woodelf-explainer": woodelf(booster, matrix)}.items():
        if result is None:
            yield name, "not installed", "", "", ""
            continue
        seconds, values = result[0] * rows / len(result[1]), result[1]
        difference = np.abs(found.values[: len(values)] - values).max()
        yield name, f"{len(values):,}", f"{seconds:.1f} s", f"{seconds / ours:.1f}x", f"{difference:.0e}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--peer-rows", type=int, default=10_000)
    arguments = parser.parse_args()
    headings = [f"TreeSHAP, {TREES} trees of depth {DEPTH}", "Rows run", f"Time for {arguments.rows:,}", "Ratio"]
    print_table([*headings, "Largest difference"], compare(arguments.rows, arguments.peer_rows))
