"""A flow table as context sees it: in time order, each row from a client to a server."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import polars as pl

from xtriage.capture.packet import ACK, FIN, ICMP, ICMP6, IPV4_HIGH, RST, SECOND, SYN, TCP
from xtriage.flows.broadcast import to_group
from xtriage.flows.context.sizes import payload_of
from xtriage.flows.grouping import Groups, pair_ids, picked
from xtriage.flows.joining import ONE_WAY, RECORD, SIDED, from_initiator, join_records, turned
from xtriage.flows.table import FlowTable
from xtriage.protocols.hosts import IS_RESOLVED, NAMES

MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86400 * SECOND
NEEDED_COLUMNS = frozenset({"start", "src", "dst", "src_port", "dst_port", "protocol", "src_packets"})
COUNTED = (
    "flow", "start", "duration", "protocol", "to_group", "segment", "denied",
    *(side + part for side in ("src", "dst") for part in SIDED if part != "_local"),
)  # fmt: skip
SECOND_SCALE = frozenset({"target_flows_second", "target_sources_second", "source_replies_second"})
RHYTHM = frozenset({"service_gap", "service_steadiness", "contact_steadiness"})

protocol = pl.col("protocol")
IS_ICMP_ERROR = ((protocol == ICMP) & pl.col("src_port").is_in([3, 4, 5, 11, 12])) | (
    (protocol == ICMP6) & pl.col("src_port").is_between(1, 127)
)


class View:
    """Columns as numpy arrays, with the groupings that several features share."""

    def __init__(self, table: FlowTable) -> None:
        self.high, self.low = table.all_halves()
        table, self._rows = _in_time_order(table)
        self.table = table
        """With the view's rows, and its flows numbered from 1 in their order, in its events too."""
        self.frame = conversations(table)
        self.time, self.client, self.server = self["start"], self["src"], self["dst"]
        self.protocol = self["protocol"]
        self.is_tcp = self.protocol == TCP
        self.knows_flags = "src_flags" in self.frame and "dst_flags" in self.frame
        is_icmp = (self.protocol == ICMP) | (self.protocol == ICMP6)
        self.port = np.where(is_icmp, 0, self["dst_port"])
        self.service_port = self.protocol.astype(np.int32) << 16 | self.port
        self.to_group = self["to_group"]

        self.is_resolved = np.zeros(len(table.hosts), bool)
        """For each host, whether a DNS answer in the capture gave its address."""
        if NAMES in table.events:
            self.is_resolved[table.events[NAMES].filter(IS_RESOLVED)["host"].to_numpy()] = True

        self.is_sized = self["is_sized"]
        """Whether the log says how much data passed. Where it does not, `sent` and `received` are 0."""
        self.sent, self.received = self["sent"], self["received"]
        self.unasked = self["src_packets"] == 0
        one_sided = self.unasked | (self["dst_packets"] == 0)
        is_empty = self.is_sized & (self.sent + self.received == 0)
        self.failed = np.where(self.is_tcp, is_empty, one_sided & ~self.to_group)
        if self.knows_flags:  # a probe may be padded, but data counts only once the sender has acknowledged something
            self.failed |= (
                self.is_tcp & (self.received == 0) & (self["src_flags"] & ACK == 0) & (self.is_sized | one_sided)
            )
        if "denied" in self.frame:
            self.failed |= self["denied"]

        self.pair_ids = pair_ids(self.client, self.server)
        """The same for one client and one server on one segment."""
        if "segment" in self.frame and self.frame["segment"].n_unique() > 1:
            self.pair_ids = pair_ids(self.pair_ids, self["segment"])
        self.services = Groups(pair_ids(self.pair_ids, self.service_port), self.time)
        self.too_fine = _too_fine(self.time)

    def __getitem__(self, column: str) -> np.ndarray:
        return self.frame[column].to_numpy()

    def for_table(self, values: np.ndarray) -> np.ndarray:
        """Put a feature back in the order of the table's rows."""
        values = values.astype(np.float32, copy=False)
        return values if self._rows is None else picked(values, self._rows)

    def stated(self, column: str) -> np.ndarray:
        """NaN where the log does not say."""
        values = self.table.frame.get_column(column, default=None)
        return np.full(len(self.time), np.nan) if values is None else values.cast(pl.Float32).to_numpy()

    def is_unclosed(self) -> np.ndarray:
        """Whether the client finished a handshake, and neither side ever closed."""
        either = self["src_flags"] | self["dst_flags"]
        return (self["src_flags"] & (SYN | ACK) == SYN | ACK) & (either & (FIN | RST) == 0)


