"""Explainable triage of packet captures and flow logs. The Python API is `xtriage.api`."""

__version__ = "0.2.2"
