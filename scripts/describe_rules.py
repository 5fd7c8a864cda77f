"""Write the rules into docs/rules.md, and with --measure what they find into docs/methods/rules.md."""

from __future__ import annotations

import sys
from collections import Counter

from pages import DOCS, table, write_block
from public_data import manifest

from xtriage.detectors.rules import RULES, RuleDetector
from xtriage.flows.evidence import read_evidence
from xtriage.flows.files.reducing import as_zeek_folder
from xtriage.flows.table import NORMAL, FlowTable
from xtriage.training.corpus import Entry, labels_of, read_manifests

FAMILIES = ("lateral-movement", "credential-theft", "poisoning", "shell", "web-attack", "brute-force", "exfiltration")
BENIGN = "Benign, with any finding"
COLUMNS = ("Train", "Train, as Zeek logs", "Lab")


def catalogue() -> str:
    sections = []
    for family in dict.fromkeys(rule.family for rule in RULES):
        rows = [
            (rule.name + " (a lead)" * rule.is_lead, rule.technique, rule.condition, "; ".join(rule.innocent))
            for rule in RULES
            if rule.family == family
        ]
        sections.append(f"### `{family}`\n\n{table([('Rule', 'ATT&CK', 'Condition', 'It passes when'), *rows])}")
    return "\n\n".join(sections)


def found(entry: Entry, flows: FlowTable) -> dict[str, bool]:
    """For each of the capture's families, whether a detection holds a flow of it. ARP poisoning has no flows."""
    detections = RuleDetector().detect(flows).detections
    if entry.is_benign:
        return {BENIGN: bool(detections)}
    labels = labels_of(entry, flows)
    held = {label for each in detections for label in labels.gather(each.rows)}
    # A flow that belongs to two families has one label.
    held |= {
        each.family for each in detections if each.family == "poisoning" or (labels.gather(each.rows) != NORMAL).any()
    }
    return {attack.family: attack.family in held for attack in entry.attacks}


def measured() -> str:
    hits: Counter[tuple[str, str]] = Counter()
    totals: Counter[tuple[str, str]] = Counter()
    for entry in read_manifests([manifest(), DOCS.parent / "lab" / "captures" / "manifest.csv"]):
        if entry.is_benign or any(attack.family in FAMILIES for attack in entry.attacks):
            flows = read_evidence([entry.path], ())
            forms = {COLUMNS[2]: flows} if entry.is_lab else {COLUMNS[0]: flows, COLUMNS[1]: as_zeek_folder(flows)}
            for column, form in forms.items():
                for family, is_found in found(entry, form).items():
                    hits[family, column] += is_found
                    totals[family, column] += 1
    rows = [(row, *(f"{hits[row, each]} of {totals[row, each]}" for each in COLUMNS)) for row in (*FAMILIES, BENIGN)]
    return table([("Captures", *COLUMNS), *rows])


def main() -> None:
    write_block(DOCS / "rules.md", "rules", catalogue())
    if "--measure" in sys.argv:
        write_block(DOCS / "methods" / "rules.md", "measured", measured())


if __name__ == "__main__":
    main()
