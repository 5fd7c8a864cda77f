"""Which flows of a capture are on one network segment, so that an address means the same host in them."""

from __future__ import annotations

import numpy as np

from xtriage.capture.packet import FILE_BITS
from xtriage.flows.grouping import least_connected, number_pairs


def segments(places: np.ndarray, macs: np.ndarray) -> np.ndarray:
    """A number for each flow, from the places and MACs of its two sides. Two places that share a flow are one."""
    if (files := places & FILE_BITS).any():
        places = places & ~FILE_BITS | _sensors(files.ravel(), macs.ravel())[files]
    if not places.any():
        return np.zeros(len(places), np.uint32)
    every = np.append(0, places)  # so that no VLAN, tunnel or sensor is number 0
    numbers, first_rows = number_pairs(every, every)
    sides = numbers[1:].reshape(-1, 2)
    return least_connected(len(first_rows), sides[sides[:, 0] != sides[:, 1]].T).astype(np.uint32)[sides[:, 0]]


def _sensors(files: np.ndarray, macs: np.ndarray) -> np.ndarray:
    """For each file, the first that shows the same link. A MAC in common shows that; so does having none at all."""
    pairs = number_pairs(macs, files)[1]
    files, macs = files[pairs], macs[pairs]
    has_macs = np.bincount(files, macs != 0) > 0
    is_telling = (macs != 0) == has_macs[files]  # a side that sent nothing has no MAC either
    files, macs = files[is_telling], macs[is_telling]
    numbers, first_rows = number_pairs(macs, macs)
    return least_connected(len(has_macs), np.stack([files, files[first_rows[numbers]]]))
