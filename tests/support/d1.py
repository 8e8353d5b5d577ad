"""Cloudflare's D1 engine (miniflare) behind an imitation of its REST API."""
import itertools

from .client import post_json
from .database import Database
from .node_server import NodeServer
from .server import HOST, program

ACCOUNT = "0123456789abcdef0123456789abcdef"
TOKEN = "d1-test-token-5f3a9c"
# miniflare must be told of its databases at the start, and each one slows that down. So it serves
# a window of them, which moves on with a restart and keeps the newest few.
WINDOW = 60
KEPT = 10


class D1(NodeServer):
    def __init__(self):
        super().__init__()
        self.url = f"http://{HOST}:{self.port}/client/v4"
        self._numbers = itertools.count()
        self._first = 0

    def command(self):
        return [program("node"), "d1-server.mjs", self.port, TOKEN, self._first, WINDOW]

    def new_database(self):
        number = next(self._numbers)
        if number == self._first + WINDOW:
            self._first = number - KEPT
            self.stop()
            self.start()
        return D1Database(self, f"00000000-0000-4000-8000-{number:012}")


class D1Database(Database):
    """D1 rounds integers above 2^53: read those with CAST(… AS TEXT)."""

    engine = "d1"

    def __init__(self, server, identifier):
        self.server = server
        self.path = f"/client/v4/accounts/{ACCOUNT}/d1/database/{identifier}"
        self.connection = {"type": "d1", "url": server.url, "account": ACCOUNT,
                           "database": identifier, "token": TOKEN, "calls_per_minute": 60000}

    def execute(self, script):
        self._query(script)

    def _query(self, sql):
        reply = post_json(self.server.port, f"{self.path}/raw", {"sql": sql},
                          {"Authorization": f"Bearer {TOKEN}"})
        return [tuple(bytes(value) if isinstance(value, list) else value for value in row)
                for row in reply["result"][-1]["results"]["rows"]]
