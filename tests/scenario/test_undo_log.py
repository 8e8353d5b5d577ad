"""The copies: when they are made, what they hold, and how they end."""
from datetime import timedelta

import pytest

from support.basic_setup import recorded
from support.ledger import contents
from support.mistake import ALSO_LOST, LOST, on
from support.people import PEOPLE, by

DAY = timedelta(days=1)


def files_of(ledger):
    """For PostgreSQL, all that it has written for the database's tables."""
    if ledger.engine == "sqlite":
        return contents(ledger)
    ledger.execute("CHECKPOINT")
    return b"".join(bytes(data) for data in ledger.column(
        "SELECT pg_read_binary_file(pg_relation_filepath(oid)) FROM pg_class "
        "WHERE oid >= 16384 AND pg_relation_filepath(oid) IS NOT NULL"))


def traces(ledger, where="1 = 1"):
    return [text[start:start + 24].encode()
            for text in ledger.column(f"SELECT sealed_rows FROM undo_copies WHERE {where}")
            for start in (0, len(text) // 2)]


def test_a_catalog_without_undo_keeps_nothing(mistake):
    del mistake.sweep.catalog["undo"]
    assert mistake.made().json["stores"][0]["restorable_until"] is None
    assert not mistake.sweep.ledger.count("undo_copies")
    assert 'only if the catalog has "undo"' in mistake.undo(LOST).expect(1).stderr


def test_a_copy_shows_neither_rows_nor_keys(mistake, ledger):
    mistake.app.insert("notes", [(987654321, "private words")])
    mistake.sweep.run().expect(0, erased_rows=1)
    assert ledger.count("undo_copies") == 1
    assert not [word for word in (b"private words", b"987654321") if word in files_of(ledger)]


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
def test_an_expired_copy_leaves_the_files(mistake, ledger, journal):
    if ledger.engine == "sqlite":
        ledger.execute(f"PRAGMA journal_mode = {journal}")
    for night in range(3):
        mistake.app.insert("notes", [(1000 * night + user + 1000, "words " * (user % 40))
                                     for user in range(300)])
        mistake.sweep.catalog["subjects"]["user"]["guard"]["max_subjects"] = 1000
        mistake.sweep.run(at=night * 3 * DAY).expect(0, erased_rows=300)
    first = "seq = (SELECT min(seq) FROM undo_batches)"
    old, young = traces(ledger, first), traces(ledger, f"NOT {first}")
    before = files_of(ledger)
    assert sum(trace in before for trace in old) > 500

    mistake.sweep.run(at=7 * DAY + timedelta(hours=1)).expect(0, warnings=[])

    after = files_of(ledger)
    assert not [trace for trace in old if trace in after]
    assert sorted(traces(ledger)) == sorted(young) and ledger.count("undo_batches") == 2


@pytest.mark.parametrize("change", ["pause", "drop", "shorten", "lengthen"])
def test_a_copy_expires_whatever_has_become_of_the_job(mistake, change):
    mistake.made()
    catalog = mistake.sweep.catalog
    if change == "pause":
        mistake.sweep.command("pause", "--reason", "a restore").expect(0)
    elif change == "drop":
        del catalog["undo"]
    else:
        catalog["undo"]["keep"] = "1d" if change == "shorten" else "30d"
    later = (2 if change == "shorten" else 8) * DAY
    mistake.sweep.run("--dry-run", at=later)
    mistake.undo("--dry-run", LOST, at=later).expect(1, rows=0)
    assert mistake.sweep.ledger.count("undo_copies") == 1

    mistake.sweep.run(at=later)

    mistake.undo(LOST).expect(1, rows=0)


def test_requests_and_replays_are_never_saved(mistake):
    mistake.lose(LOST)
    mistake.sweep.command("erase", LOST).expect(0)
    mistake.app.insert("notes", [(LOST, "restored")])
    mistake.sweep.command("replay", "--json").expect(0, erased_rows=1)
    assert not mistake.sweep.ledger.count("undo_copies")


def test_a_verified_request_destroys_its_subjects_copy_and_says_so(mistake, ledger):
    mistake.sweep_without(LOST, ALSO_LOST)
    both = traces(ledger)

    request = mistake.sweep.command("erase", "--json", LOST).expect(0).json["request"]

    gone = set(both) - set(traces(ledger))
    assert len(gone) == 2 and not [trace for trace in gone if trace in files_of(ledger)]
    mistake.revive(LOST, ALSO_LOST)
    assert [key["state"] for key in mistake.undo(LOST, ALSO_LOST).expect(1).json["keys"]] == [
        "no_copy", "undone"]
    receipt = mistake.sweep.command("status", request).stdout
    assert "copy of yours was destroyed" in receipt and "encrypted, for 7d" in receipt


def test_a_subject_with_an_open_request_is_refused_until_it_is_cancelled(mistake):
    mistake.made()
    request = mistake.sweep.command("erase", "--json", "--no-wait", LOST).json["request"]
    assert "cancel it first" in mistake.undo(LOST).expect(3, rows=0).stderr
    mistake.sweep.command("erase", "--cancel", request).expect(0)
    mistake.undo(LOST).expect(0, rows=1)


def test_an_undo_leaves_a_requests_tombstone(mistake):
    mistake.lose(LOST)
    mistake.sweep.command("erase", LOST).expect(0)
    mistake.app.insert("notes", [(LOST, "a newcomer's")])
    mistake.made()
    mistake.undo(LOST).expect(0, rows=1)
    mistake.lose(LOST)
    mistake.sweep.command("replay", "--json").expect(0, erased_rows=1)


OTHERS = "(SELECT {0} FROM undo_copies other WHERE other.subject <> undo_copies.subject)"


@pytest.mark.parametrize("alteration", [
    "undo_copies SET sealed_rows = 'AAAA' || substr(sealed_rows, 5)",
    "undo_copies SET sealed_rows = substr(sealed_rows, 1, 40)", "undo_copies SET sealed_rows = ''",
    f"undo_copies SET sealed_rows = {OTHERS.format('sealed_rows')}",
    "undo_copies SET sealed_key = 'x'", "undo_batches SET sealed_tables = 'AAAA'",
    "undo_batches SET expires_at = expires_at + 1"])
def test_a_copy_that_was_altered_leaves_its_subject_alone(mistake, alteration):
    run = mistake.sweep_without(LOST, ALSO_LOST).json["run"]
    mistake.revive(LOST)
    mistake.sweep.ledger.execute(f"UPDATE {alteration}")
    mistake.expect_left_alone("has been altered")
    assert "has been altered" in mistake.undo("--run", run).expect(3, rows=0).stderr


def test_a_ledger_that_cannot_take_the_copy_stops_the_batch(mistake):
    mistake.sweep.run().expect(0)
    mistake.sweep.ledger.execute("CREATE TRIGGER full BEFORE INSERT ON undo_copies "
                                 "BEGIN SELECT RAISE(ABORT, 'full'); END")
    mistake.lose(LOST)

    assert "could not write to the ledger" in mistake.sweep.run("--force").expect(1).stderr

    assert mistake.state() == mistake.before and not mistake.sweep.ledger.count("tombstones")


@on("d1")
def test_a_row_too_large_to_go_back_to_d1_is_not_erased(mistake):
    mistake.add("files", "user_id integer, data blob", [(1, None), (ALSO_LOST, None)], by("files"))
    mistake.app.execute(f"INSERT INTO files VALUES ({LOST}, zeroblob(950000)), "
                        f"({ALSO_LOST}, randomblob(850000))")
    mistake.app.execute(f"DELETE FROM users WHERE id IN ({LOST}, {ALSO_LOST})")
    mistake.store["retries"] = 0

    [trouble] = mistake.sweep.run().expect(1, erased_rows=3).json["set_aside"]

    assert "could not save the rows for undo" in trouble["cause"]
    assert mistake.app.values("files", "user_id") == {1, LOST}
    mistake.revive(ALSO_LOST)
    mistake.undo(ALSO_LOST).expect(0, rows=3)


def fill_with_megabytes(mistake, engine, owners):
    filler = "repeat('x', 1000000)" if engine == "postgres" else "hex(zeroblob(500000))"
    mistake.add("files", "id integer PRIMARY KEY, user_id integer, data text", [(0, 1, "")])
    mistake.tables.remove("files")
    mistake.store["targets"].append(by("files"))
    mistake.app.execute("INSERT INTO files VALUES " + ", ".join(
        f"({number}, {user}, {filler})" for number, user in enumerate(owners, 1)))


@on("sqlite", "postgres")
@pytest.mark.parametrize("owners, splits", [(range(10, 26), False), ([LOST] * 16, True)])
def test_large_rows_make_smaller_batches(mistake, engine, owners, splits):
    fill_with_megabytes(mistake, engine, owners)
    mistake.store["split_subjects"] = splits
    run = mistake.sweep_without(*set(owners)).json["run"]
    sizes = mistake.sweep.ledger.column("SELECT sum(size) FROM undo_copies GROUP BY seq")
    assert len(sizes) >= 4 and max(sizes) < 7_500_000
    mistake.revive(*set(owners))

    mistake.undo("--run", run).expect(0)

    assert mistake.app.count("files", "length(data) = 1000000") == 16


def test_a_subject_past_the_limit_of_a_copy_is_set_aside(mistake, engine):
    fill_with_megabytes(mistake, engine, [LOST] * 106)
    mistake.lose(LOST, ALSO_LOST)

    [trouble] = mistake.sweep.run().expect(1, erased_rows=1).json["set_aside"]

    assert "100 MB" in trouble["cause"] and "split_subjects" in trouble["remedy"]
    assert mistake.app.values("notes", "user_id") == set(PEOPLE) - {ALSO_LOST}


@on()
def test_a_row_that_changes_after_its_copy_is_saved_again(mistake, gated):
    mistake.add("orders", "id text NOT NULL PRIMARY KEY, user_id integer, seen integer",
                [("a", 1, 0), ("b", LOST, 0)], by("orders", action="unlink"))
    mistake.lose(LOST)
    night = gated("run", "--json")
    for change, batches in ("notes SET body = 'later'", 1), ("orders SET seen = 1", 2):
        night.until(lambda call: "INTO undo_copies" in call.text)
        mistake.app.execute(f"UPDATE {change}")
    night.finish().expect(0, erased_rows=2)
    assert mistake.sweep.ledger.count("undo_batches") == 1
    assert mistake.sweep.ledger.count("evidence", "kind = 'intent'") == batches
    mistake.revive(LOST)

    mistake.undo(LOST).expect(0)

    assert mistake.app.values("notes", "body") == {"later"}
    assert mistake.app.rows("SELECT * FROM orders WHERE id = 'b'") == [("b", LOST, 1)]


@on("sqlite", "postgres")
def test_a_row_that_comes_between_the_plan_and_the_copy_is_counted(mistake, gated):
    mistake.lose(LOST)
    night = gated("run", "--json").until(lambda call: '"notes"."body" AS' in call.text)
    mistake.app.insert("notes", [(LOST, "later")])
    night.finish().expect(0, erased_rows=2)


@on()
def test_a_value_that_changes_during_the_undo_is_not_overwritten(mistake, gated):
    mistake.add("orders", "id integer PRIMARY KEY, user_id integer", [(1, 1), (2, LOST)],
                by("orders", action="unlink"))
    mistake.made()
    undo = gated("undo", LOST).until(lambda call: "INTO marks" in call.text)
    mistake.app.execute("UPDATE orders SET user_id = 3 WHERE id = 2")

    assert "has changed since" in undo.finish().expect(3).stderr

    assert mistake.app.values("orders", "user_id") == {1, 3} and mistake.app.count("notes") == 99


@on()
def test_rows_that_come_back_during_the_undo_are_not_doubled(mistake, gated):
    mistake.made()
    undo = gated("undo", LOST).until(lambda call: "INTO marks" in call.text)
    mistake.app.insert("notes", [(LOST, f"private words of {LOST}")])
    undo.finish().expect(0)
    assert mistake.app.count("notes") == 100


@on()
def test_an_undo_killed_after_its_commit_is_finished_beside_the_application(mistake, gated):
    mistake.add("posts", "id integer PRIMARY KEY, user_id integer, body text",
                [(1, 1, "a"), *((number, LOST, "b") for number in (2, 3, 4))], by("posts"))
    mistake.made()
    gated("undo", LOST).until(lambda call: "INTO marks" in call.text) \
        .until(lambda call: "FROM tombstones" in call.text or "WITH filed" in call.text).kill()
    assert mistake.state() == mistake.before
    mistake.app.execute("DELETE FROM posts WHERE id = 2; UPDATE posts SET body = 'c' WHERE id = 3")
    changed = mistake.state()

    mistake.undo(LOST).expect(0, rows=4)

    assert mistake.state() == changed and not mistake.sweep.ledger.count("undo_copies")


@on()
def test_a_killed_sweeps_copy_lasts_although_its_subject_has_written_as_many_rows(mistake, gated):
    mistake.lose(LOST)
    night = gated("run", "--json").until(lambda call: "INTO undo_copies" in call.text)
    night.until(lambda call: "FROM tombstones" in call.text or "WITH filed" in call.text).kill()
    assert mistake.state() != mistake.before
    mistake.revive(LOST)
    mistake.app.insert("notes", [(LOST, "new")])

    mistake.undo(LOST, at=DAY).expect(0, rows=1)

    assert mistake.app.count("notes", f"user_id = {LOST}") == 2
    assert mistake.sweep.ledger.column("SELECT state FROM evidence WHERE kind = 'outcome'") == [
        "verified"]


def test_an_undo_says_that_an_earlier_nights_copy_has_gone(mistake):
    mistake.sweep_without(LOST)
    mistake.app.insert("notes", [(LOST, "late")])
    mistake.made(at=5 * DAY)

    [warning] = mistake.undo(LOST, at=8 * DAY).expect(0, rows=1).json["warnings"]

    assert "1 subject also lost data on an earlier night" in warning


def test_a_batch_that_never_ran_leaves_no_copy_although_its_rows_were_edited(mistake, gated):
    mistake.store["targets"].clear()
    mistake.add("posts", "id integer PRIMARY KEY, user_id integer, body text",
                [(1, 1, "a"), (2, LOST, "b")], by("posts", action="anonymize", set={"body": "-"}))
    mistake.lose(LOST)
    gated("run", "--json").until(lambda call: "INTO undo_copies" in call.text) \
        .until(lambda call: call.text.startswith('UPDATE "posts"')).kill()
    mistake.revive(LOST)
    mistake.app.execute("UPDATE posts SET body = 'edited'")

    mistake.undo(LOST, at=DAY).expect(1, rows=0)

    assert mistake.sweep.ledger.column("SELECT state FROM evidence WHERE kind = 'outcome'") == [
        "undone"]


@on("sqlite", "d1")
@pytest.mark.parametrize("key", ["id integer PRIMARY KEY", "id integer"], ids=["reusable", "none"])
@pytest.mark.parametrize("commits", [False, True], ids=["edited", "succeeded"])
def test_an_edited_row_is_told_from_a_successor_after_a_kill(mistake, gated, key, commits):
    mistake.store["targets"].clear()
    mistake.add("posts", f"{key}, user_id integer, title text, body text, seen integer",
                [(1, 1, "a", "a", 0), (2, LOST, "b", "b", 0)], by("posts"))
    mistake.lose(LOST)
    night = gated("run", "--json").until(lambda call: "INTO undo_copies" in call.text)
    night.until(lambda call: "FROM tombstones" in call.text or "WITH filed" in call.text if commits
                else call.erases or call.text == "HTTP").kill()
    assert mistake.app.count("posts") == 2 - commits
    mistake.app.execute(f"INSERT INTO posts VALUES (2, {LOST}, 'c', 'c', 0)" if commits
                        else "UPDATE posts SET seen = 1")

    mistake.sweep.run(at=DAY).expect(0, state="verified")

    assert recorded(mistake.sweep) == (1, 1 + commits)
