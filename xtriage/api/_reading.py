"""The arguments of every function that reads evidence."""

from __future__ import annotations

import ipaddress
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypedDict

from xtriage.capture.options import ReadOptions
from xtriage.errors import InputError

Paths = Sequence[Path | str] | Path | str


class Reading(TypedDict, total=False):
    home: Sequence[str] | str
    """The networks that are inside."""
    timezone: str | None
    """Of the times in a log that names no zone."""
    columns: Mapping[str, str]
    """A table's heading for each of xtriage's columns that it spells in its own way."""
    password: str | None
    """Of a zip file. It is never stored."""


def read_options(
    home: Sequence[str] | str = (),
    timezone: str | None = None,
    columns: Mapping[str, str] | None = None,
    password: str | None = None,
) -> ReadOptions:
    networks = ",".join(as_texts(home)).split(",") if home else []
    if timezone is not None:
        _check_zone(timezone)
    return ReadOptions(
        home=tuple(map(_network, networks)),
        timezone=timezone,
        columns=tuple((columns or {}).items()),
        password=password,
    )


def as_paths(given: Paths) -> list[Path]:
    return [Path(given)] if isinstance(given, Path | str) else list(map(Path, given))


def as_texts(given: Sequence[str]) -> list[str]:
    """One name stands for a list of one, and never for its letters."""
    return [given] if isinstance(given, str) else list(given)


def _network(text: str) -> str:
    try:
        return str(ipaddress.ip_network(text.strip(), strict=False))
    except ValueError:
        raise InputError(f"--home {text}: not an IP address, or a network such as 10.0.0.0/24") from None


def _check_zone(name: str) -> None:
    from zoneinfo import ZoneInfo

    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise InputError(f"--timezone {name}: not a time zone; write one such as Europe/Berlin or UTC") from None
