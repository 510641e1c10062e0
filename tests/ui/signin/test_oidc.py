import pytest
from playwright.sync_api import expect

from tests.support.dashboard import Dashboard, streamlit_run
from tests.support.identity_provider import CLIENT_ID, CLIENT_SECRET, IdentityProvider

KIM = {"email": "kim@example.com", "email_verified": True}


@pytest.fixture(scope="module")
def identity():
    with IdentityProvider() as server:
        yield server


@pytest.fixture(scope="module")
def dashboard(identity, tmp_path_factory):
    folder = tmp_path_factory.mktemp("oidc")
    env = {
        "HOOKLINE_SIGN_IN__OIDC__CLIENT_SECRET": CLIENT_SECRET,
        "HOOKLINE_SIGN_IN__OIDC__COOKIE_SECRET": "c" * 32,
    }
    server = Dashboard(cwd=folder, env=env, **streamlit_run())
    (folder / "hookline.toml").write_text(
        f'[sign_in]\nurl = "{server.url}"\n[sign_in.oidc]\nissuer = "{identity.issuer}"\n'
        f'client_id = "{CLIENT_ID}"\napprovers = ["kim@example.com"]\n'
    )
    with server:
        yield server
    assert CLIENT_SECRET not in server.output


def sign_in(page, url):
    page.goto(url)
    page.get_by_role("link", name="Sign in with localhost").click()
    page.get_by_role("link", name="Allow").click()


def test_a_listed_person_arrives_where_they_were_going(dashboard, identity, page):
    identity.claims = KIM
    sign_in(page, f"{dashboard.url}/approvals?view=History")
    expect(page.get_by_text("Nothing has been decided yet")).to_be_visible()
    page.goto(f"{dashboard.url}/account")
    expect(page.get_by_role("heading", name="kim@example.com")).to_be_visible()
    expect(page.get_by_text("Approver", exact=True)).to_be_visible()
    page.get_by_role("button", name="Sign out").click()
    expect(page).to_have_title("Sign in · Hookline")


@pytest.mark.parametrize(
    ("claims", "words"),
    [
        ({"email": "<b>lee</b>@example.com"}, "<b>lee</b>@example.com has no access"),
        ({"email_verified": False}, "has no access"),
        ({"aud": "another-application"}, "did not confirm"),
        ({"nonce": "another"}, "did not confirm"),
        ({"exp": 1}, "did not confirm"),
    ],
)
def test_others_get_no_session(dashboard, identity, page, claims, words):
    identity.claims = KIM | claims
    sign_in(page, dashboard.url)
    expect(page.get_by_role("alert")).to_contain_text(words)
    page.goto(f"{dashboard.url}/usage")
    expect(page).to_have_title("Sign in · Hookline")


def test_a_callback_that_nobody_began_is_refused(dashboard):
    status, headers, _ = dashboard.get("/oauth2callback?code=1&state=2")
    assert status == 401
    assert "hookline_session" not in headers.get("Set-Cookie", "")
