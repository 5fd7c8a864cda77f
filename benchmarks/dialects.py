"""The lab's attacks and benign traffic, written in each dialect and scanned: python benchmarks/dialects.py

It writes its table into docs/methods/logs.md. Needs argus, nfdump and tshark.
An attack is caught if the scan has a finding of its family.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from log_writers import WRITERS, documented_exports, flows_of, zeek_protocol_logs

from lab.corpus import CAPTURES, update_manifest
from lab.scripted.generate import SCENARIOS, write_draw
from scripts import pages
from xtriage.capture.source import Source, open_sources
from xtriage.detectors.choosing import detector_named, rules_beside
from xtriage.detectors.detector import run_detectors
from xtriage.errors import InputError
from xtriage.flows.evidence import read_evidence
from xtriage.incidents.summary import summarise
from xtriage.training.corpus import Entry, read_manifests
from xtriage.training.triage.cross_validation import in_parallel

PAGE = pages.DOCS / "methods" / "logs.md"
FAMILIES = ("scan", "flood", "slow-dos", "brute-force", "web-attack", "c2", "tunnel")
FIRST_DRAW = 2000
"""The model was trained and designed on lower ones."""


def lab_captures(folder: Path, draws: int) -> list[Entry]:
    """Every recording, and new draws of every scripted scenario."""
    numbers = range(FIRST_DRAW, FIRST_DRAW + draws)
    rows = in_parallel("Drawing", write_draw, [(folder, name, number) for name in SCENARIOS for number in numbers])
    update_manifest(folder, rows)
    entries = read_manifests([CAPTURES / "manifest.csv", folder / "manifest.csv"])
    return [entry for entry in entries if all(attack.family in FAMILIES for attack in entry.attacks)]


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


def families_found(entry: Entry) -> dict[str, set[str]]:
    """By dialect."""
    model, found = detector_named("triage"), {}
    with tempfile.TemporaryDirectory() as folder:
        for name, path in logs_of(entry, Path(folder)):
            try:
                findings = summarise(*run_detectors([model, *rules_beside(model)], open_sources([path])))[0].findings
            except InputError as error:  # Azure's NSG logs hold no ICMP, for one
                print(name, entry.source, error, file=sys.stderr)
                findings = []
            found[name] = {finding.family for finding in findings}
    return found


def table_of(entries: list[Entry], found: list[dict[str, set[str]]]) -> list[list[str]]:
    truths = [{attack.family for attack in entry.attacks} for entry in entries]
    attacks = {
        family: [own for own, truth in zip(found, truths, strict=True) if family in truth] for family in FAMILIES
    }
    benign = [own for own, truth in zip(found, truths, strict=True) if not truth]
    headings = (f"{family} ({len(own)})" for family, own in attacks.items())
    rows = [["Input", *headings, "Caught", f"Benign with a finding ({len(benign)})"]]
    for name in found[0]:
        caught = [sum(family in each[name] for each in own) for family, own in attacks.items()]
        share = sum(caught) / sum(map(len, attacks.values()))
        rows.append([name, *map(str, caught), f"{share:.0%}", str(sum(bool(each[name]) for each in benign))])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=4, help="of each scripted scenario")
    parser.add_argument("--verbose", action="store_true", help="name each miss and false alarm")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        entries = lab_captures(Path(folder), options.draws)
        found = in_parallel("Scanning", families_found, [(entry,) for entry in entries])
    for entry, own in zip(entries, found, strict=True) if options.verbose else ():
        truth = {attack.family for attack in entry.attacks}
        for name in (name for name, families in own.items() if families != truth):
            print(name, entry.source, entry.path.name, sorted(truth), "gave", sorted(own[name]), sep="\t")
    pages.write_block(PAGE, "dialects", pages.table(table_of(entries, found)))


if __name__ == "__main__":
    main()
