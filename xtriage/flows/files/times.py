"""Times, as files spell them."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

import polars as pl

from xtriage.errors import InputError
from xtriage.progress import notice

CLOCKS = ("%H:%M:%S%.f", "%H:%M:%S%.f %#z", "%H:%M", "%H:%M %#z", "%I:%M:%S%.f %p", "%I:%M:%S%.f %p %#z", "%I:%M %p")
RE_YEAR_LAST = r"^(\d\d?)[-/.](\d\d?)[-/.]\d\d"
RE_ROUNDED = r"^\d([.,]\d{0,8})?[eE]\+?(0?9|1\d)$"
"""A time that a spreadsheet has cut to a few digits."""
RE_DATELESS = r"^\d\d?:\d\d:\d\d(\.\d+)?$"
LONGEST_DATE, PROBED_TIMES = 32, 1000
DAY = 86400 * 10**9


@dataclass
class Clock:
    """Reads the times of one file."""

    file: str
    day_first: bool = False
    """Settles dates that could be either way round."""
    zone: str | None = None
    """Of the times that name none. Without it they are kept as written."""
    may_lack_dates: bool = False
    is_zoneless: bool = False
    """Whether any were kept so."""
    is_dateless: bool = False

    def parse(self, text: pl.Series) -> pl.Series:
        """Nanoseconds since 1970; null for what is no time."""
        if self.may_lack_dates and text.count() and text.drop_nulls().head(9).str.contains(RE_DATELESS).all():
            return self._from_time_of_day(text)
        if text.head(PROBED_TIMES).n_unique() < PROBED_TIMES / 2 < len(text) / 100:  # whole seconds repeat
            distinct = text.drop_nulls().unique(maintain_order=True)
            return text.replace_strict(distinct, self._parsed(distinct), default=None, return_dtype=pl.Int64)
        return self._parsed(text)

    def _parsed(self, text: pl.Series) -> pl.Series:
        has_clock = text.str.contains(":", literal=True)
        times = _from_epoch(text.filter(~has_clock) if has_clock.all(ignore_nulls=False) else text)
        if not has_clock.any():
            return times
        times = times.extend_constant(None, len(text) - len(times))
        date, spelled = self._with_iso_dates(text)
        if spelled.str.tail(3).str.contains("[A-Z]{3}").any():  # other abbreviations are shared by several zones
            spelled = spelled.str.replace("(UTC|GMT)$", "Z").str.replace(" [A-Z]{3,5}$", "")
        first = spelled.drop_nulls().head(9)
        for form in sorted((date + clock for clock in CLOCKS), key=lambda form: _parse_as(first, form).null_count()):
            if len(waiting := (times.is_null() & spelled.is_not_null()).arg_true()):
                parsed = self._in_utc(_parse_as(spelled if len(waiting) == len(text) else spelled[waiting], form))
                times = times.scatter(waiting, parsed.cast(pl.Int64))
        return times

    def _from_time_of_day(self, text: pl.Series) -> pl.Series:
        """The rows are roughly in order, so a step of over half a day is one across midnight."""
        self.is_zoneless = self.is_dateless = True
        times = _parse_as("1970-01-01 " + text, "%F %T%.f").cast(pl.Int64)
        days = (-times.forward_fill().diff().fill_null(0) / DAY).round().cast(pl.Int64).cum_sum()
        return times + (days - days.min()) * DAY

    def _with_iso_dates(self, text: pl.Series) -> tuple[str, pl.Series]:
        """The format of the dates, and the text. A file has few dates, in any spelling, and many times, in a few."""
        openings = text.str.head(11).drop_nulls().unique()
        for gap in "T ":
            if openings.str.contains(rf"^(19[7-9]|2[01]\d)\d-\d\d-\d\d{gap}$").all():
                return "%F" + gap, text
        split = text.str.find(r"\d\d?:\d\d")
        dates = text.str.head(split.clip(0, LONGEST_DATE)).str.strip_chars_end("T .,@")
        distinct = dates.drop_nulls().unique(maintain_order=True)
        day_first = _is_day_first(distinct, self.day_first, self.file)
        spelled = [_iso_date(date, day_first) for date in distinct]
        return "%F ", dates.replace_strict(distinct, spelled, return_dtype=pl.String) + text.str.slice(split)

    def _in_utc(self, times: pl.Series) -> pl.Series:
        if times.dtype != pl.Datetime("ns", None) or not times.count():
            return times
        if self.zone is None:
            self.is_zoneless = True
            return times
        try:
            clear = times.dt.replace_time_zone(self.zone, ambiguous="null", non_existent="null")
        except pl.exceptions.ComputeError as error:
            raise InputError(f'--timezone: "{self.zone}" is no zone; give a name such as Europe/Paris') from error
        if clear.count() == times.count():
            return clear
        first = times.dt.replace_time_zone(self.zone, ambiguous="earliest", non_existent="null")
        if first.count() > clear.count():
            notice(f"{self.file}: some times are in the hour that {self.zone} repeats, and are read as its first")
        return first


def parse_times(text: pl.Series, day_first: bool, file_name: str) -> pl.Series:
    return Clock(file_name, day_first).parse(text)


def _parse_as(text: pl.Series, form: str) -> pl.Series:
    parsed = pl.first().str.to_datetime(form, time_unit="ns", strict=False, cache=False)
    return text.to_frame().lazy().select(parsed).collect().to_series()


def lacks_am_or_pm(text: pl.Series, times: pl.Series) -> bool:
    """Whether these could be the times of CICFlowMeter's first versions."""
    if not text.drop_nulls().head(1).str.contains(r"^\d\d?/.*\d$").any():
        return False
    return times.cast(pl.Datetime("ns")).dt.hour().is_between(1, 12).all()


