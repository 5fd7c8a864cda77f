"""The one error that is the user's to mend."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class InputError(Exception):
    """Bad input or usage. The message is one line, naming the file or option and the cause."""


@contextmanager
def without_panic_message() -> Iterator[None]:
    """polars may panic on a damaged file, and then writes to standard error itself."""
    kept = os.dup(2)
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
