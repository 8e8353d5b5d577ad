"""A stand-in for PostgREST that answers after 20 ms and takes URLs of up to 8 KB.

It holds a uuid column in memory. A real server would compete with the sweep for the processor.
"""
import asyncio
import json
import sys
from pathlib import Path
from urllib.parse import unquote

from support.client import exchange
from support.server import HOST, Server

DELAY = 0.020
URL_LIMIT = 8192


class SlowTruth(Server):
    def __init__(self, living):
        super().__init__()
        (self.folder / "living").write_text("\n".join(living))
        self.url = f"http://{HOST}:{self.port}"
        self.settings = {"type": "postgrest", "url": self.url, "table": "profiles", "column": "id"}

    def command(self):
        return ["env", f"PYTHONPATH={Path(__file__).parents[1]}", sys.executable, "-m",
                "bench.slow_truth", self.port]

    def take_counts(self):
        """The requests and keys since the last call."""
        return json.loads(exchange(self.port, "GET", "/counts", {})[2])


def as_uuid(text):
    if len(text) == 36:
        return text.lower()
    return "-".join((text[:8], text[8:12], text[12:16], text[16:20], text[20:])).lower()


class Connection(asyncio.Protocol):
    living = set()
    counts = {"requests": 0, "keys": 0}

    def connection_made(self, transport):
        self.transport = transport
        self.received = b""

    def data_received(self, data):
        self.received += data
        if self.received.endswith(b"\r\n\r\n"):
            loop = asyncio.get_running_loop()
            due = loop.time() + DELAY
            url = self.received.split(b" ", 2)[1].decode()
            self.received = b""
            loop.call_at(due, self.transport.write, self.answer(url))

    def answer(self, url):
        if len(url) > URL_LIMIT:
            return b"HTTP/1.1 414 Too Long\r\nContent-Length: 0\r\n\r\n"
        if url == "/counts":
            body = json.dumps(self.counts)
            self.counts.update(requests=0, keys=0)
            return f"HTTP/1.1 200 OK\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        self.counts["requests"] += 1
        if "in.(" in url:
            asked = unquote(url.replace("%22", "")).split("in.(")[1].split(")")[0].split(",")
            self.counts["keys"] += len(asked)
            held = [key for key in map(as_uuid, asked) if key in self.living]
        else:
            held = [key for key, _ in zip(self.living, range(20))]
        body = '[{"id":"' + '"},{"id":"'.join(held) + '"}]' if held else "[]"
        rows = f"0-{len(held) - 1}" if held else "*"
        return (f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n"
                f"Content-Range: {rows}/{len(held)}\r\nContent-Length: {len(body)}\r\n\r\n{body}"
                ).encode()


async def serve(port):
    Connection.living = set(Path("living").read_text().split())
    server = await asyncio.get_running_loop().create_server(Connection, HOST, port)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1])))
