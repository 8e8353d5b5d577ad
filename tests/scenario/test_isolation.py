"""One subject's trouble is that subject's alone; a store's trouble fails it at once."""
import re
from contextlib import closing

import pytest

from support import proxy
from support.basic_setup import GONE, LIVING, confirms, evidence, recorded
from support.keys import uuids
from support.tables import ALIVE, ORPHAN, SECOND_ORPHAN, ids, run_on, target
from support.triggers import add_trigger

pytestmark = pytest.mark.usefixtures("setup")
MANY = uuids(16, "many")


def with_visits(database, orphans=GONE):
    for table in ("pins", "visits", "views"):
        database.create(table, "profile_id {uuid}", LIVING + orphans)
    return database


@pytest.mark.parametrize("refused", [MANY[:1], MANY[3:12:4], MANY], ids=["one", "some", "all"])
def test_subjects_whom_a_trigger_refuses_are_set_aside(sweep, database, refused):
    listed = ", ".join(map(repr, refused))
    add_trigger(with_visits(database, MANY), "BEFORE DELETE", "visits", "REFUSE",
                when=f"old.profile_id IN ({listed})")

    result = run_on(sweep, database, "pins", "visits", "views")

    [note] = result.expect(1, rows=3 * (len(MANY) - len(refused))).json["set_aside"]
    assert (note["store"], note["table"], note["subjects"]) == ("app", "visits", len(refused))
    assert "trigger" in note["cause"] and "meddle" in note["remedy"]
    assert "permission denied" not in result.output and refused[0] not in result.output
    assert database.values("pins") == {*LIVING, *refused}
    assert len(evidence(sweep, "intent")) <= len(MANY) + 5


@pytest.mark.parametrize("action", ["PERFORM to_tsquery(old.profile_id || ' x')",
                                    "EXECUTE format('DROP TABLE %I', old.profile_id)",
                                    "EXECUTE format('DROP SCHEMA %I', old.profile_id)"])
def test_a_statement_that_a_trigger_builds_from_the_row_sets_aside(sweep, new_database, action):
    pg = with_visits(new_database("postgres"))
    add_trigger(pg, "BEFORE DELETE", "visits", action, when=f"old.profile_id = '{ORPHAN}'")

    result = run_on(sweep, pg, "visits")

    [note] = result.expect(1, rows=4).json["set_aside"]
    assert "meddle" in note["remedy"] and ORPHAN not in result.output
    assert pg.values("visits") == {*LIVING, ORPHAN}


def test_a_where_that_fails_in_the_walk_is_named(sweep, database):
    database.create("posts", "profile_id {uuid}, about text", [(ALIVE, "{"), (ORPHAN, "{}")])
    valid = "about::json" if database.engine == "postgres" else "json(about)"

    result = run_on(sweep, database, target("posts.profile_id", where=f"{valid} IS NOT NULL"))

    assert '"where" fails on some row' in result.expect(1, rows=0).stderr


def test_a_constraint_that_refuses_at_the_commit_sets_aside(sweep, database):
    database.create("names", "name text PRIMARY KEY", ["ann"])
    database.create("cards", "profile_id {uuid}, name text REFERENCES names DEFERRABLE "
                    "INITIALLY DEFERRED", [(ALIVE, "ann"), (ORPHAN, "ann")])

    result = run_on(sweep, with_visits(database), "visits",
                    target("cards.profile_id", "anonymize", set={"name": "nobody"}),
                    after=["UPDATE names SET name = name WHERE name = ''"])

    [note] = result.expect(1, rows=4).json["set_aside"]
    assert "foreign key" in note["cause"].lower() and '"cards"' in note["cause"]


def test_a_row_that_a_where_cannot_read_is_its_subjects_trouble(sweep, database):
    database.create("posts", "id integer, profile_id {uuid}", enumerate([ALIVE, *GONE]))
    database.create("files", "id integer, about text", [(1, "{}"), (2, "{")])
    database.execute("CREATE INDEX files_id ON files (id)")
    valid = "about::json" if database.engine == "postgres" else "json(about)"

    result = run_on(sweep, database, "posts",
                    target("files.id", via="posts.id", where=f"{valid} IS NOT NULL"))

    assert result.expect(1, rows=5).json["set_aside"][0]["subjects"] == 1


def test_a_refusal_that_d1_gives_without_a_code_sets_aside(sweep, new_database, new_proxy):
    def leave_out_the_code(reply):
        reply.body = re.sub(rb'"message":"[^"]*SQLITE_CONSTRAINT[^"]*"',
                            b'"message":"no"', reply.body)

    d1 = with_visits(new_database("d1"))
    add_trigger(d1, "BEFORE DELETE", "visits", "REFUSE", when=f"old.profile_id = '{ORPHAN}'")
    front = new_proxy(d1.connection["url"])
    front.inject(proxy.rewrite(leave_out_the_code))

    [note] = run_on(sweep, d1, "visits", url=front.url).expect(1, rows=4).json["set_aside"]
    assert "a constraint or trigger" in note["cause"]


