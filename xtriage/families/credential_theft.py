"""Taking passwords' hashes and tickets: replication, roasting, registry dumps, and coerced or relayed logins."""

from __future__ import annotations

from xtriage.families.carried import files_text
from xtriage.families.common import smb_files
from xtriage.families.family import Attack, Description, Manual, Phrase
from xtriage.families.matched import Matched
from xtriage.flows.traffic import Traffic


class CredentialTheft(Matched):
    name, title, technique = "credential-theft", "Credential theft", "T1003"
    manual = Manual(
        "Attacking host and rule, with its other matches on the same victims",
        "The host whose secrets were asked for",
        "The attacking host, unless it is a victim itself",
        "The rule's, else T1003",
        "The server gave what was asked for",
        "The server refused it",
    )
    did = Phrase("took credentials from {}", "went after credentials on {}")
    suffered = Phrase("gave up credentials to {}", "was asked for credentials by {}")

    def describe(self, traffic: Traffic, attack: Attack) -> Description:
        """A share that takes a login may serve a program too."""
        description, rows = super().describe(traffic, attack), attack.rows
        description.files = smb_files(traffic, rows[~traffic.inside[traffic.server[rows]]], "read")
        description.detail = f"downloaded {files_text(description.files)}" if description.files else ""
        return description
