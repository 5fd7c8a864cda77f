"""Scoring rows that are already in memory: xtriage against xgboost's fastest predict, on the same cores."""

from __future__ import annotations

import argparse
from collections.abc import Iterator

import numpy as np
from boosters import fitted, flows, timed
from harness import print_table

SHAPES = ((200, 4), (200, 6), (100, 10))


def compare(rows: int) -> Iterator[tuple[str, ...]]:
    matrix = flows(rows, 1)[0]
    for trees, depth in SHAPES:
        booster, model = fitted(trees, depth)
        ours, our_scores = timed(model.probability, matrix)
        theirs, their_scores = timed(booster.inplace_predict, matrix)
        difference = np.abs(our_scores - their_scores).max()
        yield (
            f"{trees} trees of depth {depth}",
            f"{ours:.2f} s",
            f"{theirs:.2f} s",
            f"{theirs / ours:.1f}x",
            f"{difference:.0e}",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    print_table([f"Scoring {rows:,} rows", "xtriage", "xgboost", "Ratio", "Largest difference"], compare(rows))
