"""What each action does to a row, `where`, and `after`, on every SQL engine."""
import pytest

from support.tables import (ALIVE, ORPHAN, OTHER, SECOND_ORPHAN, ids, rows_by_target, run_on,
                            target)
from support.triggers import add_trigger

pytestmark = pytest.mark.usefixtures("setup")


def test_each_action_does_its_own_and_is_counted_apart(sweep, database):
    columns = "id integer PRIMARY KEY, profile_id {uuid}, author text, stars integer"
    for table in ("visits", "orders", "reviews", "invoices"):
        database.create(table, columns, [(1, ALIVE, "Al", 5), (2, ORPHAN, "Or", 4)])

    result = run_on(sweep, database, "visits", target("orders.profile_id", "unlink"),
                    target("reviews.profile_id", "anonymize",
                           set={"author": "o'guest\"; --", "stars": None}),
                    target("invoices.profile_id", "retain"))

    result.expect(0, state="verified", orphan_subjects=1, rows=3)
    assert rows_by_target(result) == [1, 1, 1, 1]
    assert [database.rows(f"SELECT * FROM {table} ORDER BY id")[1:]
            for table in ("visits", "orders", "reviews", "invoices")] == [
        [], [(2, None, "Or", 4)], [(2, None, "o'guest\"; --", None)], [(2, ORPHAN, "Or", 4)]]
    assert database.rows("SELECT * FROM reviews WHERE id = 1") == [(1, ALIVE, "Al", 5)]


def test_anonymize_can_hand_rows_to_a_ghost(sweep, database):
    database.create("users", "id bigint PRIMARY KEY", [1])
    database.create("issues", "id integer PRIMARY KEY, poster bigint NOT NULL, score real",
                    [(1, 1, 2.5), (2, 2, 2.5), (3, -1, 2.5)])
    sweep.subject(database.truth("users"), key="integer")

    run_on(sweep, database, target("issues.poster", "anonymize", set={"poster": -1, "score": 0.5})
           ).expect(0, rows=1)

    assert database.rows("SELECT poster, score FROM issues ORDER BY id") == [
        (1, 2.5), (-1, 0.5), (-1, 2.5)]


@pytest.mark.parametrize("action, left", [
    ("delete", [(1, ALIVE, OTHER)]),
    ("unlink", [(1, ALIVE, OTHER), (2, None, ALIVE), (3, ALIVE, None), (4, None, None)])])
def test_a_row_that_two_targets_match_counts_once(sweep, database, action, left):
    database.create("messages", "id integer, sender {uuid}, recipient {uuid}", [
        (1, ALIVE, OTHER), (2, ORPHAN, ALIVE), (3, ALIVE, ORPHAN), (4, ORPHAN, SECOND_ORPHAN)])
    targets = [target("messages.sender", action), target("messages.recipient", action)]

    planned = run_on(sweep, database, *targets, arguments=["--dry-run"]).expect(0, rows=3)
    done = sweep.run().expect(0, rows=3, orphan_subjects=2)

    assert rows_by_target(planned) == rows_by_target(done) == [2, 1]
    assert database.rows("SELECT * FROM messages ORDER BY id") == left


@pytest.mark.parametrize("settings, cause", [
    ({"action": "unlink"}, "NOT NULL"),
    ({"action": "anonymize", "set": {"autor": "x"}}, 'Did you mean "author"'),
    ({"where": "author = = 1"}, "syntax error"),
    ({"where": "\"autor\" <> 'x'"}, "autor"),
])
def test_a_target_that_cannot_work_is_named_before_anything_goes(sweep, database, settings, cause):
    for table in ("visits", "reviews"):
        database.create(table, "profile_id {uuid} NOT NULL, author text",
                        [(ALIVE, "Al"), (ORPHAN, "Or")])

    result = run_on(sweep, database, "visits", {**target("reviews.profile_id"), **settings})

    result.expect(1, rows=0)
    assert "reviews.profile_id" in result.stderr and cause in result.stderr
    assert database.count("visits") == database.count("reviews") == 2


def test_a_view_is_no_target(sweep, database):
    database.create("visits", "profile_id {uuid}", [ALIVE, ORPHAN])
    database.execute("CREATE VIEW recent AS SELECT * FROM visits")

    assert "is a view" in run_on(sweep, database, "recent").expect(1).stderr
    assert database.count("visits") == 2


def test_a_where_can_only_narrow(sweep, database):
    database.create("notes", 'id integer, profile_id {uuid}, "a""b" text', [
        (1, ALIVE, "x"), (2, ORPHAN, "x"), (3, ORPHAN, '); -- "$1" ?'), (4, None, "x")])
    for escape in ("1 = 1) OR (1 = 1", "1 = 1 --", "1 = 1 /*", "1 = 1; DELETE FROM notes"):
        run_on(sweep, database, target("notes.profile_id", where=escape)).expect(2)

    where = "id = 1 OR \"a\"\"b\" = '); -- \"$1\" ?' OR notes.id = 4"
    run_on(sweep, database, target("notes.profile_id", where=where)).expect(0, rows=1)

    assert ids(database, "notes") == [1, 2, 4]


