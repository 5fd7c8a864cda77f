"""The names read from packets, as tables tied to flows and hosts."""

from __future__ import annotations

import numpy as np
import polars as pl

from xtriage.capture import names
from xtriage.flows.meter import Metered

kind, text = pl.col("kind"), pl.col("text")


class Messages:
    def __init__(self) -> None:
        self._reader = names.NameReader()
        self._blocks: list[dict[str, pl.DataFrame]] = []

    def observe(self, metered: Metered) -> None:
        self._blocks += [_by_topic(*block) for block in self._reader.read(metered.batch, metered.flow)]

    def details(self, numbers: np.ndarray, halves: pl.DataFrame) -> dict[str, pl.DataFrame]:
        """The tables of FlowTable.details, given each metered flow's number and each host's halves.

        lookups: flow, time, name, type, and the response code in `result` (null in a question).
        requests: flow, time, and a request's `target` and `submits` (not a GET), or a response's `status`.
        flow_names: flow, name. host_names: host, time, name, and whether it came `from_dhcp` or from DNS.
        """
        blocks = [*self._blocks, _by_topic(*self._reader.flush())]
        self._blocks = []
        tables = {topic: pl.concat([block[topic] for block in blocks], rechunk=True) for topic in blocks[0]}
        named = tables.pop("host_names").join(halves.with_row_index("host"), on=["high", "low"])
        tables = {topic: table.with_columns(flow=numbers[table["flow"].to_numpy()]) for topic, table in tables.items()}
        return tables | {"host_names": named.drop("high", "low").sort("time", "host", "name")}


def _by_topic(records: np.ndarray, lines: list[str]) -> dict[str, pl.DataFrame]:
    block = pl.DataFrame({field: records[field] for field in records.dtype.names or ()}).with_columns(
        text=pl.Series(lines, dtype=pl.String)
    )
    is_request, is_dhcp = kind == names.WEB_REQUEST, kind == names.DHCP_NAME
    return {
        "lookups": block.filter(kind <= names.RESPONSE).select(
            "flow", "time", name=text, type="code", result=pl.when(kind == names.RESPONSE).then("result")
        ),
        "requests": block.filter(is_request | (kind == names.WEB_STATUS)).select(
            "flow",
            "time",
            target=pl.when(is_request).then(text),
            submits=is_request & (pl.col("code") == 1),
            status=pl.when(~is_request).then("code"),
        ),
        "flow_names": block.filter(kind.is_in([names.SERVER_NAME, names.WEB_HOST]))
        .unique("flow", keep="first", maintain_order=True)
        .select("flow", name=text.str.replace(r":\d+$", "")),
        # An answer has no text of its own: it belongs to the response before it.
        "host_names": block.with_columns(name=pl.when(kind != names.ANSWER).then(text).forward_fill())
        .filter((kind == names.ANSWER) | is_dhcp)
        .select("high", "low", "time", "name", from_dhcp=is_dhcp),
    }


def flow_names(frame: pl.DataFrame, details: dict[str, pl.DataFrame]) -> pl.Series:
    """Each flow's own name if it has one, else the last name that resolved to its responder before it began."""
    own = pl.concat([details["flow_names"], details["lookups"].select("flow", "name")])
    own = own.filter(pl.col("name") != "").unique("flow", keep="first")
    result = pl.repeat(None, len(frame), dtype=pl.String, eager=True).alias("name")
    resolved = details["host_names"].filter(~pl.col("from_dhcp"))
    if len(resolved):
        result = frame.select("start", "dst").join_asof(
            resolved, left_on="start", right_on="time", by_left="dst", by_right="host", check_sortedness=False
        )["name"]
    return result.scatter(own["flow"] - 1, own["name"]) if len(own) else result
