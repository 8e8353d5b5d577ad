"""A batch keeps others waiting for about `lock_budget`, and warns where it cannot.

Time is staged: a trigger sleeps in PostgreSQL, and in SQLite the test holds a statement back.
"""
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

from support.basic_setup import evidence, recorded
from support.postgres import PostgresDatabase, Standby
from support.server import wait_until
from support.tables import run_on, target, with_users
from support.triggers import add_trigger

NOTES = target("notes.user_id")
LIVING = range(1, 10)


def with_notes(sweep, database, orphans):
    with_users(sweep, database, guard={"max_share": 1})
    return database.create("notes", "user_id bigint", [*LIVING, *orphans])


def slowed(sweep, new_database, orphans, seconds, each="ROW"):
    database = with_notes(sweep, new_database("postgres"), orphans)
    database.execute(f"""
        CREATE FUNCTION nap() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            PERFORM pg_sleep({seconds}) WHERE EXISTS (SELECT FROM notes WHERE user_id > 9);
            RETURN old; END $$;
        CREATE TRIGGER nap BEFORE DELETE ON notes FOR EACH {each} EXECUTE FUNCTION nap()""")
    return database


def batch_sizes(sweep):
    return [outcome["subjects"] for outcome in evidence(sweep, "outcome") if outcome["rows"]]


def test_a_night_that_fits_is_one_batch(sweep, database):
    with_notes(sweep, database, range(100, 900))

    run_on(sweep, database, NOTES, lock_budget="20s").expect(0, rows=800, warnings=[])

    assert len(evidence(sweep, "intent")) == 1


def test_a_batch_that_takes_too_long_is_given_up_for_smaller_ones(sweep, new_database):
    database = slowed(sweep, new_database, range(100, 200), 0.02)

    run_on(sweep, database, NOTES).expect(0, state="verified", rows=100)

    assert max(batch_sizes(sweep)) * 0.02 < 0.6 and recorded(sweep) == (100, 100)


@pytest.mark.parametrize("awaited", [False, True])
def test_a_batch_a_little_too_long_is_given_up_only_if_someone_waits(sweep, new_database, awaited):
    database = slowed(sweep, new_database, range(100, 110), 0.2)
    run = sweep.store("app", database.store(NOTES, lock_budget="1s")).start("run", "--json")
    wait_until(lambda: database.count("pg_stat_activity", "wait_event = 'PgSleep'"), "the delete")

    if awaited:
        database.execute("UPDATE notes SET user_id = user_id WHERE user_id = 100")

    run.wait().expect(0, rows=10, warnings=[])
    assert (batch_sizes(sweep) == [10]) != awaited


def test_sqlite_gives_a_batch_up_too(sweep, gated):
    database = with_notes(sweep, sweep.sqlite("app"), range(100, 160))
    database.create("tasks", "user_id bigint", [1, 100])
    sweep.store("app", database.store(NOTES, target("tasks.user_id"), lock_budget="200ms"))

    run = gated("run", "--json").until(lambda call: call.erases)
    time.sleep(0.25)

    run.finish().expect(0, rows=61)
    assert evidence(sweep, "outcome")[0]["rows"] == 0 and len(batch_sizes(sweep)) > 1


def test_batches_stop_shrinking_when_that_makes_them_no_shorter(sweep, new_database):
    database = slowed(sweep, new_database, range(100, 400), 0.8, each="STATEMENT")

    result = run_on(sweep, database, NOTES, lock_budget="100ms").expect(0, rows=300)

    [warning] = result.json["warnings"]
    assert len(batch_sizes(sweep)) < 10 and "lock_budget" in warning and "no shorter" in warning


@pytest.mark.parametrize("indexed", [False, True])
def test_reading_a_table_without_an_index_gives_no_batch_up(sweep, new_database, indexed):
    database = with_notes(sweep, new_database("postgres"), range(100, 104))
    if indexed:
        database.execute("CREATE INDEX ON notes (user_id)")
    slow = target("notes.user_id", where="(SELECT true FROM pg_sleep(0.3))")

    run_on(sweep, database, slow, lock_budget="50ms").expect(0, rows=4)

    assert (len(evidence(sweep, "intent")) > 1) == indexed


def test_a_subject_that_cannot_fit_goes_whole_with_a_warning(sweep, new_database):
    database = slowed(sweep, new_database, [100] * 30, 0.02)

    result = run_on(sweep, database, NOTES, lock_budget="100ms").expect(0, rows=30)

    [warning] = result.json["warnings"]
    assert batch_sizes(sweep) == [1] and "split_subjects" in warning and "lock_budget" in warning


def test_with_split_subjects_its_pieces_fit(sweep, new_database):
    database = slowed(sweep, new_database, [100] * 60, 0.02)

    run_on(sweep, database, NOTES, split_subjects=True).expect(0, rows=60)

    assert max(outcome["rows"] for outcome in evidence(sweep, "outcome")) * 0.02 < 0.6
    assert recorded(sweep) == (1, 60)