def test_a_where_sees_another_target_before_it_is_erased(sweep, database):
    database.create("orders", "id integer, profile_id {uuid}", [(1, ALIVE), (2, ORPHAN)])
    database.create("notes", "id integer, profile_id {uuid}", [(1, ALIVE), (2, ORPHAN)])

    run_on(sweep, database, "orders",
           target("notes.profile_id", where="id IN (SELECT id FROM orders)")).expect(0, rows=2)

    assert ids(database, "notes") == [1]


def test_awkward_names_stay_names(sweep, database):
    database.create('"Order ""Items"";"', '"select" {uuid}, "userName" text',
                    [(ALIVE, "a"), (ORPHAN, "b")])

    run_on(sweep, database, {"table": 'Order "Items";', "column": "select", "action": "anonymize",
                             "set": {"userName": "x"}}).expect(0, rows=1)

    assert set(database.rows('SELECT * FROM "Order ""Items"";"')) == {(ALIVE, "a"), (None, "x")}


def test_a_trigger_that_undoes_anonymizing_undoes_the_whole_subject(sweep, database):
    database.create("visits", "profile_id {uuid}", [ALIVE, ORPHAN])
    database.create("reviews", "id integer PRIMARY KEY, profile_id {uuid}, author text",
                    [(1, ALIVE, "Al"), (2, ORPHAN, "Or")])
    add_trigger(database, "AFTER UPDATE OF profile_id", "reviews",
                "UPDATE reviews SET author = old.author WHERE id = old.id")

    result = run_on(sweep, database, "visits",
                    target("reviews.profile_id", "anonymize", set={"author": "x"}))

    assert 'would have remained in "reviews"' in result.expect(1, rows=0).stderr
    assert database.values("visits") == database.values("reviews") == {ALIVE, ORPHAN}


def test_what_an_audit_trigger_writes_is_erased_too(sweep, database):
    database.create("audit", "profile_id {uuid}", [ALIVE])
    database.create("visits", "profile_id {uuid}", [ALIVE, ORPHAN])
    add_trigger(database, "AFTER DELETE", "visits", "INSERT INTO audit VALUES (old.profile_id)")

    run_on(sweep, database, "audit", "visits").expect(0, rows=1)

    assert database.values("audit") == database.values("visits") == {ALIVE}


def test_after_rebuilds_derived_data_in_the_same_transaction(sweep, database):
    database.create("visits", "profile_id {uuid}", [ALIVE, ORPHAN, ORPHAN])
    database.create("totals", "visits integer NOT NULL", [3])
    rebuild = "UPDATE totals SET visits = (SELECT count(';') FROM visits /* ; */); -- daily"

    run_on(sweep, database, "visits", after=[rebuild, "UPDATE totals SET visits = NULL"]).expect(1)
    assert (database.count("visits"), database.values("totals", "visits")) == (3, {3})

    run_on(sweep, database, "visits", after=[rebuild]).expect(0, rows=2)
    assert (database.count("visits"), database.values("totals", "visits")) == (1, {1})


def test_an_export_keeps_types_and_leaves_out_what_is_omitted(sweep, database):
    blob = "bytea" if database.engine == "postgres" else "blob"
    database.create("cards", f"profile_id {{uuid}}, big bigint, part real, raw {blob}, pin text, "
                    "note text", [(ORPHAN, 2**53 + 1, 0.25, b"\0\xff", "1234", 'é"\n')])
    sweep.store("app", database.store(target("cards.profile_id", omit=["pin"])))

    [line] = sweep.command("find", "--export", ORPHAN).expect(0).json_lines
    assert line["row"] == {"profile_id": ORPHAN, "big": 2**53 + 1, "part": 0.25, "raw": "\\x00ff",
                           "note": 'é"\n'}

    sweep.store("app", database.store(target("cards.profile_id", omit=["pim"])))
    result = sweep.command("find", "--export", ORPHAN)
    assert result.status != 0 and "1234" not in result.output and "pim" in result.stderr


@pytest.mark.parametrize("indexed", [True, False])
def test_a_walk_finds_every_key_however_many_rows_each_has(sweep, database, indexed):
    database.create("users", "id bigint PRIMARY KEY", [key for key in range(1, 121) if key % 15])
    database.create("events", "user_id bigint, kept integer", [
        (key, int(key == 30)) for key in range(1, 121) for _ in range(20 if key % 60 < 30 else 1)])
    if indexed:
        database.execute("CREATE INDEX events_user ON events (user_id)")
    sweep.catalog["page_size"] = 8
    sweep.subject(database.truth("users"), key="integer")

    result = run_on(sweep, database, target("events.user_id", where="kept = 0"))

    assert result.expect(0, orphan_subjects=7).target("events")["keys"] == 119
    assert database.values("events", "user_id") == database.values("users", "id") | {30}
