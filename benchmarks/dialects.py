"""The lab's attacks and benign traffic, written in each dialect and scanned: python benchmarks/dialects.py

It writes its table into docs/methods/logs.md. Needs argus, nfdump and tshark.
An attack is caught if the scan has a finding of its family.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from log_writers import WRITERS, documented_exports, flows_of, zeek_protocol_logs

from lab.corpus import CAPTURES
from lab.scripted.generate import GENERATED, ensure
from scripts import pages
from xtriage.capture.source import Source, open_sources
from xtriage.detectors.choosing import detector_named, rules_beside
from xtriage.detectors.detector import run_detectors
from xtriage.errors import InputError
from xtriage.flows.evidence import read_evidence
from xtriage.incidents.summary import summarise
from xtriage.training.corpus import Entry, read_manifests

PAGE = pages.DOCS / "methods" / "logs.md"
FAMILIES = ("scan", "flood", "slow-dos", "brute-force", "web-attack", "c2", "tunnel")
BENIGN = "benign"


def lab_captures(most: int | None) -> list[Entry]:
    """Every recording and one draw of each scripted scenario, or an even sample of each family."""
    by_family = defaultdict[str, dict[str, Entry]](dict)
    for entry in read_manifests([CAPTURES / "manifest.csv", ensure(GENERATED)]):
        if all(attack.family in FAMILIES for attack in entry.attacks):
            by_family[entry.attacks[0].family if entry.attacks else BENIGN].setdefault(entry.source, entry)
    chosen = []
    for family, by_source in by_family.items():
        entries = list(by_source.values())
        count = min(len(entries), most * (3 if family == BENIGN else 1)) if most else len(entries)
        chosen += [entries[place * len(entries) // count] for place in range(count)]
    return chosen


def logs_of(entry: Entry, folder: Path) -> Iterator[tuple[str, Path]]:
    capture = folder / "capture"
    with Source(entry.path).open() as stream:
        capture.write_bytes(stream.read())
    yield "capture", capture
    for path in documented_exports(capture, folder):
        yield f"{path.name} (real)", path
    totals = subprocess.check_output(["ra", "-r", "flows.argus", "-n", "-c", ","], cwd=folder)
    (folder / "log").write_bytes(totals)
    yield "ra's default fields (real)", folder / "log"
    table = read_evidence([capture], [])
    flows = flows_of(table)
    (zeek := folder / "zeek").mkdir()
    for name, text in ({"conn.log": WRITERS["Zeek conn.log"](flows)} | zeek_protocol_logs(table)).items():
        (zeek / name).write_bytes(text)
    yield "Zeek conn, dns, http and ssl", zeek
    for name, write in WRITERS.items():
        (folder / "log").write_bytes(write(flows))
        yield name, folder / "log"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--most", type=int, help="captures of each family; default: all")
    parser.add_argument("--verbose", action="store_true", help="name each miss and false alarm")
    options = parser.parse_args()
    model = detector_named("triage")
    detectors = [model, *rules_beside(model)]
    hits, totals = defaultdict[str, Counter[str]](Counter), Counter[str]()
    for entry in lab_captures(options.most):
        truths = {attack.family for attack in entry.attacks} or {BENIGN}
        totals.update(truths)
        with tempfile.TemporaryDirectory() as folder:
            for name, path in logs_of(entry, Path(folder)):
                try:
                    findings = summarise(*run_detectors(detectors, open_sources([path])))[0].findings
                    found = {finding.family for finding in findings}
                except InputError as error:  # Azure's NSG logs hold no ICMP, for one
                    print(name, entry.source, error, file=sys.stderr)
                    found = set()
                hits[name].update(truths & found if entry.attacks else [BENIGN] * bool(found))
                if options.verbose and found != truths - {BENIGN}:
                    print(name, entry.source, sorted(truths), "gave", sorted(found), file=sys.stderr)
    attacks = sum(totals[family] for family in FAMILIES)
    headings = ["Input", *(f"{family} ({totals[family]})" for family in FAMILIES), "Caught"]
    rows = [
        [
            name,
            *map(str, caught := [row[family] for family in FAMILIES]),
            f"{sum(caught) / attacks:.0%}",
            str(row[BENIGN]),
        ]
        for name, row in hits.items()
    ]
    pages.write_block(PAGE, "dialects", pages.table([[*headings, f"Benign with a finding ({totals[BENIGN]})"], *rows]))


if __name__ == "__main__":
    main()
