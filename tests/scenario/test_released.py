"""A ledger and a catalog from each released format still work.

The release wrote released/ledger-1.db in December 2026, with users 1 to 6 deleted. A sweep erased
1 and 2, and a request 3. The request for 4 is due on the 11th, 5 has been in grace since the 5th,
and the request for 6 was killed between its intent and its batch.
"""
import json
import shutil
from pathlib import Path

import pytest

from support import ROOT
from support.database import SqliteDatabase
from support.fault_setup import LEDGER_TABLES
from support.ledger import contents

RELEASED = Path(__file__).parent / "released"


@pytest.fixture(params=["sqlite", "postgres"])
def ledger_1(request, sweep, new_database):
    """Version 1 has the same tables and rows on both engines."""
    shutil.copy(RELEASED / "ledger-1.db", sweep.ledger_path)
    sweep.catalog = json.loads((RELEASED / "catalog-1.json").read_text())
    if request.param == "sqlite":
        return sweep.ledger
    ledger = new_database("postgres")
    ledger.execute((ROOT / "sql/ledger/001_tables.sql").read_text())
    ledger.create("ledger_versions", "version bigint NOT NULL PRIMARY KEY", [1])
    for table in LEDGER_TABLES:
        ledger.insert(table, SqliteDatabase(sweep.ledger_path).rows(f"SELECT * FROM {table}"))
    sweep.catalog["ledger"] = {**ledger.connection, "secret": sweep.catalog["ledger"]["secret"]}
    return ledger


def fill(sweep, app):
    app.create("users", "id integer PRIMARY KEY", range(7, 101))
    app.create("posts", "id integer PRIMARY KEY, user_id integer", [(n, n) for n in range(4, 101)])
    app.create("files", "post_id integer", range(4, 101))
    sweep.catalog["subjects"]["user"]["truth"] = app.truth("users")
    sweep.catalog["stores"]["app"] = app.store(*sweep.catalog["stores"]["app"]["targets"])
    return app


def test_ledger_1_opens_whole_under_catalog_1(sweep, ledger_1, database):
    app = fill(sweep, database)
    events = "".join(f'{{"user": {user}}}\n' for user in (1, 2, 3, 4, 5))

    sweep.command("audit").expect(0)
    assert sweep.command("filter", "--field", "user", stdin=events).stdout.count("\n") == 2
    # The truth has moved to this test's database.
    moved = sweep.run(at="2026-12-06 12:30").expect(3).json["run"]
    sweep.run("--approve", moved, at="2026-12-06 13:00")
    assert sweep.run("--force", at="2026-12-06 14:00").expect(0).json["spared"]["grace"] == 1
    sweep.run(at="2026-12-08 14:00").expect(0)
    assert min(app.values("posts", "id") - {4}) == 7 and app.count("posts", "id = 4")

    sweep.run(at="2026-12-12 12:00").expect(0)
    assert app.values("files", "post_id") == set(range(7, 101))
    assert ledger_1.column("SELECT state FROM requests") == ["verified"] * 3
    outcomes = ledger_1.column("SELECT body FROM evidence WHERE kind = 'outcome'")
    assert sum(json.loads(body)["rows"] for body in outcomes) == 12
    register = sweep.command("report", "--requests", "--json").json["requests"]
    assert [line["rows"] for line in register] == [2, 2, 2]
    sweep.command("audit").expect(0)


def test_reading_ledger_1_leaves_it_as_it_is(sweep, ledger_1):
    fill(sweep, sweep.sqlite("app"))
    before = contents(ledger_1)

    shown = sweep.command("status", "--json", at="2026-12-06").expect(0, legal_holds=[]).json
    assert sorted(request["state"] for request in shown["requests"]) == ["accepted", "running"]
    assert sweep.run("-n", at="2026-12-06").json["spared"]["requested"] == 2
    assert sweep.command("find", "--json", 1).json["erased_at"].startswith("2026-12-04")
    for words in ["report"], ["report", "--requests"], ["status", shown["requests"][0]["request"]]:
        sweep.command(*words).expect(0)

    assert contents(ledger_1) == before


def test_the_migration_encrypts_the_keys_though_commands_race_for_it(sweep, ledger_1):
    racing = [sweep.start("legal-hold", "--reason", "a case", 50 + n) for n in range(4)]

    assert [running.wait().status for running in racing] == [0] * 4

    assert ledger_1.column("SELECT version FROM ledger_versions ORDER BY 1") == [1, 2, 3]
    assert ledger_1.count("requests", "subject_key IS NULL AND sealed_key IS NOT NULL") == 2
    assert not ledger_1.count("facts", "name = 'plain-keys'")


def test_a_migration_that_is_killed_anywhere_is_finished_by_the_next_command(sweep, gated):
    sweep.catalog = json.loads((RELEASED / "catalog-1.json").read_text())
    shutil.copy(RELEASED / "ledger-1.db", sweep.ledger_path)
    steps = sum(1 for _ in gated("resume").calls())

    for step in range(1, steps):
        shutil.copy(RELEASED / "ledger-1.db", sweep.ledger_path)
        work = gated("resume")
        assert len(list(zip(range(step), work.calls()))) == step
        work.kill()

        sweep.command("resume").expect(0)

        assert sweep.ledger.count("requests", "subject_key IS NULL AND sealed_key <> ''") == 2


@pytest.mark.parametrize("ledger_1", ["postgres"], indirect=True)
def test_a_role_that_could_read_the_ledger_still_can_after_the_migration(sweep, ledger_1):
    reader = f"{ledger_1.name}_reader"
    ledger_1.execute(f"CREATE ROLE {reader} LOGIN PASSWORD 'a-password';"
                     f"GRANT SELECT ON ALL TABLES IN SCHEMA public TO {reader}")
    sweep.command("legal-hold", "--reason", "a case", 50).expect(0)

    sweep.catalog["ledger"]["url"] = ledger_1.url_for(reader, "a-password")

    assert len(sweep.command("status", "--json").expect(0).json["legal_holds"]) == 1
