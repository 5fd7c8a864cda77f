"""What a model says of itself."""

from __future__ import annotations

from typing import Any

import msgspec

FORMAT = 1
"""The newest model format that this release reads, and the one that it writes."""


class Card(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    name: str
    description: str = ""
    algorithm: str = ""
    features: list[str]
    optional_features: list[str] = []
    """Features that an input may lack. They are then missing values, which the estimator routes."""
    categories: dict[str, list[str]] = {}
    """For each feature that is text, its known values in order of code. Any other value takes the next code."""
    medians: dict[str, float] = {}
    """What stands in for a gap or an infinity, by feature."""
    classes: list[str] = msgspec.field(default_factory=lambda: ["attack"])
    """The attack classes."""
    renamed_labels: dict[str, str] = {}
    """Labels that it was taught under another class's name, and is measured under too."""
    threshold: float = 0.5
    """A score above this is an attack."""
    dataset: str | None = None
    """"unsw", "cic" or "custom" for a model of a data set's columns; None for one of xtriage's own features."""
    credit: str = ""
    terms: str = ""
    metrics: dict[str, Any] = {}
    """Scores, by the name of the rows that they were measured on."""
    caveat: str = ""
    """To be said wherever the scores are shown."""
    training: dict[str, Any] = {}
    """How it was fitted: parameters, and the rows and columns that were left out."""
    notes: list[str] = []
    command: str = ""
    """Rebuilds the model."""
    false_alarm_rate: float | None = None
    """The share of benign flows flagged, in real captures from networks that the model never saw."""
