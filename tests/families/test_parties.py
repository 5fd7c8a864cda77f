import polars as pl
import pytest

from tests.families.test_findings import guesses
from tests.families.test_roles import beacon
from tests.wire import START, A, B, connection
from xtriage.protocols.logins import LOGINS


@pytest.mark.parametrize(("tried", "users"), [(["ann"], ["jdoe", "ann"]), (["ann", "bob", "cy"], ["jdoe"])])
def test_accounts_that_a_host_only_tried_are_not_its_users(scanned, tried, users):
    logins = {"user": ["jdoe", *tried], "result": ["success"] + [None] * len(tried)}
    events = {LOGINS: pl.DataFrame({"time": START * 10**9, "flow": 1, "protocol": "kerberos", **logins})}
    summary = scanned((None, connection(0, A, B, 40000, 88)), ("c2", beacon()), events=events)
    assert [host.users for host in summary.hosts if host.address == A] == [users]


def test_an_account_whose_password_was_guessed_is_not_the_guessers_user(scanned):
    logins = [
        {"time": (START + 10 + n) * 10**9, "flow": n + 1, "protocol": "ntlm", "user": f"u{n}", "result": "failure"}
        for n in range(30)
    ]
    logins[-1]["result"] = "success"
    summary = scanned(("brute-force", guesses()), events={LOGINS: pl.DataFrame(logins)})
    assert summary.findings[0].users == ["u29"] and not any(host.users for host in summary.hosts)
