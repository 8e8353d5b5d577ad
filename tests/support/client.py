"""The tests' own HTTP requests."""
import http.client
import json
from contextlib import closing

from .server import HOST


def exchange(port, method, path, headers=(), body=None):
    """Returns the status, headers and body of a loopback server's reply."""
    with closing(http.client.HTTPConnection(HOST, port, timeout=120)) as connection:
        connection.request(method, path, body, dict(headers))
        reply = connection.getresponse()
        return reply.status, dict(reply.getheaders()), reply.read()


def post_json(port, path, value, headers=()):
    status, _, body = exchange(port, "POST", path, headers, json.dumps(value))
    assert status == 200, body.decode()
    return json.loads(body)
