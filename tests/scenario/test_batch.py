"""A batch changes the rows that it planned, whatever its own statements and triggers do."""
import pytest

from support.basic_setup import recorded
from support.tables import ALIVE, ORPHAN, OTHER, SECOND_ORPHAN, ids, run_on, target
from support.triggers import add_trigger

pytestmark = pytest.mark.usefixtures("setup")
KEYS = ["", ", PRIMARY KEY (id)", ", PRIMARY KEY (part, id)"]
REPLIES = target("replies.post_id", via="posts.id")


def with_posts(database, key=KEYS[1]):
    rowless = " WITHOUT ROWID" * ("part" in key and database.engine != "postgres")
    database.execute(f"CREATE TABLE posts (id integer, profile_id {database.uuid_type}, part text "
                     f"DEFAULT 'a''b,c', replies integer DEFAULT 0{key}){rowless}")
    database.insert("posts (id, profile_id)", [(1, ALIVE), (2, ORPHAN), (3, ORPHAN)])
    return database


@pytest.mark.parametrize("key", KEYS)
def test_a_where_means_what_it_meant_before_the_batch(sweep, database, key):
    with_posts(database, key).create("replies", "id integer, post_id integer", [(1, 1), (2, 2)])

    run_on(sweep, database, target("posts.profile_id", where="id IN (SELECT post_id FROM replies)"),
           REPLIES).expect(0, state="verified", rows=2)

    assert ids(database, "posts") == [1, 3] and recorded(sweep) == (1, 2)


@pytest.mark.parametrize("author, status, left", [(None, 0, [1]), (ALIVE, 3, [1, 2])])
def test_what_comes_into_reach_is_planned_and_guarded_anew(sweep, database, author, status, left):
    with_posts(database).create("replies", "id integer PRIMARY KEY, post_id integer, "
                                "profile_id {uuid}", [(1, 1, ALIVE), (2, 2, author)])
    database.create("pins", "profile_id {uuid}, id integer REFERENCES replies",
                    [(ALIVE, 1), (ORPHAN, 2)])
    add_trigger(database, "AFTER DELETE", "pins", "UPDATE posts SET replies = 0")

    run_on(sweep, database, "pins", "posts", "replies",
           {**REPLIES, "where": "id NOT IN (SELECT id FROM pins)"}).expect(status)

    assert ids(database, "replies") == left and recorded(sweep) == (1, 5 - len(left))


def test_an_unlinked_row_that_comes_into_reach_is_not_taken_for_a_copy(sweep, database):
    with_posts(database).create("replies", "id integer, post_id integer, profile_id {uuid}",
                                [(1, 1, ALIVE), (2, 2, ORPHAN)])
    add_trigger(database, "AFTER DELETE", "posts", "UPDATE posts SET replies = 0 WHERE id = 1")

    run_on(sweep, database, "posts", {**REPLIES, "action": "unlink"},
           target("replies.profile_id", where="id = 1 OR post_id IS NULL")).expect(0, rows=4)


@pytest.mark.parametrize("key", KEYS)
def test_a_counter_that_a_trigger_keeps_is_no_obstacle(sweep, database, key):
    with_posts(database, key).create("replies", "id integer, post_id integer", [(1, 1), (2, 2)])
    add_trigger(database, "AFTER DELETE", "replies",
                "UPDATE posts SET replies = replies - 1 WHERE id = old.post_id")

    run_on(sweep, database, "posts", REPLIES).expect(0, rows=3)
    assert ids(database, "posts") == [1]


def test_rows_that_a_trigger_takes_first_count_once(sweep, database):
    with_posts(database).create("drafts", "profile_id {uuid}", [ALIVE, ORPHAN, ORPHAN])
    add_trigger(database, "AFTER DELETE", "posts",
                "DELETE FROM drafts WHERE profile_id = old.profile_id")

    run_on(sweep, database, "drafts", "posts").expect(0, rows=4)


def test_a_row_whose_key_a_trigger_clears_still_goes(sweep, database):
    with_posts(database).create("notes", "id integer PRIMARY KEY, profile_id {uuid}",
                                [(1, ALIVE), (2, ORPHAN)])
    add_trigger(database, "AFTER DELETE", "posts",
                "UPDATE notes SET profile_id = NULL WHERE profile_id = old.profile_id")

    run_on(sweep, database, "notes", "posts").expect(0, rows=3)
    assert ids(database, "notes") == [1]


def test_a_living_row_that_takes_a_planned_rows_key_stays(sweep, database):
    with_posts(database).create("queue", "place integer PRIMARY KEY, profile_id {uuid}, id integer",
                                [(1, ALIVE, 1), (2, ORPHAN, 2), (3, None, 3)])
    add_trigger(database, "AFTER DELETE", "posts", "DELETE FROM queue WHERE id = 2; "
                "UPDATE queue SET place = 2 WHERE id = 3", when="old.id = 2")

    run_on(sweep, database, "queue", "posts").expect(0, rows=3)
    assert ids(database, "queue") == [1, 3]


def test_a_counter_may_move_the_rows_of_a_table_without_a_key(sweep, database):
    with_posts(database, key="").create("replies", "post_id integer", [1, 2])
    add_trigger(database, "AFTER DELETE", "replies",
                "UPDATE posts SET replies = replies - 1 WHERE id = old.post_id")

    run_on(sweep, database, target("posts.profile_id", where="id < 3"), REPLIES).expect(0, rows=2)
    assert ids(database, "posts") == [1, 3]


