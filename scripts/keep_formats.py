"""Keep a small case and a model of each kind, in today's formats, for later releases to open.

python scripts/keep_formats.py [VARIANT]

Run it once for each new format version, and with a name for a change that kept the version, such as a column's type.
What it wrote for an earlier one is never made again.
"""

from __future__ import annotations

import contextlib
import dataclasses
import lzma
import os
import shutil
import sys
import tempfile
from pathlib import Path

import msgspec
import numpy as np

from xtriage import api
from xtriage.cases import case
from xtriage.cases.manifest import FORMAT
from xtriage.cases.marks import LOG
from xtriage.cases.store import open_case
from xtriage.cases.sums import SUMS, write_sums
from xtriage.flows.evidence import read_evidence
from xtriage.home import MANIFEST
from xtriage.model import card
from xtriage.model.ensemble import Ensemble
from xtriage.model.store import load_model, save_model
from xtriage.training.summaries import attach_summaries

ROOT = Path(__file__).resolve().parent.parent
KEPT = ROOT / "tests" / "formats" / "-".join([f"case-{FORMAT}-model-{card.FORMAT}", *sys.argv[1:2]])
FEATURES = ["failed", "odd_port", "is_ssh", "data_sent", "seconds", "service_flows_minute"]
KEPT_BYTES = 330_000
"""Of the sample: ordinary traffic, the scan and the start of the brute force."""


def train(name: str, algorithm: str, **options: object) -> Path:
    labelled = {"labels": "incident.labels.csv", "features": FEATURES, "jobs": 1}
    return Path(api.train(["incident.pcap"], f"{name}.xtm", algorithm=algorithm, **labelled, **options).path)  # type: ignore[arg-type]


def ensemble() -> Path:
    """Two estimators, as triage has."""
    small = {"n_estimators": [6], "max_depth": [3], "learning_rate": [0.8]}
    model = load_model(path := train("ensemble", "xgboost", parameters=small))
    family_classifier = load_model(train("families", "xgboost", parameters=small, multiclass=True))
    trees = {field.name: getattr(model.detector, field.name) for field in dataclasses.fields(model.detector)}
    model.card.classes = family_classifier.card.classes
    model.detector = Ensemble(**trees, kinds=["any attack"], may_name=np.ones((1, len(model.card.classes)), bool))
    # A family classifier has no output for normal, so the first class's trees go.
    attacks = family_classifier.detector
    model.family_classifier = dataclasses.replace(
        attacks,
        base=attacks.base[1:],
        first_output=np.maximum(attacks.first_output - 1, 0),
        value=attacks.value * (attacks.first_output[attacks.tree_of] > 0)[:, None],
    )
    matrix = model.matrix(read_evidence(["incident.pcap"], FEATURES))
    save_model(attach_summaries(model, matrix, model.score(matrix).attack, 0), path)
    return path


def keep() -> None:
    for sample in (ROOT / "samples").glob("incident.*"):
        shutil.copy(sample, ".")
    evidence = Path("evidence.pcap.xz")
    evidence.write_bytes(lzma.compress(Path("incident.pcap").read_bytes()[:KEPT_BYTES]))
    shutil.copy(ROOT / "lab" / "captures" / "live" / "ab.pcap.xz", ".")  # the sample alone is too short to learn from
    api.scan(evidence, model="kitsune", baseline=["incident.pcap", "ab.pcap.xz"])
    shutil.copy(open_case().folder / case.MODEL, "kitsune.xtm")
    models = [train("tree", "tree", multiclass=True), train("network", "logistic"), Path("kitsune.xtm")]
    expected = {path.name: api.scan(evidence, model=path).totals.attack for path in models}
    api.scan(evidence, model=ensemble(), case="kept")
    api.mark("attack", finding=1, note="confirmed on the host", analyst="kim")

    KEPT.mkdir(parents=True)
    for path in (evidence, *models):
        shutil.copy(path, KEPT)
    shutil.copytree(open_case().folder, KEPT / "kept", ignore=shutil.ignore_patterns("*.lock", LOG, SUMS))
    manifest = KEPT / "kept" / MANIFEST
    manifest.write_text(manifest.read_text().replace(str(Path.cwd()), "/evidence"))
    write_sums(KEPT / "kept")
    shutil.copy(open_case().folder / LOG, KEPT / "kept")
    (KEPT / "flagged.json").write_bytes(msgspec.json.encode(expected) + b"\n")


if __name__ == "__main__":
    if KEPT.exists():
        raise SystemExit(f"{KEPT} exists, and must stay as it is")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        os.environ["XTRIAGE_HOME"] = scratch
        keep()