def conversations(table: FlowTable) -> pl.DataFrame:
    """A row for each of the table's, from the client, with no nulls, and with `sent`, `received` and `is_sized`."""
    frame = table.frame.select(name for name in COUNTED if name in table.frame)
    if "dst_packets" not in frame:  # a data set of one-way records, or a case of format 1
        frame = from_initiator(frame.with_columns(pl.lit(ONE_WAY).alias(RECORD))).drop(RECORD)
    high, low = table.all_halves()
    if "to_group" not in frame or frame["to_group"].has_nulls():
        frame = frame.with_columns(to_group=pl.coalesce(pl.col("^to_group$"), pl.Series(to_group(frame, high, low))))
    frame = turned(
        frame.with_columns(pl.col("to_group").cast(pl.Boolean) & ~IS_ICMP_ERROR.fill_null(False)), IS_ICMP_ERROR
    )
    is_ipv6 = pl.lit(pl.Series(high != IPV4_HIGH)).gather(pl.col("src"))
    sent, received = (payload_of(frame, side, is_ipv6) for side in ("src", "dst"))
    if "denied" in frame:
        received = pl.when("denied").then(0).otherwise(received)
    sized = frame.lazy().with_columns(sent=sent.cast(pl.Float32), received=received.cast(pl.Float32))
    frame = sized.collect(engine="in-memory")  # streaming would cut every column into chunks
    # An unknown count is silence only if no bytes came, and unknown flags are no handshake that was left unfinished.
    has_sent = {side: pl.col(f"{side}_bytes").ne_missing(0) for side in ("src", "dst") if f"{side}_bytes" in frame}
    return frame.with_columns(
        *(pl.col(f"{side}_packets").fill_null(has_sent.get(side, 1)) for side in ("src", "dst")),
        pl.col("^(src|dst)_flags$").fill_null(ACK),
        pl.col("^denied$").fill_null(False),
        is_sized=pl.col("sent").is_not_null() & pl.col("received").is_not_null(),
    ).fill_null(0)


def _in_time_order(table: FlowTable) -> tuple[FlowTable, np.ndarray | None]:
    """The table to count over, and each of the given one's rows' place in it (-1 if none) where that is not its own."""
    frame, numbers = table.frame, table.frame["flow"]
    is_whole = frame.select(pl.all_horizontal(pl.col("start", "src", "dst").is_not_null())).to_series()
    is_numbered = frame.is_empty() or numbers[-1] == len(frame)
    if "dst_packets" in frame and is_numbered and is_whole.all() and frame["start"].is_sorted():
        return table, None
    frame, joined = frame.filter(is_whole), np.arange(int(is_whole.sum()))
    if "dst_packets" not in frame:
        frame, joined = join_records(frame.with_columns(pl.lit(ONE_WAY).alias(RECORD)))
    frame = frame.with_row_index("_row").sort("start", maintain_order=True)
    ranks, places = np.empty(len(frame), np.int64), np.full(len(numbers), -1, np.int64)
    ranks[frame["_row"].to_numpy()] = np.arange(len(frame))
    places[is_whole.to_numpy()] = ranks[joined]
    renumbered = pl.col("flow").replace_strict(numbers, places + 1, default=0, return_dtype=pl.UInt32)
    events = {
        kind: rows.with_columns(renumbered).filter(pl.col("flow") > 0)
        if "flow" in rows and "src_ip" not in rows
        else rows
        for kind, rows in table.events.items()
    }
    return replace(table, frame=frame.drop("_row", "flow").with_row_index("flow", 1), events=events), places


def _too_fine(time: np.ndarray) -> frozenset[str]:
    """The features that a log's clock cannot give, if it only shows whole minutes."""
    return SECOND_SCALE | RHYTHM if len(time) > 3 and not (time[:1000] % MINUTE).any() else frozenset()
