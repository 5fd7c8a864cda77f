"""`xtriage scan` of a CICIDS2017-style CSV, against pandas.read_csv and xgboost's predict.

python benchmarks/tables.py [--rows N]

The rows are drawn from CICIDS2017 in the folder named by XTRIAGE_DATA, each slowed or hurried so that none repeats.
The peer's boosters are trained here: one like the bundled `cic-xgb`, and one like the binary model that
`xtriage train` makes by default.
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

import numpy as np
import polars as pl
from harness import SCRATCH, XTRIAGE, measure, print_table, public_data

PEER = (
    "import sys, numpy, pandas, xgboost; rows = pandas.read_csv(sys.argv[1]).drop(columns='Label'); "
    "xgboost.Booster(model_file=sys.argv[2]).inplace_predict(rows.to_numpy(numpy.float32))"
)
BOOSTERS = {
    "15 classes, 60 rounds": ({"objective": "multi:softprob", "num_class": 15, "colsample_bytree": 0.5}, 60),
    "binary, 150 trees": ({"objective": "binary:logistic", "eta": 0.2}, 150),
}


def write_table(real: pl.DataFrame, rows: int, path: Path) -> None:
    drawn = real.sample(rows, with_replacement=True, seed=0)
    pace = pl.Series(np.random.default_rng(0).uniform(0.9, 1.1, rows))
    for name in drawn.columns:
        if any(word in name for word in ("Duration", "IAT", "Active", "Idle")):
            paced = pl.col(name) * pace
            drawn = drawn.with_columns(paced.round_sig_figs(10).cast(drawn.schema[name]))
    drawn.write_csv(path)


def write_booster(real: pl.DataFrame, settings: dict[str, object], rounds: int, path: Path) -> None:
    import xgboost

    matrix = real.drop("Label").to_numpy().astype(np.float32)
    matrix[np.isinf(matrix)] = np.nan
    classes = real["Label"].rank("dense") - 1 if "num_class" in settings else real["Label"] != "BENIGN"
    xgboost.train(settings, xgboost.DMatrix(matrix, classes.to_numpy()), rounds).save_model(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    rows = parser.parse_args().rows
    source = public_data("tables", "cicids2017.train.csv.gz")
    real = pl.read_csv(source, infer_schema_length=None)
    SCRATCH.mkdir(parents=True, exist_ok=True)
    table = SCRATCH / f"cicids2017-{rows}.csv"
    if not table.exists():
        write_table(real, rows, table)
    measure(f"{XTRIAGE} scan {source} 2>/dev/null")  # compiles what a first run compiles
    binary = SCRATCH / "cicids2017.xtm"
    if not binary.exists():
        measure(f"{XTRIAGE} train {source} -o {binary} 2>/dev/null")
    results = []
    for model, (title, (settings, rounds)) in zip(("cic-xgb", binary), BOOSTERS.items(), strict=True):
        booster = SCRATCH / f"cicids2017-{rounds}.ubj"
        if not booster.exists():
            write_booster(real, settings, rounds, booster)
        ours = measure(f"{XTRIAGE} scan {table} --model {model} 2>/dev/null")
        peer = measure(f'{sys.executable} -c "{PEER}" {table} {booster}')
        results.append((f"{rows:,}", title, ours, peer, f"{peer.seconds / ours.seconds:.1f}x"))
    print_table(("Rows", "Model", "xtriage scan", "pandas and xgboost", "Ratio"), results)


if __name__ == "__main__":
    main()
