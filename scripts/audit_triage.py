"""Audit the bundled `triage` model, and write the result into docs/audit.md.

usage: XTRIAGE_DATA=... python scripts/audit_triage.py
"""

from __future__ import annotations

import os
import textwrap
from collections.abc import Iterator
from pathlib import Path

from xtriage.api.auditing import Audit, audit
from xtriage.audit.conclusions import percent
from xtriage.output import atomic_output

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs" / "audit.md"
START, END = "<!-- written by scripts/audit_triage.py -->\n", "<!-- end -->\n"


def section(title: str, result: Audit) -> Iterator[str]:
    yield f"\n### {title}\n"
    for sentence in result.conclusions:
        yield textwrap.fill(sentence, 120, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False)
    families = list(result.probes[0].by_family)
    yield f"\n| Attack | Caught | {' | '.join(families)} |\n|---|" + "--:|" * (len(families) + 1)
    for probe in result.probes:
        shares = " | ".join(percent(probe.by_family[family]) for family in families)
        yield f"| {probe.change} | {probe.caught} of {probe.attacks} | {shares} |"


def main() -> None:
    probes = {"rates": ("50-90", "30-70", "10-50", "1"), "paddings": (100, 1000), "ttls": (255,)}
    sample, manifest = (
        ROOT / "samples" / "incident.pcap",
        Path(os.environ["XTRIAGE_DATA"]) / "captures" / "manifest.csv",
    )
    lines = [
        *section(
            "The sample incident", audit([sample], model="triage", labels=sample.with_suffix(".labels.csv"), **probes)
        ),
        *section("The public captures", audit([manifest], model="triage", **probes)),
    ]
    print(block := "\n".join(lines))
    before, rest = PAGE.read_text(encoding="utf-8").split(START)
    with atomic_output(PAGE) as draft:
        draft.write_text(f"{before}{START}{block}\n\n{END}{rest.split(END)[1]}", encoding="utf-8")


if __name__ == "__main__":
    main()
