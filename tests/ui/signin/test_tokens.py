import socket
import time
from contextlib import chdir
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from agent_lib import Hookline
from agent_lib.agents.sign_in import SignIn
from agent_lib.records.comparisons import Contender, Plan
from agent_lib.records.people import Person
from agent_lib.ui.signin.sessions import COOKIE, Sessions
from tests.support.browser import settle
from tests.support.chat import Chat, png
from tests.support.dashboard import Dashboard

ROLES = {"ann": "member", "bob": "member", "pat": "approver", "root": "admin"}
TOKENS = ",".join(f"{name}:{role}:{name * 16}" for name, role in ROLES.items())
WRITE = 'write_file {"path": "payroll.txt", "content": "payroll"}'
SEEING = """
from langchain.agents import create_agent
from langchain_core.language_models import FakeListChatModel

graph = create_agent(FakeListChatModel(responses=["A photo"]))
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Ann's work, on a server that has not drawn a page yet."""
    folder = tmp_path_factory.mktemp("team")
    with chdir(folder), Hookline() as hookline:
        ann = hookline.for_person(Person("ann"))
        ann.runs.wait(ann.runs.start(None, 'remember {"fact": "payroll"}').run_id)
        file = ann.threads.attach("payroll.txt", b"payroll")
        run = ann.runs.wait(ann.runs.start(None, WRITE, blocks=[file]).run_id)
        plan = Plan((Contender(("demo",)), Contender(("demo-backup",))), prompts=("payroll",))
        comparison = ann.comparisons.run(None, plan).comparison
    links = [
        f"/?thread={run.thread_id}",
        f"/timeline?run={run.run_id}",
        f"/timeline?q=payroll&thread={run.thread_id}",
        f"/approvals?approval={run.approvals[0].id}",
        f"/compare?comparison={comparison.id}",
        f"/compare?run={run.run_id}",
        "/approvals",
        "/timeline",
    ]
    env = {"HOOKLINE_SIGN_IN__TOKENS": TOKENS, "HOOKLINE_SIGN_IN__URL": "https://hookline.test"}
    (folder / "seeing.py").write_text(SEEING)
    (folder / "hookline.toml").write_text('[agents.seeing]\ntarget = "seeing.py:graph"')
    with Dashboard(cwd=folder, env=env) as server:
        yield SimpleNamespace(server=server, url=server.url, links=links, run=run)
    assert "annann" not in server.output


def sign_in(page, url, name):
    page.goto(url)
    page.get_by_label("Access token").fill(name * 16)
    page.get_by_role("button", name="Sign in").click()
    settle(page)
    return page


def visit(page, url):
    page.goto(url)
    settle(page)
    return page.locator("body").inner_text()


def test_someone_signed_out_gets_only_the_sign_in_page(site, page):
    for link in site.links:
        page.goto(site.url + link)
        expect(page).to_have_title("Sign in · Hookline")
    for path in ("/usage", "/media/0.png", "/_stcore/metrics", "/auth/login", "/healthz/../usage"):
        assert site.server.get(path)[::2] == (401, b"Sign in first.")
    with (
        socket.create_connection(("127.0.0.1", site.server.port)) as connection,
        pytest.raises(InvalidStatus, match="403"),
        connect(f"ws://127.0.0.1:{site.server.port}/_stcore/stream", sock=connection),
    ):
        pass
    page.get_by_label("Access token").fill("not the token")
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("alert")).to_contain_text("not one of")


def test_links_show_their_owner_the_work_and_another_member_nothing(site, new_page):
    bob = sign_in(new_page(), site.url + site.links[0], "bob")
    ann = sign_in(new_page(), site.url + site.links[0], "ann")
    assert ann.url == site.url + site.links[0]
    assert ann.evaluate("document.cookie").find(COOKIE) == -1
    for link in site.links:
        ann.goto(site.url + link)
        text = visit(bob, site.url + link)
        expect(ann.locator("body")).to_contain_text("payroll")
        assert "payroll" not in text, link
        assert "unexpected" not in text, link
        assert "Approvals (" not in text
    assert "No runs" in visit(bob, f"{site.url}/usage")
    for page, words in ((ann, "payroll"), (bob, "Nothing is remembered yet")):
        assert "Duplicate" not in visit(page, f"{site.url}/agents")
        page.get_by_role("tab", name="Memories").click()
        expect(page.get_by_text(words)).to_be_visible()


