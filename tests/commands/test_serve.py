import signal
import socket
import subprocess

import pytest
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.support.dashboard import HOOKLINE, Dashboard, streamlit_run

AGENT = """
from langchain.agents import create_agent
from langchain_core.language_models import FakeListChatModel

print("imported the agent")
graph = create_agent(FakeListChatModel(responses=["Hi"]), name="mine")
"""
FOREIGN_CONFIG = """
[server]
baseUrlPath = "theirs"
enableCORS = false
enableAgentApi = true
allowedHosts = ["other.test"]
[browser]
gatherUsageStats = true
[client]
toolbarMode = "developer"
[theme.light]
backgroundColor = "#FF0000"
[theme]
font = "monospace"
"""


@pytest.fixture(scope="module", params=["hookline serve", "streamlit run"])
def dashboard(request, tmp_path_factory):
    """Started inside someone else's Streamlit project."""
    folder = tmp_path_factory.mktemp("project")
    for name in ("app.py", "pages/chat.py", "pages/timeline.py"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("raise SystemExit('their file ran')")
    (folder / ".streamlit").mkdir()
    (folder / ".streamlit/config.toml").write_text(FOREIGN_CONFIG)
    (folder / "mine.py").write_text(AGENT)
    env = {"HOOKLINE_AGENT": "mine.py:graph", "STREAMLIT_CLIENT_TOOLBAR_MODE": "developer"}
    options = streamlit_run() if request.param == "streamlit run" else {}
    with Dashboard(cwd=folder, env=env, **options) as server:
        yield server


def test_the_working_directory_changes_nothing(dashboard, page):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(dashboard.url)
    expect(page).to_have_title("Chat · Hookline")
    expect(page.get_by_test_id("stApp")).to_have_css("background-color", "rgb(255, 255, 255)")
    assert "monospace" not in page.get_by_test_id("stApp").evaluate(
        "app => getComputedStyle(app).fontFamily"
    )
    expect(page.get_by_test_id("stAppDeployButton")).to_have_count(0)
    assert [url for url in requested if not url.startswith(dashboard.url)] == []
    assert dashboard.url in dashboard.output
    assert "their file ran" not in dashboard.output
    assert "GET " not in dashboard.output
    assert dashboard.output.count("imported the agent") <= 1


def test_only_loopback_host_names_are_served(dashboard):
    status, headers, _ = dashboard.get(headers={"Host": f"localhost:{dashboard.port}"})
    assert status == 200
    assert headers["Content-Security-Policy"].startswith("default-src 'self'")
    assert dashboard.get(headers={"Host": "other.test"})[0] == 403


def test_only_its_own_pages_open_a_session(dashboard):
    def open_session(host, origin):
        with (
            socket.create_connection(("127.0.0.1", dashboard.port)) as connection,
            connect(f"ws://{host}/_stcore/stream", sock=connection, origin=origin) as session,
        ):
            return session.response.status_code

    own = f"127.0.0.1:{dashboard.port}"
    assert open_session(own, f"http://{own}") == 101
    for host, origin in [("other.test", "http://other.test"), (own, "http://127.0.0.1:3000")]:
        with pytest.raises(InvalidStatus, match="403"):
            open_session(host, origin)


def refusal(*args):
    done = subprocess.run([HOOKLINE, "serve", *args], capture_output=True, text=True, timeout=120)
    assert "Traceback" not in done.stderr
    return done.returncode, " ".join(done.stderr.split())


@pytest.mark.parametrize(
    ("args", "status", "words"),
    [
        (["--host", "0.0.0.0"], 1, "it has no sign-in"),
        (["--agent", "missing.py:graph"], 1, "missing.py"),
        (["--db", "notes.txt"], 1, "notes.txt"),
        (["--context", "[1]"], 2, "JSON object"),
    ],
)
def test_bad_options_are_refused_before_serving(tmp_path, args, status, words):
    (tmp_path / "notes.txt").write_text("This is not a database. " * 20)
    code, message = refusal("--port", "0", *args)
    assert code == status
    assert words in message


def test_a_taken_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        code, message = refusal("--port", str(port))
    assert code == 1
    assert f"Port {port} is already in use" in message


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_despite_an_open_tab_and_a_busy_thread(tmp_path, new_page, how):
    busy = "import threading\nthreading.Thread(target=threading.Event().wait, daemon=False).start()"
    (tmp_path / "mine.py").write_text(AGENT + busy)
    with Dashboard("--agent", "mine.py:graph", cwd=tmp_path) as server:
        new_page(server.url)
        assert server.stop(how) == -how
    assert server.output.count("imported the agent") == 1
    assert "Traceback" not in server.output
