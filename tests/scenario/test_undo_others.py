"""A saved row that also names someone else brings back nothing of a person who stays erased."""
import json

import pytest

from support.mistake import ALSO_LOST, LOST, on
from support.people import by, under


def chats(mistake):
    mistake.add("chats", "id integer PRIMARY KEY, a integer, b integer",
                [(1, 1, 2), (2, LOST, ALSO_LOST), (3, LOST, 2)], by("chats", "a"), by("chats", "b"))
    mistake.add("lines", "chat integer REFERENCES chats (id), body text",
                [(1, "x"), (2, "y"), (3, "z")], under("lines", "chat", "chats"))


def documents(mistake):
    mistake.add("docs", "id integer PRIMARY KEY, user_id integer, editor integer, email text",
                [(1, 1, 1, "a@x"), (2, LOST, ALSO_LOST, "b@x")], by("docs"),
                by("docs", "editor", action="anonymize", set={"email": {"sql": "'gone-' || id"}}))


@on()
@pytest.mark.parametrize("first, second", [(LOST, ALSO_LOST), (ALSO_LOST, LOST)])
def test_a_row_of_two_erased_subjects_comes_back_with_the_second(mistake, first, second):
    chats(mistake)
    mistake.sweep_without(LOST, ALSO_LOST)
    mistake.revive(first)

    mistake.undo(first).expect(0)

    assert "y" not in mistake.app.values("lines", "body") and not mistake.app.count("chats",
                                                                                    "id = 2")
    mistake.revive(second)
    mistake.undo(second).expect(0, withheld_rows=0)
    assert mistake.state() == mistake.before


@on()
def test_a_row_stays_out_if_its_other_person_has_left_cleanly_since(mistake):
    chats(mistake)
    mistake.made()
    mistake.app.execute(f"DELETE FROM users WHERE id = {ALSO_LOST}; "
                        f"DELETE FROM notes WHERE user_id = {ALSO_LOST}")

    mistake.undo(LOST).expect(0, rows=3, withheld_rows=2)

    mistake.sweep.run("--force").expect(0, rows=0)


@on()
def test_a_row_comes_back_without_the_person_who_stays_erased(mistake):
    documents(mistake)
    mistake.sweep_without(LOST, ALSO_LOST)
    mistake.revive(LOST)

    mistake.undo(LOST).expect(0, withheld_rows=1)

    assert mistake.app.rows("SELECT * FROM docs WHERE id = 2") == [(2, LOST, None, "gone-2")]
    mistake.revive(ALSO_LOST)
    mistake.undo(ALSO_LOST).expect(0)
    assert mistake.state() == mistake.before


@on()
def test_a_list_gets_back_only_the_subject(mistake, engine):
    mistake.add("rooms",
                f"id integer PRIMARY KEY, ids {'json' if engine == 'postgres' else 'text'}",
                [(1, f"[1, {ALSO_LOST}, {LOST}]")], by("rooms", "ids", path="$[*]",
                                                       action="unlink"))
    mistake.sweep_without(LOST, ALSO_LOST)
    mistake.revive(ALSO_LOST)

    mistake.undo(ALSO_LOST).expect(0)

    [ids] = mistake.app.column("SELECT CAST(ids AS text) FROM rooms")
    assert json.loads(ids) == [1, ALSO_LOST]


@on()
def test_nothing_comes_back_of_someone_who_asked_to_be_erased(mistake):
    chats(mistake)
    documents(mistake)
    mistake.made()
    mistake.sweep.command("erase", "--living", ALSO_LOST).expect(0)

    mistake.undo(LOST).expect(0, withheld_rows=3)

    mistake.sweep.command("find", "--json", ALSO_LOST).expect(0, rows=0)
    assert mistake.app.values("docs", "email") == {"a@x", "gone-2"}
    mistake.undo(ALSO_LOST).expect(1, rows=0)


def test_a_row_under_anothers_legal_hold_is_not_changed(mistake):
    documents(mistake)
    mistake.app.execute(f"UPDATE docs SET user_id = 2, editor = {LOST} WHERE id = 2")
    mistake.made()
    mistake.sweep.command("legal-hold", "--reason", "a case", 2).expect(0)
    mistake.expect_left_alone("legal hold")