def test_who_needs_a_refused_subject_is_set_aside_with_them(sweep, database):
    database.create("posts", "id integer, profile_id {uuid}", enumerate([ALIVE, *GONE[:3]]))
    database.create("replies", "post_id integer, profile_id {uuid}",
                    [(0, ALIVE), (1, SECOND_ORPHAN)])
    add_trigger(database, "BEFORE DELETE", "posts", "REFUSE", when="old.id = 2")

    result = run_on(sweep, database, "posts", "replies", target("replies.post_id", via="posts.id"))

    assert result.expect(1, blocks=[]).json["set_aside"][0]["subjects"] == 2
    assert ids(database, "posts") == [0, 1, 2]


def test_a_failing_after_fails_the_store_at_once(sweep, database):
    with_visits(database).create("totals", "visits integer NOT NULL", [3])

    result = run_on(sweep, database, "visits", after=["UPDATE totals SET visits = NULL"])

    assert "after[0]" in result.expect(1, rows=0, set_aside=[]).stderr
    assert len(evidence(sweep, "intent")) == 1


def test_a_refused_request_is_tried_again_and_each_has_its_own_reason(sweep, setup):
    setup.app.create("posts", "id integer PRIMARY KEY, profile_id text", enumerate(GONE[:4]))
    setup.app.create("likes", "id integer REFERENCES posts", [0])
    setup.app.create("flags", "id integer REFERENCES posts", [1])
    add_trigger(setup.app, "BEFORE DELETE", "posts", "REFUSE", when="old.id = 2")
    setup.store["targets"].append(target("posts.profile_id"))

    lines = sweep.command("erase", "--json", *GONE[:4]).expect(3).json_lines

    assert [line["state"] for line in lines] == ["blocked", "blocked", "waiting_retry", "verified"]
    assert all(word in line["reason"] for word, line in zip(["likes", "flags", "trigger"], lines))


@pytest.mark.parametrize("lock, rows, set_aside", [
    (f"SELECT FROM visits WHERE profile_id IN ('{GONE[1]}', '{GONE[3]}') FOR UPDATE", 3, [2]),
    ("LOCK visits IN SHARE MODE", 0, []),
], ids=["rows", "table"])
def test_a_locked_row_is_its_subjects_trouble_and_a_locked_table_is_not(sweep, new_database, api,
                                                                        lock, rows, set_aside):
    pg = with_visits(new_database("postgres"))
    with closing(pg.connect()) as application:
        api.inject(proxy.before(lambda: application.cursor().execute(f"BEGIN; {lock}")), confirms,
                   times=1)
        result = run_on(sweep, pg, "visits", retries=0).expect(1, rows=rows)

    assert [note["subjects"] for note in result.json["set_aside"]] == set_aside
    assert "holds a lock" in result.stderr
    sweep.run().expect(0, rows=5 - rows)
    assert recorded(sweep) == (5, 5)


def test_a_privilege_that_a_trigger_lacks_fails_the_store_at_once(sweep, new_database):
    pg = with_visits(new_database("postgres"))
    add_trigger(pg, "AFTER DELETE", "visits", "INSERT INTO pins VALUES (NULL)")
    pg.execute(f"CREATE ROLE {pg.name} LOGIN PASSWORD 'pw-4e1b7';"
               f"GRANT SELECT, DELETE ON visits TO {pg.name}")

    result = run_on(sweep, pg, "visits", url=pg.url_for(pg.name, "pw-4e1b7"))

    assert "permission denied" in result.expect(1, set_aside=[]).stderr
    assert len(evidence(sweep, "intent")) == 1


def test_a_sqlite_statement_gets_no_more_than_the_timeout(sweep, setup):
    setup.app.execute("CREATE VIEW endless AS WITH RECURSIVE n (i) AS "
                      "(SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n")
    add_trigger(setup.app, "BEFORE DELETE", "activity", "SELECT count(*) FROM endless",
                when=f"old.profile_id = '{ORPHAN}'")
    setup.store["timeout"] = "300ms"

    [note] = sweep.run().expect(1, rows=4).json["set_aside"]
    assert "timed out" in note["cause"] and "timeout" in note["remedy"]


def test_the_documented_privileges_are_enough_for_every_action(sweep, new_database):
    pg = new_database("postgres").create("people", "id uuid, secret text", [(ALIVE, "")])
    pg.create("posts", "id integer PRIMARY KEY, profile_id uuid", [(1, ALIVE), (2, ORPHAN)])
    pg.create("likes", "id integer REFERENCES posts ON DELETE CASCADE", [1])
    for table in ("cards", "notes", "invoices"):
        pg.create(table, "profile_id uuid, name text", [(ALIVE, "a"), (ORPHAN, "o")])
    add_trigger(pg, "AFTER DELETE", "posts", "PERFORM 'delete invoices'")
    pg.execute(f"CREATE ROLE {pg.name} LOGIN PASSWORD 'pw-4e1b7';"
               f"REVOKE TEMPORARY ON DATABASE {pg.name} FROM PUBLIC;" + "".join(
                   f"GRANT {grant} TO {pg.name};" for grant in (
                       "SELECT (id) ON people", "SELECT, DELETE ON posts, notes",
                       "SELECT, UPDATE ON cards", "SELECT ON likes, invoices")))
    url = pg.url_for(pg.name, "pw-4e1b7")
    sweep.subject(pg.truth("people", url=url))

    run_on(sweep, pg, "posts", target("notes.profile_id", where="name <> ''"),
           target("cards.profile_id", "anonymize", set={"name": ""}),
           target("invoices.profile_id", "retain"), url=url).expect(0, rows=3)
