"""The anomaly detectors on public captures and the lab's, as the tables of docs/methods/anomaly.md.

usage: XTRIAGE_DATA=... python scripts/measure_anomaly.py [DETECTOR...]
"""

from __future__ import annotations

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import joblib
import numpy as np
from pages import table
from public_data import manifest

from xtriage.audit.comparison import top_features
from xtriage.audit.packet_probes import Judged, judge_packets, with_arp_labels
from xtriage.audit.rewrites import rewrites
from xtriage.audit.shortcuts import Prober, rests_on
from xtriage.audit.subject import Rows, capped, detector_of
from xtriage.audit.surrogate import Explainer
from xtriage.audit.trustee import Settings
from xtriage.capture.packet import Batch
from xtriage.detectors.learner import LEAST_PACKETS, learn_baseline
from xtriage.families import FAMILIES
from xtriage.model.model import Model
from xtriage.registry import ANOMALY_DETECTORS, anomaly_method
from xtriage.training.corpus import Entry, read_manifests
from xtriage.training.recording import BENIGN, Recording, load_recording, merged

LAB, LAB_MANIFEST = "the lab", Path(__file__).parent.parent / "lab" / "captures" / "manifest.csv"
LEAST_LATER, LEAST_FLOWS = 1000, 50
OF_A_FAMILY, ATTACK_PACKETS, BACKGROUND_PACKETS = 6, 2000, 1000
RATES = ("10-50", "1")
SETTINGS, AUDITED_ROWS = Settings(runs=3, students=4, shap_rows=8), 1000


@dataclass
class Network:
    name: str
    baseline: Recording
    later: Recording
    attacks: list[tuple[str, Recording]] = field(default_factory=list)


def with_arp(entry: Entry) -> Recording:
    attackers = [each.attacker or "" for each in entry.attacks if each.family == "poisoning"]
    macs = [mac for text in attackers for mac in text.lower().replace(";", " ").split()]
    return with_arp_labels(load_recording(entry), macs, FAMILIES.index("poisoning"))


