"""A sign-in, as a signed cookie that any dashboard with the same settings accepts."""

import hashlib
import secrets
import time
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from itsdangerous import BadData, URLSafeSerializer
from streamlit.runtime.scriptrunner import get_script_run_ctx

from agent_lib.agents.sign_in import SignIn
from agent_lib.records.people import Person

COOKIE = "hookline_session"
HEADER = "x-hookline-session"
"""The gate passes the cookie on in this, so that Streamlit ties a tab's state to one sign-in."""
USER_KEY = "session"


@dataclass(frozen=True)
class Session:
    id: str
    person: Person
    expires_at: float


serving: ContextVar[Session | None] = ContextVar("serving", default=None)
"""The session of the connection in hand. It reaches the thread that prepares a download."""


class Sessions:
    def __init__(self, settings: SignIn) -> None:
        self.settings = settings
        self._holders = settings.people
        # The key covers who may enter, so that changing that ends the sessions begun before.
        if oidc := settings.oidc:
            key = oidc.cookie_secret.get_secret_value() + oidc.model_dump_json()
        else:
            assert settings.tokens
            key = settings.tokens.get_secret_value()
        self._signer = URLSafeSerializer(
            key, salt=COOKIE, signer_kwargs={"digest_method": hashlib.sha256}
        )

    def begin(self, person: Person) -> str:
        expires_at = time.time() + self.settings.session_hours * 3600
        return self._signer.dumps([secrets.token_hex(16), person.name, person.role, expires_at])

    def read(self, cookie: Any) -> Session | None:
        """The session, whether or not it has ended."""
        try:
            session_id, name, role, expires_at = self._signer.loads(cookie or "")
        except BadData:
            return None
        person = Person(name, role)
        # Someone who holds the only token holds the key too, and must not choose a role with it.
        if self.settings.tokens and person not in self._holders:
            return None
        return Session(session_id, person, expires_at)

    def current(self) -> Session | None:
        """That of the page, callback or download that this thread works for."""
        script = get_script_run_ctx(suppress_warning=True)
        return self.read(script.user_info.get(USER_KEY)) if script else serving.get()
