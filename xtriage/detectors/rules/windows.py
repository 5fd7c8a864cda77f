"""Views of SMB, RPC and logins, and the conditions that several rules share."""

from __future__ import annotations

import polars as pl

from xtriage.capture.packet import SECOND
from xtriage.detectors.rules.scene import Scene, View
from xtriage.protocols.logins import FAILURE, LOGINS, SUCCESS
from xtriage.protocols.rpc import ANSWERED, RPC
from xtriage.protocols.smb_files import SMB

CALLBACK_WAIT, RELAY_WAIT = 10 * SECOND, 5 * SECOND
SMB_PORTS = (139, 445)

result, user, path = pl.col("result"), pl.col("user"), pl.col("path")
SUCCEEDED = pl.when(result != ANSWERED).then(result == SUCCESS)
IS_MACHINE = user.str.ends_with("$").fill_null(False)
IS_NTLM = (pl.col("protocol") == "ntlm") & user.ne_missing("")
IS_ON_ADMIN_SHARE = pl.col("share").str.contains(r"(?i)(^|\\)(admin|[a-z])\$$")
PERIOD = (pl.col("time") // (600 * SECOND)).alias("period")
ROUTINE_PERIODS = 6
"""What happens in this many periods of ten minutes is routine."""


def called(*operations: str) -> pl.Expr:
    return pl.col("operation").is_in(operations)


def called_like(pattern: str) -> pl.Expr:
    return pl.col("operation").str.contains(pattern)


def did(*actions: str) -> pl.Expr:
    return pl.col("action").is_in(actions)


def _files(events: pl.DataFrame, _: Scene) -> pl.DataFrame:
    return events.with_columns(share_name=pl.col("share").str.extract(r"([^\\]+)$"))


def _replication(calls: pl.DataFrame, scene: Scene) -> pl.DataFrame:
    """`from_controller`: the caller also serves a domain, or logged in as controllers do with each other."""
    logins = scene.events(LOGINS)
    serving = calls.filter(pl.col("interface").is_in(("drsuapi", "netlogon")))["server"]
    issuing = logins.filter(pl.col("request").is_in(("AS", "TGS")), result.is_not_null())["server"]
    notifying = calls.filter(called("DRSReplicaSync", "DRSUpdateRefs"))["client"]
    as_controller = pl.col("service").str.contains("(?i)^e3514235-4b06-11d1-ab04-00c04fc2dcd2/")
    controllers = pl.concat([serving, issuing, notifying, logins.filter(as_controller)["client"]]).unique()
    calls = calls.filter(pl.col("interface").fill_null("drsuapi") == "drsuapi")
    return calls.with_columns(PERIOD, from_controller=pl.col("client").is_in(controllers.implode()))


def _callbacks(calls: pl.DataFrame, scene: Scene) -> pl.DataFrame:
    """`callback`: whom the server logged in to with its machine account, just after the call."""
    logins = scene.events(LOGINS).filter(IS_NTLM, IS_MACHINE)
    logins = logins.select("time", server="client", callback="server").sort("time")
    return calls.sort("time").join_asof(
        logins, on="time", by="server", strategy="forward", tolerance=CALLBACK_WAIT, check_sortedness=False
    )


def _relays(logins: pl.DataFrame, _: Scene) -> pl.DataFrame:
    """NTLM logins that their client had itself just received, from `origin`."""
    # A log lacks the challenge, and there the workstation's name must agree.
    logins = logins.filter(IS_NTLM).with_columns(mark=pl.coalesce("challenge", "workstation")).sort("time")
    received = logins.select("time", "user", "mark", client="server", origin="client", origin_port="dst_port")
    return logins.join_asof(
        received,
        on="time",
        by=["client", "user", "mark"],
        strategy="nearest",
        tolerance=RELAY_WAIT,
        check_sortedness=False,
    ).filter(pl.col("origin") != pl.col("client"))


def _logins(logins: pl.DataFrame, scene: Scene) -> pl.DataFrame:
    """`mostly_refused`: of the accounts that this client tried on this server, fewer got in than never did."""
    logins = logins.with_columns(account=user.str.to_lowercase().replace("", None))
    account, pair = pl.col("account"), ("client", "server")
    accepted = account.filter(result == SUCCESS).drop_nulls().n_unique().over(pair)
    tried = account.filter(result.is_in((SUCCESS, FAILURE))).drop_nulls().n_unique().over(pair)
    return logins.with_columns(
        mostly_refused=2 * accepted < tried,
        by_way_of=pl.coalesce("carrier", "protocol").str.to_uppercase().replace("KERBEROS", "Kerberos"),
        is_outbound=scene.is_outbound(logins),
    )


def _tickets(logins: pl.DataFrame, _: Scene) -> pl.DataFrame:
    """Service tickets that were issued, and not then presented in the clear."""
    logins = logins.with_columns(service_key=pl.col("service").str.to_lowercase())
    presented = logins.filter(request="AP")
    return logins.filter(request="TGS", result=SUCCESS).join(presented, on=["client", "service_key"], how="anti")


FILES = View(SMB, _files)
CALLS = View(RPC, lambda calls, _: calls.with_columns(PERIOD))
REPLICATION = View(RPC, _replication)
CALLBACKS = View(RPC, _callbacks)
ATTEMPTS = View(LOGINS, _logins)
RELAYED = View(LOGINS, _relays)
UNUSED_TICKETS = View(LOGINS, _tickets)
