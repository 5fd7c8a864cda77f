"""The rules' examples, with bytes changed and packets lost, are still scanned to the end."""

import random

import pytest

from tests.detectors.rules.examples import ATTACKS
from tests.wire import save
from xtriage import api

HEADERS = 54


def damaged(frame, rng):
    frame = bytearray(frame)
    if len(frame) > HEADERS and rng.random() < 0.3:
        frame[rng.randrange(HEADERS, len(frame))] = rng.choice(b"\0\xff\x80{}\\\n")
    return bytes(frame)


@pytest.mark.parametrize("seed", range(3))
def test_damaged_attacks_are_scanned(tmp_path, seed):
    rng = random.Random(seed)
    frames = [(time, damaged(frame, rng)) for each in ATTACKS.values() for time, frame in each if rng.random() > 0.05]
    assert api.scan([save(tmp_path, frames, link_type=1)]).findings