def networks(entries: list[Entry]) -> Iterator[Network]:
    """Each source's benign captures, in time order, if they are enough to learn from and to test on."""
    sources = defaultdict(list)
    for entry in entries:
        if entry.is_benign:
            sources[LAB if entry.is_lab else entry.source].append(with_arp(entry))
    for source, recordings in sources.items():
        if (count := sum(len(each.labels) for each in recordings)) >= LEAST_PACKETS + LEAST_LATER:
            whole, cut = merged(recordings), max(count // 2, LEAST_PACKETS)
            network = Network(source, whole.take(np.arange(cut)), whole.take(np.arange(cut, count)))
            if len(network.later.meter()[1]) >= LEAST_FLOWS:
                yield network


def attacks(entries: Iterable[Entry]) -> Iterator[tuple[str, Recording]]:
    """The start of some attacks of each family, from as many sources as there are."""
    seen: Counter[tuple[str, str]] = Counter()
    turns = defaultdict(list)
    for entry in entries:
        for family, *_ in entry.attacks:
            turns[family].append((seen[family, entry.source], len(turns[family]), entry))
            seen[family, entry.source] += 1
    for family, own in turns.items():
        for *_, entry in sorted(own)[:OF_A_FAMILY]:
            whole = with_arp(entry)
            if len(chosen := np.flatnonzero(whole.labels == FAMILIES.index(family))[:ATTACK_PACKETS]):
                yield family, whole.take(chosen)


def all_networks() -> list[Network]:
    """A public attack goes to each public network in turn, and the lab's go to the lab's."""
    entries = read_manifests([manifest(), LAB_MANIFEST])
    *public, lab = found = list(networks(entries))
    for place, attack in enumerate(attacks(entry for entry in entries if not entry.is_lab)):
        public[place % len(public)].attacks.append(attack)
    lab.attacks = list(attacks(entry for entry in entries if entry.is_lab))
    return found


def rows_of(judged: Judged) -> Rows:
    flows = np.arange(len(judged.anomalies))
    matrix = np.array(list(judged.watcher.columns(flows, flows).values())).T
    return Rows("", matrix, np.log10(judged.anomalies.clip(1e-6)), (judged.labels[flows] >= 0).astype(np.int8))


def learned(name: str, network: Network) -> Model:
    return learn_baseline(anomaly_method(name), [Batch(network.baseline.packets, network.baseline.data)], network.name)


def measure(name: str, network: Network) -> dict:
    model = learned(name, network)
    later = judge_packets(model, network.later)
    parts, shares = [rows_of(later)], []
    background = network.later.take(np.arange(BACKGROUND_PACKETS))
    background = replace(background, labels=np.full(BACKGROUND_PACKETS, BENIGN, np.int8))
    for family, attack in network.attacks:
        both = merged([attack.starting_at(int(np.median(background.packets["time"]))), background])
        changed = (change.apply(both, np.empty(0)).in_time_order() for change in rewrites(RATES, (), (), 0))
        results = [judge_packets(model, each) for each in changed]
        shares.append((family, [each.flagged[each.labels >= 0].mean() for each in results]))
        rows = rows_of(results[0])
        parts.append(rows.take(np.flatnonzero(rows.truth == 1)[:: -(-(rows.truth == 1).sum() // 100) or 1]))
    rows = Rows.joined("", parts)
    flagged = later.anomalies > 1
    counts = {"flagged": flagged.sum(), "flows": len(flagged), "arp": len(later.watcher.arp), "shares": shares}
    return counts | audited(model, rows.take(capped(rows.truth, AUDITED_ROWS, 0)))


def audited(model: Model, rows: Rows) -> dict:
    detector = detector_of(model)
    assert detector.shap and detector.query
    explainer = Explainer(detector, rows, SETTINGS)
    tree, as_given = explainer.surrogate(False), replace(rows, outputs=10**rows.outputs)
    raw = Explainer(replace(detector, is_logarithm=False), as_given, SETTINGS).surrogate(False)
    top = top_features(tree, explainer.agreement(detector.shap))
    causes = rests_on(detector, Prober(detector, detector.query, rows, 0))
    return {"tree": tree, "raw": raw, "top": top, "cause": causes[0].name if causes else "nothing"}


def print_table(headings: list[str], rows: Iterable[list[object]]) -> None:
    print(table([headings, *rows]), end="\n\n")


def caught(shares: list[float]) -> str:
    return f"{np.count_nonzero(shares)} ({np.mean(shares) * 100:.0f} %)"


def print_detection(results: dict[str, list[dict]], which: slice) -> None:
    shares = {name: [each for result in own[which] for each in result["shares"]] for name, own in results.items()}
    families = Counter(family for family, _ in next(iter(shares.values())))
    lines = [
        [family, count, *(caught([each[0] for kind, each in own if kind == family]) for own in shares.values())]
        for family, count in sorted(families.items())
    ]
    for place, change in enumerate(rewrites(RATES, (), (), 0)):
        cells = (caught([each[place] for _, each in own]) for own in shares.values())
        lines.append([f"All, {change.change}", families.total(), *cells])
    print_table(["Family", "Attacks", *results], lines)


def print_results(found: list[Network], results: dict[str, list[dict]]) -> None:
    def alarms(own: Iterable[dict]) -> str:
        flagged, flows = np.sum([(each["flagged"], each["flows"]) for each in own], axis=0)
        return f"{flagged} ({flagged / flows * 100:.2f} %)"

    def spread(values: Iterable[float | None], decimals: int = 2) -> str:
        known = [value for value in values if value is not None]
        return "{:.{n}f} ({:.{n}f} to {:.{n}f})".format(*np.percentile(known, [50, 0, 100]), n=decimals)

    def commonest(names: Iterable[str]) -> str:
        return ", ".join(f"{name} ({count})" for name, count in Counter(names).most_common(2))

    lines = [
        [network.name, f"{len(network.baseline.labels):,}", f"{own[0]['flows']:,}", *(alarms([each]) for each in own)]
        for network, *own in zip(found, *results.values(), strict=True)
    ]
    flows = sum(each["flows"] for each in next(iter(results.values())))
    lines.append(["All", "", f"{flows:,}", *map(alarms, results.values())])
    lines.append(["Senders of ARP flagged", "", "", *(sum(each["arp"] for each in own) for own in results.values())])
    print_table(["Network", "Baseline packets", "Later flows", *results], lines)
    print_detection(results, slice(-1))
    print_detection(results, slice(-1, None))
    measures = {
        "Pruned tree, R² of the logarithm": lambda own: spread(each["tree"].fidelity for each in own),
        "Full tree, R² of the logarithm": lambda own: spread(each["tree"].full.fidelity for each in own),
        "Pruned tree, R² of the score": lambda own: spread(each["raw"].fidelity for each in own),
        "Leaves of the pruned tree": lambda own: spread((each["tree"].leaves for each in own), 0),
        "Top 3 features shared with SHAP": lambda own: spread(each["top"].same_features for each in own),
        "Their groups shared with SHAP": lambda own: spread(each["top"].same_groups for each in own),
        "The tree's first group": lambda own: commonest(name for each in own for name in each["top"].tree_groups[:1]),
        "SHAP's first group": lambda own: commonest(name for each in own for name in each["top"].shap_groups[:1]),
        "Rests most on": lambda own: commonest(each["cause"] for each in own),
    }
    print_table(["Measure", *results], ([title, *map(of, results.values())] for title, of in measures.items()))


def main() -> None:
    found, parallel = all_networks(), joblib.Parallel(-1)
    names = sys.argv[1:] or ANOMALY_DETECTORS
    print_results(found, {name: parallel(joblib.delayed(measure)(name, each) for each in found) for name in names})


if __name__ == "__main__":
    main()
