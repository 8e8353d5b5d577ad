"""The sweep's figures. Names of parts choose among them:

    cd tests && python3 -m bench.speed quarter base
"""
import argparse
import os
import sys

from support.d1 import D1
from support.keys import uuids
from support.postgres import Postgres

from . import rivals
from .across import followed, tenants
from .measure import (figure, measure_command, measure_night, median_of, missed, scratch, sweep_of,
                      timed)
from .neighbours import backlog, beside_the_application, crowd, use_rollback_journal
from .objects import s3
from .ownership import ownership
from .shapes import local, shapes
from .slow_truth import SlowTruth
from .undo import undo, undo_load
from .workload import Workload

SUBJECTS = 100_000
REPEATS = 3
BURST = 1000


def time_rival(rival, databases, workload, *arguments):
    seconds, rows = timed(rival, databases, *arguments)
    assert rows == workload.orphan_rows, (rival, rows)
    return seconds


def sqlite_night(workload, truth, indexed=True):
    with scratch() as folder, sweep_of(workload.sqlite_stores(folder, indexed), truth) as sweep:
        return measure_night(sweep, workload)


def sqlite_rival(rival, workload, *arguments):
    with scratch() as folder:
        return time_rival(rival, workload.sqlite_stores(folder), workload, *arguments)


