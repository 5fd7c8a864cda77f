"""Writing measured tables into the pages under docs/."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"


def table(rows: Iterable[Sequence[str]]) -> str:
    """Markdown, with the first row as the headings."""
    headings, *body = rows
    return "\n".join(f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *body))


def write_block(page: Path, name: str, text: str) -> None:
    """Replace what stands between <!-- name --> and <!-- end -->."""
    block = f"<!-- {name} -->\n{text}\n<!-- end -->"
    print(block)
    page.write_text(re.sub(f"<!-- {name} -->.*?<!-- end -->", lambda _: block, page.read_text(), flags=re.DOTALL))
