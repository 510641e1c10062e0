"""OIDC, through the redirect and the client of `st.login`.

Calling `st.login` itself would take a Streamlit session for someone who is not yet known, and its
own cookie lasts 30 days whatever happens to the account. So the flow ends in Hookline's session.
"""

import logging
from typing import Any

from starlette.requests import Request
from streamlit.auth_util import is_authlib_installed
from streamlit.user_info import generate_login_redirect_url
from streamlit.web.server.starlette.starlette_auth_routes import _create_oauth_client

from agent_lib.agents.sign_in import SignIn
from agent_lib.records.errors import InvalidInput

CALLBACK = "/oauth2callback"
PATHS = ("/auth/login", CALLBACK)
_PROVIDER = "hookline"


def secrets_for(settings: SignIn) -> dict[str, Any] | None:
    """What Streamlit would otherwise read from `secrets.toml`."""
    if (oidc := settings.oidc) is None:
        return None
    if not is_authlib_installed():
        raise InvalidInput("OIDC needs Hookline's oidc extra: pip install '.[oidc]' in its clone.")
    provider = {
        "client_id": oidc.client_id,
        "client_secret": oidc.client_secret.get_secret_value(),
        "server_metadata_url": f"{oidc.issuer}/.well-known/openid-configuration",
        "client_kwargs": {"scope": oidc.scope},
    }
    auth = {
        "redirect_uri": f"{settings.url}{CALLBACK}",
        "cookie_secret": oidc.cookie_secret.get_secret_value(),
        _PROVIDER: provider,
    }
    return {"auth": auth}


def login_path() -> str:
    return generate_login_redirect_url(_PROVIDER)


async def claims_of(request: Request) -> dict[str, Any] | None:
    """Those of the ID token, once Authlib has checked the state, signature, nonce and audience."""
    client, _ = _create_oauth_client(_PROVIDER)
    try:
        return dict((await client.authorize_access_token(request))["userinfo"])
    except Exception as error:
        logging.getLogger("hookline").warning("A sign-in failed: %r", error)
        return None
