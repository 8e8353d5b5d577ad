"""Runs the program with one of its outside calls spoilt by tests/fault/shim.c."""
import os
import subprocess
from dataclasses import dataclass

from . import ROOT
from .server import program
from .sweep import shifted_clock

# Chooses the sampled faults and the live model's cases. CI sets it to the commit.
SEED = os.environ.get("SEED", "0")

NETWORK = {"connect", "send", "request", "commit"}
COMMITS = {"sync", "unlink"}
FILES = {"open", "read", "write", "truncate", "link"} | COMMITS

# Each kind of fault, and the calls that it can strike.
KINDS = {
    # The call fails, once.
    "fail": NETWORK | FILES,
    # So does every later one to the same server or database file.
    "outage": NETWORK | FILES,
    # The engine rejects the statement, or the server does not know the request's path.
    "refuse": {"sqlite", "postgres", "request"},
    # The call takes effect, and the program is told that it failed.
    "lose": {"commit", "request"} | COMMITS,
    # SIGKILL comes just before the call.
    "kill": NETWORK | FILES - {"read"},
    # This write and all later ones find the disk full.
    "full": {"write"},
}


def build_preload(source, folder):
    flags = subprocess.check_output([program("pkg-config"), "--cflags", "libpq"], text=True)
    subprocess.run([os.environ.get("CC", "cc"), "-shared", "-fPIC", "-O1", *flags.split(),
                    "-o", folder / "preload.so", ROOT / source], check=True)
    return folder / "preload.so"


@dataclass
class Injector:
    sweep: object
    shim: object

    def command(self, *arguments, kind="", calls=(), point=0, start="", at=None):
        """The result, and the calls that counted. The `point`th of them was spoilt."""
        log = self.sweep.folder / "calls.log"
        log.write_text("")
        clock = shifted_clock(at) if at else {}
        result = self.sweep.command(*arguments, env={
            **clock, "LD_PRELOAD": f"{self.shim} {clock.get('LD_PRELOAD', '')}",
            "FAULT_KIND": kind, "FAULT_POINT": str(point), "FAULT_CALLS": f" {' '.join(calls)} ",
            "FAULT_START": start, "FAULT_FOLDER": str(self.sweep.folder),
            "FAULT_LOG": str(log)})
        return result, log.read_text().splitlines()
