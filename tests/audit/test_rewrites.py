import tracemalloc

import numpy as np

from xtriage.audit.rewrites import rewrites
from xtriage.capture.packet import PACKET
from xtriage.training.recording import Recording


def test_slowing_within_a_wide_range_takes_memory_in_proportion_to_the_packets():
    count = 5000
    burst = Recording(np.zeros(count, PACKET), np.empty(0, np.uint8), np.zeros(count, np.int8), np.ones(count, bool))
    tracemalloc.start()
    times = rewrites(["1-1000000"], (), (), 0)[1].apply(burst, np.zeros(count, int)).packets["time"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (np.diff(times) >= 1000).all() and peak < 1000 * count
