"""Timing the program, and printing figures beside their targets."""
import sqlite3
import statistics
import tempfile
import threading
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg2

from support.sweep import Sweep

from .workload import BIG_TABLE, CACHE, DATABASES

missed = []


def figure(name, value, unit="", least=None, most=None):
    """Prints one figure, and remembers a target that it misses."""
    line = f"{name:<64}{value:>10.3g} {unit:<4}" if isinstance(value, float) and value < 1000 \
        else f"{name:<64}{value:>10,.0f} {unit:<4}"
    if least is not None or most is not None:
        holds = value >= least if most is None else value <= most
        bound = f"at least {least:,}" if most is None else f"at most {most:,}"
        line += f" {bound}: {'holds' if holds else 'MISSED'}"
        if not holds:
            missed.append(name)
    print(line.rstrip(), flush=True)
    return value


def timed(action, *arguments):
    """The seconds that it took, and what it gave."""
    started = time.perf_counter()
    result = action(*arguments)
    return time.perf_counter() - started, result


def median_of(times, measure):
    return statistics.median(measure() for _ in range(times))


@contextmanager
def scratch():
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        yield Path(folder)


@dataclass
class Measured:
    seconds: float
    megabytes: float
    result: object


def measure_command(sweep, *arguments, stdin="", under=(), at=None):
    running = sweep.start(*arguments, stdin=stdin, at=at,
                          wrapper=["time", "-f", "%M", "-o", "peak", *under])
    # Without a timeout the wait does not poll.
    seconds, _ = timed(running.process.wait)
    kilobytes = int((sweep.folder / "peak").read_text().split()[-1])
    return Measured(seconds, kilobytes * 1024 / 1e6, running.wait().expect(0))


@contextmanager
def sweep_of(databases, truth, **store_settings):
    """A catalog for the workload, with a new ledger and every safety rule on."""
    with scratch() as folder, closing(Sweep(folder)) as sweep:
        sweep.subject(truth, guard={"max_subjects": 10_000})
        for number, (database, tables) in enumerate(zip(databases, DATABASES)):
            sweep.store(f"store-{number}", database.store(*tables, **store_settings))
        yield sweep


def measure_night(sweep, workload):
    measured = measure_command(sweep, "run", "--json")
    measured.result.expect(0, state="verified", rows=workload.orphan_rows)
    return measured


@contextmanager
def repeating(*actions):
    """Does each every 10 ms, in a thread of its own. Gives how long they took, and failures."""
    waits, failures = [], []
    done = threading.Event()

    def repeat(action):
        while not done.wait(0.01):
            try:
                waits.append(timed(action)[0])
            except (sqlite3.Error, psycopg2.Error) as error:
                failures.append(error)

    threads = [threading.Thread(target=repeat, args=[action]) for action in actions]
    for thread in threads:
        thread.start()
    try:
        yield waits, failures
    finally:
        done.set()
        for thread in threads:
            thread.join()


@contextmanager
def application(database, key):
    """Writes to the big table, and reads it through ever new connections."""
    def connect():
        # Five seconds is what Python and many drivers wait for a SQLite lock by default.
        return closing(database.connect() if database.engine == "postgres" else sqlite3.connect(
            database.path, timeout=5, isolation_level=None, check_same_thread=False))

    def read():
        with connect() as reader:
            reader.cursor().execute(f"SELECT * FROM {BIG_TABLE} WHERE id = 1000")

    with connect() as writer, repeating(read, lambda: writer.cursor().execute(
            f"INSERT INTO {BIG_TABLE} (profile_id) VALUES ('{key}')")) as results:
        yield results
