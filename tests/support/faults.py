"""Runs the program with one of its outside calls spoilt by tests/fault/shim.c."""
import itertools
import os
import random
import signal
import subprocess
from collections import Counter
from dataclasses import dataclass
from datetime import timedelta

from . import ROOT
from .server import program
from .sweep import shifted_clock

# Chooses the sampled faults and the live model's cases. CI sets it to the commit.
SEED = os.environ.get("SEED", "0")

SAMPLE = 3
# A dead run's lease in PostgreSQL has to expire first.
SOON = timedelta(minutes=6)
NEXT_NIGHT = timedelta(days=1)
# What comes after a fault, by turns. None stands for the same command again.
SEQUELS = [[(None, SOON)], [("run", NEXT_NIGHT)], [("erase", SOON), ("run", NEXT_NIGHT)]]

NETWORK = {"connect", "send", "request", "commit"}
COMMITS = {"sync", "unlink", "remove"}
READS = {"read", "enter", "examine", "list"}
FILES = {"open", "write", "truncate", "link"} | READS | COMMITS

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
    "kill": NETWORK | FILES - READS,
    # This write and all later ones find the disk full.
    "full": {"write"},
}


def calls_of(engine, kind):
    """Calls to files are struck on the SQLite stores. The others add only kills at a commit."""
    if engine == "sqlite":
        return sorted(KINDS[kind])
    return sorted(KINDS[kind] - FILES - {"sqlite"} | ({"unlink"} if kind == "kill" else set()))


def build_preload(source, folder):
    flags = subprocess.check_output([program("pkg-config"), "--cflags", "libpq"], text=True)
    subprocess.run([os.environ.get("CC", "cc"), "-shared", "-fPIC", "-O1", *flags.split(),
                    "-o", folder / "preload.so", ROOT / source], check=True)
    return folder / "preload.so"


@dataclass
class Injector:
    sweep: object
    shim: object

    def command(self, *arguments, kind="", calls=(), point=0, start="", spared="", at=None):
        """The result, and the calls that counted. The `point`th of them was spoilt."""
        log = self.sweep.folder / "calls.log"
        log.write_text("")
        clock = shifted_clock(at) if at else {}
        result = self.sweep.command(*arguments, env={
            **clock, "LD_PRELOAD": f"{self.shim} {clock.get('LD_PRELOAD', '')}",
            "FAULT_KIND": kind, "FAULT_POINT": str(point), "FAULT_CALLS": f" {' '.join(calls)} ",
            "FAULT_START": start, "FAULT_FOLDER": str(self.sweep.folder),
            "FAULT_SPARED": spared, "FAULT_LOG": str(log)})
        return result, log.read_text().splitlines()


def try_faults(name, spoil, check, calls, record_property):
    """Spoils some of an untouched command's `calls`, or with FAULT_POINTS=all each in turn.

    `spoil(point)` starts afresh, and gives what `Injector.command` does. `check(result, point)`
    judges what is left. Gives the problems found.
    """
    assert calls, "the shim saw no call"
    points = itertools.count(1)
    if os.environ.get("FAULT_POINTS") != "all":
        points = random.Random(f"{SEED} {name}").sample(range(1, len(calls) + 1), SAMPLE)
    problems = []
    statuses = Counter()
    for point in points:
        result, calls = spoil(point)
        if len(calls) < point:
            result.expect(0)
            break
        statuses[result.status] += 1
        try:
            assert result.status in (0, 1, -signal.SIGKILL), "neither done nor worth a retry"
            assert result.status != 1 or result.output, "failed in silence"
            check(result, point)
        except AssertionError as problem:
            problems.append(f"call {point}, {calls[point - 1]}: exit {result.status}, "
                            f"{result.stderr[:200]!r}: {str(problem)[:400]}")
    record_property("statuses", {str(status): count for status, count in statuses.items()})
    return problems
