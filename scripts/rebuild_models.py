"""Rebuild the bundled models, or those that are named, from the folder that XTRIAGE_DATA names.

python scripts/rebuild_models.py [--captures-only] [NAME...]

--captures-only fits nothing, and only scores the real captures again, as a change to the meter calls for.
"""

from __future__ import annotations

import argparse
import os
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from public_data import data_folder, manifest

from xtriage import api
from xtriage.flows.features.cic import PORTABLE
from xtriage.model.store import load_model, save_model
from xtriage.render.status import showing_progress

ROOT = Path(__file__).resolve().parent.parent
ON_CAPTURES = "real captures"


class DataSet(NamedTuple):
    files: tuple[str, ...]
    options: dict[str, Any]
    credit: str
    terms: str
    caveat: str
    notes: list[str]

    def paths(self, part: str) -> list[Path]:
        return [data_folder() / "tables" / f"{name}.{part}.csv.gz" for name in self.files]


UNSW = DataSet(
    ("unsw-nb15",),
    {},
    "UNSW-NB15, by Moustafa and Slay of UNSW Canberra (MilCIS 2015).",
    "As quoted by third parties: free for academic research; commercial use needs the authors' agreement.",
    "Trained and tested within the 82,332-row partition of UNSW-NB15, so its scores are not comparable with "
    "published ones (85 to 91 %).",
    [
        "It keeps sttl, dttl and ct_state_ttl, which tell the test bed's traffic generators apart and not attacks.",
        "The data set seems to hold each packet twice, so flows from a real capture are unlike its rows.",
    ],
)
CIC = DataSet(
    ("cicids2017", "cicids2017-corrected"),
    {"features": PORTABLE},
    "CICIDS2017, by Sharafaldin, Habibi Lashkari and Ghorbani of the Canadian Institute for Cybersecurity (ICISSP "
    "2018). Corrected by Engelen, Rimmer and Joosen (WTMC 2021) and Liu, Engelen, Lynar, Essam and Joosen (CNS 2022).",
    "As quoted by third parties: cite the authors.",
    "Trained on samples of CICIDS2017 whose class mix is not the natural one. The original and corrected files "
    "meter the same traffic, so their test rows are not independent of the training rows.",
    [
        "It uses the columns that mean the same in every Java CICFlowMeter version.",
        "The destination port and TCP window sizes tell much about the data set's few attacking hosts.",
    ],
)
# The corrected set files an inside host's port scans apart. No flow's own features show who is inside, and the original
# set has no such label.
MERGED = {"Infiltration - Portscan": "PortScan"}

# Parameters were chosen on a fifth of the training files, never on the test files.
MODELS: dict[str, tuple[DataSet, str, dict[str, Any]]] = {
    "unsw-dt": (UNSW, "Decision tree of 80 leaves", {"algorithm": "tree", "parameters": {"max_leaf_nodes": [80]}}),
    "unsw-mlp": (UNSW, "Multilayer perceptron", {"algorithm": "mlp"}),
    "unsw-xgb": (UNSW, "XGBoost", {}),
    "unsw-multi": (UNSW, "XGBoost, ten classes", {"multiclass": True, "parameters": {"n_estimators": [80]}}),
    "cic-rf": (CIC, "Random forest", {"algorithm": "forest", "parameters": {"n_estimators": [40]}}),
    "cic-xgb": (
        CIC,
        "XGBoost, 15 classes",
        {
            "multiclass": True,
            "rename": MERGED,
            "balance": "weights",
            "parameters": {"n_estimators": [60], "learning_rate": [0.3], "colsample_bytree": [0.5]},
        },
    ),
}


def rebuild_data_set_models(names: list[str], jobs: int | None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        drafts = [Path(folder, f"{name}.xtm") for name in names]
        for name, draft in zip(names, drafts, strict=True):
            source, _, options = MODELS[name]
            api.train(source.paths("train"), draft, test=source.paths("test"), jobs=jobs, **source.options, **options)
        for draft in drafts:
            model = load_model(draft)
            card = model.card
            source, description, _ = MODELS[card.name]
            card.description = f"{description}, from {source.credit.partition(',')[0]}"
            card.credit, card.terms, card.caveat, card.notes = source.credit, source.terms, source.caveat, source.notes
            for old, new in card.renamed_labels.items():
                card.caveat += f" The label {old} counts as {new}."
            card.metrics = {name.removesuffix(".csv.gz"): figures for name, figures in card.metrics.items()}
            card.command = f"python scripts/rebuild_models.py {card.name}"
            save_model(model, ROOT / "models" / draft.name)


def measure_on_captures(names: list[str]) -> None:
    paths = [ROOT / "models" / f"{name}.xtm" for name in names]
    for path, on_captures in zip(paths, api.evaluate([manifest()], paths).models, strict=True):
        card = (model := load_model(path)).card
        card.metrics[ON_CAPTURES] = on_captures.headline()
        card.false_alarm_rate = card.metrics[ON_CAPTURES]["fpr"]
        save_model(model, path)
        figures = ("accuracy", "f1", "fpr", "class_accuracy", "macro_f1")
        for rows, scores in card.metrics.items():
            print(f"{card.name} on {rows}:", *(f"{name} {scores.get(name, 0):.4f}" for name in figures))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(known := list(MODELS)))
    parser.add_argument("--jobs", type=int, help="how many cores to use")
    parser.add_argument("--captures-only", action="store_true")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(known):
        parser.error(f"no bundled model is named {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
    names = [name for name in known if name in (arguments.names or known)]
    os.environ["XTRIAGE_DATA"] = str(data_folder().resolve())
    os.chdir(ROOT)
    with showing_progress():
        if not arguments.captures_only:
            rebuild_data_set_models(names, arguments.jobs)
        measure_on_captures(names)


if __name__ == "__main__":
    main()
