"""A draft asks where it is in doubt, and until it is answered no living person loses a row."""
import json
import os
import pty
import subprocess

import pytest

from support.drafts import accepted, proposed, questions, via
from support.keys import uuids
from support.sweep import BINARY, Result

LIVING = list(range(1, 41))
GONE = 41
EVERYONE = [*LIVING, GONE]
SQL_ENGINES = ["sqlite", "postgres"]


@pytest.fixture(params=SQL_ENGINES)
def app(new_database, request):
    return new_database(request.param).create("users", "id integer PRIMARY KEY", LIVING)


def init(sweep, database, *options):
    address = database.connection.get("path") or database.connection["url"]
    return sweep.command("init", f"app={address}", *options).expect(0)


def test_a_plain_schema_raises_no_question(sweep, app):
    app.create("notes", "id integer PRIMARY KEY, user_id integer", [(n, n) for n in EVERYONE])
    app.create("keys", "owner integer REFERENCES users (id)", LIVING)
    sweep.catalog = init(sweep, app).json
    assert questions(sweep.catalog) == {}
    sweep.run().expect(0, state="verified", rows=1)


@pytest.mark.parametrize("columns, evidence", [
    ("id integer, customer_id integer", "sampled values"),
    ("team_id integer, created_by integer NOT NULL, title text", "a team's"),
    ("id integer, approved_by integer NOT NULL, title text", "NOT NULL"),
    ("team_id integer, user_id integer, title text", "team_id"),
    ("sender_id integer, user_id integer, body text", "may be theirs too")])
def test_an_unread_draft_leaves_a_row_in_doubt(sweep, app, columns, evidence):
    rows = [(1, n, "secret")[:columns.count(",") + 1] for n in EVERYONE]
    app.create("things", columns, rows)
    draft = init(sweep, app)
    assert evidence in " ".join(questions(draft.json).values())
    assert "secret" not in draft.output
    sweep.catalog = draft.json
    sweep.command("check").expect(1)
    assert sweep.run().expect(3, erased_rows=0).guards == {"review"}
    assert len(app.rows("SELECT * FROM things")) == len(rows)
    accepted(sweep.catalog)
    sweep.command("check").expect(0)
    sweep.run("--force").expect(0, state="verified", rows=1)


@pytest.mark.parametrize("owner, other", [("user_id", "granter_id"), ("grantee_id", "sponsor_id")])
def test_an_unread_draft_leaves_what_a_deleted_person_gave_a_living_one(sweep, app, owner, other):
    key = "integer NOT NULL REFERENCES users (id)"
    app.execute("ALTER TABLE users ADD deleted_at date")
    app.execute(f"INSERT INTO users VALUES ({GONE}, '2026-01-01')")
    app.create("grants", f"{owner} {key}, {other} {key}, role text",
               [(1, GONE, "moderator"), (2, 3, "moderator")])
    app.create("follows", f"follower_id {key}, followed_id {key}", [(1, 2)])
    sweep.catalog = init(sweep, app, "--where", "deleted_at IS NULL").json

    assert f"grants.{other}" in questions(sweep.catalog)
    assert not [name for name in questions(sweep.catalog) if name.startswith("follows")]
    assert sweep.run().expect(3).guards == {"review"} and app.count("grants") == 2


def test_a_drafted_scrub_names_the_columns_that_it_leaves(sweep, app):
    for column in "email text", "pass_crypt text", "motto text", "home_lat real", "deleted_at date":
        app.execute(f"ALTER TABLE users ADD {column}")

    [scrub] = init(sweep, app, "--where", "deleted_at IS NULL").json["stores"]["app"]["targets"]

    assert set(scrub["set"]) == {"email", "pass_crypt"}
    assert scrub["note"].endswith("among motto, home_lat")


def test_a_column_that_fits_another_table_better_is_no_target(sweep, app):
    app.create("customers", "id integer PRIMARY KEY, company text", [(n, "") for n in EVERYONE])
    app.create("invoices", "customer_id integer", EVERYONE)
    draft = init(sweep, app, "--table", "users")
    assert proposed(draft) == {}
    sweep.catalog = draft.json
    sweep.run().expect(0, rows=0)


def test_one_question_holds_all_the_rows_of_others_that_hang_from_a_post(sweep, app):
    app.create("posts", "id integer PRIMARY KEY, user_id integer", [(n, n) for n in EVERYONE])
    for table in ("likes", "bookmarks"):
        app.create(table, "user_id integer, post_id integer NOT NULL REFERENCES posts (id) "
                   "ON DELETE CASCADE", [(n, n + 1) for n in LIVING])
    draft = init(sweep, app)
    assert list(questions(draft.json)) == ["posts.user_id"]
    assert proposed(draft)["likes.post_id"] == via("posts", others="include")
    sweep.catalog = draft.json
    sweep.run().expect(3, erased_rows=0)
    accepted(sweep.catalog)
    sweep.run("--force").expect(0, state="verified", rows=3)


