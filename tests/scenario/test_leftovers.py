"""What `check` says that a night would leave behind, and that its advice ends it."""
import json

import pytest

from support.drafts import accepted, proposed
from support.keys import uuids

KEYS = uuids(40, "leftovers")
GONE = KEYS[-1]
ADDRESS = "p39@mail.test"


@pytest.fixture(params=["sqlite", "postgres"])
def app(sweep, new_database, request):
    database = new_database(request.param)
    database.create("notes", "user_id {uuid}", KEYS)
    sweep.subject(database.truth("users"), "user")
    sweep.store("app", database.store({"table": "notes", "column": "user_id"}))
    return database


def add_users(app, mark, alive, deleted):
    app.create("users", f"id {{uuid}} PRIMARY KEY, email text NOT NULL UNIQUE, {mark}",
               [(key, f"p{n}@mail.test", deleted if key == GONE else alive)
                for n, key in enumerate(KEYS)])


def findings(sweep, check):
    found = sweep.command("check", "--json").expect(0).json["findings"]
    return {finding["place"]: finding for finding in found if finding["check"] == check}


def first_object(text):
    return json.JSONDecoder().raw_decode(text[text.index("{"):])[0]


def assert_ignore_ends(sweep, finding):
    entry = first_object(finding["remedy"].split('"ignore": ')[1])
    sweep.catalog["stores"]["app"].setdefault("ignore", []).append(entry)
    assert finding["place"] not in findings(sweep, finding["check"])


@pytest.mark.parametrize("mark, alive, deleted", [
    ("deleted_at text", None, "2026-01-01"), ("is_deleted integer", 0, 1),
    ("is_active integer", 1, 0), ("status text", "active", "deleted"),
    ("status text", "inactive", "deleted")])
def test_the_condition_for_an_overlooked_mark_finds_the_deleted(sweep, app, mark, alive, deleted):
    add_users(app, mark, alive, deleted)
    [finding] = findings(sweep, "deletion_mark").values()
    sweep.catalog["subjects"]["user"]["truth"].update(first_object(finding["remedy"]))
    assert findings(sweep, "deletion_mark") == {}
    sweep.run().expect(0, state="verified", rows=1)
    assert app.count("notes", f"user_id = '{GONE}'") == 0


def test_the_lines_for_a_soft_deleted_account_rid_the_database_of_its_address(sweep, app):
    add_users(app, "deleted_at text", None, "2026-01-01")
    app.create("newsletter", "email text", [ADDRESS, "p1@mail.test", "stranger@mail.test"])
    sweep.catalog["subjects"]["user"]["truth"]["where"] = "deleted_at IS NULL"
    lines = findings(sweep, "coverage")
    assert set(lines) == {"app.users.id", "app.newsletter.email"}
    sweep.catalog["stores"]["app"]["targets"] += [
        first_object(finding["remedy"]) for finding in lines.values()]
    accepted(sweep.catalog)
    sweep.run().expect(0, state="verified", rows=3)
    assert app.count("users", f"email = '{ADDRESS}'") == 0 and app.count("users") == len(KEYS)
    assert set(app.values("newsletter", "email")) == {"p1@mail.test", "stranger@mail.test"}


@pytest.mark.parametrize("check, table, columns, row, place", [
    ("address", "outbox", "recipient text", [ADDRESS], "outbox.recipient"),
    ("address", "mails", "body text", [f"To: Ann <{ADDRESS}>"], "mails.body"),
    ("coverage", "jobs", "args text", [f"--- user: {KEYS[0]} (retry)"], "jobs.args"),
    ("pointer", "photos", "user_id {uuid}, file_path text", [KEYS[0], "a/b.jpg"],
     "photos.file_path"),
    ("stays", "orders", "user_id {uuid} REFERENCES users (id) ON DELETE SET NULL, phone text",
     [KEYS[0], "555"], "orders.phone")])
def test_what_stays_is_a_warning_that_ignore_ends(sweep, app, check, table, columns, row, place):
    add_users(app, "joined integer", 1, 1)
    app.create(table, columns, [tuple(row)])
    sweep.catalog = sweep.command("discover").expect(0).json
    finding = findings(sweep, check)[f"app.{place}"]
    assert finding["severity"] == "warning" and row[-1] not in json.dumps(finding)
    assert_ignore_ends(sweep, finding)


def test_a_column_listed_at_one_path_is_still_searched_for_others(sweep, app):
    app.create("users", "id {uuid} PRIMARY KEY", KEYS[:-1])
    kind = "jsonb" if app.connection["type"] == "postgres" else "text"
    app.create("audit", f"entry {kind}", [
        json.dumps({"actor": KEYS[n - 1], "about": key, "mail": f"p{n}@mail.test"})
        for n, key in enumerate(KEYS)])
    targets = sweep.catalog["stores"]["app"]["targets"]
    targets.append({"table": "audit", "column": "entry", "path": "$.actor"})
    assert proposed(sweep.command("discover"))["audit.entry"]["path"] == "$.about"
    assert list(findings(sweep, "address")) == ["app.audit.entry"]
    targets.append({"table": "audit", "column": "entry", "path": "$.about",
                    "action": "anonymize", "set": {"entry": "{}"}})
    assert findings(sweep, "address") == findings(sweep, "coverage") == {}
    sweep.run().expect(0, state="verified")
    assert ADDRESS not in str(app.rows("SELECT * FROM audit"))
