"""Build the bundled triage model, measure it, and write its tables into docs/. This takes about 15 minutes.

It scores the sealed test sources, so run it only on finished work. While designing, use `xtriage evaluate`, which
leaves them out. XTRIAGE_DATA names the folder of public data.
"""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pages import DOCS, table, write_block

from xtriage.detectors.detector import judge
from xtriage.detectors.flow_model import FlowModel
from xtriage.flows.context import add_context
from xtriage.model.model import Model
from xtriage.model.store import load_model, save_model
from xtriage.render.left_out import left_out_tables, overall_rows
from xtriage.render.status import showing_progress
from xtriage.training.corpus import Entry, read_manifests
from xtriage.training.triage.building import fit_final, summarised
from xtriage.training.triage.conditions import AS_RECORDED, MERGED, ONE_WAY_LOG, as_recorded
from xtriage.training.triage.cross_validation import FOLDS, CrossValidation, in_parallel, judge_entry, judging_tasks
from xtriage.training.triage.judging import Judged, judge_scan
from xtriage.training.triage.measures import measures_of
from xtriage.training.triage.results import LeftOutReport, Measures

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))
import lab  # noqa: E402  (it is not installed)

PAGE = DOCS / "triage.md"


def by_model_alone(entries: Sequence[Entry], model: Model) -> list[Judged]:
    judged = []
    for entry in (each for each in entries if each.is_capture or each.is_benign):
        case = as_recorded(entry)
        judged.append(judge_scan(entry, case, *judge([FlowModel(model)], add_context(case.table))))
    return judged


def side_by_side(columns: dict[str, Measures]) -> str:
    rows = [dict(overall_rows(measures)) for measures in columns.values()]
    return table([("Measure", *columns), *((name, *(each[name] for each in rows)) for name in rows[0])])


def by_family(columns: dict[str, Measures]) -> str:
    first, *others = columns.values()
    rows = [
        (
            name,
            str(own.attacks),
            str(own.caught),
            str(own.right_family),
            *(str(each.families[name].caught) for each in others),
        )
        for name, own in first.families.items()
    ]
    return table([("Family", "Attacks", "Found", "Right family", *list(columns)[1:]), *rows])


def measure_left_out(validation: CrossValidation, previous: Model) -> LeftOutReport:
    outcomes = validation.outcomes()
    report = summarised(outcomes).report
    one_pass = [
        judged
        for fold in range(FOLDS)
        for judged in by_model_alone(validation.entries_of(fold), replace(validation.model(fold), arrays={}))
    ]
    public = [entry for entry in validation.entries if not entry.is_lab]
    columns = {
        "Scan": report.model,
        "Rules alone": report.baseline,
        "Model alone, first pass": measures_of(one_pass),
        "Previous model": measures_of(by_model_alone(public, previous)),
    }
    write_block(PAGE, "overall", side_by_side(columns))
    in_logs = [
        each._replace(condition=AS_RECORDED) for own in outcomes for each in own.judged if each.condition == ONE_WAY_LOG
    ]
    write_block(PAGE, "families", by_family(columns | {"Scan of a one-way log": measures_of(in_logs)}))
    for name, rows in zip(("conditions", "reliability"), left_out_tables(report)[2:], strict=True):
        write_block(PAGE, name, table(rows))
    return report


def measure_sealed(entries: Sequence[Entry], model: Model, previous: Model) -> None:
    tasks = judging_tasks(entries, model, (MERGED, "Zeek folder"), 0)
    report = summarised(in_parallel("Scoring the sealed sources", judge_entry, tasks)).report
    columns = {
        "Scan": report.model,
        "Rules alone": report.baseline,
        "Previous model": measures_of(by_model_alone(entries, previous)),
    }
    write_block(PAGE, "sealed", side_by_side(columns))
    write_block(PAGE, "sealed families", by_family(columns))
    write_block(PAGE, "sealed conditions", table(left_out_tables(report)[2]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("previous", type=Path, help="the last release's triage.xtm, to compare with")
    previous = load_model(parser.parse_args().previous)
    manifests = [Path(os.environ["XTRIAGE_DATA"], folder, "manifest.csv") for folder in ("captures", "logs")]
    train, sealed = read_manifests([*manifests, *lab.manifests()]), read_manifests(manifests, sealed=True)
    with showing_progress():
        validation = CrossValidation(train, 0)
        report = measure_left_out(validation, previous)
        measure_sealed(sealed, validation.model(), previous)
        model = fit_final(validation, report)
    model.card.command = "python scripts/release_triage.py PREVIOUS.xtm"
    save_model(model, ROOT / "models" / "triage.xtm")


if __name__ == "__main__":
    main()
