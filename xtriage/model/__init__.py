"""The model format, its card, and scoring."""
