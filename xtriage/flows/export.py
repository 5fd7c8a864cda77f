"""A flow table as the rows that `xtriage flows` writes."""

from __future__ import annotations

import polars as pl

from xtriage.flows.features import cic, own, unsw
from xtriage.flows.features.catalogue import feature_frame, missing_features
from xtriage.flows.identity import identity_frame
from xtriage.flows.table import CORE_SCHEMA, FlowTable

WRITTEN_FEATURES = {
    name: [feature.name for feature in features]
    for name, features in (("all", own.FEATURES), ("cic", cic.WRITTEN), ("unsw", unsw.FEATURES))
}
SIDED_TOTALS = [name for name in CORE_SCHEMA if name.endswith(("_packets", "_bytes", "_payload", "_flags"))]


def flow_rows(table: FlowTable, feature_set: str) -> tuple[pl.DataFrame, list[str]]:
    """The rows, and the names of the set's features that this input cannot give."""
    names = WRITTEN_FEATURES[feature_set]
    lacking = missing_features(table, names)
    if table.kind == "capture":  # its columns are always the same, with or without DNS or web traffic in it
        values, lacking = feature_frame(table, names, optional=lacking), []
    else:
        values = feature_frame(table, [name for name in names if name not in lacking])
    values = values.with_columns(pl.col(pl.Boolean).cast(pl.UInt8))
    if feature_set == "all":
        values = values.with_columns(pl.col(pl.Float32).fill_nan(None))
    identity = identity_frame(table)
    labels = table.frame.select("label").get_columns() if "label" in table.frame else []
    if feature_set == "cic":
        values = values.drop("Dst Port", "Protocol", strict=False)
        columns = [*_cic_identity(table, identity), *values, *identity.select("flow", "community_id")]
        columns += [label.alias("Label") for label in labels]
    else:
        totals = [table.frame[name] for name in SIDED_TOTALS if feature_set == "all" and name in table.frame]
        columns = [*identity, *totals, *values, *labels]
    return pl.DataFrame(columns), lacking


def _cic_identity(table: FlowTable, identity: pl.DataFrame) -> pl.DataFrame:
    protocol = table.frame["protocol"] if "protocol" in table.frame else pl.lit(None, pl.UInt8)
    return identity.with_columns(protocol=protocol).select(
        pl.concat_str("src_ip", "dst_ip", "src_port", "dst_port", "protocol", separator="-").alias("Flow ID"),
        pl.col("src_ip").alias("Src IP"),
        pl.col("src_port").alias("Src Port"),
        pl.col("dst_ip").alias("Dst IP"),
        pl.col("dst_port").alias("Dst Port"),
        pl.col("protocol").alias("Protocol"),
        pl.col("start").str.replace("T", " ", literal=True).str.strip_suffix("Z").alias("Timestamp"),
    )
