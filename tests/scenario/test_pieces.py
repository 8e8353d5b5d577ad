"""With `split_subjects` a large subject goes in pieces, and ends as if it had gone whole.

A `page_size` of 1 makes a piece 20 rows of a table.
"""
import pytest

from support.basic_setup import evidence, recorded
from support.tables import ids, rows_by_target, run_on, target, with_users
from support.triggers import add_trigger

LARGE, SMALL, LIVING = 50, 51, 1
POSTS = target("posts.user_id")
REPLIES = target("replies.post_id", via="posts.id")


@pytest.fixture(params=["sqlite", "postgres"])
def forum(request, sweep, new_database):
    """Post 1 is a living person's. The large subject has 2 to 71, with two replies each."""
    database = with_users(sweep, new_database(request.param))
    database.create("posts", "id integer PRIMARY KEY, user_id bigint",
                    [(1, LIVING), *((post, LARGE) for post in range(2, 72))])
    database.create("replies", "id integer PRIMARY KEY, post_id integer REFERENCES posts, "
                    "user_id bigint", [(reply, reply // 2, None) for reply in range(2, 144)])
    sweep.catalog["page_size"] = 1
    return database


def split(sweep, database, *targets, **options):
    return run_on(sweep, database, *targets, split_subjects=True, **options)


def states(sweep):
    return sweep.ledger.column("SELECT state FROM evidence WHERE kind = 'outcome' ORDER BY seq")


def test_the_pieces_count_as_one_subject_and_each_row_once(sweep, forum):
    split(sweep, forum, POSTS, REPLIES, arguments=["--dry-run"]).expect(0, rows=210)

    result = split(sweep, forum, POSTS, REPLIES).expect(0, state="verified")

    assert rows_by_target(result) == [70, 140] and recorded(sweep) == (1, 210)
    assert (ids(forum, "posts"), ids(forum, "replies")) == ([1], [2, 3])
    *pieces, last = states(sweep)
    assert len(pieces) >= 6 and set(pieces) == {"partial"} and last == "verified"
    assert sum(entry["subjects"] for outcome in evidence(sweep, "outcome")
               for entry in outcome["targets"]) == 2
    assert not sweep.ledger.count("facts", "name LIKE 'parent%'")
    sweep.command("audit").expect(0)


def test_without_the_setting_a_subject_is_one_transaction(sweep, forum):
    run_on(sweep, forum, POSTS, REPLIES).expect(0, rows=210)

    assert states(sweep) == ["verified"]


def test_one_parent_goes_after_all_the_pieces_of_its_children(sweep, forum):
    forum.execute("UPDATE replies SET post_id = 2 WHERE post_id > 2; "
                  "DELETE FROM posts WHERE id > 22")

    split(sweep, forum, POSTS, REPLIES).expect(0, rows=161)

    assert ids(forum, "posts") == [1] and len(states(sweep)) >= 7


@pytest.mark.parametrize("reply", [4, 143])
def test_a_subject_that_is_held_loses_no_piece(sweep, forum, reply):
    forum.execute(f"UPDATE replies SET user_id = {LIVING} WHERE id IN (2, {reply})")

    result = split(sweep, forum, POSTS, REPLIES, target("replies.user_id"))

    assert result.expect(3, erased_rows=0).guards == {"reaches_others"} and not states(sweep)


def test_another_orphans_row_in_the_way_goes_first(sweep, forum):
    forum.execute(f"UPDATE replies SET user_id = {SMALL} WHERE id = 143; "
                  f"UPDATE replies SET user_id = {LIVING} WHERE id = 2")

    split(sweep, forum, POSTS, REPLIES, target("replies.user_id")).expect(0, rows=210)

    assert recorded(sweep) == (2, 210) and "partial" in states(sweep)


def test_retained_rows_are_counted_once(sweep, forum):
    forum.create("invoices", "post_id integer", range(1, 72))

    result = split(sweep, forum, POSTS, REPLIES,
                   target("invoices.post_id", "retain", via="posts.id")).expect(0)

    assert rows_by_target(result) == [70, 140, 70] and forum.count("invoices") == 71


def test_a_triggers_copies_go_with_each_piece_uncounted(sweep, forum):
    forum.create("history", "user_id bigint", [LIVING])
    add_trigger(forum, "AFTER DELETE", "posts", "INSERT INTO history VALUES (old.user_id)")

    split(sweep, forum, POSTS, REPLIES, target("history.user_id")).expect(0, rows=210)

    assert forum.values("history", "user_id") == {LIVING}


def test_the_accounts_row_goes_last_with_the_row_that_it_refers_to(sweep, forum):
    forum.execute("ALTER TABLE users ADD pinned integer REFERENCES posts")
    forum.insert("users", [(LARGE, 2)])
    sweep.store("app", forum.store(target("users.id"), POSTS, REPLIES, split_subjects=True))

    sweep.command("erase", "--living", "--json", LARGE).expect(0, rows=211)

    outcomes = evidence(sweep, "outcome")
    assert len(outcomes) >= 6 and [
        any(entry["target"] == "users" for entry in outcome["targets"]) for outcome in outcomes
    ] == [False] * (len(outcomes) - 1) + [True]


def test_a_subject_who_comes_back_keeps_the_pieces_that_are_left(sweep, forum, gated):
    sweep.store("app", forum.store(POSTS, REPLIES, split_subjects=True))
    run = gated("run", "--json").until(lambda call: call.erases)
    run.until(lambda call: "INTO tombstones" in call.text)

    forum.insert("users", [LARGE])

    assert run.finish().expect(0).json["spared"]["came_alive"] == 1
    assert forum.count("posts") + forum.count("replies") == 213 - recorded(sweep)[1] > 150


@pytest.mark.parametrize("committed", [False, True])
@pytest.mark.parametrize("sequel", [["run"], ["erase", LARGE]])
def test_a_killed_piece_is_counted_once(sweep, forum, gated, committed, sequel):
    sweep.store("app", forum.store(POSTS, REPLIES, split_subjects=True))
    run = gated("run").until(lambda call: call.erases)
    run.until(lambda call: "INTO tombstones" in call.text).until(lambda call: call.erases)
    run.until(lambda call: call.text == "COMMIT" and forum.engine == "sqlite"
              or call.text.startswith("SET CONSTRAINTS"))
    before = 213 - recorded(sweep)[1]
    if committed:
        run.until(lambda call: "INTO evidence" in call.text or "FROM tombstones" in call.text)
    run.kill()
    assert (forum.count("posts") + forum.count("replies") < before) == committed

    sweep.command(*sequel).expect(0)
    sweep.run("--force").expect(0, state="verified")

    assert recorded(sweep) == (1, 210) and ids(forum, "posts") == [1]


@pytest.mark.parametrize("change", ["DELETE FROM posts", "UPDATE posts SET user_id = NULL"])
@pytest.mark.parametrize("by", ["trigger", "after"])
def test_a_piece_never_cuts_the_way_to_the_rest(sweep, forum, by, change):
    """A post goes with its last like, wherever the window of posts may lie."""
    likes = [*((like, 71 - like, LARGE) for like in range(30)), (30, 1, LIVING)]
    forum.create("likes", "id integer PRIMARY KEY, post_id integer, user_id bigint", likes)
    forum.create("files", "id integer PRIMARY KEY, post_id integer",
                 [(post, post) for post in (1, *range(60, 72))])
    tidy = f"{change} WHERE id > 41 AND id NOT IN (SELECT post_id FROM likes)"
    if by == "trigger":
        add_trigger(forum, "AFTER DELETE", "likes", tidy)
    forum.execute("DROP TABLE replies")

    split(sweep, forum, POSTS, target("files.post_id", via="posts.id"), target("likes.user_id"),
          after=[tidy] if by == "after" else [], retries=0).expect(0, state="verified", rows=112)

    assert ids(forum, "files") == ids(forum, "posts") == [1]
