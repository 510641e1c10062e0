from pathlib import Path

import pytest

from agent_lib.agents.settings import load_settings
from agent_lib.agents.sign_in import Oidc
from agent_lib.records.errors import InvalidInput
from agent_lib.records.people import Person
from agent_lib.ui.loopback import check_address

TOKEN = "s3cret" * 6
OIDC = '[sign_in]\nurl = "https://h.test"\n[sign_in.oidc]\nissuer = "https://id.test"\n'
OIDC += 'client_id = "hookline"\n'


@pytest.mark.parametrize(
    ("tokens", "toml", "words"),
    [
        (TOKEN, "", "entry 1 is not NAME:ROLE:TOKEN"),
        (" , ", "", "holds no"),
        ("ann:admin:s3cret", "", "at least 32 characters"),
        (f"ann:{TOKEN}:admin", "", "member, approver, admin"),
        (f"ann:admin:{TOKEN},bob:member:{TOKEN}", "", "entry 2 repeats"),
        (f"expiry:admin:{TOKEN}", "", "keeps the name"),
        ("", f'[sign_in]\ntokens = "ann:admin:{TOKEN}"', "Set HOOKLINE_SIGN_IN__TOKENS"),
        ("", f'{OIDC}client_secret = "{TOKEN}"', "would put a secret in the file"),
        ("", OIDC, "nobody could sign in"),
        ("", f'{OIDC}members = ["example.com"]', '"@domain"'),
        ("", OIDC.replace("https://id", "http://id") + 'members = ["*"]', "https://"),
        (f"ann:admin:{TOKEN}", f'{OIDC}members = ["*"]', "not both"),
        ("", '[sign_in]\nurl = "https://h.test/hookline"', "no path"),
    ],
)
def test_a_mistake_is_named_and_no_secret_repeated(monkeypatch, tokens, toml, words):
    monkeypatch.setenv("HOOKLINE_SIGN_IN__TOKENS", tokens)
    Path("hookline.toml").write_text(toml)
    with pytest.raises(InvalidInput, match=words) as refusal:
        load_settings()
    assert "s3cret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("toml", "variable"),
    [('[sign_in]\nurl = "https://h.test"', "TOKENS"), (f'{OIDC}members = ["*"]', "CLIENT_SECRET")],
)
def test_a_dashboard_without_its_secret_does_not_start_open(toml, variable):
    Path("hookline.toml").write_text(toml)
    with pytest.raises(InvalidInput, match=variable):
        check_address("127.0.0.1", load_settings().sign_in)


def test_another_address_takes_sign_in_and_a_name(monkeypatch):
    monkeypatch.setenv("HOOKLINE_SIGN_IN__TOKENS", f"ann:admin:{TOKEN}\n bob:member:{TOKEN}2")
    with pytest.raises(InvalidInput, match="Set url"):
        check_address("0.0.0.0", load_settings().sign_in)
    monkeypatch.setenv("HOOKLINE_SIGN_IN__URL", "https://Hookline.test:8443/")
    sign_in = load_settings().sign_in
    check_address("0.0.0.0", sign_in)
    assert sign_in.host_names == {"hookline.test"}
    holders = [sign_in.holder_of(token) for token in (f"{TOKEN}2", TOKEN[:-1], "", "é")]
    assert holders == [Person("bob"), None, None, None]


@pytest.mark.parametrize(
    ("email", "verified", "groups", "person"),
    [
        ("Kim@Example.com", True, [], Person("kim@example.com", "admin")),
        ("kim@example.com", False, [], None),
        ("kim@example.com", "false", [], None),
        ("\N{KELVIN SIGN}im@example.com", True, [], None),
        ("ann@example.com", True, [], Person("ann@example.com")),
        ("ann@example.com", True, "Ops", Person("ann@example.com", "approver")),
        ("ann@notexample.com", True, ["ops"], None),
        ("kim@example.com", None, ["Ops", {}], Person("id:7", "approver")),
    ],
)
def test_roles_come_from_verified_addresses_and_groups(email, verified, groups, person):
    lists = {"admins": ["KIM@example.com"], "approvers": ["group:Ops"], "members": ["@example.com"]}
    oidc = Oidc(issuer="https://id.test", client_id="hookline", **lists)
    claims = {"sub": "7", "email": email, "email_verified": verified, "groups": groups}
    assert oidc.person_for(claims) == person
