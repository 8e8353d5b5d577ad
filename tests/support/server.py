"""A server process on a loopback port, which a test may stop and start again."""
import os
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

HOST = "127.0.0.1"
_reservations = []


def free_port():
    """A port that stays this process's own, even while nothing listens on it.

    It lies below the ports that the kernel gives to clients, and an abstract socket named after
    it keeps other test processes away.
    """
    while True:
        port = random.SystemRandom().randrange(20000, 32000)
        reservation = socket.socket(socket.AF_UNIX)
        try:
            reservation.bind(f"\0orphan-sweep-test-port-{port}")
            with socket.socket() as probe:
                probe.bind((HOST, port))
        except OSError:
            reservation.close()
            continue
        _reservations.append(reservation)
        return port


def wait_until(condition, what, seconds=60):
    """Returns the first true result of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


def program(name):
    """The path of a program, also of one in sbin, which an ordinary user's PATH leaves out."""
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    assert path, f"{name} is not installed; `make test` installs it"
    return path


class Server:
    """Subclasses give `command()`, and `ready()` where an open port is not enough."""

    stop_signal = signal.SIGTERM
    start_seconds = 60
    user_under_root = None  # for programs that refuse to run as root

    def __init__(self):
        self.port = free_port()
        self.process = None
        self.user = self.user_under_root if os.geteuid() == 0 else None
        # Not under pytest's own folder, which other users cannot enter.
        self.folder = Path(tempfile.mkdtemp(prefix=f"orphan-sweep-{type(self).__name__}-"))
        if self.user:
            shutil.chown(self.folder, self.user)
        self.log = self.folder / "server.log"

    def command(self):
        raise NotImplementedError

    def ready(self):
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0

    def start(self):
        """Does nothing if the server is running."""
        if self.process is None:
            with self.log.open("ab") as log:
                self.process = subprocess.Popen(
                    [str(word) for word in self.command()], cwd=self.folder, user=self.user,
                    stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            wait_until(self._ready_or_fail, type(self).__name__, self.start_seconds)
        return self

    def stop(self):
        """Keeps the data and the port for the next `start()`."""
        if self.process is not None:
            self.process.send_signal(self.stop_signal)
            self.process.wait(60)
            self.process = None
            # A child, such as miniflare's workerd, may outlive its parent by a moment.
            wait_until(lambda: not Server.ready(self), "the port to close")

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def _ready_or_fail(self):
        assert self.process.poll() is None, self.log.read_text(errors="replace")[-4000:]
        return self.ready()
