"""Packets or flow files to the flow table; host context; the feature catalogue."""
