"""Reading a case's evidence again, and proving that it is what was scanned."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from xtriage import progress
from xtriage.capture.files import files_below
from xtriage.capture.source import Source, open_sources
from xtriage.cases.evidence import file_state, in_background, located
from xtriage.cases.store import case_folder
from xtriage.errors import InputError
from xtriage.home import custody_of

if TYPE_CHECKING:
    from xtriage.cases.case import Case


class Recheck:
    """Hashing takes longer than all else that a command does with a large capture, so it starts before the imports."""

    def __init__(self, case: str | None, moved_to: Sequence[Path | str]) -> None:
        folder = case_folder(case)
        self.case, self.moved_to = folder.name, moved_to
        self._records = custody.evidence if (custody := custody_of(folder)) else []
        self._paths = [evidence.file for evidence in self._records]
        self._states = list(map(file_state, self._paths))
        self._located = in_background(self._locate)

    @contextmanager
    def sources(self, case: Case) -> Iterator[list[Source]]:
        """The files to read. The block fails if they prove to have changed."""
        if self.moved_to or not all(self._states):
            yield open_sources(self._checked(), case.options)
            return
        try:
            yield open_sources(self._paths, case.options)
        except InputError:
            self._checked()  # a changed file is the cause to name
            raise
        self._checked()

    def _checked(self) -> list[Path]:
        with progress.task("Checking the evidence"):
            paths = self._located.result()
            return paths if list(map(file_state, self._paths)) == self._states else self._locate()

    def _locate(self) -> list[Path]:
        candidates = files_below(self.moved_to)
        try:
            return located(self._records, candidates)
        except InputError as error:
            hint = "name a true copy with --evidence"
            if self.moved_to:
                hint = "nothing given with --evidence has its SHA-256"
            raise InputError(f"{error}; {hint}") from None