def test_a_download_is_only_for_the_person_it_was_made_for(site, new_page):
    ann = sign_in(new_page(), site.url + site.links[1], "ann")
    pages = ann, sign_in(new_page(), site.url, "bob"), new_page()

    def statuses(url):
        return [page.request.get(url).status for page in pages]

    with ann.expect_download() as started:
        ann.get_by_role("button", name="JSON").click()
    assert b"payroll" in started.value.path().read_bytes()
    assert statuses(started.value.url) == [200, 404, 401]
    chat = Chat(ann)
    visit(ann, f"{site.url}/?agent=seeing")
    chat.attach(photo_png=png())
    chat.ask("Look", "A photo")
    image = chat.questions.get_by_alt_text("photo.png")
    assert statuses(image.evaluate("image => image.src")) == [200, 404, 401]


def test_a_session_that_ends_takes_its_open_tabs_with_it(site, new_page):
    bob = sign_in(new_page(), f"{site.url}/account", "bob")
    [cookie] = [each for each in bob.context.cookies() if each["name"] == COOKIE]
    other_tab = new_page()
    other_tab.context.add_cookies([cookie])
    visit(other_tab, site.url)
    bob.get_by_role("button", name="Sign out").click()
    for page in (bob, other_tab):
        expect(page).to_have_title("Sign in · Hookline")
    assert site.server.get(headers={"Cookie": f"{COOKIE}={cookie['value']}"})[0] == 401


def test_an_expired_altered_or_promoted_cookie_is_refused(site, monkeypatch):
    def status(cookie):
        return site.server.get(headers={"Cookie": f"{COOKIE}={cookie}"})[0]

    sessions = Sessions(SignIn(tokens=TOKENS))
    good = sessions.begin(Person("bob"))
    assert [status(good), status(good[1:])] == [200, 401]
    assert status(sessions.begin(Person("bob", "admin"))) == 401
    assert status(Sessions(SignIn(tokens=f"{TOKENS}2")).begin(Person("bob"))) == 401
    with monkeypatch.context() as patch:
        yesterday = time.time() - 86400
        patch.setattr(time, "time", lambda: yesterday)
        old = sessions.begin(Person("bob"))
    assert status(old) == 401


def test_behind_a_proxy_it_answers_to_its_own_name(site):
    def post(host, origin, wanted="/usage"):
        headers = {"Host": host, "Origin": origin}
        form, query = {"token": "bob" * 16}, {"next": wanted}
        return httpx.post(f"{site.url}/sign-in", params=query, data=form, headers=headers)

    response = post("hookline.test", "https://hookline.test")
    assert (response.status_code, response.headers["Location"]) == (303, "/usage")
    assert {"HttpOnly", "Secure", "SameSite=lax"} <= {*response.headers["Set-Cookie"].split("; ")}
    assert post("other.test", "https://other.test").status_code == 403
    assert post("hookline.test", "https://other.test").status_code == 403
    assert post("hookline.test", "https://hookline.test", "//other.test").headers["Location"] == "/"
    assert site.server.get("/healthz", {"Host": "dashboard-2:8501"})[::2] == (200, b"ok")


def test_a_member_asks_an_approver_decides_and_an_admin_sees_all(site, new_page):
    chat = Chat(sign_in(new_page(), site.url, "bob"))
    chat.send(WRITE.replace("payroll", "rota"))
    expect(chat.page.get_by_text("Waiting for an approver")).to_be_visible()
    expect(chat.button("Withdraw")).to_be_visible()
    expect(chat.button("Approve")).to_have_count(0)
    pat = sign_in(new_page(), f"{site.url}/approvals", "pat")
    pat.get_by_text("Conversation:").last.click()
    expect(pat.get_by_role("link", name="Link to this approval")).to_be_visible()
    expect(pat.get_by_role("link", name="Open the chat")).to_have_count(0)
    Chat(pat).button("Approve").last.click()
    expect(pat.get_by_text("Approved by pat")).to_be_visible()
    expect(pat.get_by_text("The run completed.")).to_be_visible()
    chat.finished("rota.txt")
    root = sign_in(new_page(), site.url + site.links[0], "root")
    expect(Chat(root).sidebar).to_contain_text("rota")
    expect(Chat(root).button("Approve")).to_be_visible()
    assert "Duplicate" in visit(root, f"{site.url}/agents")