def compare_on_sqlite(workload, with_targets):
    def bound(**bounds):
        return bounds if with_targets else {}

    with SlowTruth(workload.living) as truth:
        nights = [sqlite_night(workload, truth.settings) for _ in range(REPEATS)]
        keys = truth.take_counts()["keys"] / REPEATS
        sweep = figure("sweep", sorted(night.seconds for night in nights)[REPEATS // 2], "s")
        floor = figure("floor", median_of(
            REPEATS, lambda: sqlite_rival(rivals.floor, workload, truth, workload)), "s")
        loop = figure("page loop", sqlite_rival(rivals.page_loop, workload, truth), "s")
    figure("page loop / sweep", loop / sweep, **bound(least=25))
    figure("sweep / floor", sweep / floor, **bound(most=1.3))
    figure("keys sent to the truth per subject", keys / workload.subjects, most=1.1)
    figure("peak memory", max(night.megabytes for night in nights), "MB", most=32)
    accounts = workload.sqlite_truth()
    sweep = figure("sweep with a SQLite truth", median_of(
        REPEATS, lambda: sqlite_night(workload, accounts.truth()).seconds), "s")
    join = figure("anti-join", median_of(
        REPEATS, lambda: sqlite_rival(rivals.anti_join, workload, accounts)), "s")
    figure("sweep / anti-join", sweep / join, **bound(most=0.5))


def quarter():
    """SQLite, 25,000 subjects"""
    compare_on_sqlite(Workload(SUBJECTS // 4), with_targets=False)


def base():
    """SQLite, 100,000 subjects"""
    compare_on_sqlite(Workload(SUBJECTS), with_targets=True)


def against_the_floor(night, floor):
    figure("sweep", night.seconds, "s")
    figure("  peak memory", night.megabytes, "MB", most=64)
    figure("floor", floor, "s")
    figure("sweep / floor at a million", night.seconds / floor, most=1.3)


def million():
    """SQLite, 1,000,000 subjects"""
    workload = Workload(10 * SUBJECTS)
    with SlowTruth(workload.living) as truth:
        against_the_floor(sqlite_night(workload, truth.settings),
                          sqlite_rival(rivals.floor, workload, truth, workload))
    with scratch() as folder:
        databases = workload.sqlite_stores(folder)
        beside_the_application("WAL", databases, workload)
        beside_the_application("rollback journal", use_rollback_journal(databases),
                               Workload(workload.subjects, first=1))


def million_postgres():
    """PostgreSQL, 1,000,000 subjects; each step has other orphans in the same databases"""
    ours, floors, beside = (Workload(10 * SUBJECTS, first) for first in range(3))
    with Postgres() as server:
        databases = ours.load([server.new_database() for _ in range(3)])

        def settle():
            for database in databases:
                database.execute("VACUUM (ANALYZE, INDEX_CLEANUP OFF)")
            databases[0].execute("CHECKPOINT")
            os.sync()

        settle()
        with SlowTruth(ours.living) as truth, sweep_of(databases, truth.settings) as sweep:
            night = measure_night(sweep, ours)
        settle()
        with SlowTruth(floors.living) as truth:
            against_the_floor(night, time_rival(rivals.floor, databases, floors, truth, floors))
        beside_the_application("PostgreSQL", databases, beside)


def unindexed():
    """SQLite without indexes"""
    for subjects in SUBJECTS, 10 * SUBJECTS:
        workload = Workload(subjects)
        with SlowTruth(workload.living) as truth:
            night = sqlite_night(workload, truth.settings, indexed=False)
        figure(f"{subjects:,} subjects", night.seconds, "s")
        figure("  peak memory", night.megabytes, "MB", most=64)


def memory():
    """One table of 5,000,000 subjects, a million of them orphans"""
    keys = uuids(5_000_000, "memory")
    with scratch() as folder, SlowTruth(keys[1_000_000:]) as truth, \
            sweep_of([], {**truth.settings, "concurrency": 32}) as sweep:
        app = sweep.sqlite(folder / "app").create("activity", "profile_id text PRIMARY KEY",
                                                  sorted(keys))
        sweep.store("app", app.store("activity"))
        sweep.catalog["subjects"]["profile"]["guard"] = {"max_subjects": 10 ** 6, "max_share": 1}
        night = measure_command(sweep, "run", "--json")
        night.result.expect(0, state="verified", rows=1_000_000)
    figure("sweep", night.seconds, "s")
    figure("peak memory", night.megabytes, "MB", most=128)


def retry():
    """A retry after a verified night"""
    workload = Workload(SUBJECTS)
    with scratch() as folder, SlowTruth(workload.living) as truth:
        databases = workload.sqlite_stores(folder)
        with sweep_of(databases, truth.settings) as sweep:
            measure_night(sweep, workload)
            sweep.run(wrapper=["strace", "-f", "-o", "calls", "-e", "connect,openat"]).expect(
                0, state="skipped")
            calls = (sweep.folder / "calls").read_text()
    assert "ledger.db" in calls
    figure("connections of a skipped retry", calls.count("AF_INET") + calls.count("/store-"),
           most=0)


def requests():
    """SQLite, 100,000 subjects, SQLite truth: find, erase and filter"""
    workload = Workload(SUBJECTS, step=90)
    orphans = iter(workload.orphans)
    with scratch() as folder, \
            sweep_of(workload.sqlite_stores(folder), workload.sqlite_truth().truth()) as sweep:
        for command in "find", "erase":
            figure(f"{command}, one subject", 1000 * median_of(
                9, lambda: measure_command(sweep, command, next(orphans)).seconds), "ms", most=100)
        waiting = [measure_command(sweep, "erase", "--no-wait", next(orphans)).seconds
                   for _ in range(BURST)]
        figure("erase --no-wait, median", 1000 * sorted(waiting)[BURST // 2], "ms", most=50)
        figure("  99th percentile", 1000 * sorted(waiting)[BURST * 99 // 100], "ms")
        served = measure_command(sweep, "run", "--requests", "--json")
        assert [request["state"] for request in served.result.json["requests"]] == \
            ["verified"] * BURST
        figure(f"run --requests, {BURST:,} waiting", served.seconds, "s")
        sweep.run().expect(0)
        events = "".join(f'{{"event":"page_view","profile_id":"{key}","at":1798171200,'
                         f'"path":"/menu/specials","tags":["web","dinner"]}}\n'
                         for key in workload.keys) * 10
        sifted = measure_command(sweep, "filter", "--field", "profile_id", stdin=events)
    assert sifted.result.stdout.count("\n") == 10 * len(workload.living)
    figure("filter, lines a second", 10 * SUBJECTS / sifted.seconds, least=200_000)
    figure("  peak memory", sifted.megabytes, "MB")


def postgres():
    """PostgreSQL, 100,000 subjects"""
    workload = Workload(SUBJECTS)
    with Postgres() as server, SlowTruth(workload.living) as truth:
        originals = workload.load([server.new_database() for _ in range(3)])
        for database in originals:
            database.execute("VACUUM ANALYZE")

        def copies():
            databases = [server.new_database(f"TEMPLATE {database.name} STRATEGY FILE_COPY")
                         for database in originals]
            os.sync()
            return databases

        def night():
            with sweep_of(copies(), truth.settings) as sweep:
                return measure_night(sweep, workload)

        nights = [night() for _ in range(REPEATS)]
        sweep = figure("sweep", sorted(night.seconds for night in nights)[REPEATS // 2], "s")
        floor = figure("floor", median_of(
            REPEATS, lambda: time_rival(rivals.floor, copies(), workload, truth, workload)), "s")
        loop = figure("page loop", time_rival(rivals.page_loop, copies(), workload, truth), "s")
        figure("page loop / sweep", loop / sweep, least=25)
        figure("sweep / floor", sweep / floor, most=1.3)
        figure("peak memory", max(night.megabytes for night in nights), "MB", most=32)


def d1():
    """D1's engine, 100,000 subjects, with the rate limit lifted"""
    workload = Workload(SUBJECTS)
    with D1() as server, SlowTruth(workload.living) as truth:
        databases = workload.load([server.new_database() for _ in range(3)])
        with sweep_of(databases, truth.settings, calls_per_minute=1_000_000) as sweep:
            night = measure_night(sweep, workload)
            walk = sweep.run("--force").expect(0, rows=0).json
    figure("sweep", night.seconds, "s")
    figure("peak memory", night.megabytes, "MB", most=32)
    figure("rows read in the whole night",
           sum(store["rows_read"] for store in night.result.json["stores"]))
    for store in walk["stores"]:
        keys = sum(target["keys"] for target in walk["targets"]
                   if target["store"] == store["store"])
        figure(f"rows read per key in walking {store['store']}", store["rows_read"] / keys, most=3)


def main():
    parts = {part.__name__: part for part in (
        quarter, base, postgres, local, backlog, shapes, crowd, retry, requests, d1, ownership,
        undo, undo_load, tenants, followed, million, million_postgres, unindexed, memory, s3)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    for name in parser.parse_args().parts or parts:
        if name not in parts:
            parser.error(f"no part is called {name}")
        print(f"\n{parts[name].__doc__}", flush=True)
        parts[name]()
    sys.exit(f"\nMissed: {'; '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
