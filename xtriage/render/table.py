"""A table that fits a narrow terminal without breaking an address, a port or a domain."""

from __future__ import annotations

import re

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

GAP, INDENT = 2, 4
LEAST_PROSE = 24
"""Narrower than this, wrapped text is hard to read."""
LONGEST_WHOLE = 76
"""A longer word fits no line of 80 columns, however the row is laid out."""
RE_WHOLE = re.compile(r"(?:\w+://|[^\s/?])+(?:/\d+\b)?")
"""The start of a word, which is never broken: all of it, or a URL up to its path."""


class FittedTable(Table):
    """Text wraps between words. If that is not enough, a row's last cells go on lines of their own beneath it."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        if not self.columns:
            return
        least, most = map(list, zip(*map(self._limits, self.columns), strict=True))
        room = options.max_width - GAP * (len(most) - 1)
        if sum(least) > room:
            yield from self._stacked(most, options.max_width)
            return
        if sum(most) > room:
            for _ in range(room - sum(least)):
                least[min((at for at in range(len(most)) if least[at] < most[at]), key=least.__getitem__)] += 1
            most = least
        for column, width in zip(self.columns, most, strict=True):
            column.width = width  # which also spares rich from measuring every cell
        yield from super().__rich_console__(console, options)

    def _limits(self, column: Column) -> tuple[int, int]:
        texts = [*map(str, column.cells), str(column.header) * self.show_header]
        widest = max(cell_len(line) for text in texts for line in text.split("\n"))
        most = column.width or max(min(widest, column.max_width or widest), column.min_width or 1)
        starts = (RE_WHOLE.match(word) for text in texts for word in text.split())
        whole = max((width for start in starts if start and (width := cell_len(start[0])) <= LONGEST_WHOLE), default=0)
        return most if column.no_wrap or column.width else min(max(whole, LEAST_PROSE), most), most

    def _stacked(self, widths: list[int], room: int) -> RenderResult:
        kept = sum(sum(widths[:count]) + GAP * (count - 1) <= room for count in range(1, len(widths)))
        leading, rest = self.columns[:kept], self.columns[kept:]

        is_labelled = len(rest) > 1 or not all(map(str, rest[0].cells))

        def line(cells: tuple[object, ...], style: object) -> Table:
            table = Table(box=None, pad_edge=False, show_header=False)
            for column, width in zip(leading, widths, strict=False):
                table.add_column(width=width, justify=column.justify, style=column.style)
            table.add_row(*cells, style=style)  # type: ignore[arg-type]
            return table

        if self.show_header and kept:
            yield line(tuple(column.header for column in leading), self.header_style)
        for row, cells in zip(self.rows, zip(*(column.cells for column in self.columns), strict=True), strict=True):
            if kept:
                yield line(cells[:kept], row.style)
            parts = [
                Text.assemble((f"{column.header}: " if is_labelled and column.header else "", "dim"), cell)
                for column, cell in zip(rest, cells[kept:], strict=True)
                if str(cell)
            ]
            if parts:
                yield Padding(Text("   ").join(parts), (0, 0, 0, INDENT * bool(kept)), expand=False)
