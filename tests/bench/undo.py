"""What the copy for undo costs a night, and what it takes to put a night back."""
import os
import shutil
import statistics
from contextlib import contextmanager
from datetime import timedelta

from support.d1 import D1
from support.database import SqliteDatabase
from support.postgres import Postgres

from .measure import application, figure, measure_command, measure_night, scratch, sweep_of
from .neighbours import backlog_beside
from .shapes import large_subjects
from .slow_truth import SlowTruth
from .workload import TABLES, Workload

REPEATS = 5
UNDO = {"undo": {"keep": "7d"}}


def compare(name, workload, fresh_sweep, repeats=REPEATS):
    """In turns, so that both meet the same machine."""
    nights = {False: [], True: []}
    for saves in [False, True] * repeats:
        with fresh_sweep() as sweep:
            sweep.catalog.update(UNDO if saves else {})
            os.sync()
            nights[saves].append(measure_night(sweep, workload))
    without, saving = (statistics.median(night.seconds for night in nights[saves])
                       for saves in (False, True))
    figure(f"{name}: a night without undo", without, "s")
    figure(f"  with undo / without, {name}", saving / without, most=1.3)
    figure(f"  peak memory with undo, {name}", max(night.megabytes for night in nights[True]), "MB",
           most=32)


def put_back(name, workload, databases, sweep):
    sweep.catalog.update(UNDO)
    run = measure_night(sweep, workload).result.json["run"]
    figure(f"{name}: the ledger after a night", sweep.ledger_path.stat().st_size / 1e6, "MB")
    sweep.catalog["subjects"]["profile"]["keep"] = workload.orphans
    with application(databases[0], workload.living[-1]) as (waits, failures):
        undone = measure_command(sweep, "undo", "--json", "--run", run)
    undone.result.expect(0, rows=workload.orphan_rows, warnings=[])
    figure(f"  undoing its {workload.orphan_rows:,} rows", undone.seconds, "s")
    figure("  peak memory", undone.megabytes, "MB", most=64)
    figure(f"  the application's longest wait, {name}", max(waits), "s", most=1)
    figure("  its failures", len(failures), most=0)


def full_window(workload, sweep):
    """A night on which a copy expires, beside one on which there is none."""
    sweep.catalog.update(UNDO)
    measure_night(sweep, workload)
    for name, days in ("asks about a night's copies", 1), ("destroys them", 8), ("has none", 9):
        night = measure_command(sweep, "run", "--json", at=timedelta(days=days))
        figure(f"SQLite: a night without orphans that {name}", night.seconds, "s")


def on_sqlite(workload, truth):
    @contextmanager
    def fresh():
        with scratch() as folder, sweep_of(workload.sqlite_stores(folder), truth) as sweep:
            yield sweep

    compare("SQLite", workload, fresh)
    with fresh() as sweep:
        full_window(workload, sweep)
    with scratch() as folder, sweep_of(stores := workload.sqlite_stores(folder), truth) as sweep:
        put_back("SQLite", workload, stores, sweep)


def on_postgres(workload, truth):
    with Postgres() as server:
        originals = workload.load([server.new_database() for _ in range(3)])
        for database in originals:
            database.execute("VACUUM ANALYZE")

        def copies():
            return [server.new_database(f"TEMPLATE {database.name} STRATEGY FILE_COPY")
                    for database in originals]

        compare("PostgreSQL", workload, lambda: sweep_of(copies(), truth))
        with sweep_of(stores := copies(), truth) as sweep:
            put_back("PostgreSQL", workload, stores, sweep)


def on_d1(workload, truth):
    with D1() as server:
        compare("D1", workload, lambda: sweep_of(
            workload.load([server.new_database() for _ in range(3)]), truth,
            calls_per_minute=1_000_000), repeats=1)


def with_local_truth():
    workload = Workload(100_000, rows_a_subject=20)

    @contextmanager
    def sweep_in(database):
        with sweep_of([], database.truth()) as sweep:
            yield sweep.store("app", database.store(*TABLES))

    with Postgres() as server:
        original = workload.load_with_truth(server.new_database())
        original.execute("VACUUM ANALYZE")
        compare("PostgreSQL with its truth", workload,
                lambda: sweep_in(server.new_database(f"TEMPLATE {original.name}")))
    with scratch() as folder:
        original = workload.load_with_truth(SqliteDatabase(folder / "original.db"))
        original.execute("PRAGMA journal_mode = WAL")
        compare("SQLite with its truth", workload,
                lambda: sweep_in(SqliteDatabase(shutil.copy(original.path, folder / "copy.db"))))


def undo():
    """100,000 subjects, with and without a copy for undo"""
    workload = Workload(100_000)
    with SlowTruth(workload.living) as truth:
        for engine in on_sqlite, on_postgres, on_d1:
            engine(workload, truth.settings)
    with_local_truth()


def undo_load():
    """With a copy for undo: the backlog beside an application, and one very large subject"""
    backlog_beside(**UNDO)
    large_subjects(**UNDO)
