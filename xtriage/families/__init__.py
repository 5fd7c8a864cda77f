"""A module for each family of attack. A new family is one more line in REGISTERED."""

from __future__ import annotations

from xtriage.families import (
    brute_force,
    c2,
    credential_theft,
    exfiltration,
    flood,
    generic,
    lateral_movement,
    malware_download,
    poisoning,
    scan,
    shell,
    slow_dos,
    suspect,
    tunnel,
    web_attack,
)
from xtriage.families.family import Family
from xtriage.results.scan import Basis

REGISTERED: tuple[Family, ...] = (
    scan.Scan(),
    flood.Flood(),
    slow_dos.SlowDos(),
    brute_force.BruteForce(),
    web_attack.WebAttack(),
    c2.C2(),
    tunnel.Tunnel(),
    malware_download.MalwareDownload(),
    shell.Shell(),
    exfiltration.Exfiltration(),
    lateral_movement.LateralMovement(),
    credential_theft.CredentialTheft(),
    poisoning.Poisoning(),
)
"""Training labels are positions in this, so a new family goes last."""
FAMILIES = tuple(family.name for family in REGISTERED)
_BY_NAME = {family.name: family for family in (*REGISTERED, generic.Anomaly(), suspect.Suspect())}


def family_named(name: str, basis: Basis = "model") -> Family:
    """Any other name is a data set's class, or the word of an analyst or an indicator list."""
    return _BY_NAME.get(name) or (generic.Reported(name, basis) if basis in generic.REPORTS else generic.Generic(name))
