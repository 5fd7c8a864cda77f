"""Capture files to batches of decoded packets, and the names in them."""
