"""`scan --model kitsune`: learn what is ordinary, then score every packet of the evidence against it."""

from __future__ import annotations

from collections.abc import Sequence

from xtriage import progress
from xtriage.capture.reader import read_batches
from xtriage.capture.records import is_capture
from xtriage.capture.source import Source
from xtriage.errors import InputError
from xtriage.flows.evidence import read_sources
from xtriage.model.kitsune.detector import LEARNING_PERIOD, Watcher, learn_baseline
from xtriage.model.model import Model
from xtriage.triage.scoring import Scored, score_table
from xtriage.triage.summary import moment


def score_anomalies(sources: Sequence[Source], baseline: Sequence[Source] | Model = ()) -> Scored:
    """Each flow's row holds the statistics of its worst packet. `baseline` is clean captures, or a learned Kitsune."""
    clean = () if isinstance(baseline, Model) else baseline
    if others := [source for source in (*sources, *clean) if not is_capture(source.head)]:
        raise InputError(f"{others[0].name}: not a capture, and Kitsune reads packets")
    model = baseline if isinstance(baseline, Model) else None
    if clean:
        problems: list[str] = []
        model = learn_baseline(read_batches(clean, problems), _names(clean))
        for problem in problems:
            progress.notice(f"The baseline {problem}")
    watcher = Watcher(model, _names(sources))
    table = watcher.scored_part(read_sources(sources, (), observers=[watcher]))
    if watcher.unscored:
        table.intake.problems.append(
            f"Kitsune learned from the first {watcher.unscored:,} IP packets, up to"
            f" {moment(watcher.learned_until):%Y-%m-%d %H:%M:%S} UTC. They were taken for benign and not scored;"
            " give --baseline to score them."
        )
    scored = score_table(table, watcher.model)
    scored.unscored = watcher.unscored - table.intake.skipped.get(LEARNING_PERIOD, 0)
    return scored


def _names(sources: Sequence[Source]) -> str:
    return sources[0].name + (f" and {len(sources) - 1:,} more" if len(sources) > 1 else "")
