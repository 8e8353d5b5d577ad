"""`find --export` gives a person their own rows, and of other people's only the mention."""
import json

import pytest

from support.tables import target, with_users


def export(sweep, database, *targets):
    result = sweep.store("app", database.store(*targets)).command("find", "--export", "1").expect(0)
    return [(line["target"], line["row"]) for line in result.json_lines], result


@pytest.fixture
def app(sweep, database):
    with_users(sweep, database, living=[]).execute(
        "ALTER TABLE users ADD secret text; ALTER TABLE users ADD invited_by integer")
    database.insert("users", [(1, "mine", None), (2, "theirs", 1)])
    return database


@pytest.mark.parametrize("invited", [
    target("users.invited_by", "unlink"), target("users.invited_by", "retain"),
    target("users.invited_by", "anonymize", set={"invited_by": -1})], ids=lambda t: t["action"])
def test_an_invited_persons_account_is_only_mentioned(sweep, app, invited):
    rows, result = export(sweep, app, invited, target("users.id", "retain"))

    assert rows == [("users", {"invited_by": 1}),
                    ("users", {"id": 1, "secret": "mine", "invited_by": None})]
    assert [line.get("mention_only") for line in result.json_lines] == [True, None]


def test_the_accounts_own_row_needs_a_target_by_its_key(sweep, app):
    app.execute("UPDATE users SET invited_by = 1")

    assert export(sweep, app, target("users.invited_by", "unlink"))[0] == [
        ("users", {"invited_by": 1})] * 2


@pytest.mark.parametrize("table, columns", [
    ("profiles", "secret text, boss integer"), ("logins", "password_hash text, boss integer"),
    ("staff", "secret text, boss integer REFERENCES staff (id)")])
def test_accounts_are_known_also_where_the_truth_is_elsewhere(sweep, database, table, columns):
    with_users(sweep, sweep.sqlite("truth"))
    database.create(table, f"id integer PRIMARY KEY, {columns}", [(1, "x", None), (2, "y", 1)])

    assert export(sweep, database, target(f"{table}.boss", "unlink"))[0] == [(table, {"boss": 1})]


def test_an_unlinked_row_is_given_whole_unless_it_names_someone_else(sweep, app):
    app.create("tasks", "id integer, author integer, helper integer",
               [(1, 2, 1), (2, None, 1), (3, 1, 2)])

    rows, _ = export(sweep, app, target("tasks.helper", "unlink"), target("tasks.author"))

    assert rows == [("tasks", {"helper": 1}), ("tasks", {"id": 2, "author": None, "helper": 1}),
                    ("tasks", {"id": 3, "author": 1, "helper": 2})]


@pytest.mark.parametrize("others", ["hold", "include"])
def test_a_reply_of_another_and_all_below_it_are_only_mentioned(sweep, app, others):
    app.create("posts", "id integer, author integer", [(5, 1)])
    app.create("replies", "id integer, post integer, author integer", [(6, 5, 2), (7, 5, 1)])
    app.create("files", "id integer, reply integer", [(8, 6), (9, 7)])
    app.create("thumbs", "file integer, name text", [(8, "theirs"), (9, "mine")])

    rows, _ = export(sweep, app, target("thumbs.file", via="files.id"), target("posts.author"),
                     target("replies.post", via="posts.id", others=others),
                     target("replies.author"), target("files.reply", via="replies.id"))

    assert rows == [
        ("thumbs", {"file": 8}), ("thumbs", {"file": 9, "name": "mine"}),
        ("posts", {"id": 5, "author": 1}),
        ("replies", {"post": 5}), ("replies", {"id": 7, "post": 5, "author": 1}),
        ("files", {"reply": 6}), ("files", {"id": 9, "reply": 7})]


def test_a_token_that_belongs_to_another_parent_is_only_mentioned(sweep, app):
    app.create("apps", "id integer, owner integer", [(5, 1)])
    app.create("logins", "id integer, account integer", [(11, 1), (12, 2)])
    app.create("tokens", "app integer, login integer, token text", [(5, 11, "a"), (5, 12, "b")])

    rows, _ = export(sweep, app, target("tokens.app", via="apps.id", others="include"),
                     target("tokens.login", via="logins.id"), target("apps.owner"),
                     target("logins.account"))

    assert [row for table, row in rows if table == "tokens"] == [
        {"app": 5, "login": 11, "token": "a"}, {"app": 5}]


def test_a_list_does_not_give_away_its_other_members(sweep, app):
    app.create("rooms", f"members {'jsonb' if app.engine == 'postgres' else 'text'}, topic text",
               [(json.dumps([2, 1, 3]), "theirs")])

    assert export(sweep, app, target("rooms.members", "unlink", path="$[*]"))[0] == [
        ("rooms", {"members": "1"})]


def test_an_assignee_who_would_become_a_ghost_does_not_own_the_row(sweep, app):
    app.create("issues", "author_id integer, assignee_id integer", [(2, 1), (1, 2)])

    rows, _ = export(sweep, app, *(target(f"issues.{column}", "anonymize", set={column: -1})
                                   for column in ("author_id", "assignee_id")))

    assert [row for _, row in rows] == [{"author_id": 1, "assignee_id": 2}, {"assignee_id": 1}]


def test_what_may_not_be_the_subjects_is_only_mentioned(sweep, app):
    app.create("devices", "name text, owner integer", [("phone", 1), ("phone", 2)])
    app.create("pings", "device text, place text", [("phone", "theirs")])
    app.create("notes", "id integer, body text", [(1, "theirs")])

    rows, _ = export(sweep, app, target("pings.device", via="devices.name"),
                     target("notes.id", review="Is this the key?"), target("devices.owner"))

    assert rows[:2] == [("pings", {"device": "phone"}), ("notes", {"id": 1})]
