import numpy as np

from xtriage.capture.bitmaps import run_end, set_range, shift_up

BITS = 320


def test_ranges_are_set_and_runs_found_as_in_a_list_of_flags():
    chance, bits, flags = np.random.default_rng(0), np.zeros(BITS // 64, np.uint64), np.zeros(BITS, bool)
    for _ in range(3000):
        (at, end), value = sorted(chance.integers(0, BITS + 1, 2)), chance.random() < 0.5
        others = np.flatnonzero(flags[at:end] != value)
        assert run_end(bits, at, end, value) == (at + others[0] if len(others) else end)
        end = min(end, at + chance.integers(100))
        set_range(bits, at, end, value)
        flags[at:end] = value
        if chance.random() < 0.1:
            shift_up(bits, 64, 256, distance := chance.integers(192))
            flags[64:256] = np.append(np.zeros(distance, bool), flags[64 : 256 - distance])
        assert (np.unpackbits(bits.astype("<u8").view(np.uint8), bitorder="little") == flags).all()
