"""Rows whose parent or key is not what it was, and the partial undo that gives them up."""
import pytest

from support.mistake import ALSO_LOST, LOST, on
from support.people import by, under


@on()
def test_a_row_whose_parent_has_gone_leaves_the_subject_alone(mistake):
    mistake.app.create("topics", "id integer PRIMARY KEY", [1, 2])
    mistake.add("replies", "user_id integer, topic integer REFERENCES topics (id)",
                [(1, 1), (LOST, 2)], by("replies"))
    mistake.made()
    mistake.app.execute("DELETE FROM topics WHERE id = 2")
    assert "foreign key" in mistake.undo(LOST).expect(3, rows=0).stderr.lower()


def shipments(mistake):
    """The third never had a recipient's profile."""
    mistake.add("orders", "id integer PRIMARY KEY, user_id integer", [(1, 1), (2, LOST)],
                by("orders"))
    mistake.add("profiles", "id integer PRIMARY KEY, user_id integer", [(1, 1), (2, ALSO_LOST)],
                by("profiles"))
    mistake.add("shipments", "purchase integer, recipient integer, address text",
                [(1, 1, "a"), (2, 2, "home of another"), (2, 99, "c")],
                under("shipments", "purchase", "orders", others="include"),
                under("shipments", "recipient", "profiles", others="include"))


@on()
def test_a_row_does_not_come_back_under_a_parent_that_a_request_took(mistake):
    shipments(mistake)
    mistake.made()
    mistake.sweep.command("erase", "--living", ALSO_LOST).expect(0)
    mistake.expect_left_alone('has lost its parent in "profiles"')

    mistake.undo("--partial", LOST).expect(0, rows=3)

    assert mistake.app.values("shipments", "address") == {"a", "c"}


@on()
def test_a_row_waits_for_the_parent_that_a_later_night_took(mistake):
    shipments(mistake)
    mistake.made()
    mistake.sweep_without(ALSO_LOST)
    mistake.expect_left_alone("has lost its parent")
    mistake.revive(ALSO_LOST)

    mistake.undo("--partial", LOST, ALSO_LOST).expect(0)

    assert mistake.state() == mistake.before


@on()
def test_a_partial_undo_gives_up_the_rows_in_conflict_and_their_children(mistake):
    mistake.app.create("topics", "id integer PRIMARY KEY", [1, 2])
    mistake.add("posts", "id integer PRIMARY KEY, user_id integer, topic integer REFERENCES topics",
                [(1, 1, 1), (2, LOST, 1), (3, LOST, 2), (4, LOST, 1)], by("posts"))
    mistake.add("files", "post integer REFERENCES posts, name text",
                [(n, f"of {n}") for n in (1, 2, 3, 4)], under("files", "post", "posts"))
    mistake.made()
    mistake.app.execute("DELETE FROM topics WHERE id = 2; INSERT INTO posts VALUES (4, 1, 1)")
    mistake.expect_left_alone("now has the key")
    swept = mistake.state()
    planned = mistake.undo("--partial", "--dry-run", LOST).expect(0, rows=3)
    assert mistake.state() == swept

    result = mistake.undo("--partial", LOST).expect(0, rows=3, tables=planned.json["tables"])

    assert {table["table"]: table["given_up_rows"] for table in result.json["tables"]} == {
        "notes": 0, "posts": 2, "files": 2}
    assert mistake.app.rows("SELECT id, user_id FROM posts ORDER BY id") == [(1, 1), (2, LOST),
                                                                             (4, 1)]
    assert mistake.app.values("files", "name") == {"of 1", "of 2"}
    assert mistake.sweep.ledger.count("evidence", """body LIKE '%"given_up_rows":4%'""") == 1


@on()
def test_a_strangers_row_with_a_name_that_was_free_again_is_not_given_to_the_subject(mistake):
    mistake.add("pages", "slug text NOT NULL PRIMARY KEY, user_id integer, body text",
                [("a", 1, "x"), ("b", LOST, "mine")], by("pages", action="unlink"))
    mistake.made()
    mistake.app.execute("DELETE FROM pages WHERE slug = 'b'; "
                        "INSERT INTO pages VALUES ('b', NULL, 'of a guest')")
    mistake.expect_left_alone("may have been given its key")


@on()
def test_of_two_rows_that_had_one_key_a_partial_undo_takes_the_older(mistake):
    mistake.add("settings", "user_id integer PRIMARY KEY, theme text", [(1, "a"), (LOST, "mine")],
                by("settings"))
    mistake.sweep_without(LOST)
    mistake.app.insert("settings", [(LOST, "default")])
    mistake.made()
    mistake.expect_left_alone("two nights erased different rows")

    mistake.undo("--partial", LOST).expect(0)

    assert mistake.state() == mistake.before


