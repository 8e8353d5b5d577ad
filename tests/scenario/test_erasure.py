"""A subject goes whole or not at all, and `verified` means that a fresh query found nothing."""
from contextlib import closing

import pytest

from support import proxy
from support.basic_setup import (GONE, LIVING, asked, confirms, evidence, recorded,
                                 write_after_deletes)


def trigger(database, event, action, when="1"):
    database.execute(f"CREATE TRIGGER t {event} WHEN {when} BEGIN {action}; END")


def test_where_narrows_the_delete_even_with_or(sweep, setup):
    rows = [(key, kind) for key in LIVING + GONE for kind in "abc"]
    setup.add_target("notes", rows, "profile_id text, kind text", where="kind = 'a' OR kind = 'b'")
    sweep.run().expect(0, state="verified", rows=15)
    assert set(setup.app.rows("SELECT * FROM notes")) \
        == {(key, kind) for key, kind in rows if key in LIVING or kind == "c"}


def test_a_refusal_in_one_table_undoes_that_subject_in_that_database_alone(sweep, setup):
    setup.add_target("likes", LIVING + GONE)
    setup.add_target("views", LIVING + GONE)
    other = setup.add_store("other")
    trigger(setup.app, "BEFORE DELETE ON likes", "SELECT RAISE(FAIL, 'no')",
            f"old.profile_id = '{GONE[2]}'")
    result = sweep.run().expect(1, state="partial", rows=17)
    assert result.target("likes")["state"] == "failed"
    assert all(setup.app.values(table) == {*LIVING, GONE[2]}
               for table in ("activity", "likes", "views"))
    assert other.values("activity") == set(LIVING) and recorded(sweep) == (5, 17)
    setup.app.execute("DROP TRIGGER t")
    sweep.run().expect(0, rows=3)
    assert recorded(sweep) == (5, 20)


def test_batches_are_split_between_subjects(sweep, setup):
    setup.add_target("likes", (LIVING + GONE) * 2)
    setup.store["batch_subjects"] = 2
    sweep.run().expect(0, rows=15)
    assert [(intent["subjects"], sum(target["rows"] for target in intent["targets"]))
            for intent in evidence(sweep, "intent")] == [(2, 6), (2, 6), (1, 3)]


def test_children_go_before_parents_whatever_the_catalogs_order(sweep, setup):
    setup.add_target("carts", LIVING + GONE, "profile_id text PRIMARY KEY")
    setup.add_target("items", LIVING + GONE, "profile_id text REFERENCES carts ON DELETE RESTRICT")
    sweep.run().expect(0, rows=15)
    assert setup.app.values("carts") == setup.app.values("items") == set(LIVING)


@pytest.mark.parametrize("event, action", [
    ("BEFORE DELETE ON activity", "SELECT RAISE(IGNORE)"),
    ("AFTER DELETE ON activity", "INSERT INTO activity VALUES (old.profile_id)")],
    ids=["ignored", "put back"])
def test_a_row_that_outlives_its_delete_is_never_verified(sweep, setup, event, action):
    trigger(setup.app, event, action, f"old.profile_id = '{GONE[0]}'")
    for _ in range(2):
        assert sweep.run().expect(1).target("activity")["state"] == "failed"
    assert recorded(sweep)[1] == 205 - setup.app.count("activity")


def test_a_row_written_just_after_the_commit_is_not_verified(sweep, setup, new_database, new_proxy):
    database = new_database("d1").create("activity", "profile_id text", LIVING + GONE)
    front = new_proxy(database.server.url)
    write_after_deletes(front, database, GONE[0])
    sweep.store("app", database.store("activity", url=front.url))
    assert sweep.run().expect(1).target("activity")["state"] != "verified"
    front.heal()
    sweep.run().expect(0, state="verified", rows=1)


def test_no_lock_is_held_while_the_truth_is_asked(sweep, setup, api):
    def lock_out_everyone():
        with closing(setup.app.connect()) as application:
            application.executescript("PRAGMA busy_timeout = 5000; BEGIN EXCLUSIVE; COMMIT")

    api.inject(proxy.before(lock_out_everyone), asked)
    sweep.run().expect(0, rows=5)


def test_a_row_added_during_the_run_goes_with_its_subject(sweep, setup, api):
    api.inject(proxy.before(lambda: setup.app.insert("activity", [GONE[0], LIVING[0]])), confirms,
               times=1)
    sweep.run().expect(0, state="verified", rows=6)
    assert setup.swept() and recorded(sweep) == (5, 6)


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
def test_the_erased_bytes_leave_the_files(sweep, setup, journal):
    with closing(setup.app.connect()) as application:
        application.execute(f"PRAGMA journal_mode = {journal}")
        application.execute("SELECT count(*) FROM activity").fetchall()  # keeps the WAL in being
        setup.add_target("notes", [(LIVING[0], ""), (GONE[0], "a private note " * 2000)],
                         "profile_id text, body text")
        sweep.run().expect(0, rows=6, warnings=[])
        content = b"".join(path.read_bytes() for path in sweep.folder.glob("app.db*"))
    assert LIVING[0].encode() in content
    assert b"a private note" not in content and GONE[0].encode() not in content


def test_a_missing_database_fails_and_is_not_created(sweep, setup):
    setup.app.path.unlink()
    assert "app.db" in sweep.run().expect(1, state="failed").stderr
    assert not setup.app.path.exists()


def test_a_busy_database_is_waited_for(sweep, setup, gated):
    with closing(setup.app.connect()) as application:
        application.execute("BEGIN IMMEDIATE")
        command = gated("run", "--json").until(lambda call: call.text == "WAIT")
        application.execute("COMMIT")
        command.finish().expect(0, rows=5)


def test_a_database_that_stays_locked_fails_with_a_hint(sweep, setup):
    setup.store.update(timeout="200ms", retries=0)
    with closing(setup.app.connect()) as application:
        application.execute("BEGIN IMMEDIATE")
        result = sweep.run().expect(1, state="failed", rows=0)
    assert "locked" in result.stderr and "timeout" in result.stderr
    sweep.run().expect(0, rows=5)
    assert recorded(sweep) == (5, 5)


@pytest.mark.parametrize("mistake", [{"column": "profil_id"}, {"where": '"kindd" IS NOT NULL'}])
def test_a_misspelt_column_is_not_taken_for_a_string(sweep, setup, mistake):
    setup.store["targets"][0].update(mistake)
    sweep.run().expect(1, state="failed")
    assert setup.untouched()


def test_retained_rows_that_a_trigger_takes_fail_the_store(sweep, setup):
    setup.add_target("invoices", GONE, action="retain", reason="tax records")
    setup.app.execute("CREATE TRIGGER tidy AFTER DELETE ON activity "
                      "BEGIN DELETE FROM invoices WHERE profile_id = old.profile_id; END")
    assert "retained rows" in sweep.run().expect(1).stderr


def test_a_table_that_cannot_be_read_to_its_end_is_not_verified(sweep, setup):
    setup.app.execute("DELETE FROM activity")
    setup.app.insert("activity", LIVING * 10 + GONE)
    with setup.app.path.open("r+b") as file:
        file.seek(-4096, 2)
        file.write(b"\xff" * 4096)
    assert "malformed" in sweep.run().expect(1, state="failed").stderr
