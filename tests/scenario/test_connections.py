"""Connections and descriptors do not grow with the stores, or with the commands that wait."""
import shutil

import pytest

from support.ledger import use_ledger
from support.server import wait_until
from support.tables import target, with_users

NOTES = target("notes.user_id")


def sessions(database):
    return database.count("pg_stat_activity", "application_name = 'orphan-sweep'")


@pytest.mark.parametrize("most", [1, 2, None])
def test_stores_truth_and_ledger_share_max_connections(sweep, new_database, gated, most):
    accounts = with_users(sweep, new_database("postgres"))
    use_ledger(sweep, new_database("postgres"))
    for number in range(6):
        database = new_database("postgres").create("notes", "user_id bigint", [1, 50])
        sweep.store(f"store-{number}", database.store(NOTES))
    sweep.catalog.update({"max_connections": most} if most else {})

    run = gated("run", "--json")
    counts = [sessions(accounts) for number, _ in enumerate(run.calls()) if number % 5 == 0]

    run.finish().expect(0, rows=6, warnings=[])
    assert max(counts) == (most or 4)


def test_a_role_with_fewer_connections_makes_do(sweep, new_database):
    database = with_users(sweep, new_database("postgres"))
    tables = [f"notes_{number}" for number in range(8)]
    role = f"{database.name}_sweeper"
    for table in tables:
        database.create(table, "user_id bigint PRIMARY KEY", [1, 50])
    database.execute(f"CREATE ROLE {role} LOGIN PASSWORD 'sesame-open' CONNECTION LIMIT 1; "
                     f"GRANT ALL ON ALL TABLES IN SCHEMA public TO {role}")
    settings = {"url": database.url_for(role, "sesame-open"), "retries": 0}
    sweep.catalog["subjects"]["user"]["truth"].update(settings)
    targets = [target(f"{table}.user_id") for table in tables]
    sweep.store("app", database.store(*targets, **settings))

    sweep.run().expect(0, rows=8)


def test_requests_that_wait_their_turn_hold_no_connection(sweep, new_database, gated):
    database = with_users(sweep, new_database("postgres"))
    database.needs_version(14)
    database.create("notes", "user_id bigint", [1, *range(50, 59)])
    ledger = use_ledger(sweep, new_database("postgres"))
    sweep.store("app", database.store(NOTES))
    first = gated("erase", 50).until(lambda call: call.text.startswith("SELECT count(*) AS sweep"))
    own = sessions(database)

    def visits():
        return database.column("SELECT sessions FROM pg_stat_database WHERE datname = ?",
                               ledger.name)[0]

    before = visits()
    waiting = [sweep.start("erase", key) for key in range(51, 59)]
    counts = []
    wait_until(lambda: counts.append(sessions(database)) or visits() > before + 8, "their tries")

    assert max(counts) <= own + 2
    assert [each.status for each in [first.finish(), *(run.wait() for run in waiting)]] == [0] * 9
    assert database.values("notes", "user_id") == {1}


def test_many_files_need_few_descriptors(sweep):
    with_users(sweep, sweep.sqlite("accounts"))
    model = sweep.sqlite("model").create("notes", "user_id integer", [1, 50])
    model.execute("PRAGMA journal_mode = WAL")
    for number in range(60):
        database = sweep.sqlite(f"store-{number}")
        shutil.copy(model.path, database.path)
        sweep.store(f"store-{number}", database.store(NOTES))
    limited = ["prlimit", "--nofile=64"]

    sweep.command("find", "--json", 50, wrapper=limited).expect(0, rows=60)
    sweep.run(wrapper=limited).expect(0, state="verified", rows=60)
