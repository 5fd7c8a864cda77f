"""`xtriage train --from-case`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from xtriage.api._reading import as_texts
from xtriage.cases.store import open_case
from xtriage.training.from_case import Adaptation, adapt_to_marks


def adapt(
    output: Path | str,
    *,
    cases: Sequence[str] = (),
    model: str | Path | None = None,
    labels: Path | str | None = None,
    force: bool = False,
    password: str | None = None,
) -> Adaptation:
    """Write a model that follows the marks of these cases, or the newest. It starts from `model`, or the first's.

    `labels` stands in for marks in a case that ENIDrift scanned.
    """
    stored = [open_case(name, password) for name in as_texts(cases)] or [open_case(None, password)]
    return adapt_to_marks(stored, Path(output), model, force, Path(labels) if labels else None)
