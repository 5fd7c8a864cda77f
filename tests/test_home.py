import hashlib
import mmap
import random

import pytest

from xtriage import home as store

WINDOW = mmap.ALLOCATIONGRANULARITY


@pytest.mark.parametrize("size", [0, 10, WINDOW, 3 * WINDOW + 17])
def test_a_file_hashes_the_same_in_windows(tmp_path, monkeypatch, size):
    monkeypatch.setattr(store, "MAPPED_AT_ONCE", WINDOW)
    content = random.Random(size).randbytes(size)
    (tmp_path / "file").write_bytes(content)
    assert store.sha256_of(tmp_path / "file") == hashlib.sha256(content).hexdigest()
