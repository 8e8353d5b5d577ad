"""redis-server, and just enough of a client."""
import socket

from .server import HOST, Server, program

PASSWORD = "redis p@ss/word"
PASSWORD_IN_URL = "redis%20p%40ss%2Fword"


class Redis(Server):
    def __init__(self, *options):
        super().__init__()
        self.options = options

    def command(self):
        # With a save point, the data survives a stop.
        return [program("redis-server"), "--bind", HOST, "--port", self.port, "--save", "9999 1",
                "--unixsocket", self.folder / "socket", "--requirepass", PASSWORD, *self.options]

    def ready(self):
        return super().ready() and self.call("PING") == b"PONG"

    def url(self, database=0, login=f":{PASSWORD_IN_URL}"):
        return f"redis://{login}@{HOST}:{self.port}/{database}"

    def call(self, *words, database=0):
        """The reply to one command. An error comes as an exception object."""
        commands = [("AUTH", PASSWORD), ("SELECT", database), words]
        with socket.create_connection((HOST, self.port), 60) as connection:
            connection.sendall(b"".join(map(_encode, commands)))
            with connection.makefile("rb") as stream:
                return [_read(stream) for _ in commands][-1]


def _encode(words):
    words = [word if isinstance(word, bytes) else str(word).encode() for word in words]
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in words)


def _read(stream):
    line = stream.readline()
    kind, rest = line[:1], line[1:-2]
    if kind == b"*":
        return [_read(stream) for _ in range(int(rest))]
    if kind == b"$":
        return None if rest == b"-1" else stream.read(int(rest) + 2)[:-2]
    if kind == b":":
        return int(rest)
    return rest if kind == b"+" else RuntimeError(rest)
