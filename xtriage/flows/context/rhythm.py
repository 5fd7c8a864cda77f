"""How regular a client's connections to one service are, in timing and in size."""

from __future__ import annotations

from functools import partial

import numpy as np

from xtriage.capture.packet import SECOND
from xtriage.flows.context.view import View
from xtriage.flows.grouping import Groups, ratio

NEIGHBOURS = 12
"""Connections on each side. Counting them, not seconds, shows a beacon of any period."""
PAUSE_SECONDS = 0.4
"""Connections closer together than this are one visit."""
LIKE_SIZE, COMPARED_SIZES = 0.1, 3


def across_flows(view: View) -> dict[str, np.ndarray]:
    return rhythm_of(view, view.services, "service", with_answers=True)


def rhythm_of(view: View, services: Groups, prefix: str, with_answers: bool = False) -> dict[str, np.ndarray]:
    # In the groups' order each row follows the one before it in memory too, which is several times faster.
    time, sizes = services.times, (services.arranged(view.sent), services.arranged(view.received))
    earlier_rows = np.arange(len(time), dtype=np.int32) - services.edges[:-1].repeat(np.diff(services.edges))
    follows = earlier_rows > 0
    gap = np.where(follows, (time - np.roll(time, 1)) / SECOND, 0).astype(np.float32)
    is_visit = gap >= PAUSE_SECONDS
    earlier = np.where(np.roll(is_visit, 1), np.roll(gap, 1), np.roll(gap, 2) * (earlier_rows > 1))
    compared = is_visit & (earlier >= PAUSE_SECONDS)
    likeness = np.divide(np.minimum(gap, earlier), np.maximum(gap, earlier), out=np.zeros_like(gap), where=compared)

    # Tools that run in parallel, or take turns at two requests, repeat a size only every second or third time.
    is_like, is_like_answer = np.zeros((2, len(time)), bool)
    for back in range(1, COMPARED_SIZES + 1):
        sent, received = (np.abs(size - np.roll(size, back)) <= LIKE_SIZE * size for size in sizes)
        received &= earlier_rows >= back
        is_like |= sent & received
        is_like_answer |= received

    around = partial(services.among_neighbours, NEIGHBOURS)
    visits, comparisons, followers = around(is_visit), around(compared), around(follows)
    log_gaps = np.log(gap, out=np.zeros_like(gap), where=is_visit)
    columns = {
        f"{prefix}_visits": np.minimum(visits + 1, 2 * NEIGHBOURS + 1),
        f"{prefix}_gap": np.exp(ratio(around(log_gaps), visits)),
        f"{prefix}_steadiness": ratio(around(likeness), np.where(comparisons >= 2, comparisons, 0)),
        f"{prefix}_like_sizes": ratio(around(is_like), followers),
    }
    if with_answers:
        columns[f"{prefix}_like_answers"] = ratio(around(is_like_answer), followers)
    return {name: services.by_row(values) for name, values in columns.items()}
