"""Child tables, foreign keys and the holds that they cause, on every SQL engine."""
import json

import pytest

from support import proxy
from support.basic_setup import LIVING, confirms
from support.tables import ALIVE, ORPHAN, OTHER, SECOND_ORPHAN, ids, rows_by_target, run_on, target

pytestmark = pytest.mark.usefixtures("setup")
REPLIES = target("replies.post_id", via="posts.id")


def with_posts(database):
    return database.create("posts", "id integer PRIMARY KEY, profile_id {uuid}",
                           [(1, ALIVE), (2, ORPHAN), (3, SECOND_ORPHAN)])


def with_replies(database, rows, reference=""):
    return with_posts(database).create(
        "replies", f"id integer PRIMARY KEY, post_id integer {reference}, profile_id {{uuid}}",
        rows)


def test_via_reaches_any_depth_and_follows_a_table_into_itself(sweep, database):
    with_posts(database).create(
        "replies", "id integer PRIMARY KEY, post_id integer REFERENCES posts, "
        "parent_id integer REFERENCES replies ON DELETE RESTRICT",
        [(1, 1, None), (2, 2, None), *((n, None, n - 1) for n in range(3, 12)), (12, None, 1)])
    database.execute("UPDATE replies SET parent_id = 11 WHERE id = 2")
    database.create("files", "id integer, reply_id text", [(1, "1"), (2, "11"), (3, "011")])

    result = run_on(sweep, database, "posts", REPLIES, target("files.reply_id", via="replies.id"),
                    target("replies.parent_id", via="replies.id"))

    assert rows_by_target(result.expect(0, rows=13)) == [2, 1, 1, 9]
    assert [ids(database, table) for table in ("posts", "replies", "files")] == [
        [1], [1, 12], [1, 3]]


@pytest.mark.parametrize("reaction", ["RESTRICT", "CASCADE", "SET NULL"])
def test_tables_that_refer_to_each_other_go_together(sweep, database, reaction):
    with_replies(database, [(1, 1, None), (2, 2, None)], f"REFERENCES posts ON DELETE {reaction}")
    database.execute(f"ALTER TABLE posts ADD best integer REFERENCES replies ON DELETE {reaction};"
                     "UPDATE posts SET best = id WHERE id < 3")

    assert rows_by_target(run_on(sweep, database, REPLIES, "posts").expect(0)) == [1, 2]
    assert ids(database, "posts") == ids(database, "replies") == [1]


@pytest.mark.parametrize("reaction", ["NO ACTION", "CASCADE"])
def test_an_uncovered_foreign_key_holds_its_subject_and_prints_the_cure(sweep, database, reaction):
    with_replies(database, [(1, 2, None)], f"REFERENCES posts ON DELETE {reaction}")

    result = run_on(sweep, database, "posts").expect(3, erased_rows=1)

    assert result.guards == {"foreign_key"}
    assert (ids(database, "posts"), ids(database, "replies")) == ([1, 2], [1])
    release = result.json["blocks"][0]["release"]
    run_on(sweep, database, "posts", json.loads(release[release.index("{"):])).expect(0)
    assert (ids(database, "posts"), ids(database, "replies")) == ([1], [])


def test_a_foreign_key_of_several_columns_is_guarded(sweep, database):
    database.create("posts", "a integer, b integer, profile_id {uuid}, PRIMARY KEY (b, a)",
                    [(1, 1, ALIVE), (1, 2, ORPHAN), (2, 1, SECOND_ORPHAN)])
    database.create("tags", "x integer, y integer, FOREIGN KEY (x, y) REFERENCES posts "
                    "ON DELETE CASCADE", [(2, 1)])

    assert run_on(sweep, database, "posts").expect(3).guards == {"foreign_key"}
    assert database.values("posts") == {ALIVE, ORPHAN}


def test_a_foreign_key_that_sets_null_holds_nobody(sweep, database):
    with_replies(database, [(1, 2, ALIVE)], "REFERENCES posts ON DELETE SET NULL")

    run_on(sweep, database, "posts", "replies").expect(0, rows=2)
    assert database.rows("SELECT * FROM replies") == [(1, None, ALIVE)]


@pytest.mark.parametrize("reference, via", [("", [REPLIES]),
                                            ("REFERENCES posts ON DELETE CASCADE", [])])
def test_a_living_persons_reply_holds_the_post_until_unlinked(sweep, database, reference, via):
    with_replies(database, [(1, 2, ALIVE), (2, 3, ORPHAN), (3, 3, SECOND_ORPHAN)], reference)

    result = run_on(sweep, database, "posts", "replies", *via).expect(3, erased_rows=0)
    assert result.guards == {"reaches_others"}  # the second orphan waits for the first's reply

    run_on(sweep, database, "posts", "replies", {**REPLIES, "action": "unlink"}).expect(0, rows=5)
    assert database.rows("SELECT * FROM replies") == [(1, None, ALIVE)]


