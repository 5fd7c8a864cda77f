"""Choosing fewer features, by correlation and by importance."""

from __future__ import annotations

import numpy as np

from xtriage.model.card import Card

SAMPLED_ROWS = 200_000
ROWS_A_TREE = 20_000


def correlations(card: Card, matrix: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The numeric features, and Pearson's correlation of each pair. A gap counts as the mean; a constant has 0."""
    numeric = [position for position, name in enumerate(card.features) if name not in card.categories]
    values = np.ma.masked_invalid(matrix[:: -(-len(matrix) // SAMPLED_ROWS), numeric].astype(np.float64))
    centred = (values - values.mean(axis=0)).filled(0)
    lengths = np.linalg.norm(centred, axis=0)
    centred /= np.where(lengths > 0, lengths, 1)
    return [card.features[position] for position in numeric], (centred.T @ centred).clip(-1, 1)


def redundant_features(card: Card, matrix: np.ndarray, most: float) -> dict[str, str]:
    """Each feature that correlates above `most` with an earlier one that stays, and the reason."""
    names, table = correlations(card, matrix)
    kept: list[int] = []
    reasons = {}
    for position, name in enumerate(names):
        twin = max(kept, key=lambda other: abs(table[position, other]), default=None)
        if twin is not None and abs(table[position, twin]) > most:
            reasons[name] = f"correlated with {names[twin]}"
        else:
            kept.append(position)
    return reasons


def weakest_features(
    card: Card, matrix: np.ndarray, classes: np.ndarray, top: int, seed: int, threads: int
) -> list[str]:
    """All but the `top` features, by a random forest's Gini importance."""
    from sklearn.ensemble import RandomForestClassifier

    rows = min(len(matrix), ROWS_A_TREE)
    forest = RandomForestClassifier(40, max_depth=16, max_samples=rows, n_jobs=threads, random_state=seed)
    order = np.argsort(-forest.fit(matrix, classes).feature_importances_, kind="stable")
    return [card.features[position] for position in order[top:]]
