"""`xtriage cases`: list, select, verify and remove stored cases."""

from __future__ import annotations

from collections.abc import Sequence

from xtriage import progress
from xtriage.api._reading import as_texts
from xtriage.cases import store
from xtriage.cases.case import Case
from xtriage.cases.listing import CaseList, listed
from xtriage.cases.marks import has_marks
from xtriage.cases.verification import Verification, verify
from xtriage.errors import InputError
from xtriage.home import cases_folder


def cases() -> CaseList:
    return listed([Case(cases_folder() / name) for name in reversed(store.case_names())])


def select_case(name: str) -> CaseList:
    """Make this the case that commands mean, until the next scan or selection."""
    case = store.open_case(name)
    store.make_current(case.name)
    if (meant := store.meant_name()) != case.name:
        progress.notice(f"XTRIAGE_CASE is set, so commands go on using {meant}.")
    return listed([case])


def remove_cases(names: Sequence[str], *, force: bool = False) -> CaseList:
    """Delete cases, and never their evidence. One that has marks needs `force`. If one is refused, none is removed."""
    if not all(names := as_texts(names)):
        raise InputError("a case's name is empty")
    doomed = [store.find_case(name) for name in dict.fromkeys(names)]
    if marked := [case.name for case in doomed if not force and has_marks(case)]:
        raise InputError(f"case {marked[0]} holds an analyst's marks, which would be lost; add --force to remove it")
    result = listed(doomed)
    for case in doomed:
        store.remove_case(case)
    return result


def verify_case(name: str | None = None) -> Verification:
    """Hash the evidence again, and every part of the case."""
    return verify(store.find_case(name))
