"""The sign-in page, and the two ways through it. It is plain HTML, so no script runs before it."""

import html
import re
from pathlib import Path
from string import Template
from urllib.parse import parse_qs, quote, unquote, urlencode, urlsplit

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from agent_lib.agents.sign_in import SignIn
from agent_lib.records.people import Person
from agent_lib.ui.links import PAGES
from agent_lib.ui.signin import oidc
from agent_lib.ui.signin.sessions import COOKIE, Sessions

SIGN_IN = "/sign-in"
_TO_PROVIDER = "/sign-in/provider"
_NEXT_COOKIE = "hookline_next"
_FORM_BYTES = 8192
_PAGE_ADDRESS = re.compile(rf"/({'|'.join(PAGES)}|account)?(\?[!-~]*)?")
_HERE = Path(__file__).parent
_TOKEN_FORM = """<form method="post" action="{action}">
<label for="token">Access token</label>
<input id="token" name="token" type="password" autocomplete="current-password" required autofocus>
<button>Sign in</button>
</form>
<p>Whoever runs this Hookline can give you one.</p>"""
_PROVIDER_LINK = '<a href="{action}">Sign in with {provider}</a>'


def open_paths(settings: SignIn) -> tuple[str, ...]:
    return (SIGN_IN, _TO_PROVIDER, *oidc.PATHS) if settings.oidc else (SIGN_IN,)


class Entrance:
    def __init__(self, sessions: Sessions) -> None:
        self._sessions = sessions
        self._settings = sessions.settings
        self._template = Template((_HERE / "page.html").read_text(encoding="utf-8"))
        self._icon = (_HERE.parent / "icon.svg").read_text(encoding="utf-8")

    def routes(self) -> list[Route]:
        page = Route(SIGN_IN, self._show)
        if not self._settings.oidc:
            return [page, Route(SIGN_IN, self._take_token, methods=["POST"])]
        return [page, Route(_TO_PROVIDER, self._leave), Route(oidc.CALLBACK, self._come_back)]

    async def _show(self, request: Request) -> Response:
        return self._page(request.query_params.get("next"))

    async def _take_token(self, request: Request) -> Response:
        body, wanted = b"", request.query_params.get("next")
        async for chunk in request.stream():
            if len(body := body + chunk) > _FORM_BYTES:
                return self._page(wanted, "That is too long to be a token.", 413)
        token = parse_qs(body.decode("latin-1")).get("token", [""])[0]
        if person := self._settings.holder_of(token):
            return self._admit(request, person, wanted)
        return self._page(wanted, "That is not one of this Hookline's tokens.", 401)

    async def _leave(self, request: Request) -> Response:
        response = RedirectResponse(oidc.login_path(), 303)
        wanted = quote(_own_page(request.query_params.get("next")), safe="")
        response.set_cookie(_NEXT_COOKIE, wanted, max_age=900, httponly=True)
        return response

    async def _come_back(self, request: Request) -> Response:
        assert self._settings.oidc
        wanted = unquote(request.cookies.get(_NEXT_COOKIE, ""))
        claims = await oidc.claims_of(request)
        if claims is None:
            return self._page(wanted, "The provider did not confirm who you are. Try again.", 401)
        if person := self._settings.oidc.person_for(claims):
            return self._admit(request, person, wanted)
        fault = (
            f"{claims.get('email') or 'This account'} has no access. Ask whoever runs this "
            "Hookline to list it. An address counts only if the provider has verified it."
        )
        return self._page(wanted, fault, 403)

    def _admit(self, request: Request, person: Person, wanted: str | None) -> Response:
        response = RedirectResponse(_own_page(wanted), 303)
        # Behind a proxy that ends TLS, the request itself looks like plain HTTP.
        address = request.headers.get("origin") or self._settings.url or ""
        response.set_cookie(
            COOKIE,
            self._sessions.begin(person),
            max_age=round(self._settings.session_hours * 3600),
            secure=address.startswith("https://"),
            httponly=True,
            samesite="lax",
        )
        return response

    def _page(self, wanted: str | None, fault: str = "", status: int = 200) -> Response:
        query = urlencode({"next": _own_page(wanted)})
        if settings := self._settings.oidc:
            action = html.escape(f"{self._settings.url}{_TO_PROVIDER}?{query}")
            provider = html.escape(urlsplit(settings.issuer).hostname or "")
            way = _PROVIDER_LINK.format(action=action, provider=provider)
        else:
            way = _TOKEN_FORM.format(action=f"{SIGN_IN}?{query}")
        alert = f'<p role="alert">{html.escape(fault)}</p>' if fault else ""
        page = self._template.substitute(icon=self._icon, alert=alert, way=way)
        return HTMLResponse(page, status, {"Cache-Control": "no-store"})


def _own_page(wanted: str | None) -> str:
    """Signing in leads on to a page of the dashboard, and nowhere else."""
    return wanted if wanted and _PAGE_ADDRESS.fullmatch(wanted) else "/"