@pytest.mark.parametrize("reference, targets", [
    ("", [REPLIES, target("replies.profile_id", "retain")]),
    ("REFERENCES posts ON DELETE CASCADE", [target("replies.profile_id", "retain")]),
    ("REFERENCES posts ON DELETE SET NULL", [target("replies.post_id", "retain", via="posts.id")])])
def test_a_retained_row_holds_its_parent(sweep, database, reference, targets):
    with_replies(database, [(1, 2, ORPHAN)], reference)

    assert run_on(sweep, database, "posts", *targets).expect(3).guards == {"reaches_others"}
    assert ids(database, "posts") == [1, 2]
    assert database.rows("SELECT * FROM replies") == [(1, 2, ORPHAN)]


def test_a_parent_value_that_the_living_share_is_not_followed(sweep, database):
    database.create("members", "profile_id {uuid}, team text",
                    [(ALIVE, "red"), (ORPHAN, "red"), (SECOND_ORPHAN, "blue")])
    database.create("plans", "team text", ["red", "blue"])

    result = run_on(sweep, database, "members", target("plans.team", via="members.team"))

    assert result.expect(3).guards == {"reaches_others"}
    assert database.values("plans", "team") == {"red"}


def test_the_children_of_a_row_that_only_mentions_an_orphan_stay(sweep, database):
    database.create("issues", "id integer PRIMARY KEY, author {uuid}, assignee {uuid}, body text",
                    [(1, ALIVE, ORPHAN, "a"), (2, SECOND_ORPHAN, None, "b"), (3, None, ALIVE, "c")])
    database.create("files", "id integer", [1, 2, 3])
    others = [target("issues.assignee", "unlink"), target("files.id", via="issues.id")]

    run_on(sweep, database, target("issues.author", "unlink"), *others,
           arguments=["--dry-run"]).expect(3)
    run_on(sweep, database, target("issues.author", "anonymize", set={"body": ""}), *others
           ).expect(0)

    assert ids(database, "files") == [1, 3]


def test_a_tenants_rows_go_even_where_they_name_living_customers(sweep, database):
    database.create("tenants", "id bigint PRIMARY KEY", [1])
    database.create("shops", "id integer PRIMARY KEY, tenant_id bigint", [(1, 1), (2, 2)])
    database.create("orders", "id integer, shop_id integer REFERENCES shops, profile_id {uuid}",
                    [(1, 1, ALIVE), (2, 2, ALIVE), (3, 1, ORPHAN)])
    database.create("lines", "id integer", [1, 2, 3])
    sweep.subject(database.truth("tenants"), kind="tenant", key="integer")

    run_on(sweep, database, target("shops.tenant_id", subject="tenant"),
           target("orders.profile_id", subject="profile"), target("orders.shop_id", via="shops.id"),
           target("lines.id", via="orders.id")).expect(0, orphan_subjects=2, rows=5)

    assert ids(database, "orders") == ids(database, "lines") == [1]


def test_children_are_verified_by_the_ids_that_their_parents_had(sweep, database):
    with_replies(database, [(1, 1, None), (2, 2, None)])

    result = run_on(sweep, database, "posts", REPLIES,
                    after=["INSERT INTO replies VALUES (9, 2, NULL)"])

    assert 'would have remained in "replies"' in result.expect(1).stderr
    assert ids(database, "posts") == [1, 2]


@pytest.mark.parametrize("change, status, posts, replies", [
    (f"INSERT INTO posts VALUES (4, '{ORPHAN}'); INSERT INTO replies VALUES (4, 4, NULL)",
     0, [1], [1]),
    (f"UPDATE posts SET profile_id = '{ALIVE}' WHERE id = 2", 0, [1, 2], [1, 2]),
    (f"INSERT INTO replies VALUES (5, 2, '{ALIVE}')", 3, [1, 2], [1, 2, 5]),
    ("INSERT INTO pins VALUES (2)", 3, [1, 2], [1, 2]),
], ids=["new parent", "new owner", "living reply", "uncovered child"])
def test_a_change_between_plan_and_erasure_is_judged_anew(sweep, database, api, change, status,
                                                          posts, replies):
    with_replies(database, [(1, 1, ALIVE), (2, 2, None)])
    database.create("pins", "post_id integer REFERENCES posts ON DELETE CASCADE")
    database.insert("posts", [(10 + n, key) for n, key in enumerate(LIVING[:3])])
    api.inject(proxy.before(lambda: database.execute(change)), when=confirms, times=1)

    result = run_on(sweep, database, "posts", "replies", REPLIES, arguments=["-v"]).expect(status)

    assert "changed after the erasure was planned" in result.stderr
    assert (ids(database, "posts")[:-3], ids(database, "replies")) == (posts, replies)


