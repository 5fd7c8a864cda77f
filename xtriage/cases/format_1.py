"""Reading a case of format 1 as one of today's. Nothing is written back."""

from __future__ import annotations

from collections.abc import Callable

import polars as pl

from xtriage.registry import ANOMALY_DETECTORS

EVENTS: dict[str, tuple[str, Callable[[pl.DataFrame], pl.DataFrame]]] = {
    "dns": (
        "lookups",
        lambda frame: frame.with_columns(
            protocol=pl.lit("dns"),
            asked=pl.col("result").is_null(),
            response_time=pl.when(pl.col("result").is_not_null()).then("time"),
        ),
    ),
    "http": (
        "requests",
        lambda frame: frame.with_columns(
            uri="target",
            # format 1 kept only whether the method was GET
            method=pl.when("submits").then(pl.lit("?")).when(pl.col("target").is_not_null()).then(pl.lit("GET")),
            response_time=pl.when(pl.col("status").is_not_null()).then("time"),
        ),
    ),
    "names": (
        "host_names",
        lambda frame: frame.with_columns(source=pl.when("from_dhcp").then(pl.lit("dhcp")).otherwise(pl.lit("dns"))),
    ),
    "macs": ("macs", lambda frame: frame),
}
"""For each kind of event, the part that held it and how its columns have changed."""


def with_later_columns(verdicts: pl.LazyFrame, model: str) -> pl.LazyFrame:
    """A flow was flagged by the one model, and was in one finding."""
    basis = pl.when(pl.col("family").is_not_null()).then(pl.lit("anomaly" if model in ANOMALY_DETECTORS else "model"))
    return verdicts.with_columns(basis=basis, also_in=pl.lit(None, pl.List(pl.UInt32)))


def paired_dns(messages: pl.DataFrame, names: pl.DataFrame, hosts: pl.Series) -> pl.DataFrame:
    """It has a row for each DNS message, and keeps the answers among the hosts' names."""
    answers = names.with_columns(answers=hosts.gather(names["host"])).group_by("name", "time").agg("answers")
    rows = messages.join(answers, on=["name", "time"], how="left", maintain_order="left")
    rows = rows.with_columns(turn=pl.int_range(pl.len()).over("flow", "name", "asked"))
    pairs = rows.group_by("flow", "name", "turn", maintain_order=True)
    return pairs.agg(pl.col("asked").any(), pl.exclude("asked").drop_nulls().first())
