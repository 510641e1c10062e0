"""A server on loopback that keeps what is posted to it, as an OTLP collector or LangSmith would."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


class Sink:
    def __init__(self):
        self.posts = []
        self.status = 200
        self.open = threading.Event()
        """Clear it, and requests get no answer until it is set again."""
        self.open.set()
        self.reached = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.sink = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.open.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def received(self):
        return b"".join(post.body for post in self.posts)

    @property
    def spans(self):
        requests = (ExportTraceServiceRequest.FromString(post.body) for post in self.posts)
        groups = (group for request in requests for group in request.resource_spans)
        return [span for group in groups for scope in group.scope_spans for span in scope.spans]


def attributes(span):
    return {each.key: _value(each.value) for each in span.attributes}


def _value(value):
    if value.HasField("array_value"):
        return [_value(item) for item in value.array_value.values]
    return getattr(value, value.WhichOneof("value"))


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        sink = self.server.sink
        body = self.rfile.read(int(self.headers["Content-Length"]))
        sink.reached.set()
        sink.open.wait()
        if sink.status == 200:
            sink.posts.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
        self.send_response(sink.status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_PATCH = do_POST
