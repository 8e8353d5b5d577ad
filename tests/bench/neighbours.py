"""What an application feels beside the sweep: its waits, and the connections that are left."""
import os
import shutil

from support.ledger import use_ledger
from support.postgres import Postgres

from .across import numbers
from .measure import (application, figure, measure_command, measure_night, repeating, scratch,
                      sweep_of)
from .slow_truth import SlowTruth
from .workload import Workload

PEOPLE = 60


def users(living=PEOPLE):
    return (f"CREATE TABLE users (id integer PRIMARY KEY); "
            f"INSERT INTO users SELECT i FROM {numbers(1, living)};")


def notes(name, people=PEOPLE + 1):
    return f"CREATE TABLE {name} AS SELECT i AS user_id FROM {numbers(1, people)};"


def by_user(table, **settings):
    return {"table": table, "column": "user_id", **settings}


def with_users(sweep):
    sweep.catalog["subjects"]["profile"].update(key="integer")
    return sweep


def beside_the_application(name, databases, workload, **settings):
    with SlowTruth(workload.living) as truth, sweep_of(databases, truth.settings) as sweep, \
            application(databases[0], workload.living[-1]) as (waits, failures):
        sweep.catalog.update(settings)
        night = measure_night(sweep, workload)
    figure(f"{name}: the application's longest wait", max(waits), "s", most=1)
    figure(f"  its failures, of {len(waits) + len(failures)} calls", len(failures), most=0)
    figure("  the night", night.seconds, "s")
    figure("  its peak memory", night.megabytes, "MB")
    figure("  warnings", len(night.result.json["warnings"]))


def use_rollback_journal(databases):
    for database in databases:
        database.execute("PRAGMA journal_mode = DELETE")
    return databases


def backlog_beside(**settings):
    workload = Workload(100_000, step=13)
    with scratch() as folder:
        beside_the_application("SQLite, WAL", workload.sqlite_stores(folder), workload, **settings)
    with scratch() as folder:
        beside_the_application("SQLite, rollback journal",
                               use_rollback_journal(workload.sqlite_stores(folder)), workload,
                               **settings)
    with Postgres() as server:
        databases = workload.load([server.new_database() for _ in range(3)])
        for database in databases:
            database.execute("VACUUM ANALYZE")
        beside_the_application("PostgreSQL", databases, workload, **settings)


def backlog():
    """100,000 subjects, a thirteenth of them orphans, beside an application"""
    backlog_beside()


def most_connections(database, action):
    counts = []
    watcher = database.connect().cursor()

    def count():
        watcher.execute("SELECT count(*) FROM pg_stat_activity "
                        "WHERE application_name = 'orphan-sweep'")
        counts.append(watcher.fetchone()[0])

    with repeating(count):
        action()
    watcher.connection.close()
    return max(counts)


def many_stores(server):
    databases = [server.new_database() for _ in range(12)]
    databases[0].execute(users())
    with sweep_of([], databases[0].truth("users")) as sweep:
        use_ledger(with_users(sweep), server.new_database())
        for number in range(60):
            database = databases[number % len(databases)]
            database.execute(notes(f"notes_{number}"))
            sweep.store(f"store-{number}", database.store(by_user(f"notes_{number}")))
        figure("connections for 60 stores in 12 databases, a truth and a ledger", most_connections(
            databases[0], lambda: sweep.run().expect(0, rows=60, warnings=[])), most=4)


def many_requests(server):
    database = server.new_database()
    database.execute(users() + notes("notes", PEOPLE + 149))

    def erase_all():
        for running in [sweep.start("erase", PEOPLE + 1 + number) for number in range(149)]:
            running.wait().expect(0)

    with sweep_of([], database.truth("users")) as sweep:
        use_ledger(with_users(sweep), server.new_database())
        sweep.store("app", database.store(by_user("notes")))
        figure("connections of 149 erase commands at once", most_connections(database, erase_all))
    assert database.count("notes") == PEOPLE


def verified_night(name, sweep, rows):
    os.sync()
    night = measure_command(with_users(sweep), "run", "--json", under=["prlimit", "--nofile=256"])
    night.result.expect(0, state="verified", rows=rows)
    figure(name, night.seconds, "s")
    figure("  peak memory", night.megabytes, "MB")
    figure("  warnings", len(night.result.json["warnings"]))


def many_files():
    with sweep_of([], {}) as sweep:
        truth, model = sweep.sqlite("truth"), sweep.sqlite("model")
        truth.execute(users())
        model.execute("PRAGMA journal_mode = WAL;" + notes("notes"))
        sweep.subject(truth.truth("users"))
        for number in range(400):
            database = sweep.sqlite(f"store-{number}")
            shutil.copy(model.path, database.path)
            sweep.store(f"store-{number}", database.store(by_user("notes")))
        verified_night("400 SQLite stores under 256 descriptors", sweep, 400)


def many_tables(server):
    database = server.new_database()
    database.execute(users())
    tables = [f"notes_{number}" for number in range(2000)]
    for first in range(0, len(tables), 100):
        database.execute("".join(
            f"CREATE TABLE {table} (id serial PRIMARY KEY, user_id integer, body text); "
            f"CREATE INDEX ON {table} (user_id); "
            f"INSERT INTO {table} (user_id) SELECT i FROM {numbers(1, PEOPLE + 1)};"
            for table in tables[first:first + 100]))
    database.execute("ANALYZE pg_class, pg_attribute, pg_depend, pg_constraint, pg_index")
    with sweep_of([], database.truth("users")) as sweep:
        sweep.store("app", database.store(*map(by_user, tables)))
        verified_night("2,000 tables in one PostgreSQL database", sweep, len(tables))


def crowd():
    """Many stores, tables and commands"""
    with Postgres() as server:
        many_stores(server)
        many_requests(server)
        many_tables(server)
    many_files()
