"""`xtriage flows`."""

from __future__ import annotations

from typing import Literal, Unpack

from xtriage.api._reading import Paths, Reading, as_paths, read_options
from xtriage.capture.source import open_sources
from xtriage.flows.conversion import FlowsResult, convert


def flows(
    evidence: Paths,
    features: Literal["all", "cic", "unsw"] | None = None,
    meter: Literal["xtriage", "cicflowmeter"] = "xtriage",
    **reading: Unpack[Reading],
) -> FlowsResult:
    """Convert captures or flow files to a row a flow. `features` is "all" by default, which is xtriage's own."""
    return convert(open_sources(as_paths(evidence), read_options(**reading)), features, meter)
