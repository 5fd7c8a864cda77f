"""A made-up table of a user's own, with the columns that must never be features."""

import numpy as np
import polars as pl

REAL_FEATURES = ["size", "double_size", "gap", "noise", "kind"]


def own_table(rows=400, seed=0):
    """Floods are large, probes are quick, and the rest is benign."""
    random = np.random.default_rng(seed)
    label = random.choice(["BENIGN", "flood", "probe"], rows, p=[0.7, 0.2, 0.1])
    size = random.lognormal(5, 0.5, rows) * np.where(label == "flood", 40, 1)
    return pl.DataFrame(
        {
            "Record ID": random.permutation(rows) * 7,
            "line": np.arange(rows),
            "peer": [f"10.0.0.{host}" for host in random.integers(1, 20, rows)],
            "seen": [f"2026-03-{day:02} 10:00:00" for day in np.sort(random.integers(1, 6, rows))],
            "clock": 1_770_000_000 + random.random(rows) * 1e6,
            "size": size,
            "double_size": size * 2,
            "gap": random.normal(10, 1, rows) - 8 * (label == "probe"),
            "noise": random.random(rows),
            "kind": random.choice(["web", "mail", "dns"], rows),
            "hit": (label != "BENIGN").astype(int),
            "remark": np.where(label == "BENIGN", "fine", "alarm"),
            "Label": label,
        }
    )