def test_a_foreign_key_of_two_columns_is_followed_by_both(sweep, app):
    app.create("orders", "shop integer, n integer, user_id integer, PRIMARY KEY (shop, n)",
               [(user, 1, user) for user in EVERYONE])
    app.create("lines", "shop integer NOT NULL, n integer NOT NULL, "
               "FOREIGN KEY (shop, n) REFERENCES orders (shop, n)", [(n, 1) for n in EVERYONE])
    sweep.catalog = accepted(init(sweep, app).json)
    sweep.run().expect(0, state="verified", rows=2)
    assert app.count("lines") == len(LIVING)


def test_keys_inside_json_and_text_are_drafted_with_a_question(sweep, database):
    *living, gone = keys = uuids(40, "embedded")
    database.create("users", "id {uuid} PRIMARY KEY", living)
    kind = "jsonb" if database.connection["type"] == "postgres" else "text"
    database.create("jobs", f"args {kind}", [json.dumps({"for": {"id": key}}) for key in keys])
    database.create("cache", "name text", [f"profile:{key}" for key in keys])
    sweep.subject(database.truth("users"), "user").store("app", database.store())
    draft = sweep.command("discover")
    assert proposed(draft) == {"jobs.args": {"path": "$.for.id", "review": True},
                               "cache.name": {"pattern": "profile:{key}", "review": True}}
    assert gone not in draft.output
    sweep.catalog = accepted(draft.json)
    sweep.run().expect(0, state="verified", rows=2)


def test_the_logins_are_the_truth_and_not_the_profiles_that_extend_them(sweep, new_database):
    keys = uuids(9, "logins")
    database = new_database("postgres")
    database.execute("CREATE SCHEMA auth")
    database.create("auth.users", "id uuid PRIMARY KEY", keys)
    database.create("users", "id uuid PRIMARY KEY REFERENCES auth.users", keys[:8])
    for options, asks in (([], True), (["--schema", "auth"], False)):
        subject = init(sweep, database, *options).json["subjects"]["user"]
        assert (subject["truth"]["schema"], "review" in subject) == ("auth", asks)
    sweep.catalog = init(sweep, database, "--schema", "public", "--table", "users").json
    assert "auth.users" in questions(sweep.catalog)["user"]
    accepted(sweep.catalog)
    sweep.run()
    assert database.count("auth.users") == len(keys)


@pytest.mark.parametrize("tables, columns", [(2100, 1), (1, 200)])
def test_a_draft_of_a_huge_schema_loads_and_runs(sweep, tables, columns):
    app = sweep.sqlite("app").create("users", "id integer PRIMARY KEY", LIVING)
    body = ", ".join(f"c{n} integer REFERENCES users (id)" for n in range(columns))
    app.execute("BEGIN;" + "".join(f"CREATE TABLE t{n} ({body});" for n in range(tables))
                + "COMMIT; PRAGMA foreign_keys = OFF;" + "".join(
                    f"INSERT INTO t0 VALUES ({', '.join([str(key)] * columns)});"
                    for key in EVERYONE))
    sweep.catalog = accepted(init(sweep, app).json)
    assert sum(len(store["targets"])
               for store in sweep.catalog["stores"].values()) == tables * columns
    sweep.run().expect(0, state="verified", rows=1, warnings=[])


@pytest.fixture
def doubtful(sweep):
    app = sweep.sqlite("app").create("users", "id integer PRIMARY KEY", LIVING)
    app.create("sites", "id integer PRIMARY KEY, team_id integer, user_id integer",
               [(n, 1, n) for n in EVERYONE])
    return app.create("pages", "site_id integer NOT NULL REFERENCES sites (id)", EVERYONE)


@pytest.mark.parametrize("typed, expected", [
    ("y\n", {"sites.user_id": {}, "pages.site_id": via("sites")}),
    ("\nwhat\n U\n", {"sites.user_id": {"action": "unlink"}}),
    ("i\n", {}),
    ("s\n", {"sites.user_id": {"review": True}, "pages.site_id": via("sites")}),
    ("\x04", {"sites.user_id": {"review": True}, "pages.site_id": via("sites")})])
def test_answers_on_a_terminal_are_written_into_the_draft(sweep, doubtful, typed, expected):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed.encode())
    done = subprocess.run([BINARY, "init", "--ask", doubtful.path], stdin=terminal, text=True,
                          capture_output=True, env=sweep.environment, timeout=60)
    os.close(keyboard)
    os.close(terminal)
    assert "app.sites.user_id: " in done.stderr
    assert proposed(Result(done.returncode, done.stdout, done.stderr)) == expected


def test_without_a_terminal_nothing_is_read_as_an_answer(sweep, doubtful):
    result = sweep.command("init", "--ask", "app.db", stdin="y\n").expect(0)
    assert list(questions(result.json)) == ["sites.user_id"]
    assert "needs a terminal" in result.stderr


