import csv
import re

from hypothesis import given
from hypothesis import strategies as st

from xtriage.flows.files.widths import STRAY_QUOTE, widths_of

CELL = r'(?:"(?:[^"]|"")*"|[^",]*)'
"""RFC 4180."""
LINES = st.lists(st.text('a,,"" é', min_size=1, max_size=90), min_size=1, max_size=5)


@given(LINES, st.sampled_from(["", "\n"]))
def test_cells_are_counted_as_the_csv_module_reads_them(lines, ending):
    widths, spare = widths_of(("\n".join(lines) + ending).encode(), ",", True)
    for line, width, empty in zip(lines, widths, spare, strict=True):
        if re.fullmatch(f"{CELL}(?:,{CELL})*", line):
            cells = next(csv.reader([line]))
            assert width == len(cells)
            assert not any(cell.strip() for cell in cells[len(cells) - empty :])
        else:
            assert width == STRAY_QUOTE


@given(LINES)
def test_without_quoting_a_quote_is_text(lines):
    assert widths_of("\n".join(lines).encode(), ",", False)[0].tolist() == [line.count(",") + 1 for line in lines]


def test_empty_cells_at_the_end():
    assert widths_of(b'a,b\na,,b,\na, ,"",\n"a,",\n', ",", True)[1].tolist() == [0, 1, 3, 1]
