"""How regular a client's connections to one service are, in timing and in size."""

from __future__ import annotations

import numpy as np

from xtriage.capture.packet import SECOND
from xtriage.flows.context.view import View
from xtriage.flows.grouping import ratio

NEIGHBOURS = 12
"""Connections on each side. Counting them, not seconds, shows a beacon of any period."""
PAUSE_SECONDS = 0.4
"""Connections closer together than this are one visit."""
LIKE_SIZE = 0.1


def across_flows(view: View) -> dict[str, np.ndarray]:
    services = view.services
    before = services.previous()
    follows = before >= 0
    gap = np.where(follows, (view.time - view.time[before]) / SECOND, 0).astype(np.float32)
    is_visit = gap >= PAUSE_SECONDS
    earlier = gap[before]
    earlier = np.where(earlier >= PAUSE_SECONDS, earlier, gap[before[before]] * (before[before] >= 0))
    compared = is_visit & (earlier >= PAUSE_SECONDS)
    likeness = np.divide(np.minimum(gap, earlier), np.maximum(gap, earlier), out=np.zeros_like(gap), where=compared)

    def is_like(sizes: np.ndarray) -> np.ndarray:
        return np.abs(sizes - sizes[before]) <= LIKE_SIZE * sizes

    def around(weights: np.ndarray) -> np.ndarray:
        return services.among_neighbours(NEIGHBOURS, weights)

    visits, comparisons = around(is_visit), around(compared)
    log_gaps = np.log(gap, out=np.zeros_like(gap), where=is_visit)
    return {
        "service_visits": visits + 1,
        "service_gap": np.exp(ratio(around(log_gaps), visits)),
        "service_steadiness": ratio(around(likeness), np.where(comparisons >= 2, comparisons, 0)),
        "service_like_sizes": ratio(around(follows & is_like(view.sent) & is_like(view.received)), around(follows)),
    }
