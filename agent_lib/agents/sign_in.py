"""The `[sign_in]` settings: how people prove who they are, and the role that each has."""

import hmac
from collections.abc import Mapping
from typing import Annotated, Any, Self, cast
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr, field_validator, model_validator

from agent_lib.agents.section import Section
from agent_lib.records.errors import InvalidInput
from agent_lib.records.people import Person, Role

SECRET_CHARACTERS = 32
SECRET_VARIABLES = {
    "tokens": "HOOKLINE_SIGN_IN__TOKENS",
    "client_secret": "HOOKLINE_SIGN_IN__OIDC__CLIENT_SECRET",
    "cookie_secret": "HOOKLINE_SIGN_IN__OIDC__COOKIE_SECRET",
}
_UNSET = SecretStr("")
_GROUP = "group:"
_TOO_SHORT = (
    f"needs at least {SECRET_CHARACTERS} characters. Make one with: "
    "python -c 'import secrets; print(secrets.token_urlsafe())'"
)


def _entry(text: str) -> str:
    if text.startswith(_GROUP):
        return text
    if text == "*" or (text.count("@") == 1 and "*" not in text and not text.endswith("@")):
        return text.strip().lower()
    raise ValueError('give an email address, "@domain", "group:NAME", or "*" for everyone')


Entries = tuple[Annotated[str, AfterValidator(_entry)], ...]


class Oidc(Section):
    issuer: str
    client_id: str
    client_secret: SecretStr = _UNSET
    cookie_secret: SecretStr = _UNSET
    scope: str = "openid email profile"
    groups_claim: str = "groups"
    admins: Entries = ()
    approvers: Entries = ()
    members: Entries = ()

    @field_validator("issuer")
    @classmethod
    def _is_protected(cls, url: str) -> str:
        parts = urlsplit(url)
        local = parts.scheme == "http" and parts.hostname in ("localhost", "127.0.0.1", "::1")
        if not (local or (parts.scheme == "https" and parts.hostname)):
            raise ValueError("give the provider's https:// address")
        return url.rstrip("/")

    @field_validator("cookie_secret")
    @classmethod
    def _is_long(cls, secret: SecretStr) -> SecretStr:
        if len(secret.get_secret_value()) < SECRET_CHARACTERS:
            raise ValueError(f"it {_TOO_SHORT}")
        return secret

    @model_validator(mode="after")
    def _admits_someone(self) -> Self:
        if not (self.admins or self.approvers or self.members):
            raise ValueError("nobody could sign in. List people in admins, approvers or members")
        return self

    def person_for(self, claims: Mapping[str, Any]) -> Person | None:
        """Whom an ID token's claims name, with the highest role that lists them."""
        groups = claims.get(self.groups_claim)
        groups = groups if isinstance(groups, list) else [groups]
        known_as = {"*", *(_GROUP + group for group in groups if isinstance(group, str))}
        name, email = f"id:{claims['sub']}", claims.get("email")
        # Lowering other letters could turn one person's address into another's.
        if claims.get("email_verified") in (True, "true") and _is_ascii_address(email):
            name = str(email).lower()
            known_as |= {name, name[name.index("@") :]}
        listed: dict[Role, Entries] = {
            "admin": self.admins,
            "approver": self.approvers,
            "member": self.members,
        }
        return next((Person(name, role) for role in listed if known_as & {*listed[role]}), None)


class SignIn(Section):
    url: str | None = None
    """Where people open the dashboard."""
    hosts: tuple[str, ...] = ()
    """Further names that it answers to."""
    session_hours: Annotated[float, Field(gt=0, le=24 * 366)] = 12
    tokens: SecretStr | None = None
    """`NAME:ROLE:TOKEN` for each person, separated by commas or white space."""
    oidc: Oidc | None = None

    @field_validator("url")
    @classmethod
    def _is_an_origin(cls, url: str) -> str:
        parts = urlsplit(url.lower())
        origin = f"{parts.scheme}://{parts.netloc}"
        whole = parts.scheme in ("http", "https") and parts.hostname and "@" not in parts.netloc
        if not whole or origin != url.lower().rstrip("/"):
            raise ValueError("give an address with no path, such as https://hookline.example.com")
        return origin

    @field_validator("tokens")
    @classmethod
    def _are_well_formed(cls, tokens: SecretStr) -> SecretStr:
        _holders(tokens)
        return tokens

    @model_validator(mode="after")
    def _has_one_way(self) -> Self:
        if self.tokens and self.oidc:
            raise ValueError("use either tokens or oidc, not both")
        if self.oidc and not self.url:
            raise ValueError("oidc needs url, the address that people open")
        return self

    def require_secrets(self) -> None:
        """Only a dashboard needs them. Workers and commands read the same file without."""
        if self.enabled:
            needed = ("client_secret", "cookie_secret") if self.oidc else ("tokens",)
            for name in needed:
                if not getattr(self.oidc or self, name):
                    raise InvalidInput(f"[sign_in] is set up, but {SECRET_VARIABLES[name]} is not.")

    @property
    def enabled(self) -> bool:
        return bool(self.model_fields_set)

    @property
    def host_names(self) -> frozenset[str]:
        named = (urlsplit(self.url or "").hostname, *self.hosts)
        return frozenset(name.lower() for name in named if name)

    @property
    def people(self) -> list[Person]:
        """Those who have a token."""
        return list(_holders(self.tokens).values())

    def holder_of(self, token: str) -> Person | None:
        """Every token is compared, each in constant time."""
        given, holders = token.strip().encode(), _holders(self.tokens).items()
        found = [person for known, person in holders if hmac.compare_digest(known.encode(), given)]
        return found[0] if found else None


def _holders(tokens: SecretStr | None) -> dict[str, Person]:
    """Errors give an entry's number, since any part of a malformed one may be the token."""
    holders: dict[str, Person] = {}
    entries = tokens.get_secret_value().replace(",", " ").split() if tokens else []
    if tokens and not entries:
        raise ValueError("it holds no NAME:ROLE:TOKEN entry")
    for number, entry in enumerate(entries, 1):
        if entry.count(":") < 2:
            raise ValueError(f"entry {number} is not NAME:ROLE:TOKEN")
        name, role, token = entry.split(":", 2)
        try:
            person = Person(name, cast(Role, role))
        except InvalidInput as error:
            raise ValueError(f"entry {number}: {str(error).rstrip('.')}") from None
        if len(token) < SECRET_CHARACTERS:
            raise ValueError(f"the token of entry {number} {_TOO_SHORT}")
        if token in holders or name in (other.name for other in holders.values()):
            raise ValueError(f"entry {number} repeats the name or the token of an earlier one")
        holders[token] = person
    return holders


def _is_ascii_address(email: object) -> bool:
    return isinstance(email, str) and email.isascii() and email.count("@") == 1
