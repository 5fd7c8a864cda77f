"""`xtriage evaluate`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from xtriage.api._reading import Paths, Reading, as_paths, read_options
from xtriage.training.evaluation import Evaluation, evaluate_models
from xtriage.training.labelled import Data


def evaluate(
    data: Paths,
    models: Sequence[str | Path] | str | Path = (),
    *,
    labels: Path | str | None = None,
    label_column: str | None = None,
    for_plots: bool = False,
    **reading: Unpack[Reading],
) -> Evaluation:
    """Score models on labelled data. `for_plots` adds the curves, and the correlation of the first one's features."""
    source = Data(as_paths(data), None if labels is None else Path(labels), label_column, read_options(**reading))
    names = [models] if isinstance(models, str | Path) else list(dict.fromkeys(models))
    return evaluate_models(source, names, for_plots)
