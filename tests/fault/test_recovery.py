"""Particular faults, and what other commands make of their leavings."""
import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from support.basic_setup import GONE, recorded, snapshot
from support.server import program

COMMANDS = [["run"], ["erase", *GONE]]


def strike(injector, arguments, kind, call, file, later=0):
    """Spoils the first such call to a file, or one so many `later`."""
    return injector.command(*arguments, kind=kind, calls=[call], point=1 + later,
                            start=f"./{file}")[0]


def kill_before_the_commit(injector, arguments):
    assert strike(injector, arguments, "kill", "unlink", "app.db-journal").status == -signal.SIGKILL


@pytest.mark.parametrize("asked", [GONE[:1], GONE])
def test_rows_that_a_request_takes_from_a_killed_sweep_count_once(sweep, setup, injector, asked):
    kill_before_the_commit(injector, ["run"])
    sweep.command("erase", *asked).expect(0)
    sweep.run().expect(0, rows=5 - len(asked))
    assert setup.swept() and recorded(sweep) == (5, 5)


def test_a_row_that_returns_does_not_undo_a_killed_sweeps_batch(sweep, setup, injector):
    strike(injector, ["run"], "kill", "unlink", "app.db-journal", later=1)
    assert setup.swept() and recorded(sweep) == (0, 0)
    setup.app.insert("activity", GONE[:1])
    sweep.command("erase", GONE[0]).expect(0)
    sweep.run().expect(0, rows=0)
    assert recorded(sweep) == (5, 6)


def test_a_run_closes_the_intent_of_a_request_that_has_ended(sweep, setup, injector):
    strike(injector, ["erase", *GONE], "kill", "unlink", "app.db-journal", later=1)
    setup.store["targets"].append({"table": "missing", "column": "profile_id"})
    failed = sweep.command("erase", "--json", *GONE).expect(1)
    assert {line["state"] for line in failed.json_lines} == {"failed"}
    setup.store["targets"].pop()
    sweep.run().expect(0, rows=0)
    assert recorded(sweep) == (5, 5)


@contextmanager
def kept_open(database):
    """While an application has the file open, closing it does not fold its log in."""
    script = ("import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); "
              "print(db.execute('SELECT count(*) FROM sqlite_master').fetchall(), flush=True); "
              "sys.stdin.read()")
    with subprocess.Popen([sys.executable, "-c", script, database.path], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as application:
        application.stdout.readline()
        yield


@pytest.mark.parametrize("arguments", COMMANDS, ids=lambda words: words[0])
def test_erased_bytes_leave_the_files_after_a_kill_before_the_checkpoint(sweep, setup, injector,
                                                                         arguments):
    setup.app.execute("PRAGMA journal_mode = WAL")
    with kept_open(setup.app):
        strike(injector, arguments, "kill", "write", "app.db")
        assert recorded(sweep) == (5, 5) and GONE[0].encode() in setup.app.path.read_bytes()
        sweep.command(*arguments).expect(0)
        assert GONE[0].encode() not in b"".join(snapshot(sweep.folder).values())


def test_a_run_removes_the_bytes_that_a_request_could_not(sweep, setup, injector):
    setup.app.execute("PRAGMA journal_mode = WAL")
    with kept_open(setup.app):
        result = strike(injector, ["erase", *GONE], "outage", "write", "app.db")
        assert "write-ahead log" in result.expect(0).stderr
        assert GONE[0].encode() in setup.app.path.read_bytes()
        sweep.run().expect(0, rows=0)
        assert GONE[0].encode() not in b"".join(snapshot(sweep.folder).values())


def test_a_run_that_cannot_record_its_end_is_not_verified(sweep, setup):
    sweep.command("resume").expect(0)
    sweep.ledger.execute("CREATE TRIGGER refuse BEFORE INSERT ON evidence WHEN new.kind = 'run' "
                         "BEGIN SELECT RAISE(ABORT, 'no'); END")
    sweep.run().expect(1, state="partial", rows=5)
    assert sweep.ledger.column("SELECT state FROM cron_idempotency_claims") == ["running"]


@pytest.mark.parametrize("arguments", COMMANDS, ids=lambda words: words[0])
@pytest.mark.parametrize("file", ["ledger.db-journal", "app.db-journal"])
def test_a_full_disk_is_named_and_erases_nothing(setup, injector, arguments, file):
    result = strike(injector, arguments, "full", "write", file).expect(1)
    assert "disk is full" in result.output
    assert setup.untouched()


@pytest.fixture(params=["file", "folder", "postgres"])
def read_only_ledger(request, sweep, setup, new_database):
    """A ledger that has been used. Gives the options under which it cannot be written."""
    if request.param == "postgres":
        ledger = new_database("postgres")
        sweep.catalog["ledger"] = {**ledger.connection, "secret": "the ledger's own secret"}
    sweep.command("resume").expect(0)
    if request.param == "postgres":
        ledger.execute(f"ALTER DATABASE {ledger.name} SET default_transaction_read_only = on")
    else:
        vault = sweep.folder / "vault"
        vault.mkdir()
        for path in sweep.folder.glob("ledger.db*"):
            path.rename(vault / path.name)
        sweep.catalog["ledger"]["path"] = "vault/ledger.db"
        (vault if request.param == "folder" else vault / "ledger.db").chmod(0o500)
    # Root writes whatever the mode says, unless it gives up that right.
    return {"wrapper": [program("setpriv"), "--bounding-set=-dac_override"] * (os.geteuid() == 0)}


def test_a_read_only_ledger_allows_a_dry_run_and_no_erasure(sweep, setup, read_only_ledger):
    for arguments in COMMANDS:
        assert "ledger" in sweep.command(*arguments, **read_only_ledger).expect(1).stderr
        assert setup.untouched()
    sweep.run("--dry-run", **read_only_ledger).expect(0, state="planned", rows=5)
