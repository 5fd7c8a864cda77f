"""`xtriage follow`."""

from __future__ import annotations

from typing import IO, TYPE_CHECKING

from xtriage.api._reading import Paths, as_paths
from xtriage.cases.rechecking import Recheck
from xtriage.cases.store import open_case
from xtriage.errors import InputError

if TYPE_CHECKING:
    from xtriage.cases.follow import Dialogue, Side

USUAL_LIMIT = 16 << 20


def follow(
    flow: int,
    *,
    case: str | None = None,
    limit: int | None = USUAL_LIMIT,
    evidence: Paths = (),
    password: str | None = None,
) -> Dialogue:
    """What the two sides of a flow said, turn by turn, up to `limit` bytes."""
    recheck = Recheck(case, as_paths(evidence))
    from xtriage.cases.follow import follow_flow

    return follow_flow(open_case(recheck.case, password), flow, limit, recheck)


def follow_raw(
    flow: int,
    side: Side,
    output: IO[bytes],
    *,
    case: str | None = None,
    evidence: Paths = (),
    password: str | None = None,
) -> int:
    """Write all that the "client" or the "server" of a flow sent. Gives the number of bytes."""
    recheck = Recheck(case, as_paths(evidence))
    from xtriage.cases.follow import SIDES, write_side

    if side not in SIDES:
        raise InputError(f"{side}: is no side of a flow; choose client or server")
    return write_side(open_case(recheck.case, password), flow, side, output, recheck)