def test_the_users_of_other_servers_are_no_orphans(sweep):
    local = [f"@u{n}:example.org" for n in LIVING]
    app = sweep.sqlite("app").create("users", "id text PRIMARY KEY", local)
    app.create("receipts", "user_id text", [*local, "@gone:example.org", "@far:example.net"])
    sweep.catalog = accepted(init(sweep, app).json)
    assert sweep.catalog["subjects"]["user"]["match"] == "@*:example.org"
    sweep.run().expect(0, state="verified", rows=1)


ADMINS = "CREATE TABLE admin_users (id integer PRIMARY KEY); INSERT INTO admin_users VALUES (41);"
POSTS = ("CREATE TABLE posts (id integer PRIMARY KEY, user_id integer);"
         "INSERT INTO posts SELECT n, n FROM numbers;")


@pytest.mark.parametrize("before, table, columns, values", [
    (ADMINS, "roles", "model_type text, model_id integer", "'Admin::User', n"),
    ("", "roles", "model_type text, model_id integer",
     "CASE WHEN n < 9 THEN 'User' ELSE 'Staff::User' END, n"),
    (ADMINS, "admin_logs", "user_id integer", "n"),
    (POSTS + "CREATE TABLE wp_posts (id integer PRIMARY KEY);", "wp_meta", "post_id integer", "n"),
    (POSTS, "bookings", "post_id integer, guest_email text", "n, 'ann@mail.test'"),
    ("CREATE TABLE clients (id integer PRIMARY KEY);", "orders",
     "client_id integer, user_id integer, total integer", "1, n, 500"),
    ("CREATE TABLE clinics (id integer PRIMARY KEY); ALTER TABLE users ADD clinic_id integer;",
     "charts", "clinic_id integer, user_id integer, title text", "1, n, 'x'"),
    ("", "leads", "user_id integer, email text", "n, 'ann@mail.test'"),
    ("", "sheets", "user_id integer, shared_with text", "n, '[1, 2]'"),
    ("", "inodes", "uid integer, gid integer", "n, 0")])
def test_an_unread_draft_spares_what_may_be_someone_elses(sweep, before, table, columns, values):
    app = sweep.sqlite("app").create("users", "id integer PRIMARY KEY", LIVING)
    app.create("numbers", "n integer", EVERYONE)
    app.execute(f"{before} CREATE TABLE {table} ({columns});"
                f"INSERT INTO {table} SELECT {values} FROM numbers;")
    sweep.catalog = init(sweep, app, "--table", "users").json
    assert sweep.run().status in (0, 3)
    assert app.count(table) == len(EVERYONE)


def test_a_column_that_also_holds_another_tables_ids_raises_a_question(sweep):
    users, admins = uuids(40, "users"), uuids(2, "admins")
    app = sweep.sqlite("app").create("users", "id text PRIMARY KEY", users)
    app.create("staff", "id text PRIMARY KEY", admins)
    app.create("versions", "whodunnit text", users + admins)
    assert '"staff"' in questions(init(sweep, app).json)["versions.whodunnit"]


def test_a_like_of_a_post_or_a_photo_goes_and_is_not_left_with_neither(sweep, app):
    app.create("posts", "id integer PRIMARY KEY, user_id integer", [(n, n) for n in EVERYONE])
    app.create("photos", "id integer PRIMARY KEY")
    app.create("likes", "user_id integer, post_id integer, photo_id integer, "
               "CHECK ((post_id IS NULL) <> (photo_id IS NULL))", [(1, GONE, None), (2, 1, None)])
    sweep.catalog = accepted(init(sweep, app).json)
    sweep.run().expect(0, state="verified", rows=2)


def test_a_placeholder_fits_the_length_of_its_column(sweep, new_database):
    keys = [f"aaaaaaaa-bbbb-4ccc-8ddd-{n:012}" for n in EVERYONE]
    app = new_database("postgres").create(
        "users", "id uuid PRIMARY KEY, email varchar(30) NOT NULL UNIQUE CHECK (email LIKE '%@%'), "
        "gone integer", [(key, f"p{n}@mail.test", int(n < 2)) for n, key in enumerate(keys)])
    app.create("notes", "user_id uuid", keys)
    sweep.catalog = init(sweep, app, "--where", "gone = 0").json
    sweep.run().expect(0, state="verified", rows=4)


def test_a_column_named_after_its_own_table_has_no_parent(sweep):
    app = sweep.sqlite("app").create("users", "id integer PRIMARY KEY, user_id integer",
                                     [(n, n) for n in LIVING])
    app.create("notes", "user_id integer", EVERYONE)
    sweep.subject(app.truth("users"), "user", "integer")
    sweep.store("app", app.store({"table": "notes", "column": "user_id"}))
    sweep.run().expect(0, state="verified", rows=1)
