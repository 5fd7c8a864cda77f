"""Write the origins of the public captures and logs into docs/data.md, from the manifests in XTRIAGE_DATA."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from pathlib import Path

import polars as pl
from pages import DOCS, table, write_block
from public_data import manifest

MOST_PATHS = 3


def origins(listing: Path) -> str:
    files = pl.scan_csv(listing, infer_schema=False)
    repositories = files.group_by("repo").agg(pl.col("commit", "path", "licence").unique().sort())
    rows = [
        (
            repository,
            ", ".join(f"[{commit[:10]}](https://github.com/{repository}/tree/{commit})" for commit in commits),
            shortened(paths),
            "; ".join(dict.fromkeys(map(terms, licences))),
        )
        for repository, commits, paths, licences in repositories.collect().rows()
    ]
    return table([("Repository", "Commit", "Paths", "Terms"), *sorted(rows, key=lambda row: row[0].lower())])


def shortened(paths: list[str]) -> str:
    """A few paths in full; of more, the deepest folders that make a short list."""
    if len(paths) <= MOST_PATHS:
        return ", ".join(f"`{path}`" for path in paths)
    for depth in range(max(path.count("/") for path in paths), -1, -1):
        folders = Counter("/".join(posixpath.dirname(path).split("/")[:depth]) for path in paths)
        if len(folders) <= 2 * MOST_PATHS:
            break
    return ", ".join(f"{count} under `{folder or '.'}/`" for folder, count in folders.items())


def terms(licence: str) -> str:
    return re.sub(r" \((repo|repository|repo licence)\)", "", licence)


def main() -> None:
    for kind in ("captures", "logs"):
        write_block(DOCS / "data.md", kind, origins(manifest(kind)))


if __name__ == "__main__":
    main()
