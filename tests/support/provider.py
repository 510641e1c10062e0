"""A Chat Completions server on loopback, for the real `ChatOpenAI` to talk to.

    provider.reply(Reply(tool_calls=[Call("add", {"a": 1})]), "The sum is 1.")
    provider.reply(Reply(status=500), model="primary")
    provider.respond(lambda request: f"{len(request.messages)} messages")

A request gets the first of: its model's queue, its model's function, the shared queue, the shared
function, an echo of its last message.
"""

import json
import re
import sys
import threading
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from typing import Any, Literal


@dataclass(frozen=True)
class Call:
    name: str
    args: dict[str, Any] | str = field(default_factory=dict)
    """A string is sent as it is, so it can be cut off or malformed."""
    id: str | None = None
    """Unique unless given."""


@dataclass(frozen=True)
class Reply:
    text: str | Sequence[str] = ""
    """A string streams word by word, and a list one item a chunk."""
    tool_calls: Sequence[Call] = ()
    reasoning: str = ""
    """Sent as `reasoning_content`."""
    finish: str | None = "auto"
    """`auto` is `tool_calls` or `stop`. `None` ends the reply cleanly with no finish reason."""
    usage: Literal["final", "cumulative"] | None = "final"
    """`final` is streamed only on request, as OpenAI does. `cumulative` is on every chunk."""
    input_tokens: int = 10
    output_tokens: int = 5
    cached_tokens: int = 0
    reasoning_tokens: int = 0
    status: int = 200
    error: str = "The mock provider failed on purpose."
    error_code: str | None = None
    drop_after: int | None = None
    """Cut the connection after this many chunks. Without streaming, cut it before replying."""
    gate: threading.Event | None = None
    """Hold the reply until this is set. `provider.holding` is set when the wait starts."""
    gate_after: int = 0
    """Chunks to send before waiting at the gate."""


@dataclass(frozen=True)
class Request:
    body: dict[str, Any]
    headers: dict[str, str]
    """With lower-case names."""

    @property
    def model(self):
        return self.body["model"]

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def text(self):
        """The text of the last message."""
        content = self.messages[-1].get("content") or ""
        if isinstance(content, str):
            return content
        return "".join(block.get("text", "") for block in content)


class Provider:
    def __init__(self):
        self.requests: list[Request] = []
        self.refusals: list[str] = []
        """Why each malformed history was answered with 400."""
        self.holding = threading.Event()
        self._queues = defaultdict(deque)
        self._functions = {}
        self._lock = threading.Lock()
        self._ids = count(1)
        self._closed = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.provider = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    def reply(self, *replies: Reply | Call | str, model=None):
        """Queue replies, each used once. A `Call` or a string stands for a reply of just that."""
        self._queues[model].extend(replies)

    def respond(self, function, model=None):
        """Answer with `function(request)` whenever the queue is empty."""
        self._functions[model] = function

    def model(self, name="mock", **settings):
        from langchain_openai import ChatOpenAI

        defaults = {"api_key": "test-key", "max_retries": 0, "stream_usage": True}
        return ChatOpenAI(model=name, base_url=self.url, **defaults | settings)

    def env(self, model="mock"):
        """The variables that point Hookline at this server."""
        return {"OPENAI_BASE_URL": self.url, "OPENAI_API_KEY": "test-key", "HOOKLINE_MODEL": model}

    def _answer(self, request):
        self.requests.append(request)
        if fault := _history_fault(request.messages):
            self.refusals.append(fault)
            return Reply(status=400, error=fault)
        reply = self._choose(request)
        if isinstance(reply, Call):
            return Reply(tool_calls=[reply])
        return Reply(reply) if isinstance(reply, str) else reply

    def _choose(self, request):
        for model in (request.model, None):
            with self._lock:
                if self._queues[model]:
                    return self._queues[model].popleft()
            if model in self._functions:
                return self._functions[model](request)
        return request.text

    def _hold(self, gate):
        if gate is None:
            return
        self.holding.set()
        while not gate.wait(0.02):
            if self._closed.is_set():
                raise ConnectionAbortedError


def _history_fault(messages):
    waiting = []
    for message in messages:
        if message["role"] == "tool":
            if message["tool_call_id"] not in waiting:
                return f"The tool message {message['tool_call_id']!r} answers no tool call."
            waiting.remove(message["tool_call_id"])
        elif waiting:
            break
        else:
            waiting = [call["id"] for call in message.get("tool_calls") or ()]
    return f"These tool_calls have no tool message: {', '.join(waiting)}" if waiting else None


