"""`xtriage global`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from xtriage.api._reading import Paths, Reading, as_paths, as_texts, read_options
from xtriage.capture.source import open_sources
from xtriage.cases.store import open_case
from xtriage.errors import InputError
from xtriage.explain.lime import Method, check_method
from xtriage.reports.global_ import describe_model
from xtriage.reports.global_view import GlobalView


def survey(
    data: Paths = (),
    *,
    model: str | Path | None = None,
    case: str | None = None,
    features: Sequence[str] = (),
    top: int = 5,
    intervals: int = 5,
    lime: Method = "local",
    for_plots: bool = False,
    **reading: Unpack[Reading],
) -> GlobalView:
    """Describe a model. Value maps are of `features`, or else of the `top` ones, which the small tree is built on."""
    if data and case:
        raise InputError("give data files or --case, not both")
    if min(top, intervals) < 1:
        raise InputError("--top and --intervals must be at least 1")
    check_method(lime)
    options = read_options(**reading)
    sources = open_sources(as_paths(data), options) if data else []
    stored = open_case(case, options.password) if case else None
    return describe_model(model, sources, stored, as_texts(features), top, intervals, lime, for_plots)