def are_spreadsheet_days(times: pl.Series) -> bool:
    """Whether what was read as seconds could be the days of one year between 2009 and 2050, counted from 1900."""
    days = times.drop_nulls().to_numpy() / 1e9
    return bool(len(days) and 40_000 < days.min() <= days.max() < min(days.min() + 366, 55_000))


def _from_epoch(text: pl.Series) -> pl.Series:
    """Seconds, or by their size milli-, micro- or nanoseconds."""
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.count() < text.count():
        numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    round_ones = (numbers % 10 == 0).arg_true()
    numbers.scatter(round_ones.filter(text[round_ones].str.contains(RE_ROUNDED)), None)
    number = pl.first()
    per_microsecond = pl.when(number < 1e11).then(1e6).when(number < 1e14).then(1e3).when(number < 1e17).then(1)
    microseconds = (number * per_microsecond.otherwise(1e-3)).round()
    nanoseconds = pl.when(microseconds.is_between(0, 7e15)).then(microseconds).cast(pl.Int64) * 1000
    return numbers.to_frame().lazy().select(nanoseconds.alias(text.name)).collect().to_series()


def _is_day_first(dates: pl.Series, day_first: bool, file_name: str) -> bool:
    first, second = dates.str.extract_groups(RE_YEAR_LAST).struct.unnest().cast(pl.Int64, strict=False)
    days_first, days_second = (first > 12).sum(), (second > 12).sum()
    if days_first != days_second:
        return days_first > days_second
    # A date with points is day first wherever it is written.
    if len(unclear := dates.filter((first != second) & ~dates.str.contains(".", literal=True))):
        doubt = f'{file_name}: "{unclear[0]}" could be day or month first'
        if not day_first:
            raise InputError(f"{doubt}; write dates as year-month-day")
        notice(f"{doubt}; it is read day first, as CICFlowMeter writes it")
    return True


def _iso_date(text: str, day_first: bool) -> str | None:
    from dateutil.parser import parse

    try:
        date = parse(text, default=datetime.min, dayfirst=day_first and not text[:4].isdigit(), ignoretz=True)  # noqa: DTZ901
    except (ValueError, OverflowError):
        return None
    return f"{date:%Y-%m-%d} " if 1970 <= date.year < 2200 else None
