"""`xtriage train`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from xtriage.api._reading import Paths, Reading, as_paths, read_options
from xtriage.output import check_output
from xtriage.training.labelled import Data
from xtriage.training.train import Training, train_model


def train(
    data: Paths,
    output: Path | str,
    *,
    labels: Path | str | None = None,
    label_column: str | None = None,
    test: Paths = (),
    jobs: int | None = None,
    force: bool = False,
    **options: Any,
) -> Training:
    """Train a model, and write it to `output` only if all goes well.

    `options` are the fields of `Recipe` and `Reading`.
    """
    reading = read_options(**{name: options.pop(name) for name in Reading.__annotations__ if name in options})
    output, tests = Path(output), [Data([path], None, label_column, reading) for path in as_paths(test)]
    source = Data(as_paths(data), None if labels is None else Path(labels), label_column, reading)
    check_output(output, [*as_paths(data), *as_paths(test), *([labels] if labels else [])], force=force)
    return train_model(source, tests, output, jobs, options, force)
