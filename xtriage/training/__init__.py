"""Preparing data, fitting models and measuring them."""
