"""Evening out the classes of the training rows."""

from __future__ import annotations

import numpy as np

from xtriage.model.network import Scaling

NEIGHBOURS = 5
NEGLIGIBLE = 2.0**-300


def capped_rows(classes: np.ndarray, cap: int, seed: int) -> np.ndarray:
    """The numbers of at most `cap` rows of each class, drawn at random."""
    from imblearn.under_sampling import RandomUnderSampler

    sampler = RandomUnderSampler(
        sampling_strategy=dict(enumerate(np.bincount(classes).clip(max=cap))), random_state=seed
    )
    return np.sort(sampler.fit_resample(np.arange(len(classes))[:, None], classes)[0][:, 0])


def class_weights(classes: np.ndarray) -> np.ndarray:
    """A weight for each row, so that every class weighs the same."""
    sizes = np.bincount(classes)
    return (sizes.mean() / sizes)[classes]


def smote(
    matrix: np.ndarray, classes: np.ndarray, scaling: Scaling, size: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Add rows between near neighbours until each class has `size`. A class of one row has no neighbour, and stays."""
    from imblearn.over_sampling import SMOTE

    matrices, labels = [matrix], [classes]
    for number, count in enumerate(np.bincount(classes)):
        if not 1 < count < size:
            continue
        rows = matrix[classes == number]
        # Neighbours are found among the scaled inputs. The real values and their gaps ride along, too small to count.
        scaled = scaling.inputs(rows)
        real = np.hstack([np.nan_to_num(rows), np.isnan(rows)], dtype=np.float64)
        joined = np.hstack([scaled, real * NEGLIGIBLE])
        sampler = SMOTE(sampling_strategy={1: size}, k_neighbors=min(NEIGHBOURS, count - 1), random_state=seed)
        # The sampler insists on a second class, so it gets one spare row.
        made = sampler.fit_resample(np.vstack([joined[:1], joined]), np.arange(count + 1).clip(max=1))[0][count + 1 :]
        values, gaps = np.hsplit(made[:, scaled.shape[1] :] / NEGLIGIBLE, 2)
        values[gaps > 0] = np.nan
        for feature in np.unique(scaling.source[scaling.reading >= 0]):  # a category is that of the nearer parent
            flags = np.flatnonzero(scaling.source == feature)
            values[:, feature] = scaling.reading[flags][(made[:, flags] + scaling.centre[flags]).argmax(axis=1)]
        matrices.append(values.astype(np.float32))
        labels.append(np.full(len(values), number))
    return np.vstack(matrices), np.concatenate(labels)
