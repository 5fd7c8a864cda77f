"""A few rows of a large table as Python values. A polars query costs as much as reading hundreds of cells this way."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl


class Records:
    """A column is read only when it is asked for. `row` is the flow table's row that each record belongs to."""

    def __init__(self, frame: pl.DataFrame, positions: np.ndarray, row: np.ndarray) -> None:
        self._frame, self._positions, self.row = frame, positions, row

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, column: str) -> list[Any]:
        return self.series(column).to_list() if len(self) else []

    def series(self, column: str) -> pl.Series:
        return self._frame.get_column(column)[self._index]

    def known(self, column: str) -> list[Any]:
        """Without the nulls."""
        return [value for value in self[column] if value is not None]

    def rows(self, *columns: str) -> Iterator[tuple[Any, ...]]:
        return zip(*(self[column] for column in columns), strict=True)

    def take(self, places: np.ndarray | Sequence[int] | slice) -> Records:
        chosen = places if isinstance(places, slice) else np.asarray(places, np.intp)
        return Records(self._frame, self._positions[chosen], self.row[chosen])

    def where(self, conditions: Iterable[object]) -> Records:
        return self.take([place for place, is_met in enumerate(conditions) if is_met])

    def ranked(self, keys: Sequence[Any]) -> Records:
        """The largest key first, and the earliest among equals."""
        return self.take(sorted(range(len(keys)), key=keys.__getitem__, reverse=True))

    @cached_property
    def _index(self) -> pl.Series:
        return pl.Series(self._positions.astype(np.uint32))
