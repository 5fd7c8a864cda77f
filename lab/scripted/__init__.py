"""Traffic that is written straight to a file and never sent."""