def _pieces(text):
    return re.findall(r"\S+\s*|\s+", text) if isinstance(text, str) else list(text)


def _deltas(reply, calls):
    deltas = [{"reasoning_content": piece} for piece in _pieces(reply.reasoning)]
    deltas += [{"content": piece} for piece in _pieces(reply.text)]
    for index, call in enumerate(calls):
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        half = len(arguments) // 2
        opening = call | {"function": {"name": name, "arguments": arguments[:half]}}
        for part in (opening, {"function": {"arguments": arguments[half:]}}):
            deltas.append({"tool_calls": [{"index": index, **part}]})
    deltas = deltas or [{"content": ""}]
    deltas[0]["role"] = "assistant"
    return deltas


def _usage(reply, share=1.0):
    output = int(reply.output_tokens * share)
    return {
        "prompt_tokens": reply.input_tokens,
        "completion_tokens": output,
        "total_tokens": reply.input_tokens + output,
        "prompt_tokens_details": {"cached_tokens": reply.cached_tokens},
        "completion_tokens_details": {"reasoning_tokens": int(reply.reasoning_tokens * share)},
    }


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        # Clients hang up on purpose when a run is stopped.
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        provider = self.server.provider
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if provider._closed.is_set():
            raise ConnectionAbortedError
        if not self.path.endswith("/chat/completions"):
            self._send_json(404, {"error": {"message": f"Nothing is served at {self.path}."}})
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = provider._answer(Request(body, headers))
        envelope = {"id": f"chatcmpl-{next(provider._ids)}", "created": 0, "model": body["model"]}
        calls = [self._tool_call(call) for call in reply.tool_calls]
        finish = ("tool_calls" if calls else "stop") if reply.finish == "auto" else reply.finish
        if reply.status != 200:
            provider._hold(reply.gate)
            error = {"message": reply.error, "type": "mock_error", "code": reply.error_code}
            self._send_json(reply.status, {"error": error})
        elif body.get("stream"):
            usage_wanted = (body.get("stream_options") or {}).get("include_usage")
            self._stream(reply, envelope, calls, finish, usage_wanted)
        else:
            self._complete(reply, envelope, calls, finish)

    def _tool_call(self, call):
        arguments = call.args if isinstance(call.args, str) else json.dumps(call.args)
        return {
            "id": call.id or f"call_{next(self.server.provider._ids)}",
            "type": "function",
            "function": {"name": call.name, "arguments": arguments},
        }

    def _complete(self, reply, envelope, calls, finish):
        self.server.provider._hold(reply.gate)
        if reply.drop_after is not None:
            raise ConnectionAbortedError
        message = {"role": "assistant", "content": "".join(reply.text)}
        if calls:
            message["tool_calls"] = calls
        if reply.reasoning:
            message["reasoning_content"] = reply.reasoning
        choice = {"index": 0, "message": message, "finish_reason": finish}
        usage = {"usage": _usage(reply)} if reply.usage else {}
        self._send_json(200, envelope | {"object": "chat.completion", "choices": [choice]} | usage)

    def _stream(self, reply, envelope, calls, finish, usage_wanted):
        steps = [(delta, None) for delta in _deltas(reply, calls)] + [({}, finish)]
        chunks = [
            {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}
            for delta, reason in steps
        ]
        if reply.usage == "cumulative":
            for number, chunk in enumerate(chunks, 1):
                chunk["usage"] = _usage(reply, number / len(chunks))
        elif reply.usage and usage_wanted:
            chunks.append({"choices": [], "usage": _usage(reply)})
        envelope = envelope | {"object": "chat.completion.chunk"}
        events = [*(json.dumps(envelope | chunk) for chunk in chunks), "[DONE]"]

        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for sent, event in enumerate(events):
            if sent == reply.gate_after:
                self.server.provider._hold(reply.gate)
            if sent == reply.drop_after:
                raise ConnectionAbortedError
            data = f"data: {event}\n\n".encode()
            ending = b"0\r\n\r\n" if event == "[DONE]" else b""
            self.wfile.write(b"%x\r\n%s\r\n%s" % (len(data), data, ending))

    def _send_json(self, status, payload):
        data = json.dumps(payload).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)
