"""Which features of the evidence lie outside what a detector was trained on."""

from __future__ import annotations

import numpy as np

from xtriage.audit.results import Drift
from xtriage.audit.subject import Detector, Training
from xtriage.detectors.second_pass import HOST, SERVER

LEAST_OUTSIDE, LEAST_SHIFT = 0.01, 0.5


def find_drift(detector: Detector, training: Training, matrix: np.ndarray) -> list[Drift]:
    """The features that have drifted, those with most rows out of range first."""
    found = []
    for at, (name, column) in enumerate(zip(detector.card.features, matrix.T, strict=True)):
        if name in (HOST, SERVER):  # they come from the model's own first pass, and are false in all its training rows
            continue
        trained, values = training.quantiles[at], np.sort(column[np.isfinite(column)])
        lacking, lacked = 1 - len(values) / len(column), float(training.missing[at])
        within = ((values >= trained[0]) & (values <= trained[-1])).sum() / len(column)
        outside = 1 - within - (lacking if lacked else 0)
        shift = abs(lacking - lacked)
        if len(values) and lacked < 1:
            # Missing values count as the lowest, on both sides.
            points = np.concatenate([trained, values[:: -(-len(values) // 1000)]])
            here = lacking + values.searchsorted(points, "right") / len(column)
            there = lacked + (1 - lacked) * trained.searchsorted(points, "right") / len(trained)
            shift = max(shift, np.abs(here - there).max())
        if outside >= LEAST_OUTSIDE or shift >= LEAST_SHIFT:
            spans = (_span(detector, at, *side) for side in ((trained, lacked), (values, lacking)))
            found.append(Drift(name, round(float(outside), 6) + 0, float(shift), *spans))
    return sorted(found, key=lambda drift: (-drift.outside * (drift.outside >= LEAST_OUTSIDE), -drift.shift))


def _span(detector: Detector, feature: int, ordered: np.ndarray, missing: float) -> str:
    if missing >= 1:
        return "not seen"
    least, middle, most = (detector.show(feature, ordered[at]) for at in (0, len(ordered) // 2, -1))
    if feature in detector.categorical:
        codes, counts = np.unique(ordered, return_counts=True)
        text = "mostly " + ", ".join(detector.show(feature, code) for code in codes[np.argsort(-counts)[:2]])
    else:
        text = f"always {least}" if least == most else f"{least} to {most}, median {middle}"
    return text + (f"; {missing * 100:.0f} % not seen" if missing >= 0.05 else "")
