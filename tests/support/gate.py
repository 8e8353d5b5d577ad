"""Runs the program one database call at a time, so that a test can act between any two."""
import re
import select
import socket
import uuid
from contextlib import closing
from dataclasses import dataclass

ADDRESS_LENGTH = 107  # of sun_path, after its first NUL
LOOK_SECONDS = 0.004
# PostgreSQL gets these in one packet with the statement that matters.
FRAMING = re.compile(r"BEGIN READ ONLY|SELECT pg_is_in_recovery")


@dataclass
class Call:
    connection: str
    text: str  # the statement's first line; WAIT for a SQLite lock; HTTP for any request

    @property
    def erases(self):
        """The ledger does not quote its tables' names."""
        return bool(re.match(r'(DELETE FROM|UPDATE( OR ABORT)?) "|WITH sweep_\d', self.text))


class Gated:
    """`calls()` gives each call before it is made, and holds it until the next is asked for."""

    def __init__(self, sweep, library, *arguments, env=(), **options):
        name = f"orphan-sweep-{uuid.uuid4()}"
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind("\0" + name.ljust(ADDRESS_LENGTH, "\0"))
        self._listener.listen()
        preload = f"{library} {dict(env).get('LD_PRELOAD', '')}"
        self.running = sweep.start(
            *arguments, env={**dict(env), "LD_PRELOAD": preload, "GATE": name}, **options)
        self._calls = None

    def _accept(self):
        with closing(self._listener):
            while not select.select([self._listener], [], [], LOOK_SECONDS)[0]:
                assert self.running.process.poll() is None, self.running.wait().output
            return self._listener.accept()[0]

    def _read(self, idle):
        with closing(self._accept()) as gate, gate.makefile("rb") as lines:
            while True:
                while not select.select([gate], [], [], LOOK_SECONDS)[0]:
                    idle()
                try:
                    line = lines.readline().decode(errors="replace")
                    if not line.endswith("\n"):
                        return
                    call = Call(*line[:-1].split("\t", 1))
                    if not FRAMING.match(call.text):
                        yield call
                    gate.send(b".")
                except ConnectionError:  # it was killed
                    return

    def calls(self, idle=lambda: None):
        """`idle` is called every few milliseconds while a call is under way."""
        self._calls = self._calls or self._read(idle)
        return self._calls

    def until(self, reached):
        """Goes on to just before the next call for which `reached(call)` holds."""
        for call in self.calls():
            if reached(call):
                return self
        raise AssertionError(f"it never got there\n{self.running.wait().output}")

    def kill(self):
        self.running.process.kill()
        self.running.process.wait()
        return self.finish()

    def finish(self):
        for _ in self.calls():
            pass
        return self.running.wait()
