"""Times, as files spell them. One without a zone is taken as UTC."""

from __future__ import annotations

import polars as pl

from xtriage.errors import InputError
from xtriage.progress import notice

CLOCKS = ("%H:%M:%S%.f", "%H:%M:%S%.f%#z", "%H:%M:%S%.f %#z", "%H:%M:%S%.f UTC", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p")
YEAR_FIRST = ("%Y-%m-%dT", "%Y-%m-%d ", "%Y/%m/%d ", "%Y/%m/%d.", "%Y.%m.%d ")
MONTH_NAMED = ("%d %B %Y ", "%d-%b-%Y ", "%B %d, %Y ", "%B %d %Y ", "%d-%b-%y ")
RE_YEAR_LAST = r"^(\d\d?)[-/.](\d\d?)[-/.](\d\d|\d{4}),? "


def parse_times(text: pl.Series, day_first: bool, file_name: str) -> pl.Series:
    """Nanoseconds since 1970; null for what is no time. `day_first` settles dates that could be either way round."""
    times = _from_epoch(text)
    waiting = text.filter(times.is_null()).drop_nulls()
    if waiting.is_empty():
        return times
    if waiting.head(1).str.contains(r"^\d{4}").item():
        times = times.fill_null(_parse(text, YEAR_FIRST))
        waiting = text.filter(times.is_null()).drop_nulls()
    distinct = waiting.unique(maintain_order=True)
    dates = (*YEAR_FIRST, *_year_last_formats(distinct, day_first, file_name), *MONTH_NAMED)
    return times.fill_null(text.replace_strict(distinct, _parse(distinct, dates), default=None, return_dtype=pl.Int64))


def lacks_am_or_pm(text: pl.Series, times: pl.Series) -> bool:
    """Whether these could be the times of CICFlowMeter's first versions."""
    if not text.drop_nulls().head(1).str.contains(r"^\d\d?/.*\d$").any():
        return False
    return times.cast(pl.Datetime("ns")).dt.hour().is_between(1, 12).all()


def _from_epoch(text: pl.Series) -> pl.Series:
    """Seconds, or by their size milli-, micro- or nanoseconds."""
    number = pl.first().str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    per_microsecond = pl.when(number < 1e11).then(1e6).when(number < 1e14).then(1e3).when(number < 1e17).then(1)
    microseconds = (number * per_microsecond.otherwise(1e-3)).round()
    nanoseconds = pl.when(microseconds.is_between(0, 7e15)).then(microseconds).cast(pl.Int64) * 1000
    return text.to_frame().lazy().select(nanoseconds.alias(text.name)).collect().to_series()


def _year_last_formats(text: pl.Series, day_first: bool, file_name: str) -> list[str]:
    parts = text.str.extract_groups(RE_YEAR_LAST).struct.unnest().cast(pl.Int64, strict=False)
    first, second = parts["1"], parts["2"]
    days_first, days_second = (first > 12).sum(), (second > 12).sum()
    if days_first != days_second:
        day_first = days_first > days_second
    elif (unclear := first != second).any():
        # A date with points is day first wherever it is written.
        if "." not in (example := text.filter(unclear)[0])[:3]:
            doubt = f'{file_name}: "{example}" could be day or month first'
            if not day_first:
                raise InputError(f"{doubt}; write dates as year-month-day")
            notice(f"{doubt}; it is read day first, as CICFlowMeter writes it")
        day_first = True
    order = ("%d", "%m") if day_first else ("%m", "%d")
    return [mark.join((*order, year)) + gap for year in ("%y", "%Y") for mark in "/.-" for gap in (" ", ", ")]


def _parse(text: pl.Series, dates: tuple[str, ...]) -> pl.Series:
    """Try each format on a sample of what is still unread, and apply those that fit to all of it."""
    times = pl.Series(text.name, dtype=pl.Int64).extend_constant(None, len(text))
    waiting = text
    for form in (date + clock for date in dates for clock in CLOCKS):
        if waiting.null_count() == len(waiting):
            break
        unread = waiting.drop_nulls()
        if _parse_as(unread.gather_every(len(unread) // 100 + 1), form).is_not_null().any():
            times = times.fill_null(_parse_as(waiting, form))
            waiting = pl.select(pl.when(times.is_null()).then(text)).to_series()
    return times


def _parse_as(text: pl.Series, form: str) -> pl.Series:
    nanoseconds = pl.first().str.to_datetime(form, time_unit="ns", strict=False, cache=False).cast(pl.Int64)
    return text.to_frame().lazy().select(pl.when(nanoseconds >= 0).then(nanoseconds)).collect().to_series()
