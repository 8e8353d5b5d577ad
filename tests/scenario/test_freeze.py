"""`"phase": "freeze"`: what goes when a request is accepted, and that nothing else does."""
from datetime import timedelta

import pytest

from support.basic_setup import recorded
from support.people import GONE, PEOPLE, People, by, under
from support.target_stores import Folder

SESSIONS = "id integer PRIMARY KEY, user_id integer"


def add_sessions(people):
    people.add("sessions", SESSIONS, [(n, n) for n in [*PEOPLE, GONE]],
               by("sessions", phase="freeze"))


@pytest.fixture
def signed_in(people):
    add_sessions(people)
    return people


def has_session(people, user):
    return user in people.app.values("sessions", "user_id")


def test_a_freeze_takes_its_children_and_leaves_the_rest_and_no_tombstone(sweep, database):
    people = People(sweep, database)
    add_sessions(people)
    people.add("visits", "session integer REFERENCES sessions", PEOPLE,
               under("visits", "session", "sessions"))
    people.add("apps", SESSIONS, [(n, n) for n in PEOPLE], by("apps"))
    people.add("tokens", "app integer REFERENCES apps", PEOPLE,
               under("tokens", "app", "apps", phase="freeze"))
    people.add("settings", "app integer", PEOPLE, under("settings", "app", "apps"))

    request = people.erase("--living", "--after", "7d", 5).expect(
        0, state="accepted", rows=3).json["request"]

    assert [people.app.count(table) for table in ("visits", "tokens", "apps", "settings")] == [
        99, 99, 100, 100]
    assert not has_session(people, 5) and people.app.count("notes", "user_id = 5")
    assert not sweep.ledger.count("tombstones") and recorded(sweep) == (0, 3)
    assert sweep.command("find", "--json", 5).json["erased_at"] is None

    people.app.insert("sessions", [(500, 5)])
    sweep.run("--requests", at=timedelta(days=1)).expect(0, requests=[])
    assert has_session(people, 5)
    sweep.run("--requests", at=timedelta(days=8)).expect(0)
    people.status(request).expect(0, state="verified", rows=7)
    sweep.command("audit").expect(0)


def test_cancelling_takes_nothing_back_and_a_replay_erases_nobody(sweep, signed_in):
    request = signed_in.erase("--after", "7d", GONE).expect(0, rows=1).json["request"]

    signed_in.erase("--cancel", request).expect(0, state="cancelled")

    signed_in.status(request).expect(0, rows=1)
    sweep.command("replay", "--json").expect(0, rows=0)
    assert not has_session(signed_in, GONE) and GONE in signed_in.left()


def test_a_living_subject_freezes_only_once_the_account_has_gone(sweep, signed_in):
    signed_in.erase("--after", "7d", 5).expect(0, rows=0)
    sweep.run("--requests").expect(0)
    assert has_session(signed_in, 5)

    signed_in.app.execute("DELETE FROM users WHERE id = 5")
    sweep.run().expect(0, requests=[])

    assert not has_session(signed_in, 5) and signed_in.app.count("notes", "user_id = 5")


def test_no_wait_leaves_the_freeze_to_the_next_run(sweep, signed_in):
    sweep.run().expect(0)
    signed_in.erase("--no-wait", "--living", "--after", "7d", 5).expect(0)
    assert has_session(signed_in, 5)

    sweep.run().expect(0, state="skipped")

    assert not has_session(signed_in, 5)


def test_sessions_end_though_the_erasure_is_blocked(signed_in):
    signed_in.add("posts", SESSIONS, [(1, GONE)], by("posts"))
    signed_in.app.create("likes", "post integer REFERENCES posts", [1])

    signed_in.erase(GONE).expect(3, state="blocked", rows=1)

    assert not has_session(signed_in, GONE) and GONE in signed_in.left()


def test_a_legal_hold_or_keep_stops_a_freeze(sweep, signed_in):
    sweep.catalog["subjects"]["user"]["keep"] = [6]
    signed_in.hold(5)

    signed_in.erase("--living", "--after", "7d", 5, 6).expect(0)

    assert has_session(signed_in, 5) and has_session(signed_in, 6)


def test_a_freeze_that_fails_is_an_error_and_the_next_run_does_it(sweep, signed_in):
    signed_in.app.execute("ALTER TABLE sessions RENAME TO away")

    signed_in.erase("--living", "--after", "7d", 5).expect(1, state="accepted")

    signed_in.app.execute("ALTER TABLE away RENAME TO sessions")
    sweep.run("--requests").expect(0)
    assert not has_session(signed_in, 5)


@pytest.mark.parametrize("committed", [False, True])
def test_a_killed_freeze_is_finished_and_counted_once(sweep, signed_in, gated, committed):
    work = gated("erase", "--living", "--after", "7d", 5).until(lambda call: call.erases)
    if committed:
        work.until(lambda call: "INSERT INTO evidence" in call.text)
    work.kill()

    sweep.run("--requests").expect(0)

    [request] = signed_in.status().expect(0, attention=[]).json["requests"]
    signed_in.status(request["request"]).expect(0, state="accepted", rows=1)
    assert recorded(sweep) == (0, 1) and not sweep.ledger.count("tombstones")
    assert signed_in.app.count("notes", "user_id = 5")


def test_other_stores_freeze_by_key_and_by_a_parents_value(sweep, signed_in):
    cache = Folder(sweep.folder / "cache")
    cache.add(["tokens/5", "avatars/5", "sessions/5", "sessions/6", "devices/a", "photos/a"])
    signed_in.add("things", "user_id integer, name text", [(5, "a")], by("things"))

    def following(pattern, table, column, **settings):
        return {"pattern": pattern, "via": {"store": "app", "table": table, "column": column},
                **settings}

    sweep.store("cache", {**cache.connection, "targets": [
        {"pattern": "tokens/{key}", "phase": "freeze"}, {"pattern": "avatars/{key}"},
        following("sessions/{key}", "sessions", "id"), following("photos/{key}", "things", "name"),
        following("devices/{key}", "things", "name", phase="freeze")]})

    signed_in.erase("--living", "--after", "7d", 5).expect(0, rows=4)

    assert cache.names() == ["avatars/5", "photos/a", "sessions/6"]
    assert signed_in.app.count("things") == 1 and not has_session(signed_in, 5)


@pytest.mark.parametrize("targets, cause", [
    ([by("users", "id", phase="freeze")], "the truth's table cannot freeze"),
    ([by("sessions", phase="freeze"), under("users", "session", "sessions")], "its parent"),
    ([by("sessions", phase="freeze", action="retain", reason="x")], "changes no row"),
    ([by("sessions", phase="soon")], "freeze"),
    ([by("sessions", phase="freeze"), by("sessions", "admin"),
      under("visits", "session", "sessions")], "must go with"),
    ([by("sessions", phase="freeze"), under("visits", "session", "sessions", phase="erase")],
     "must go with")])
def test_what_cannot_freeze_is_a_catalog_error(sweep, people, targets, cause):
    people.store["targets"] += targets

    assert cause in sweep.run().expect(2).stderr


def test_find_and_a_later_hold_tell_of_a_freeze(sweep, signed_in):
    signed_in.erase("--after", "7d", GONE).expect(0)

    sweep.command("find", "--json", GONE).expect(0, frozen=True, erased_at=None)
    sweep.command("find", "--json", 1).expect(0, frozen=False)
    assert "freeze" in signed_in.hold(GONE).stderr
