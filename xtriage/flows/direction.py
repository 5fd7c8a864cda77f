"""Which side of a conversation is the initiator, when no handshake shows it."""

from __future__ import annotations

import numpy as np

from xtriage.capture.packet import ACK, ICMP, ICMP6, RST, SCTP, TCP, UDP
from xtriage.flows.ports import PORT_RANKS, SERVICE

ECHO_REPLY, ECHO_REPLY_6 = 0, 129


def sent_by_responder(
    protocol: np.ndarray, src_port: np.ndarray, dst_port: np.ndarray, flags: np.ndarray, answered: np.ndarray
) -> np.ndarray:
    """Whether the first packet seen, with these ports and TCP flags, most likely came from the responder."""
    own, other = PORT_RANKS[src_port], PORT_RANKS[dst_port]
    from_service = (own == SERVICE) & ((other > SERVICE) | ((src_port < 1024) & (dst_port >= 1024)))
    # A reset answers something; a packet with neither ACK nor RST is a probe, whatever its ports.
    is_reset = (flags & RST > 0) & ~answered & (own <= other + (other > SERVICE))
    tcp = is_reset | ((flags & ACK > 0) & (from_service | (own < other)))
    reply = ((protocol == ICMP) & (src_port == ECHO_REPLY)) | ((protocol == ICMP6) & (src_port == ECHO_REPLY_6))
    return np.where(protocol == TCP, tcp, np.where((protocol == UDP) | (protocol == SCTP), from_service, reply))
