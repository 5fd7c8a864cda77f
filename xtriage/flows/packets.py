"""Which flow each packet of a capture belongs to, found by metering it again."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from xtriage.capture.packet import Batch
from xtriage.capture.reader import read_batches
from xtriage.capture.source import open_sources
from xtriage.flows.meter import Meter
from xtriage.flows.metering import initiator_sides, numbering


class Numbered(NamedTuple):
    """A batch of frames, and where each belongs."""

    batch: Batch
    flow: np.ndarray
    """The number that the flow table gives its flow; 0 for a frame that is in none."""
    outbound: np.ndarray
    """Whether the flow's initiator sent it."""
    first_frame: int
    """The number of the batch's first frame, from 1 as in Wireshark, and through all files as if they were merged."""


def numbered_batches(paths: Sequence[Path | str]) -> Generator[Numbered, None, None]:
    """Every frame of the captures. They are read twice, as a flow's number is known only at the end."""
    meter = Meter()
    for _ in meter.run(read_batches(open_sources(paths))):
        pass
    # A skipped frame's flow is -1, so the extra last entry is its own.
    numbers = np.zeros(len(meter.flows) + 1, np.uint32)
    numbers[numbering(meter.flows)] = np.arange(1, len(numbers))
    initiators = np.append(initiator_sides(meter.flows), False)
    del meter

    frame = 1
    for metered in Meter().run(read_batches(open_sources(paths))):
        yield Numbered(metered.batch, numbers[metered.flow], metered.side == initiators[metered.flow], frame)
        frame += len(metered.flow)
