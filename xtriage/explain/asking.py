"""Work that asks a model several times in turn, run for many flows at once so that the model gets few calls."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from typing import TypeVar

import numpy as np

Result = TypeVar("Result")
Asking = Generator[np.ndarray, np.ndarray, Result]
"""Yields rows, is sent their outputs, and at last returns its result."""


def answered(tasks: Sequence[Asking[Result]], predict: Callable[[np.ndarray], np.ndarray]) -> list[Result]:
    asked, results = {number: next(task) for number, task in enumerate(tasks)}, {}
    while asked:
        parts, end = list(asked.items()), 0
        outputs = predict(np.hstack([rows.T for _, rows in parts]).T if len(parts) > 1 else parts[0][1])
        for number, rows in parts:
            try:
                asked[number] = tasks[number].send(outputs[end : (end := end + len(rows))])
            except StopIteration as done:
                results[number] = done.value
                del asked[number]
    return [results[number] for number in range(len(tasks))]
