"""Someone who has signed in."""

from dataclasses import dataclass
from typing import Literal, get_args

from agent_lib.records.approval_history import EXPIRY
from agent_lib.records.errors import InvalidInput

Role = Literal["member", "approver", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)
"""Each may do all that the one before it may."""

NOBODY = ""
"""The owner of what is made without sign-in: by a command, a script or a local dashboard."""
PERSON_KEY = "hookline_person"
"""The key of a run's `configurable` that names the owner of its thread."""

_NAME_CHARACTERS = 254


@dataclass(frozen=True)
class Person:
    name: str
    role: Role = "member"

    def __post_init__(self) -> None:
        if self.role not in ROLES:
            raise InvalidInput(f"A role is one of: {', '.join(ROLES)}.")
        if not (0 < len(self.name) <= _NAME_CHARACTERS and self.name.isprintable()):
            raise InvalidInput(f"A name is 1 to {_NAME_CHARACTERS} printable characters.")
        if self.name == EXPIRY:
            raise InvalidInput(f"The approval history keeps the name {EXPIRY!r} for itself.")

    def is_at_least(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)


def namespace_of(name: str) -> tuple[str, str]:
    """Where a person's memories are in a store, whose labels take no full stop or wildcard."""
    return "people", name.replace("%", "%25").replace(".", "%2E").replace("*", "%2A")
