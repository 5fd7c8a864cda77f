"""Training traffic that the project makes itself: see docs/lab.md."""
