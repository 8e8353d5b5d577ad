"""Either kind of ledger, and its seals worked out apart from the program."""
import hmac
import socket
import subprocess
import threading
from socketserver import BaseRequestHandler, ThreadingTCPServer

from .postgres import postgres_program
from .server import HOST

SECRET = "ledger-secret-5f1c09e2b7d84a36"
ENTRY_COLUMNS = "seq, at, closes, job, run, kind, store, state, body"


def use_ledger(sweep, database, **settings):
    sweep.catalog["ledger"] = {**database.connection, "secret": SECRET, **settings}
    return database


def keyed_hash(*parts):
    return hmac.new(SECRET.encode(), "\0".join(parts).encode(), "sha256").hexdigest()


def seal(previous, entry):
    """As docs/evidence.md defines it. `entry` holds ENTRY_COLUMNS."""
    seq, at, closes, *texts = entry
    return keyed_hash("", f"{seq} {at} {closes or 0}", previous, *texts)


def contents(ledger):
    """Every byte of a SQLite ledger's files; every row of a PostgreSQL one."""
    if ledger.engine == "sqlite":
        return b"".join(path.read_bytes()
                        for path in sorted(ledger.path.parent.glob(ledger.path.name + "*")))
    dump = subprocess.check_output([postgres_program("pg_dump"), ledger.url])
    # Newer versions frame the dump with a random word.
    return b"\n".join(line for line in dump.split(b"\n") if b"restrict " not in line)


class _Relay(BaseRequestHandler):
    def handle(self):
        self.doomed = False
        with socket.create_connection((HOST, self.server.upstream_port)) as upstream:
            answers = threading.Thread(target=self.relay_answers, args=(upstream,))
            answers.start()
            writes = False
            while data := self.request.recv(1 << 16):
                writes = b"BEGIN ISOLATION" in data or (writes and b"BEGIN" not in data)
                if writes and b"COMMIT\0" in data:
                    self.server.commits += 1
                    self.doomed = self.server.commits % 2 == 1
                upstream.sendall(data)
            upstream.shutdown(socket.SHUT_WR)
            answers.join()

    def relay_answers(self, upstream):
        while (data := upstream.recv(1 << 16)) and not self.doomed:
            self.request.sendall(data)
        if self.doomed:
            self.request.shutdown(socket.SHUT_RDWR)


class CommitLoser(ThreadingTCPServer):
    """Before PostgreSQL: lets every write commit, but hangs up on every other one's reply."""

    daemon_threads = True

    def __init__(self, database):
        super().__init__((HOST, 0), _Relay)
        self.upstream_port = database.server.port
        self.commits = 0
        self.url = (f"postgresql://postgres@{HOST}:{self.server_address[1]}/{database.name}"
                    "?sslmode=disable")
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *details):
        self.shutdown()
        super().__exit__(*details)
