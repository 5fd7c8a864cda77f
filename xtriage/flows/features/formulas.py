"""Arithmetic that the data sets' recipes share. As in those data sets, a statistic of no values is 0."""

import polars as pl


def ratio(amount: pl.Expr, divisor: pl.Expr) -> pl.Expr:
    return pl.when(divisor <= 0).then(0.0).otherwise(amount / divisor)


def deviation(count: pl.Expr, total: pl.Expr, squares: pl.Expr) -> pl.Expr:
    """The sample standard deviation."""
    return ratio((squares - ratio(total, count) * total).clip(0), count - 1).sqrt()
