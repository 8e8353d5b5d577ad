"""Rows whose parent is already gone."""
from datetime import timedelta

import pytest

from support.basic_setup import evidence, recorded
from support.keys import uuids
from support.tables import ids, run_on, target, with_users
from support.triggers import add_trigger

POSTS = target("posts.author")


def photos(dangling="erase", action="delete", **settings):
    return target("photos.post", action, via="posts.id", dangling=dangling, **settings)


@pytest.fixture
def app(sweep, database):
    """Post 1 is a living person's. Photos 2 and 3 have lost post 500."""
    with_users(sweep, database).create("posts", "id integer PRIMARY KEY, author integer", [(1, 1)])
    return database.create("photos", "id integer PRIMARY KEY, post integer, author integer",
                           [(1, 1, None), (2, 500, None), (3, 500, None), (4, None, None),
                            (5, 0, None), (6, -1, None)])


def test_by_default_only_check_looks(sweep, app):
    result = run_on(sweep, app, POSTS, target("photos.post", via="posts.id")).expect(0)
    assert "dangling_rows" not in result.target("photos") and "is gone" not in result.output

    def findings():
        return [finding["message"] for finding in sweep.command("check", "--json").json["findings"]
                if finding["check"] == "dangling"]

    assert findings() == ['2 rows whose parent in "posts" is gone would stay']
    sweep.catalog["stores"]["app"]["ignore"] = [
        {"table": "photos", "column": "post", "reason": "-"}]
    assert findings() == []


def test_warn_counts_them_and_is_quiet_without_any(sweep, app):
    sweep.store("app", app.store(POSTS, photos("warn"),
                                 ignore=[{"table": "photos", "column": "author", "reason": "-"}]))

    result = sweep.run().expect(0, state="verified", rows=0)

    assert result.target("photos")["dangling_rows"] == 2 and "2 rows" in result.json["warnings"][0]
    app.execute("DELETE FROM photos WHERE post = 500")
    sweep.run("--force").expect(0, warnings=[])


def test_erase_takes_them_with_their_children_and_leaves_no_tombstone(sweep, app):
    app.create("tags", "id integer, photo integer", [(1, 1), (2, 2)])
    sweep.store("app", app.store(POSTS, photos(), target("tags.photo", via="photos.id")))

    sweep.run("--dry-run").expect(0, rows=3)
    sweep.run().expect(0, rows=3, orphan_subjects=0, returned_rows=0)

    assert (ids(app, "photos"), ids(app, "tags")) == ([1, 4, 5, 6], [1])
    assert recorded(sweep) == (0, 3) and sweep.ledger.count("tombstones") == 0
    assert sweep.ledger.count("facts", "name LIKE 'parent-ids%'") == 0
    [quarter] = sweep.command("report", "--format", "json").json["quarters"][-1:]
    assert [(entry["rows"], entry["dangling_rows"]) for entry in quarter["targets"]] == [
        (2, 2), (1, 1)]
    sweep.command("audit").expect(0)


def test_the_targets_action_applies(sweep, app):
    run_on(sweep, app, POSTS, photos(action="unlink")).expect(0, rows=2)

    assert app.count("photos", "post IS NULL") == 3


def test_requests_and_replays_leave_them(sweep, app):
    app.insert("posts", [(2, 61)])
    sweep.store("app", app.store(POSTS, photos())).command("erase", "61").expect(0)
    sweep.command("replay").expect(0)

    assert app.count("photos") == 6


UUID, GONE_UUID = uuids(2, "dangling")


@pytest.mark.parametrize("parent_type, parents, children", [
    ("text", ["007", UUID.upper(), "Émile", "ann "], ["7", UUID, "éMILE", "ANN", "", GONE_UUID]),
    ("bigint", [7], ["07", " 7", "7.0", "-3", "8"]),
    ("{uuid}", [UUID], [UUID.upper(), "{" + UUID + "}", UUID.replace("-", ""),
                        "00000000-0000-0000-0000-000000000000", GONE_UUID])])
@pytest.mark.parametrize("unique", ["", "UNIQUE"])
def test_a_parent_in_another_spelling_is_a_parent(sweep, database, parent_type, parents, children,
                                                  unique):
    with_users(sweep, database).create("posts", f"id {parent_type} {unique}, author integer",
                                       [(parent, 1) for parent in parents])
    database.create("photos", "post text", children)

    run_on(sweep, database, POSTS, photos()).expect(0, rows=1)

    assert database.values("photos", "post") == set(children[:-1])


def test_a_parent_outside_its_where_is_a_parent(sweep, app):
    app.insert("posts", [(500, 61)])

    run_on(sweep, app, target("posts.author", where="id < 100"), photos()).expect(0, rows=0)


def test_a_retained_row_never_dangles(sweep, app):
    app.execute("UPDATE photos SET author = 61 WHERE id = 2")

    result = run_on(sweep, app, POSTS, photos(), target("photos.author", "retain"))

    assert result.expect(0, rows=1).json["targets"][1]["dangling_rows"] == 1
    assert 2 in ids(app, "photos")


