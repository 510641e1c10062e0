"""An OpenID Connect provider on loopback, which signs in whoever `claims` describes."""

import base64
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import KeySet, RSAKey

CLIENT_ID, CLIENT_SECRET = "hookline", "the-client-secret"


class IdentityProvider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        # Another name than the dashboard's, so that the browser treats it as another site.
        self.issuer = f"http://localhost:{self.server_port}"
        self.key = RSAKey.generate_key(2048, auto_kid=True)
        self.claims = {}
        self.nonces = {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address, issuer = urlsplit(self.path), self.server.issuer
        query = dict(parse_qsl(address.query))
        if address.path == "/authorize":
            code = secrets.token_hex()
            self.server.nonces[code] = query["nonce"]
            back = f"{query['redirect_uri']}?{urlencode({'code': code, 'state': query['state']})}"
            self._send(f'<a href="{back}">Allow</a>', "text/html")
        elif address.path == "/keys":
            self._send(json.dumps(KeySet([self.server.key]).as_dict(private=False)))
        else:
            metadata = {
                "issuer": issuer,
                "authorization_endpoint": f"{issuer}/authorize",
                "token_endpoint": f"{issuer}/token",
                "jwks_uri": f"{issuer}/keys",
            }
            self._send(json.dumps(metadata))

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        client = base64.b64decode(self.headers["Authorization"].split()[1]).decode()
        assert client == f"{CLIENT_ID}:{CLIENT_SECRET}"
        server, now = self.server, int(time.time())
        claims = {"iss": server.issuer, "aud": CLIENT_ID, "sub": "1", "iat": now, "exp": now + 300}
        claims |= {"nonce": server.nonces.pop(form["code"]), **server.claims}
        token = jwt.encode({"alg": "RS256", "kid": server.key.kid}, claims, server.key)
        self._send(json.dumps({"access_token": "a", "token_type": "Bearer", "id_token": token}))

    def _send(self, text, kind="application/json"):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
