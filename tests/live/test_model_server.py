"""Chats through a real model on `transformers serve`. Run it with `make test-live`."""

import json
import os
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from tests.support.dashboard import HOOKLINE, ROOT, free_port
from tests.support.environment import ORIGINAL

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

pytestmark = pytest.mark.timeout(1200)


@pytest.fixture
def model_server(tmp_path):
    port = free_port()
    command = [ROOT / ".venv-live/bin/transformers", "serve", "--device", "cpu"]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    log = tmp_path / "server.log"
    with (
        log.open("w") as output,
        subprocess.Popen(command, stdout=output, stderr=output, env=ORIGINAL) as process,
    ):
        try:
            url = f"http://127.0.0.1:{port}"
            while not is_up(url):
                assert process.poll() is None, log.read_text()
                time.sleep(0.5)
            yield url
        finally:
            process.kill()


def is_up(url):
    try:
        return httpx.get(f"{url}/health").is_success
    except httpx.TransportError:
        return False


@pytest.fixture
def relay(model_server):
    """Passes requests and streams on unchanged, and notes each usage that the server reports."""
    reported = []

    class Relay(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            with httpx.stream("POST", model_server + self.path, json=body, timeout=900) as reply:
                self.send_response(reply.status_code)
                self.send_header("Content-Type", reply.headers["Content-Type"])
                self.end_headers()
                for line in reply.iter_lines():
                    if line.startswith("data: {") and (usage := json.loads(line[6:]).get("usage")):
                        reported.append(usage)
                    self.wfile.write(f"{line}\n".encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1", reported
        server.shutdown()


def test_the_usage_shown_is_what_the_server_reported(relay):
    url, reported = relay
    env = os.environ | {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "none", "HOOKLINE_MODEL": MODEL}
    for prompt in ("What is the capital of France?", "Name one river that flows through it."):
        reported.clear()
        command = [HOOKLINE, "ask", prompt, "--thread", "live", "--json"]
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        run = json.loads(done.stdout)
        shown = run["usage"]["input_tokens"], run["usage"]["output_tokens"]
        served = tuple(
            sum(usage[name] for usage in reported)
            for name in ("prompt_tokens", "completion_tokens")
        )
        print(f"\n{prompt}\n{run['answer']}\nTokens in and out: shown {shown}, reported {served}")
        assert run["status"] == "completed"
        assert run["answer"]
        assert min(served) > 0
        assert shown == served
