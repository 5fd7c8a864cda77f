"""Verdicts to findings and the review queue."""
