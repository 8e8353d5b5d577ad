"""The application acts at one chosen moment of a batch with dangling rows, heirs or lists."""
import json
from datetime import timedelta

import pytest

from support import proxy
from support.basic_setup import recorded
from support.tables import ids, target, with_users

POSTS = target("posts.author")
PHOTOS = target("photos.post", via="posts.id", dangling="erase")
TAGS = target("tags.photo", via="photos.id")


def writes_evidence(call):
    return "INTO evidence" in call.text


def before_the_batch(command):
    """The first entry is the run's start, and the second the intent."""
    return command.until(writes_evidence).until(writes_evidence)


def with_photos(sweep, database, **settings):
    with_users(sweep, database).create("posts", "id text, author integer", [("a", 1)])
    database.create("photos", "id integer, post text", [(1, "a"), (2, "b"), (3, "7")])
    database.create("tags", "id integer, photo integer", [(1, 1), (2, 2), (3, 3)])
    sweep.store("app", database.store(POSTS, PHOTOS, TAGS, **settings))
    return database


@pytest.mark.parametrize("parent, left", [("b", [1, 2]), ("B", [1, 2]), ("7", [1, 3])])
def test_a_parent_that_comes_back_before_the_commit_keeps_its_children(sweep, database, gated,
                                                                       parent, left):
    with_photos(sweep, database)

    command = before_the_batch(gated("run", "--json"))
    database.insert("posts", [(parent, 1)])
    command.finish().expect(0, rows=2)

    assert ids(database, "photos") == ids(database, "tags") == left and recorded(sweep) == (0, 2)


@pytest.mark.parametrize("with_orphan", [False, True])
@pytest.mark.parametrize("committed", [False, True])
def test_dangling_rows_count_once_after_a_kill(sweep, database, gated, committed, with_orphan):
    with_photos(sweep, database).insert("posts", [("c", 61)] * with_orphan)

    command = before_the_batch(gated("run"))
    if committed:
        command.until(writes_evidence)
    else:
        command.until(lambda call: call.text == "COMMIT").until(lambda call: call.text != "COMMIT")
    command.kill()
    assert ids(database, "photos") == ([1] if committed else [1, 2, 3])
    sweep.run(at=timedelta(minutes=10)).expect(0, state="verified")

    assert ids(database, "photos") == ids(database, "tags") == [1]
    assert recorded(sweep) == (with_orphan, 4 + with_orphan)
    assert sweep.ledger.count("facts", "name LIKE 'parent-ids%'") == 0


@pytest.mark.parametrize("lands", [False, True])
def test_dangling_rows_count_once_when_a_reply_is_lost(sweep, new_database, new_proxy, lands):
    database = new_database("d1")
    front = new_proxy(database.connection["url"])
    with_photos(sweep, database, url=front.url)
    front.inject(proxy.lose_reply() if lands else proxy.hang_up(),
                 lambda request: "DELETE FROM" in request.text, times=1)

    sweep.run().expect(0)
    sweep.run("--force", at=timedelta(minutes=10)).expect(0)

    assert ids(database, "photos") == [1] and recorded(sweep) == (0, 4)


def test_an_heir_who_changes_before_the_commit_is_judged_anew(sweep, database, gated):
    with_users(sweep, database).create("teams", "owner integer", [7])
    database.create("docs", "id integer, author integer", [(1, 1), (2, 61)])
    sweep.store("app", database.store(target(
        "docs.author", "anonymize", set={"author": {"sql": "(SELECT owner FROM teams)"}})))

    command = before_the_batch(gated("run", "--json"))
    database.execute("UPDATE teams SET owner = 70")

    assert command.finish().expect(3).guards == {"heir"}
    assert database.values("docs", "author") == {1, 61}


def test_a_member_who_joins_a_list_before_the_commit_stays(sweep, database, gated):
    with_users(sweep, database).create(
        "rooms", f"members {'jsonb' if database.engine == 'postgres' else 'text'}", ["[1, 61]"])
    sweep.store("app", database.store(target("rooms.members", "unlink", path="$[*]")))

    command = before_the_batch(gated("run", "--json"))
    database.execute("UPDATE rooms SET members = '[1, 61, 2]'")
    command.finish().expect(0, rows=1)

    assert json.loads(*database.column("SELECT CAST(members AS text) FROM rooms")) == [1, 2]


def test_a_new_text_of_a_pattern_is_found_by_the_verification(sweep, database, gated):
    with_users(sweep, database).create("grants", "who text", ["p/1/a", "p/61/a"])
    sweep.store("app", database.store(target("grants.who", pattern="p/{key}/*")))

    command = before_the_batch(gated("run", "--json")).until(writes_evidence)
    database.insert("grants", ["p/61/b"])
    command.finish().expect(0, rows=2)

    assert database.values("grants", "who") == {"p/1/a"}


def test_a_new_row_of_two_subjects_is_verified_for_both(sweep, database, gated):
    with_users(sweep, database).create("chats", "a integer, b integer", [(1, 1), (61, 62)])
    sweep.store("app", database.store(target("chats.a", "unlink"), target("chats.b", "unlink")))

    command = before_the_batch(gated("run", "--json")).until(writes_evidence)
    database.insert("chats", [(61, 62)])
    command.finish().expect(0)

    assert database.count("chats", "a = 61 OR b = 62") == 0


@pytest.mark.parametrize("action", [{"action": "unlink"}, {"action": "scrub", "set": {"name": ""}}],
                         ids=["unlink", "scrub"])
def test_a_member_who_joins_before_the_commit_keeps_the_rooms_files(sweep, database, gated, action):
    with_users(sweep, database).create(
        "rooms", f"id integer, members {'jsonb' if database.engine == 'postgres' else 'text'}, "
        "name text", [(1, "[1]", "a"), (2, "[61]", "b")]).create("files", "room integer", [2])
    sweep.store("app", database.store({**target("rooms.members", path="$[*]"), **action},
                                      target("files.room", via="rooms.id")))

    command = before_the_batch(gated("run", "--json"))
    database.execute("UPDATE rooms SET members = '[61, 2]' WHERE id = 2")

    assert command.finish().expect(3).guards == {"reaches_others"} and database.count("files") == 1
