"""FittedTable lays rows out by itself; rich's own Table is the oracle."""

from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console
from rich.table import Table
from rich.text import Text

from xtriage.render.text import plain_table

WORDS = st.lists(st.text("ab.é漢", min_size=1, max_size=9), max_size=6).map(" ".join)
CELLS = WORDS | WORDS.map(lambda words: Text(words, "red"))


def shown(table):
    screen = Console(width=100, markup=False, highlight=False, emoji=False)
    lines = (Text.assemble(*((part.text, part.style) for part in line)) for line in screen.render_lines(table))
    return [
        [(at, letter, line.get_style_at_offset(screen, at)) for at, letter in enumerate(line.plain) if letter != " "]
        for line in lines
    ]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(CELLS, CELLS, CELLS), min_size=1, max_size=3), st.integers(4, 25))
def test_rows_look_as_rich_would_lay_them_out(rows, width):
    ours, theirs = plain_table("A long name", ">B", "C"), Table(box=None, pad_edge=False, header_style="bold")
    for column in ours.columns:
        column.width = width
        theirs.add_column(column.header, justify=column.justify, overflow="fold", width=width)
    for table in (ours, theirs):
        for number, row in enumerate(rows):
            table.add_row(*row, style="dim" if number else None)
    assert shown(ours) == shown(theirs)
