"""Audit the bundled `triage` model, and write the result into docs/methods/audit.md.

usage: XTRIAGE_DATA=... python scripts/audit_triage.py
"""

from __future__ import annotations

import textwrap
from collections.abc import Iterator

from pages import DOCS, table, write_block
from public_data import manifest

from xtriage.api import audit
from xtriage.audit.audit import Audit
from xtriage.audit.rewrites import PADDINGS, RATES
from xtriage.flows.features.feature import percent

SAMPLE = DOCS.parent / "samples" / "incident.pcap"


def section(title: str, result: Audit) -> Iterator[str]:
    yield f"\n### {title}\n"
    for sentence in result.conclusions:
        yield textwrap.fill(sentence, 120, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False)
    families = list(result.probes[0].by_family)
    rows = [
        (probe.change, f"{probe.caught} of {probe.attacks}", *(percent(probe.by_family[name]) for name in families))
        for probe in result.probes
    ]
    yield "\n" + table([("Attack", "Caught", *families), *rows])


def main() -> None:
    captures, probes = manifest(), {"rates": RATES, "paddings": PADDINGS, "ttls": (255,)}
    sample = audit([SAMPLE], model="triage", labels=SAMPLE.with_suffix(".labels.csv"), **probes)
    public = audit([captures], model="triage", **probes)
    lines = [*section("The sample incident", sample), *section("The public captures", public)]
    write_block(DOCS / "methods" / "audit.md", "triage", "\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
