"""A loopback server that accepts what tracers export, and counts the spans in it afterwards."""

import gzip
import io
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self

import zstandard
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

# What LangSmith's service tells its client, so that it uses its compressed, batched path.
_INFO = {
    "version": "0.99.0",
    "instance_flags": {"zstd_compression_enabled": True},
    "batch_ingest_config": {
        "use_multipart_endpoint": True,
        "scale_up_qsize_trigger": 1000,
        "scale_up_nthreads_limit": 16,
        "scale_down_nempty_trigger": 4,
        "size_limit": 100,
        "size_limit_bytes": 20_971_520,
    },
}


class Sink(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.received: list[tuple[str, str | None, bytes]] = []

    def take_spans(self) -> int:
        """How many spans have arrived since the last call."""
        received, self.received = self.received, []
        return sum(_spans_in(path, _decoded(body, encoding)) for path, encoding, body in received)

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Sink

    def do_GET(self) -> None:
        self._reply(json.dumps(_INFO).encode())

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.received.append((self.path, self.headers["Content-Encoding"], body))
        self._reply(b"" if self.path.endswith("/traces") else b"{}")

    def _reply(self, body: bytes) -> None:
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


def _decoded(body: bytes, encoding: str | None) -> bytes:
    if encoding == "zstd":
        return zstandard.ZstdDecompressor().stream_reader(io.BytesIO(body)).read()
    return gzip.decompress(body) if encoding == "gzip" else body


def _spans_in(path: str, body: bytes) -> int:
    if path.endswith("/traces"):
        resources = ExportTraceServiceRequest.FromString(body).resource_spans
        return sum(len(scope.spans) for each in resources for scope in each.scope_spans)
    return len(re.findall(rb'name="post\.[0-9a-f-]{36}"', body))
