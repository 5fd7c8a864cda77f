"""Who is logged in to SMB, and the texts that its records refer to by number."""

from __future__ import annotations

import numpy as np
import polars as pl

from xtriage.protocols.gss import Exchange
from xtriage.protocols.protocol import Chunk, Output
from xtriage.protocols.smb_status import MORE_PROCESSING, status_name


class Names:
    """Shares, paths and users. Number 0 is null."""

    def __init__(self) -> None:
        self._stored = pl.Series([None], dtype=pl.String)
        self._latest: list[str | None] = []

    def __len__(self) -> int:
        return len(self._stored) + len(self._latest)

    def __getitem__(self, number: int) -> str | None:
        return self._all()[int(number)]

    def add(self, name: str | None) -> int:
        self._latest.append(name)
        return len(self) - 1

    def extend(self, names: pl.Series) -> None:
        self._all().append(names)

    def gather(self, numbers: np.ndarray) -> pl.Series:
        # Gathering joins a series' chunks, which for a block's own names need be only the last.
        first = int(numbers.min(initial=len(self) - 1))
        return self._all()[first:].gather(numbers - first)

    def _all(self) -> pl.Series:
        if self._latest:
            self._stored.append(pl.Series(self._latest, dtype=pl.String))
            self._latest.clear()
        return self._stored


class Logins:
    def __init__(self, out: Output, names: Names) -> None:
        self._out, self._names = out, names
        self._exchanges: dict[int, Exchange] = {}

    def of(self, chunk: Chunk) -> Exchange:
        if chunk.flow not in self._exchanges:
            self._exchanges[chunk.flow] = Exchange(self._out, "smb")
        return self._exchanges[chunk.flow]

    def answer(self, chunk: Chunk, status: int) -> int | None:
        """Take the server's status, and give the user's name if a login was accepted."""
        if status == MORE_PROCESSING:
            return None
        login = (exchange := self.of(chunk)).login
        exchange.settle(not status, status_name(status))
        return self._names.add(login["user"]) if login and not status else None
