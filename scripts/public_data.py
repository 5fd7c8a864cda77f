"""Where the public data is: see docs/data.md."""

from __future__ import annotations

import os
from pathlib import Path


def data_folder() -> Path:
    if not os.environ.get("XTRIAGE_DATA"):
        raise SystemExit("Set XTRIAGE_DATA to the folder of public data.")
    return Path(os.environ["XTRIAGE_DATA"])


def manifest(kind: str = "captures") -> Path:
    """Of the captures, or of the logs."""
    return data_folder() / kind / "manifest.csv"