def test_a_batch_that_waits_lets_go_of_what_others_wait_for(sweep, new_database):
    database = with_notes(sweep, new_database("postgres"), [100])
    database.create("counters", "id integer, count integer", [(1, 0), (2, 0)])
    add_trigger(database, "AFTER DELETE", "notes", "UPDATE counters SET count = 1 WHERE id = 1; "
                "UPDATE counters SET count = 1 WHERE id = 2")
    sweep.store("app", database.store(NOTES, lock_budget="50ms"))
    with closing(database.connect()) as holder:
        holder.cursor().execute("BEGIN; UPDATE counters SET count = 2 WHERE id = 2")
        run = sweep.start("run", "--json", "-v")
        wait_until(lambda: database.count("pg_locks", "NOT granted"), "the batch to wait")

        database.execute("UPDATE counters SET count = 2 WHERE id = 1")

    assert "others were waiting for the batch" in run.wait().expect(0, rows=1).stderr


def test_a_long_reader_of_a_rollback_journal_does_not_shut_out_the_next(sweep, gated):
    database = with_notes(sweep, sweep.sqlite("app"), [100])
    sweep.store("app", database.store(NOTES, lock_budget="50ms"))
    read = [sys.executable, "-c", "import sqlite3, sys; sqlite3.connect(sys.argv[1], timeout=0)"
            ".execute('SELECT * FROM notes')", database.path]
    with closing(database.connect()) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM notes").fetchall()
        run = gated("run", "--json").until(lambda call: call.erases)
        waits = 0
        for call in run.calls():
            waits += call.text == "WAIT"
            if call.text == "ROLLBACK":
                break
        next(run.calls())

        assert 0 < waits <= 50 and subprocess.run(read).returncode == 0
    run.finish().expect(0, rows=1)


def test_a_rollback_journal_lets_readers_in_until_the_commit(sweep, gated):
    database = with_notes(sweep, sweep.sqlite("app"), [100] * 2000)
    database.execute("ALTER TABLE notes ADD body; UPDATE notes SET body = zeroblob(3000)")
    sweep.store("app", database.store(NOTES, lock_budget="20s"))
    run = gated("run", "--json").until(lambda call: call.erases)

    run.until(lambda call: call.text == "COMMIT")

    with closing(sqlite3.connect(database.path, timeout=0)) as reader:
        assert reader.execute("SELECT count(*) FROM notes").fetchone() == (2009,)
    run.finish().expect(0, rows=2000)


@pytest.fixture
def replicated(sweep, new_database):
    """Six orphans, one to a batch, and a replica whose replay is paused."""
    database = with_notes(sweep, new_database("postgres"), range(100, 106))
    sweep.store("app", database.store(NOTES, batch_subjects=1, rest="150ms", max_lag="100ms"))
    with Standby(database.server) as server:
        standby = PostgresDatabase(server, database.name)
        wait_until(lambda: database.count("pg_stat_replication", "state = 'streaming'"), "it")
        standby.execute("SELECT pg_wal_replay_pause()")
        yield database, standby


def test_a_replica_that_never_catches_up_ends_the_run_as_partial(sweep, replicated):
    database, _ = replicated
    sweep.catalog["time_limit"] = "4s"

    result = sweep.run().expect(1, state="partial")

    assert 0 < result.json["rows"] <= 2 and database.count("notes") == 15 - result.json["rows"]
    assert "max_lag" in result.json["warnings"][0]


def test_the_run_goes_on_once_the_replica_has_caught_up(sweep, replicated, gated):
    database, standby = replicated
    run = gated("run", "--json")
    for _ in range(5):
        run.until(lambda call: "pg_current_wal_flush_lsn" in call.text)
    assert database.count("notes") >= 13

    standby.execute("SELECT pg_wal_replay_resume()")

    run.finish().expect(0, rows=6, warnings=[])


def test_check_and_the_run_say_when_max_lag_needs_pg_monitor(sweep, new_database):
    database = with_notes(sweep, new_database("postgres"), [100, 101])
    role = f"{database.name}_sweeper"
    database.execute(f"CREATE ROLE {role} LOGIN PASSWORD 'sesame-open'; "
                     f"GRANT ALL ON notes TO {role}")
    sweep.store("app", database.store(NOTES, url=database.url_for(role, "sesame-open"),
                                      max_lag="1s", batch_subjects=1))

    assert "pg_monitor" in sweep.command("check").expect(0).stdout
    assert "pg_monitor" in sweep.run().expect(0, rows=2).json["warnings"][0]
    database.execute(f"GRANT pg_monitor TO {role}")
    assert "pg_monitor" not in sweep.command("check").expect(0).stdout
