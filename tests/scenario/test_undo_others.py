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

    assert "y" not in mistake.app.values("lines", "body") and not mistake.app.count("chats", "id = 2")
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
    mistake.add("rooms", f"id integer PRIMARY KEY, ids {'json' if engine == 'postgres' else 'text'}",
                [(1, f"[1, {ALSO_LOST}, {LOST}]")], by("rooms", "ids", path="$[*]", action="unlink"))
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


@on()
def test_a_row_whose_parent_has_gone_leaves_the_subject_alone(mistake):
    mistake.app.create("topics", "id integer PRIMARY KEY", [1, 2])
    mistake.add("replies", "user_id integer, topic integer REFERENCES topics (id)",
                [(1, 1), (LOST, 2)], by("replies"))
    mistake.made()
    mistake.app.execute("DELETE FROM topics WHERE id = 2")
    assert "foreign key" in mistake.undo(LOST).expect(3, rows=0).stderr.lower()
