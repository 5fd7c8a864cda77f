"""Progress and notices from any layer, shown only if a front end listens."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass
class Task:
    description: str
    total: float | None
    done: float = 0

    def advance(self, amount: float = 1) -> None:
        self.done += amount


running: list[Task] = []
"""Tasks under way, outermost first. A front end polls this, so reporting costs the work nothing."""

notice_listeners: list[Callable[[str], None]] = []


@contextmanager
def task(description: str, total: float | None = None) -> Iterator[Task]:
    current = Task(description, total)
    running.append(current)
    try:
        yield current
    finally:
        running.remove(current)


def notice(text: str) -> None:
    for listener in notice_listeners:
        listener(text)