@pytest.mark.parametrize("others, status, left", [("hold", 3, 2), ("include", 0, 0)])
def test_a_row_that_names_a_living_person_needs_others(sweep, app, others, status, left):
    app.execute("UPDATE photos SET author = 1 WHERE id = 2")

    run_on(sweep, app, POSTS, photos(others=others), target("photos.author")).expect(status)

    assert app.count("photos", "post = 500") == left


def test_a_guard_holds_only_the_dangling_rows_and_an_approval_releases_just_those(sweep, app):
    app.insert("photos", [(number, number, None) for number in range(10, 30)] + [(7, 2, None)])
    app.insert("posts", [(2, 61)])

    blocked = run_on(sweep, app, POSTS, photos()).expect(3, erased_rows=2)

    assert blocked.guards == {"max_share"} and app.count("photos") == 26
    app.insert("photos", [(number, number, None) for number in range(100, 120)])
    sweep.run("--approve", blocked.json["run"]).expect(3, erased_rows=22)
    assert app.count("photos") == 24


def test_an_empty_parent_table_is_not_believed(sweep, app):
    app.execute("DELETE FROM posts")

    assert run_on(sweep, app, POSTS, photos()).expect(3, erased_rows=0).guards == {"no_living_key"}


def test_grace_starts_again_when_the_parent_was_back(sweep, app):
    sweep.catalog["subjects"]["user"]["grace"] = "36h"
    sweep.store("app", app.store(POSTS, photos()))

    def erased_on(day):
        return sweep.run(at=timedelta(days=day)).expect(0).json["rows"]

    assert erased_on(0) == 0
    app.insert("posts", [(500, 1)])
    assert erased_on(1) == 0
    app.execute("DELETE FROM posts WHERE id = 500")
    assert [erased_on(day) for day in (2, 3, 4)] == [0, 0, 2]


@pytest.mark.parametrize("entry", ["subject", "target"])
def test_an_open_question_keeps_them(sweep, app, entry):
    line = photos()
    (line if entry == "target" else sweep.catalog["subjects"]["user"])["review"] = "Is it?"

    assert "review" in run_on(sweep, app, POSTS, line).json["warnings"][-1]
    assert app.count("photos") == 6


def test_more_values_than_a_page_holds_are_all_found(sweep, app):
    app.insert("photos", [(number, number, None) for number in range(1000, 1400)])
    sweep.catalog["page_size"] = 1

    assert run_on(sweep, app, POSTS, photos("warn")).target("photos")["dangling_rows"] == 402


def test_an_id_of_several_columns_dangles_as_a_whole(sweep, database):
    with_users(sweep, database).create("projects", "org text, no integer, author integer",
                                       [("a", 1, 1), ("b", 2, 1)])
    kept = [("a", "1"), ("B", "02"), (None, "9"), ("c", "0")]
    database.create("files", "org text, project text", [*kept, ("a", "2")])

    run_on(sweep, database, target("projects.author"),
           target("files.org,project", via="projects.org,no", dangling="erase")).expect(0, rows=1)

    assert set(database.rows("SELECT * FROM files")) == set(kept)


def test_a_refused_value_is_set_aside_and_counted_as_nothing(sweep, app):
    app.insert("photos", [(7, 501, None)])
    add_trigger(app, "BEFORE DELETE", "photos", "REFUSE", when="old.id = 7")

    run_on(sweep, app, POSTS, photos()).expect(1, erased_rows=2)

    assert recorded(sweep) == (0, 2) and len(evidence(sweep, "outcome")) > 1


@pytest.mark.parametrize("parent_type, parent, child_type, child, other", [
    ("text COLLATE loose", "José", "text", "Jose", "Ann"), ("float8", 1e15, "bigint", 10 ** 15, 5),
    ("timestamp", "2026-01-02", "date", "2026-01-02", "2026-01-03")])
def test_a_parent_that_only_the_server_finds_equal_is_a_parent(sweep, new_database, parent_type,
                                                               parent, child_type, child, other):
    database = with_users(sweep, new_database("postgres"))
    if "loose" in parent_type:
        database.create_loose_collation("loose", 1)
    database.create("posts", f"id {parent_type}, author integer", [(parent, 1)])
    database.create("photos", f"id integer, post {child_type}", [(1, child), (2, other)])

    run_on(sweep, database, POSTS, photos()).expect(0, rows=1)

    assert ids(database, "photos") == [1]


def test_a_key_that_a_sweep_would_spare_is_spared_as_a_value_too(sweep, database):
    with_users(sweep, database, keep=[61], match="*1").create("tokens", "id integer",
                                                              [1, 61, 62, 71, 81])
    sweep.store("app", database.store(target("users.id"),
                                      target("tokens.id", via="users.id", dangling="erase")))
    sweep.command("erase", "--after", "7d", "71").expect(0)

    sweep.run().expect(0, rows=1)

    assert ids(database, "tokens") == [1, 61, 62, 71]


def test_they_stay_while_the_truth_is_blocked(sweep, app):
    app.execute("DELETE FROM users")

    run_on(sweep, app, POSTS, photos()).expect(3, erased_rows=0)
