"""A listed packet. It stands apart so that a result can name it without importing a decoder."""

import msgspec


class PacketLine(msgspec.Struct):
    frame: int
    """As Wireshark numbers it."""
    time: str
    outbound: bool
    """Whether the flow's initiator sent it."""
    bytes: int
    """Of the IP packet."""
    payload: int
    flags: str
    content: str
    """What it carries, if that can be told."""
