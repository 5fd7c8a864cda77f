"""Whether to trust a detector: surrogate trees, shortcuts, drift and probes."""
