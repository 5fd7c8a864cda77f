"""A sub-model sees only its own features, so it cannot lean on what one lab happens to share."""

from __future__ import annotations

from dataclasses import dataclass, field

YES, NO, SEEN, UNSEEN = "yes", "no", "seen", "unseen"

RequiredFeature = dict[str, float]
"""Features that tell of one thing, each with the least value that shows it. Any one of them will do.

A negative number is instead minus the most that shows it, and that feature can only lower the score.
"""


@dataclass(frozen=True, eq=False)
class SubModel:
    kind: str
    families: str
    """It learns from the first `learns`; the family classifier may call its finds any of them."""
    scope: dict[str, str]
    """The traffic that it is fitted on and speaks of: flags that are YES or NO, and features SEEN or UNSEEN."""
    required_features: list[RequiredFeature]
    """What makes up the attack. More of a required feature never lowers the score.

    The sub-model learns from the attack flows that show every required feature. Those flows without one are benign
    examples, so that nothing else is evidence alone. The numbers play no part in scoring.
    """
    others: str = ""
    """More features. One marked + can only raise the score, and one marked - only lower it."""
    only_if: dict[str, str] = field(default_factory=dict)
    """Narrows what it speaks of, but not what it is fitted on, so that one for logs learns from captures too."""
    learns: int = 1
    """How many of its families it learns from."""
    trees: int = 30
    tolerance: float = 0
    """The share of unseen benign sources in which it may flag a flow."""
    is_quiet: bool = False
    """Whether it weighs many weak signs of an infection. Less is then enough from a host in another finding."""
    benign_weight: float = 3
    """For a quiet one, the weight of its benign rows for each unit of its attacks'."""

    @property
    def conditions(self) -> dict[str, str]:
        return self.scope | self.only_if

    @property
    def taught(self) -> list[str]:
        return self.families.split()[: self.learns]

    @property
    def directions(self) -> dict[str, int]:
        """Every feature, with 1 if it can only raise the score, -1 if only lower it, and else 0."""
        marked = {name.lstrip("+-"): (name[0] == "+") - (name[0] == "-") for name in self.others.split()}
        needed = {name: 1 if least > 0 else -1 for each in self.required_features for name, least in each.items()}
        return needed | marked


TO_ONE_HOST = {"dns_port": NO, "to_group": NO, "is_icmp": NO}
