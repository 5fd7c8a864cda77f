"""Traffic recorded from real programs, between network namespaces that have no way out."""
