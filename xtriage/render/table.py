"""A table that fits a narrow terminal without breaking an address, a port or a domain."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.padding import Padding
from rich.segment import Segment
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
            yield from self._stacked(console, most, options.max_width)
            return
        if sum(most) > room:
            for _ in range(room - sum(least)):
                least[min((at for at in range(len(most)) if least[at] < most[at]), key=least.__getitem__)] += 1
            most = least
        if self.show_header:
            yield from self._row(console, [column.header for column in self.columns], most, self.header_style, True)
        for row, cells in zip(self.rows, zip(*(column.cells for column in self.columns), strict=True), strict=True):
            yield from self._row(console, cells, most, row.style)

    def _row(
        self, console: Console, cells: Sequence[Any], widths: list[int], style: Any, is_header: bool = False
    ) -> Iterator[Segment]:
        """rich's own layout renders each cell as a document, which takes five times as long."""
        blocks = []
        for column, cell, width in zip(self.columns, cells, widths, strict=False):
            own = console.get_style(style or "") + console.get_style("" if is_header else column.style)
            blocks.append([list(Segment.apply_style(line, own)) for line in _lines(console, column, cell, width)])
        height = max(map(len, blocks))
        for number in range(height):
            for place, (block, width) in enumerate(zip(blocks, widths, strict=False)):
                at = number - (height - len(block)) * is_header
                yield Segment(" " * GAP * (place > 0))
                yield from block[at] if 0 <= at < len(block) else [Segment(" " * width)]
            yield Segment.line()

    def _limits(self, column: Column) -> tuple[int, int]:
        texts = [*map(str, column.cells), str(column.header) * self.show_header]
        widest = max(cell_len(line) for text in texts for line in text.split("\n"))
        most = column.width or max(min(widest, column.max_width or widest), column.min_width or 1)
        starts = (RE_WHOLE.match(word) for text in texts for word in text.split())
        whole = max((width for start in starts if start and (width := cell_len(start[0])) <= LONGEST_WHOLE), default=0)
        return most if column.no_wrap or column.width else min(max(whole, LEAST_PROSE), most), most

    def _stacked(self, console: Console, widths: list[int], room: int) -> RenderResult:
        kept = sum(sum(widths[:count]) + GAP * (count - 1) <= room for count in range(1, len(widths)))
        leading, rest = self.columns[:kept], self.columns[kept:]

        is_labelled = len(rest) > 1 or not all(map(str, rest[0].cells))

        if self.show_header and kept:
            yield from self._row(console, [column.header for column in leading], widths, self.header_style, True)
        for row, cells in zip(self.rows, zip(*(column.cells for column in self.columns), strict=True), strict=True):
            if kept:
                yield from self._row(console, cells[:kept], widths, row.style)
            parts = [
                Text.assemble((f"{column.header}: " if is_labelled and column.header else "", "dim"), cell)
                for column, cell in zip(rest, cells[kept:], strict=True)
                if str(cell)
            ]
            if parts:
                yield Padding(Text("   ").join(parts), (0, 0, 0, INDENT * bool(kept)), expand=False)


def _lines(console: Console, column: Column, cell: str | Text, width: int) -> list[list[Segment]]:
    """The cell's lines, each exactly that wide."""
    if isinstance(cell, str) and cell.isprintable() and (spare := width - cell_len(cell)) >= 0:
        return [[Segment(" " * spare + cell if column.justify == "right" else cell + " " * spare)]]
    if isinstance(cell, str) and "\n" in cell:
        return [line for part in cell.split("\n") for line in _lines(console, column, part, width)]
    if isinstance(cell, str) and cell.startswith(" ") and width > 1:  # an indent holds for all of the text's lines
        return [[Segment(" "), *line] for line in _lines(console, column, cell[1:], width - 1)]
    text = Text(cell) if isinstance(cell, str) else cell
    no_wrap = column.no_wrap if text.no_wrap is None else text.no_wrap
    lines = text.wrap(console, width, justify=column.justify, overflow=column.overflow, no_wrap=no_wrap)
    return [Segment.adjust_line_length(list(Text.assemble(line).render(console)), width) for line in lines]
