"""The meter's add-on for the per-flow statistics that only the data sets' features need."""

from xtriage.flows.statistics.observer import Statistics

__all__ = ["Statistics"]
