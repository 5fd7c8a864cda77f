"""Writing measured tables into the pages under docs/."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"


def table(rows: Iterable[Sequence[object]]) -> str:
    """Markdown, with the first row as the headings."""
    headings, *body = rows
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (headings, ["---"] * len(headings), *body))


def write_block(page: Path, name: str, text: str) -> None:
    """Replace what stands between <!-- name --> and <!-- end -->."""
    block = f"<!-- {name} -->\n{text}\n<!-- end -->"
    print(block)
    before = page.read_text(encoding="utf-8")
    after, found = re.subn(f"<!-- {name} -->.*?<!-- end -->", lambda _: block, before, flags=re.DOTALL)
    if not found:
        raise SystemExit(f"{page} has no block named {name}")
    page.write_text(after, encoding="utf-8")