def tasks(mistake, engine):
    mistake.add("tasks", "id integer PRIMARY KEY, a integer, b integer, body text, "
                f"ids {'json' if engine == 'postgres' else 'text'}",
                [(1, 1, 2, "x", "[1]"), (2, LOST, ALSO_LOST, "y", f"[1,{LOST},{ALSO_LOST},9]")],
                *(by("tasks", name, action="anonymize", set={"body": "gone"}) for name in "ab"),
                by("tasks", "ids", path="$[*]", action="unlink"))

    def task():
        [(*values, ids)] = mistake.app.rows(
            "SELECT a, b, body, CAST(ids AS text) FROM tasks WHERE id = 2")
        return (*values, json.loads(ids))

    return task


@on()
@pytest.mark.parametrize("nights", [[(LOST, ALSO_LOST, 9)], [(LOST,), (9, ALSO_LOST)]])
@pytest.mark.parametrize("order",
                         [(LOST, ALSO_LOST, 9), (ALSO_LOST, 9, LOST), (9, LOST, ALSO_LOST)])
def test_each_gets_their_own_part_of_an_updated_row_in_any_order(mistake, engine, nights, order):
    task = tasks(mistake, engine)
    for users in nights:
        mistake.sweep_without(*users)
    back = {1}

    for user in order:
        mistake.revive(user)
        mistake.undo(user).expect(0)
        back.add(user)

        a, b = (key if key in back else None for key in (LOST, ALSO_LOST))
        assert task() == (a, b, "y" if a and b else "gone", sorted(back))
    assert mistake.state() == mistake.before


@on()
@pytest.mark.parametrize("asks, returns", [(LOST, ALSO_LOST), (ALSO_LOST, LOST)])
def test_a_request_that_finds_no_row_still_keeps_its_subject_out(mistake, engine, asks, returns):
    task = tasks(mistake, engine)
    chats(mistake)
    mistake.sweep_without(LOST, ALSO_LOST)
    mistake.revive(LOST, ALSO_LOST)
    mistake.sweep.command("erase", "--living", asks).expect(0)

    mistake.undo(returns).expect(0)

    mistake.sweep.command("find", "--json", asks).expect(0, rows=0)
    assert returns in task()[:2] and task()[2:] == ("gone", [1, returns, 9])


@on()
@pytest.mark.parametrize("swept", [False, True])
def test_a_list_that_a_requester_has_left_since_gets_the_subject_back(mistake, engine, swept):
    task = tasks(mistake, engine)
    mistake.made()
    if swept:
        mistake.sweep_without(9)
    mistake.sweep.command("erase", "--living", 9).expect(0)

    mistake.undo(LOST).expect(0, withheld_rows=1)

    assert task() == (LOST, ALSO_LOST, "y", [1, LOST, ALSO_LOST])


def test_a_dangling_row_of_someone_who_asked_stays_out(mistake):
    mistake.add("profiles", "user_id integer PRIMARY KEY", [1, 2], by("profiles"))
    mistake.add("addresses", "profile integer, street text", [(1, "a"), (2, "b"), (LOST, "home")],
                by("addresses", "profile", via={"table": "profiles", "column": "user_id"},
                   dangling="erase"))
    mistake.lose(LOST)
    run = mistake.sweep.run("--force").expect(0, erased_rows=2).json["run"]
    mistake.sweep.command("erase", LOST).expect(0)
    del mistake.store["targets"][-1]["dangling"]

    mistake.undo("--run", run).expect(0, rows=0, withheld_rows=1)

    assert mistake.app.values("addresses", "street") == {"a", "b"}


def test_a_parents_owners_bring_back_nothing_that_a_childs_own_subject_lost(mistake):
    mistake.add("chats", "id integer PRIMARY KEY, a integer, b integer",
                [(1, 1, 2), (2, LOST, 2)], by("chats", "a"), by("chats", "b"))
    mistake.add("pins", "id integer PRIMARY KEY, user_id integer, chat integer, sort text",
                [(1, 1, 1, "chat"), (2, ALSO_LOST, 2, "page")], by("pins", action="unlink"),
                under("pins", "chat", "chats", action="unlink", where="sort = 'chat'"))
    mistake.sweep_without(LOST, ALSO_LOST)
    mistake.revive(LOST)

    mistake.undo(LOST).expect(0, rows=2)

    assert mistake.app.values("pins", "user_id") == {1, None}
