"""The feature catalogue: every feature is declared once, in this package."""
