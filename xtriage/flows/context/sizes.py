"""How much data a side sent, where a log counts only its packets and their bytes."""

from __future__ import annotations

import polars as pl

from xtriage.capture.packet import ACK, PSH, TCP

OTHER_HEADERS, SHORT_TCP_HEADERS, TCP_HEADERS, SYN_OPTIONS = 28, 40, 52, 12
"""TCP's headers are short without timestamps."""
BARE_TCP_PACKET, BARE_TCP_FRAME, IPV6_EXCESS, LARGEST_PACKET = 64, 78, 20, 1500
SHORT_SYN = 48
"""Windows sends it again when it is refused, so both sides of a failed attempt may have several packets."""
MOST_EMPTY_REPLIES = 3
"""A server that is sent nothing accepts, acknowledges and closes."""
HANDSHAKE_PACKETS = 4
"""What a side sends at most to open and close a connection."""


def payload_of(frame: pl.DataFrame, side: str, is_ipv6: pl.Expr) -> pl.Expr:
    """Bytes of data. A flow log without them still shows whether its packets were larger than bare headers."""
    stated = pl.col(f"{side}_payload") if f"{side}_payload" in frame else pl.lit(None, pl.Int64)
    if f"{side}_bytes" not in frame or (f"{side}_payload" in frame and not frame[f"{side}_payload"].has_nulls()):
        return stated
    size, counted = pl.col(f"{side}_bytes"), pl.col(f"{side}_packets")
    # Without a count, take the packets that open and close a connection, and the fewest that could carry the rest.
    opening = (size // SHORT_TCP_HEADERS).clip(1, HANDSHAKE_PACKETS)
    guess = size // LARGEST_PACKET + pl.when(pl.col("protocol") == TCP).then(opening).otherwise(1)
    packets = counted.fill_null(guess) if frame[f"{side}_packets"].has_nulls() else counted
    above_ipv4 = size - packets * is_ipv6 * IPV6_EXCESS
    packets, above_ipv4 = map(pl.lit, frame.select(packets=packets, size=above_ipv4))  # each is used many times
    is_bare = above_ipv4 <= packets * BARE_TCP_PACKET
    # A login's few words hardly raise the mean size of its packets, but flags or the number of packets show them.
    fewer = pl.min_horizontal(pl.col("src_packets", "dst_packets").fill_null(0))
    is_headers_alone = (above_ipv4 <= packets * SHORT_SYN) | ((above_ipv4 - packets * TCP_HEADERS).abs() <= SYN_OPTIONS)
    is_dialogue = (fewer > MOST_EMPTY_REPLIES) & ~is_headers_alone
    if f"{side}_flags" in frame:
        flags = pl.col(f"{side}_flags")
        is_bare |= counted.is_null() & (flags & PSH == 0).fill_null(False)
        is_dialogue |= (flags & (PSH | ACK) == PSH | ACK).fill_null(False)
    if side == "src":  # some firewalls count frames, in which a SYN is larger
        is_bare |= (pl.col("dst_bytes") == 0) & (above_ipv4 <= counted.fill_null(3) * BARE_TCP_FRAME)
    headers = pl.when(above_ipv4 > packets * TCP_HEADERS).then(TCP_HEADERS).otherwise(SHORT_TCP_HEADERS)
    of_tcp = pl.when(is_bare & ~is_dialogue).then(0).otherwise(above_ipv4 - packets * headers)
    estimate = pl.when(pl.col("protocol") == TCP).then(of_tcp).otherwise(above_ipv4 - packets * OTHER_HEADERS)
    return pl.coalesce(stated, estimate.clip(0))
