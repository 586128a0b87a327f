"""An OAuth token server on loopback. Its tokens are unsigned, as Kafka's validator for tests takes them."""

import base64
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote_plus

from stream_app.devkit.node import HOST

SECRET = "open sesame:+&é"  # It must be escaped on the way.
SCOPE = "kafka"


class TokenServer(ThreadingHTTPServer):
    """Gives any client that knows `SECRET` a token in its own name."""

    def __init__(self, tls=None):
        super().__init__((HOST, 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://{HOST}:{self.server_port}/token"
        self.life_seconds = 3600
        self.reply = None
        """A status and a body to answer with instead."""
        self.requests, self.issued = 0, []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def answer(self, authorization, form):
        self.requests += 1
        client, secret = map(unquote_plus, base64.b64decode(authorization.split()[1]).decode().split(":"))
        if secret != SECRET or form["grant_type"] != ["client_credentials"]:
            return 401, json.dumps({"error": "invalid_client", "error_description": f"{secret} is wrong"})
        if self.reply:
            return self.reply
        claims = {"sub": client, "scope": form.get("scope", []), "exp": time.time() + self.life_seconds}
        parts = [base64.urlsafe_b64encode(json.dumps(part).encode()) for part in ({"alg": "none"}, claims)]
        self.issued.append(b".".join([*parts, b""]).decode().replace("=", ""))
        return 200, json.dumps({"access_token": self.issued[-1], "expires_in": self.life_seconds})

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        status, body = self.server.answer(self.headers["Authorization"], form)
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass
