"""Open questions, and keys that are not the truth's to judge."""
import pytest

from support.tables import ids, run_on, target, with_users

SITES = target("sites.creator", review="Delete them, or unlink?")


@pytest.fixture
def app(sweep, database):
    with_users(sweep, database).create("posts", "id integer, author integer",
                                       [(1, 1), (2, 61), (3, 62)])
    return database.create("sites", "id integer, creator integer", [(1, 61)])


def test_a_target_under_review_holds_its_subjects_in_its_own_database(sweep, app):
    other = sweep.sqlite("other").create("notes", "id integer, author integer", [(1, 1), (2, 61)])
    sweep.store("other", other.store(target("notes.author")))

    result = run_on(sweep, app, target("posts.author"), SITES).expect(3, erased_rows=2)

    assert result.guards == {"review"} and result.target("sites")["rows"] == 1
    assert (ids(app, "posts"), ids(app, "sites"), ids(other, "notes")) == ([1, 2], [1], [1])
    assert sweep.run("--approve", result.json["run"]).status == 2
    assert "Delete them, or unlink?" in sweep.command("check").expect(1).stdout
    sweep.command("erase", "61").expect(3)
    sweep.command("replay").expect(3)
    assert ids(app, "sites") == [1]


def test_the_guards_on_volume_leave_it_out(sweep, app):
    app.execute("DELETE FROM sites")
    app.insert("sites", [(number, number) for number in range(100, 1200)])

    result = run_on(sweep, app, target("posts.author"), SITES).expect(3, erased_rows=2)

    assert result.guards == {"review"} and app.count("sites") == 1100


def test_a_night_on_which_it_has_no_orphan_is_verified(sweep, app):
    app.execute("UPDATE sites SET creator = 1")

    run_on(sweep, app, target("posts.author"), SITES).expect(0, rows=2)


def test_a_subject_under_review_is_blocked_for_every_command(sweep, app):
    sweep.store("app", app.store(target("posts.author"))).command("erase", "62").expect(0)
    app.insert("posts", [(3, 62)])
    sweep.catalog["subjects"]["user"]["review"] = "Is this the truth?"

    for command in "run", "replay":
        assert sweep.command(command, "--json").expect(3).guards == {"review"}
    sweep.command("erase", "--living", "1").expect(3)
    sweep.command("check").expect(1)

    assert ids(app, "posts") == [1, 2, 3]


@pytest.fixture
def events(sweep, database):
    with_users(sweep, database, "text", ["@a:here?"], match="@*:here?")
    database.create("events", "id integer, sender text",
                    enumerate(["@a:here?", "@gone:here?", "@b:there", "@c:hereX", "@d:HERE?"]))
    sweep.store("app", database.store(target("events.sender")))
    return database


def test_keys_outside_match_are_never_orphans(sweep, events):
    sweep.run().expect(0, rows=1, orphan_subjects=1, warnings=[])

    assert ids(events, "events") == [0, 2, 3, 4]
    assert sweep.command("find", "--json", "@b:there").expect(0, rows=1).json["alive"] is None


def test_a_request_for_such_a_key_needs_living(sweep, events):
    assert "match" in sweep.command("erase", "@b:there").expect(3).output
    assert 2 in ids(events, "events")
    sweep.command("erase", "--living", "@b:there").expect(0)
    events.insert("events", [(2, "@b:there")])

    sweep.command("replay").expect(3)
    assert 2 in ids(events, "events")
    sweep.command("replay", "--living").expect(0)
    assert 2 not in ids(events, "events")


def test_their_rows_are_other_peoples(sweep, events):
    events.create("replies", "event integer, sender text", [(1, "@b:there"), (0, "@a:here?")])

    result = run_on(sweep, events, target("events.sender"), target("replies.sender"),
                    target("replies.event", via="events.id"))

    assert result.expect(3, erased_rows=0).guards == {"reaches_others"}