@on()
def test_a_row_that_a_backup_brought_back_for_a_night_is_not_doubled(mistake):
    mistake.sweep_without(LOST)
    mistake.app.insert("notes", [(LOST, f"private words of {LOST}")])
    mistake.made()

    mistake.undo(LOST).expect(0, rows=1)

    assert mistake.app.count("notes", f"user_id = {LOST}") == 1


@pytest.mark.parametrize("reference", ["", "REFERENCES teams"])
@on()
def test_a_row_that_an_insert_trigger_makes_gives_way_to_the_saved_one(mistake, engine, reference):
    mistake.add("teams", "id integer PRIMARY KEY, user_id integer", [(1, 1), (2, LOST)],
                by("teams"))
    mistake.add("plans", f"team integer PRIMARY KEY {reference}, name text",
                [(1, "a"), (2, "gold")],
                under("plans", "team", "teams"))
    work = "INSERT INTO plans VALUES (NEW.id, 'free');"
    mistake.app.execute(
        "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS "
        f"$$BEGIN {work} RETURN NULL; END$$; "
        "CREATE TRIGGER signup AFTER INSERT ON teams FOR EACH ROW EXECUTE FUNCTION f()"
        if engine == "postgres"
        else f"CREATE TRIGGER signup AFTER INSERT ON teams BEGIN {work} END")

    undone = mistake.expect_round_trip()

    assert undone.json["not_restored"] == [
        'rows of "teams" in store "app" without firing its insert triggers (signup)']


def test_a_row_stays_out_until_the_row_that_it_follows_in_another_store_is_back(mistake):
    mistake.add("sites", "id integer PRIMARY KEY, user_id integer", [(1, 1), (2, LOST)],
                by("sites"))
    log = mistake.sweep.sqlite("log").create("hits", "site integer", [1, 2])
    mistake.sweep.store("log", log.store(by("hits", "site", via={
        "store": "app", "table": "sites", "column": "id"})))
    mistake.made()
    mistake.app.insert("sites", [(2, 1)])

    refused = mistake.undo(LOST).expect(3, rows=0)

    assert "is not back" in refused.json["left_alone"][1]["cause"]
    assert log.values("hits", "site") == {1}
    mistake.app.execute("DELETE FROM sites WHERE id = 2")
    mistake.undo(LOST).expect(0, rows=3)
    assert log.values("hits", "site") == {1, 2}


@on()
def test_a_partial_undo_takes_only_true_children_and_unlinks_where_the_catalog_does(mistake):
    mistake.add("posts", "id integer PRIMARY KEY, user_id integer", [(1, LOST), (2, 1)],
                by("posts"))
    mistake.add("likes", "user_id integer, sort text, item integer",
                [(1, "post", 2), (LOST, "post", 1), (LOST, "page", 1)], by("likes"),
                under("likes", "item", "posts", where="sort = 'post'", others="include"))
    mistake.add("quotes", "user_id integer, post integer", [(1, 2), (LOST, 1)], by("quotes"),
                under("quotes", "post", "posts", action="unlink"))
    mistake.made()
    mistake.app.insert("posts", [(1, 2)])

    mistake.undo("--partial", LOST).expect(0)

    assert mistake.app.column(f"SELECT sort FROM likes WHERE user_id = {LOST}") == ["page"]
    assert mistake.app.column(f"SELECT post FROM quotes WHERE user_id = {LOST}") == [None]


@pytest.mark.parametrize("engine, own, theirs", [
    ("sqlite", "integer", ""), ("d1", "integer", "integer"),
    ("postgres", 'text COLLATE "C"', 'text COLLATE "POSIX"')])
def test_a_row_does_not_come_back_under_a_stranger_who_has_its_parents_key(mistake, own, theirs):
    mistake.add("posts", f"id {own} PRIMARY KEY, user_id integer", [(1, 1), (2, 2)], by("posts"))
    mistake.add("replies", f"user_id integer, post {theirs}", [(1, 1), (LOST, 2)], by("replies"),
                under("replies", "post", "posts", others="include"))
    mistake.made()
    mistake.app.execute("UPDATE posts SET user_id = 3 WHERE user_id = 2")

    mistake.expect_left_alone("has lost its parent")

    assert "--partial" in mistake.undo(LOST).stderr
    mistake.app.execute("UPDATE posts SET user_id = 2 WHERE user_id = 3")
    mistake.undo(LOST).expect(0)


def test_a_parent_that_anothers_erasure_has_unlinked_is_no_strangers(mistake):
    mistake.add("posts", "id integer PRIMARY KEY, user_id integer, draft integer",
                [(1, 1, 1), (2, ALSO_LOST, 0), (3, 2, 0)], by("posts", where="draft = 1"),
                by("posts", where="draft = 0", action="unlink"))
    mistake.add("replies", "user_id integer, post integer", [(1, 1), (LOST, 2)], by("replies"),
                under("replies", "post", "posts", others="include"))
    mistake.made()
    mistake.app.execute("UPDATE posts SET user_id = NULL WHERE id = 2")

    mistake.undo(LOST).expect(0, rows=2)
