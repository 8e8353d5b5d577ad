"""An HTTP proxy that logs requests and spoils the ones a test chooses.

A fault is a function from a Request to a Reply, or to None for a connection closed unanswered.
It may call `request.forward()` for the real server's reply.
"""
import json
import sys
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from time import monotonic
from urllib.parse import unquote, urlsplit

from .client import exchange
from .server import HOST

FRAMING_HEADERS = {"connection", "content-length", "transfer-encoding", "accept-encoding", "expect"}


@dataclass
class Reply:
    status: int
    headers: dict = field(default_factory=dict)  # names in lower case
    body: bytes = b""
    cut_at: int | None = None  # hang up after so many bytes of the announced body

    def json(self):
        return json.loads(self.body)


@dataclass
class Request:
    method: str
    path: str  # with the query, as sent
    headers: dict  # names in lower case
    body: bytes
    upstream_port: int | None
    time: float = field(default_factory=monotonic)
    reply: Reply | None = None

    @property
    def text(self):
        """The decoded address and the body, to look for a key or a statement in."""
        return unquote(self.path) + " " + self.body.decode(errors="replace")

    def json(self):
        return json.loads(self.body)

    def forward(self):
        code, headers, body = exchange(self.upstream_port, self.method, self.path, self.headers,
                                       self.body or None)
        return Reply(code, _end_to_end(headers), body)


def _end_to_end(headers):
    return {name.lower(): value for name, value in headers.items()
            if name.lower() not in FRAMING_HEADERS}


def status(code, body=b"", headers=()):
    """Answers without asking the server. A body that is not bytes is sent as JSON."""
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    return lambda request: Reply(code, {"content-type": "application/json", **dict(headers)}, data)


def html(code=200):
    return status(code, b"<!doctype html><title>Welcome</title>", {"content-type": "text/html"})


def redirect(location, code=302):
    return status(code, headers={"location": location})


def rewrite(change):
    """Lets `change(reply)` alter the server's reply in place."""
    def fault(request):
        reply = request.forward()
        change(reply)
        return reply
    return fault


def cut_body():
    return rewrite(lambda reply: setattr(reply, "cut_at", len(reply.body) // 2))


def before(action):
    """Calls `action()`, then passes the request on."""
    def fault(request):
        action()
        return request.forward()
    return fault


def hang_up():
    """The server never sees the request."""
    return lambda request: None


def lose_reply():
    """The server does the work, but the client never hears of it."""
    def fault(request):
        request.forward()
    return fault


@dataclass
class _Rule:
    fault: object
    when: object
    skip: int
    times: float


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, _end_to_end(self.headers), body,
                          self.server.upstream_port)
        reply = request.reply = self.server.choose_fault(request)(request)
        self.close_connection |= reply is None or reply.cut_at is not None
        if reply is not None:
            self.send_response_only(reply.status)
            for name, value in {"content-length": len(reply.body), **reply.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.body[:reply.cut_at])

    do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def log_message(self, *_):
        pass


class Proxy(ThreadingHTTPServer):
    """`url` stands in for `upstream_url`. Without one it only records, and answers 200."""

    request_queue_size = 128

    def __init__(self, upstream_url=None, tls=None):
        super().__init__((HOST, 0), _Handler)
        upstream = urlsplit(upstream_url or "")
        self.upstream_port = upstream.port
        self.url = f"{'https' if tls else 'http'}://{HOST}:{self.server_port}{upstream.path}"
        self.requests = []
        self.errors = []  # raised by faults; the fixture fails the test with them
        self._rules = []
        self._lock = threading.Lock()
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True,
                                          do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def inject(self, fault, when=lambda request: True, skip=0, times=float("inf")):
        """Applies `fault` to `times` of the requests matching `when`, after the first `skip`."""
        self._rules.append(_Rule(fault, when, skip, times))

    def heal(self):
        """Forgets every fault."""
        self._rules = []

    def choose_fault(self, request):
        with self._lock:
            self.requests.append(request)
            for rule in self._rules:
                if rule.times > 0 and rule.when(request):
                    rule.skip -= 1
                    if rule.skip < 0:
                        rule.times -= 1
                        return rule.fault
        return Request.forward if self.upstream_port else status(200)

    def handle_error(self, request, client_address):
        error = sys.exc_info()[1]
        if not isinstance(error, OSError):  # either side may hang up
            self.errors.append(error)

    def close(self):
        self.shutdown()
        self.server_close()
        if self.errors:
            raise self.errors[0]