@pytest.mark.parametrize("trigger, after", [("LOCK TABLE posts", []), ("NULL", ["LOCK people"])])
def test_a_batch_may_lock_whole_tables(sweep, new_database, trigger, after):
    pg = with_posts(new_database("postgres")).create("people", "id uuid", [ALIVE])
    add_trigger(pg, "AFTER DELETE", "posts", trigger)

    run_on(sweep.subject(pg.truth("people")), pg, "posts", after=after).expect(0, rows=2)


def test_a_row_that_a_trigger_gives_to_an_heir_is_not_erased(sweep, database):
    with_posts(database).create("teams", "id integer PRIMARY KEY, profile_id {uuid}",
                                [(1, ALIVE), (2, ORPHAN)])
    add_trigger(database, "AFTER DELETE", "posts",
                f"UPDATE teams SET profile_id = '{OTHER}' WHERE profile_id = old.profile_id")

    [note] = run_on(sweep, database, "teams", "posts").expect(1, rows=0).json["set_aside"]
    assert note["table"] == "teams" and ids(database, "teams") == [1, 2]


@pytest.mark.parametrize("key", ["", "PRIMARY KEY"])
def test_a_living_row_that_a_trigger_brings_into_reach_stays(sweep, database, key):
    with_posts(database).create("replies",
                                f"id integer {key}, post_id integer, profile_id {{uuid}}",
                                [(1, 1, ALIVE), (2, 2, None)])
    database.create("pins", "profile_id {uuid}", [ALIVE, ORPHAN])
    add_trigger(database, "AFTER DELETE", "pins", "UPDATE replies SET post_id = 2")

    assert run_on(sweep, database, "pins", "posts", "replies", REPLIES).status in (1, 3)
    assert 1 in ids(database, "replies")


def test_copies_of_copies_go_too_and_are_not_counted(sweep, database):
    with_posts(database).create("history", "post_id integer", [1])
    database.create("archive", "post_id integer", [1])
    add_trigger(database, "AFTER DELETE", "posts", "INSERT INTO history VALUES (old.id)")
    add_trigger(database, "AFTER DELETE", "history", "INSERT INTO archive VALUES (old.post_id)",
                name="archives")

    run_on(sweep, database, target("archive.post_id", via="posts.id"), "posts",
           target("history.post_id", via="posts.id")).expect(0, rows=2)

    assert database.count("history") == database.count("archive") == 1


@pytest.mark.parametrize("buyer", [SECOND_ORPHAN, ALIVE])
@pytest.mark.parametrize("key", ["", "PRIMARY KEY"])
def test_the_loss_of_anyones_retained_row_rolls_that_subject_back(sweep, database, buyer, key):
    with_posts(database).insert("posts (id, profile_id)", [(4, SECOND_ORPHAN)])
    database.create("invoices", f"id integer {key}, profile_id {{uuid}}", [(4, buyer), (9, ORPHAN)])
    add_trigger(database, "AFTER DELETE", "posts", "DELETE FROM invoices WHERE id = old.id")

    result = run_on(sweep, database, "posts", target("invoices.profile_id", "retain"))

    assert 'retained rows of "invoices" would have gone' in result.expect(1, rows=2).stderr
    assert ids(database, "posts") == [1, 4] and ids(database, "invoices") == [4, 9]


def test_a_retained_row_may_leave_its_where_with_the_batch(sweep, database):
    with_posts(database).create("invoices", "id integer, profile_id {uuid}", [(2, ORPHAN)])
    kept = target("invoices.profile_id", "retain", where="id IN (SELECT id FROM posts)")

    result = run_on(sweep, database, "posts", kept,
                    after=["UPDATE invoices SET id = id WHERE id < 0"])

    assert result.expect(0, rows=2).target("invoices")["rows"] == 1


@pytest.mark.parametrize("dry", [[], ["--dry-run"]])
def test_orphans_who_depend_on_each_other_go_in_one_batch(sweep, database, dry):
    database.create("posts", "id integer, profile_id {uuid}",
                    [(1, ALIVE), (2, ORPHAN), (3, SECOND_ORPHAN)])
    database.create("replies", "post_id integer, profile_id {uuid}",
                    [(1, ALIVE), (2, SECOND_ORPHAN), (3, ORPHAN)])

    run_on(sweep, database, "posts", "replies", REPLIES, batch_subjects=1, arguments=dry
           ).expect(0, rows=4)


@pytest.mark.parametrize("first, second", [(ORPHAN, SECOND_ORPHAN), (SECOND_ORPHAN, ORPHAN)])
def test_a_dry_run_in_many_batches_foretells_the_real_one(sweep, database, first, second):
    database.create("posts", "id integer, profile_id {uuid}", [(1, ALIVE), (2, first), (3, second)])
    database.create("replies", "post_id integer, profile_id {uuid}", [(1, ALIVE), (3, first)])

    run_on(sweep, database, "posts", "replies", REPLIES, batch_subjects=1, arguments=["--dry-run"]
           ).expect(0, rows=3)
    sweep.run().expect(0, rows=3)


def test_a_null_in_the_truths_where_spares_and_says_how_to_decide(sweep, database):
    with_posts(database).insert("posts (id, profile_id)", [(4, SECOND_ORPHAN)])
    database.create("people", "id {uuid}, state text",
                    [(ALIVE, "active"), (ORPHAN, None), (SECOND_ORPHAN, "deleted")])
    sweep.subject(database.truth("people", where="state <> 'deleted'"))

    result = run_on(sweep, database, "posts").expect(0, rows=1)

    assert result.json["spared"]["unknown"] == 1
    assert "(state <> 'deleted') IS NOT FALSE" in result.json["warnings"][0]
    sweep.command("erase", "--json", ORPHAN).expect(3, rows=0)
    sweep.command("find", "--json", ORPHAN).expect(0, alive=None)
