"""Notices and progress on standard error."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from xtriage import progress

QUIET_SECONDS = 1.0
LOG_EVERY_SECONDS = 10.0
BAR_CELLS = 20
ERASE_LINE = "\r\x1b[K"


def say(text: str) -> None:
    from xtriage.render.text import safe

    print((ERASE_LINE if sys.stderr.isatty() else "") + safe(text), file=sys.stderr, flush=True)


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show notices, and the running task: as a bar on a terminal, as an occasional line in a log."""
    finished = threading.Event()
    watcher = threading.Thread(target=_watch, args=(finished,), daemon=True)
    progress.notice_listeners.append(say)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()
        progress.notice_listeners.remove(say)


def _watch(finished: threading.Event) -> None:
    on_terminal = sys.stderr.isatty()
    began = time.monotonic()
    wait = QUIET_SECONDS if on_terminal else LOG_EVERY_SECONDS
    while not finished.wait(wait):
        from xtriage.render.text import safe

        for task in progress.running[-1:]:
            line = f"{safe(task.description)[:44]} {_meter(task)}{time.monotonic() - began:.0f} s"
            sys.stderr.write(ERASE_LINE + line if on_terminal else line + "\n")
            sys.stderr.flush()
        wait = 0.2 if on_terminal else LOG_EVERY_SECONDS
    if on_terminal:
        sys.stderr.write(ERASE_LINE)
        sys.stderr.flush()


def _meter(task: progress.Task) -> str:
    if not task.total:
        return ""
    share = min(task.done / task.total, 1)
    return f"{'█' * round(share * BAR_CELLS):░<{BAR_CELLS}} {share * 100:.0f} % "
