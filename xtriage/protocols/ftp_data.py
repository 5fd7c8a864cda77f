"""Ties each FTP transfer to the connection that carried its data."""

from __future__ import annotations

import polars as pl

from xtriage.capture.packet import SECOND, TCP

MAX_WAIT = 120 * SECOND
"""Between a transfer's command and the start of its connection, either way."""


def tie_data_flows(ftp: pl.DataFrame, flows: pl.DataFrame, hosts: pl.Series) -> pl.DataFrame:
    """Fill `data_flow` with the nearest connection to the announced port.

    It must be between the same two hosts, as NAT leaves a wrong address in the announcement, or else to that address.
    """
    transfers = ftp.with_row_index("row").drop_nulls("data_port")
    if transfers.is_empty():
        return ftp
    pair = pl.min_horizontal("src", "dst").cast(pl.UInt64) * 2**32 + pl.max_horizontal("src", "dst")
    transfers = transfers.join(flows.select("flow", pair=pair), on="flow").sort("time")
    candidates = flows.filter(pl.col("dst_port").is_in(transfers["data_port"].implode()), protocol=TCP).sort("start")
    candidates = candidates.select(
        time="start", found="flow", data_port="dst_port", pair=pair, data_address=hosts.gather(candidates["dst"])
    )
    by_pair, by_address = (
        transfers.join_asof(
            candidates, on="time", by=["data_port", key], strategy="nearest", tolerance=MAX_WAIT, check_sortedness=False
        )["found"]
        for key in ("pair", "data_address")
    )
    return ftp.with_columns(ftp["data_flow"].clone().scatter(transfers["row"], by_pair.fill_null(by_address)))