def test_other_peoples_rows_go_with_their_parent_and_are_told_apart(sweep, database):
    with_replies(database, [(1, 2, ALIVE), (2, 2, OTHER), (3, 2, None), (4, 2, SECOND_ORPHAN),
                            (5, 1, ALIVE)], "REFERENCES posts ON DELETE CASCADE")
    sweep.store("app", database.store("posts", {**REPLIES, "others": "include"}, "replies"))

    found = sweep.command("find", "--json", ORPHAN).json["targets"][1]
    swept = sweep.run().expect(0, rows=6).json["targets"][1]

    assert [(entry["rows"], entry["others_rows"]) for entry in (found, swept)] == [(4, 3), (4, 2)]
    assert ids(database, "replies") == [5]
    assert "2 of other people" in sweep.command("report").stdout


def test_a_receipt_tells_other_peoples_rows_apart(sweep, database):
    with_replies(database, [(1, 2, ALIVE), (2, 2, None)])
    sweep.store("app", database.store("posts", {**REPLIES, "others": "include"}, "replies"))

    line = sweep.command("erase", "--json", ORPHAN).expect(0).json["targets"][1]

    assert (line["rows"], line["others_rows"]) == (2, 1)


@pytest.mark.parametrize("action, left", [("delete", []), ("unlink", [("a", None), ("a,b", None)])])
def test_via_follows_several_columns_as_a_pair(sweep, database, action, left):
    database.create("projects", "org text, no bigint, profile_id {uuid}, PRIMARY KEY (org, no)",
                    [("a", 1, ORPHAN), ("a,b", 2, ORPHAN), ("a", 2, ALIVE), ("A", 1, ALIVE),
                     ("a,b", 1, ALIVE)])
    database.create("files", "org text NOT NULL, project text")
    database.execute("INSERT INTO files SELECT org, no FROM projects;"
                     "CREATE INDEX files_project ON files (project)")

    run_on(sweep, database, "projects",
           target("files.org,project", action, via="projects.org,no")).expect(0, rows=4)

    assert set(database.rows("SELECT * FROM files")) == {
        ("a", "2"), ("A", "1"), ("a,b", "1"), *left}


@pytest.mark.parametrize("engine, blob", [("sqlite", "blob"), ("d1", ""), ("postgres", "bytea")])
def test_a_part_of_an_id_may_be_a_blob_or_a_fraction(sweep, new_database, engine, blob):
    database = new_database(engine).create("projects", f"a {blob}, b real, profile_id {{uuid}}",
                                           [(b"\0\xff", 1.5, ORPHAN), (b"\0", 1.5, ALIVE)])
    database.create("files", f"a {blob}, b real", [(b"\0\xff", 1.5), (b"\0", 1.5)])
    database.create("links", f"a {blob}, b real", [(b"\0\xff", 1.5), (b"\0", 1.5)])

    run_on(sweep, database, "projects", target("files.a,b", via="projects.a,b"),
           target("links.b,a", via="projects.b,a")).expect(0, rows=3)


@pytest.mark.parametrize("team, dangling", [(2, "ignore"), (9, "erase")])
def test_a_row_of_the_truths_table_names_its_own_account(sweep, database, team, dangling):
    with_posts(database).create("profiles", "id {uuid}, post_id integer, closed integer",
                                [(ALIVE, 1, 0), (OTHER, team, 0), (SECOND_ORPHAN, 3, 1)])
    sweep.subject(database.truth(where="closed = 0"))

    result = run_on(sweep, database, "posts",
                    target("profiles.post_id", via="posts.id", dangling=dangling))

    assert result.expect(3).guards == {"reaches_others"}
    assert database.values("profiles", "id") == {ALIVE, OTHER}


def test_unlink_leaves_a_column_that_another_target_reads(sweep, database):
    database.create("projects", "org integer, no integer, profile_id {uuid}",
                    [(1, 1, ALIVE), (1, 2, ORPHAN)])
    with_posts(database).create("files", "org integer, project integer", [(1, 2)])

    run_on(sweep, database, "projects", "posts", target("files.org", via="posts.id"),
           target("files.org,project", "unlink", via="projects.org,no")).expect(0)

    assert database.rows("SELECT * FROM files") == [(1, None)]
