"""The command: whom it takes back, what it refuses, and what it tells."""
import json
from datetime import timedelta

import pytest

from support.mistake import ALSO_LOST, LOST, on
from support.people import by, under
from support.triggers import add_trigger

DAY = timedelta(days=1)


def blog(mistake):
    mistake.add("posts", "id integer PRIMARY KEY, user_id integer, slug text UNIQUE, likes integer",
                [(1, 1, "a", 0), (2, LOST, "b", 1), (3, ALSO_LOST, "c", 0), (4, 2, "d", 0)],
                by("posts"))
    mistake.add("likes", "id integer PRIMARY KEY, post integer REFERENCES posts (id)",
                [(1, 1), (2, 2), (3, 4)], under("likes", "post", "posts"))
    mistake.add("orders", "id integer PRIMARY KEY, user_id integer, item text, total integer, "
                "state text", [(1, 1, "a", 5, "new"), (2, LOST, "b", 6, "new")],
                by("orders", action="unlink"))


@on()
def test_a_second_undo_adds_nothing(mistake):
    blog(mistake)
    first = mistake.expect_round_trip()
    mistake.app.execute(f"DELETE FROM notes WHERE user_id = {LOST}")
    changed = mistake.state()

    second = mistake.undo(LOST).expect(0, rows=0)

    assert mistake.state() == changed
    assert second.json["keys"] == [{"position": 1, "state": "undone_before", "rows": 0}]
    assert {table["table"]: (table["inserted_rows"], table["updated_rows"])
            for table in first.json["tables"]} == {
        "notes": (1, 0), "posts": (1, 0), "likes": (1, 0), "orders": (0, 1)}


@on()
def test_a_dry_run_counts_and_changes_nothing(mistake):
    blog(mistake)
    mistake.made()
    swept, ledger = mistake.state(), mistake.sweep.ledger_path.read_bytes()

    mistake.undo("--dry-run", LOST).expect(0, state="planned", rows=4)

    assert (mistake.state(), mistake.sweep.ledger_path.read_bytes()) == (swept, ledger)


def test_a_subject_who_is_still_absent_is_refused_with_advice(mistake):
    run = mistake.sweep_without(LOST).json["run"]
    swept = mistake.state()

    for arguments in [LOST], ["--run", run]:
        result = mistake.undo(*arguments).expect(3, rows=0)
        assert "next night would erase" in result.stderr and "Restore the account" in result.stderr

    assert mistake.state() == swept
    mistake.sweep.catalog["subjects"]["user"]["keep"] = [LOST]
    mistake.undo(LOST).expect(0, rows=1)


def test_a_run_is_taken_back_for_those_who_are_alive(mistake):
    mistake.sweep_without(50)
    run = mistake.sweep_without(LOST, ALSO_LOST).json["run"]
    mistake.revive(LOST, 50)

    first = mistake.undo("--run", run).expect(0, rows=1)
    mistake.undo("--run", run).expect(0, rows=0)

    assert (first.json["subjects"]["undone"], first.json["subjects"]["absent"]) == (1, 1)
    assert mistake.app.values("notes", "user_id") & {LOST, ALSO_LOST, 50} == {LOST}


@on()
def test_a_wrong_where_that_erased_the_account_too_costs_one_command(mistake):
    mistake.app.execute("ALTER TABLE users ADD state text; UPDATE users SET state = 'active';"
                        f"UPDATE users SET state = 'away' WHERE id = {LOST};"
                        f"UPDATE users SET state = 'deleted' WHERE id = {ALSO_LOST}")
    mistake.store["targets"].append(by("users", "id"))
    truth = mistake.sweep.catalog["subjects"]["user"]["truth"]
    truth["where"] = "state = 'active'"
    side = mistake.sweep.sqlite("side").create("log", "user_id integer", [1, LOST, ALSO_LOST])
    mistake.sweep.store("side", side.store(by("log")))
    run = mistake.sweep.run().expect(0, erased_rows=6).json["run"]
    mistake.undo("--run", run).expect(3, rows=0)
    truth["where"] = "state <> 'deleted'"

    mistake.undo("--run", run).expect(0, rows=3)

    assert side.values("log", "user_id") == {1, LOST}
    assert mistake.app.values("users", "id") & {LOST, ALSO_LOST} == {LOST}


def test_an_account_that_was_made_anew_stays_as_it_is(mistake):
    mistake.app.execute(f"ALTER TABLE users ADD gone integer NOT NULL DEFAULT 0;"
                        f"UPDATE users SET gone = 1 WHERE id = {LOST}")
    mistake.store["targets"].append(by("users", "id"))
    mistake.sweep.catalog["subjects"]["user"]["truth"]["where"] = "gone = 0"
    mistake.sweep.run().expect(0, erased_rows=2)
    mistake.revive((LOST, 0))

    mistake.undo(LOST).expect(0, rows=1)

    assert mistake.app.count("users JOIN notes ON id = user_id", "gone = 0") == 100


@on()
@pytest.mark.parametrize("change, words", [
    ("UPDATE orders SET user_id = 3 WHERE id = 2", 'a value in "orders" has changed'),
    ("DELETE FROM orders WHERE id = 2", "that the erasure updated is gone"),
    ("INSERT INTO posts VALUES (2, 3, 'e', 0)", "now has the key of an erased one"),
    ("UPDATE posts SET slug = 'b' WHERE id = 1", "unique"),
    ("ALTER TABLE posts DROP COLUMN likes", 'no longer has a column "likes"'),
    ("ALTER TABLE notes RENAME TO old; CREATE VIEW notes AS SELECT 1", '"notes" is gone'),
])
def test_what_has_changed_since_leaves_the_subject_alone(mistake, change, words):
    blog(mistake)
    mistake.made()
    mistake.app.execute(change)
    mistake.tables.remove("notes")
    mistake.expect_left_alone(words)


@on()
def test_one_subjects_conflict_is_its_own_and_ends_with_its_cause(mistake):
    blog(mistake)
    run = mistake.sweep_without(LOST, ALSO_LOST, 9).json["run"]
    mistake.revive(LOST, ALSO_LOST, 9)
    mistake.app.execute("UPDATE posts SET slug = 'b' WHERE id = 1")

    result = mistake.undo(9, LOST, ALSO_LOST).expect(3, rows=3)

    assert [key["state"] for key in result.json["keys"]] == ["undone", "left_alone", "undone"]
    assert "unique" in result.stderr.lower()
    mistake.app.execute("UPDATE posts SET slug = 'a' WHERE id = 1")
    mistake.undo("--run", run).expect(0, rows=4)
    assert mistake.state() == mistake.before


@on()
def test_other_columns_may_change_and_new_ones_come(mistake):
    blog(mistake)
    mistake.made()
    mistake.app.execute("UPDATE orders SET state = 'sent'; "
                        "ALTER TABLE posts ADD shown integer NOT NULL DEFAULT 1")

    mistake.undo(LOST).expect(0, rows=4)

    assert mistake.app.rows("SELECT * FROM orders WHERE id = 2") == [(2, LOST, "b", 6, "sent")]
    assert mistake.app.rows("SELECT * FROM posts WHERE id = 2") == [(2, LOST, "b", 1, 1)]


@on("sqlite", "d1")
def test_a_strangers_row_with_a_reused_id_is_not_given_to_the_subject(mistake):
    blog(mistake)
    mistake.made()
    mistake.app.execute("DELETE FROM orders WHERE id = 2; "
                        "INSERT INTO orders (item, total, state) VALUES ('z', 9, 'new')")
    mistake.expect_left_alone("may have been given its key")


@on("postgres")
def test_a_wider_type_takes_the_value_and_a_narrower_one_does_not(mistake):
    mistake.made()
    mistake.app.execute("ALTER TABLE notes ALTER body TYPE varchar(7) USING left(body, 7)")
    mistake.expect_left_alone("a type that would alter a saved value")
    mistake.app.execute("ALTER TABLE notes ALTER body TYPE varchar(70), ALTER user_id TYPE bigint")

    mistake.undo(LOST).expect(0, warnings=[])

    assert mistake.app.count("notes", f"body = 'private words of {LOST}'") == 1


@on("sqlite", "d1")
def test_a_table_that_replaces_on_conflict_loses_no_row(mistake):
    mistake.add("names", "user_id integer, name text UNIQUE ON CONFLICT REPLACE",
                [(1, "a"), (LOST, "b")], by("names"))
    mistake.made()
    mistake.app.insert("names", [(2, "b")])
    mistake.expect_left_alone("unique")


@on()
def test_a_counter_that_a_trigger_keeps_ends_as_it_was(mistake):
    blog(mistake)
    add_trigger(mistake.app, "AFTER INSERT", "likes",
                "UPDATE posts SET likes = likes + 1 WHERE id = new.post")
    mistake.expect_round_trip()


@on("postgres")
def test_a_value_that_a_trigger_insists_on_is_named(mistake):
    blog(mistake)
    add_trigger(mistake.app, "BEFORE INSERT OR UPDATE", "posts", "new.likes := 99")
    mistake.made()

    [warning] = mistake.undo(LOST).expect(0, rows=4).json["warnings"]

    assert 'altered rows of "posts" as they came back, in: likes' in warning


@on("postgres")
def test_a_trigger_that_gives_the_rows_away_leaves_the_subject_alone(mistake):
    blog(mistake)
    add_trigger(mistake.app, "BEFORE INSERT OR UPDATE", "posts", "new.user_id := 1")
    mistake.made()
    mistake.expect_left_alone("gives them to another")


@on()
def test_the_changes_of_several_nights_to_one_row_are_taken_back_together(mistake):
    blog(mistake)
    mistake.sweep_without(LOST)
    mistake.app.execute(f"ALTER TABLE orders ADD buyer integer; "
                        f"UPDATE orders SET buyer = CASE id WHEN 2 THEN {LOST} ELSE 1 END")
    mistake.store["targets"].append(by("orders", "buyer"))
    mistake.sweep.run("--force").expect(0, erased_rows=1)
    mistake.revive(LOST)

    mistake.undo(LOST).expect(0)

    assert mistake.app.rows("SELECT * FROM orders WHERE id = 2") == [(2, LOST, "b", 6, "new", LOST)]


def test_each_tenant_gets_its_own_rows_back(mistake):
    tenants = [mistake.sweep.sqlite(f"tenant-{number}").create(
        "tasks", "user_id integer, name text", [(1, "x"), (LOST, f"of {number}")])
        for number in range(3)]
    mistake.sweep.store("tenants", {"type": "sqlite", "paths": "tenant-*.db",
                                    "targets": [by("tasks")]})
    mistake.made()
    tenants.pop().path.unlink()

    [refusal] = mistake.undo(LOST).expect(3, rows=3).json["left_alone"]

    assert refusal == {"store": "tenants", "subjects": 1,
                       "cause": "the catalog no longer has that database"}
    assert [tenant.values("tasks", "name") for tenant in tenants] == [{"x", "of 0"}, {"x", "of 1"}]


@on()
def test_dangling_rows_come_back_once_their_parent_has(mistake):
    mistake.add("sites", "id integer PRIMARY KEY, user_id integer", [(1, 1), (2, 2), (3, 3)],
                by("sites"))
    mistake.add("hits", "site integer", [1, 2, 3], under("hits", "site", "sites", dangling="erase"))
    mistake.app.execute("DELETE FROM sites WHERE id > 1")
    run = mistake.sweep.run().expect(0, erased_rows=2).json["run"]
    mistake.undo("--run", run).expect(3, rows=0)
    mistake.app.insert("sites", [(2, 2)])

    mistake.undo("--run", run).expect(0, rows=1)

    assert mistake.app.values("hits", "site") == {1, 2}


def test_rows_that_follow_another_store_come_back(mistake):
    mistake.add("emails", "user_id integer, address text", [(1, "a@x"), (LOST, "b@x")],
                by("emails"))
    mail = mistake.sweep.sqlite("mail").create("list", "address text", ["a@x", "b@x"])
    mistake.sweep.store("mail", mail.store(by("list", "address", via={
        "store": "app", "table": "emails", "column": "address"})))
    mistake.expect_round_trip()
    assert mail.values("list", "address") == {"a@x", "b@x"}


@on()
def test_check_and_undo_say_what_cannot_come_back(mistake):
    blog(mistake)
    mistake.app.create("pins", "post integer REFERENCES posts (id) ON DELETE SET NULL", [2])
    add_trigger(mistake.app, "AFTER DELETE", "likes", "UPDATE pins SET post = post")
    mistake.store["after"] = ["UPDATE pins SET post = post"]
    (mistake.sweep.folder / "media/1").mkdir(parents=True)
    (mistake.sweep.folder / "media/1/a").write_text("")
    mistake.sweep.store("media", {"type": "files", "path": "media",
                                  "targets": [{"pattern": "{key}/"}]})
    checked = mistake.sweep.command("check", "--json").json["undo"]
    text = mistake.sweep.command("check").stdout
    mistake.made()

    printed = mistake.sweep.command("undo", LOST).expect(0).stdout

    assert checked["keep_seconds"] == 7 * 86400 and len(checked["not_restored"]) == 4
    for words in '"media", of type files', '"after"', "(meddle)", 'SET NULL takes from "pins.post"':
        [limit] = [limit for limit in checked["not_restored"] if words in limit]
        assert limit in text and limit in printed


@on("postgres")
def test_check_knows_the_privileges_that_undo_needs(mistake):
    role = mistake.app.name
    mistake.app.execute(f"CREATE ROLE {role} LOGIN PASSWORD 'pw-4e1b7'; GRANT SELECT ON users TO "
                        f"{role}; GRANT SELECT (user_id), DELETE ON notes TO {role}")
    mistake.store["url"] = mistake.app.url_for(role, "pw-4e1b7")
    assert "could not be saved for undo" in mistake.sweep.command("check").expect(1).stdout
    mistake.app.execute("GRANT SELECT ON notes TO PUBLIC")
    assert "a role that has INSERT" in mistake.sweep.command("check").expect(0).stdout
    mistake.made()

    assert "permission denied" in mistake.undo(LOST).expect(1, rows=0).stderr

    mistake.app.execute("GRANT INSERT ON notes TO PUBLIC")
    mistake.undo(LOST).expect(0, rows=1)


def test_the_next_night_tells_of_an_erased_subject_who_is_alive_again(mistake):
    run = mistake.sweep_without(LOST, ALSO_LOST).json["run"]
    mistake.sweep.run(at=DAY).expect(0, warnings=[])
    mistake.revive(LOST)

    [warning] = mistake.sweep.run(at=2 * DAY).expect(0, state="verified").json["warnings"]

    assert warning.startswith("1 erased subject is alive again. Unless newcomers")
    assert warning.endswith(f": orphan-sweep undo --run {run}")
    mistake.sweep.command(*warning.split()[-3:], at=2 * DAY).expect(0)
    mistake.sweep.run(at=3 * DAY).expect(0, warnings=[], rows=0)


def test_an_undo_revokes_the_tombstones_and_is_in_the_evidence(mistake, ledger):
    sweep = mistake.sweep
    line = json.dumps({"user": LOST}) + "\n"
    until = mistake.made().json["stores"][0]["restorable_until"]

    mistake.undo(LOST).expect(0)

    mistake.lose(LOST)
    assert sweep.command("filter", "--field", "user", stdin=line).stdout == line
    sweep.command("replay", "--json").expect(0, rows=0)
    [erasure] = sweep.command("find", "--json", LOST).json["erasures"]
    assert erasure["undone_at"] >= erasure["at"] and erasure["restorable_until"] == until
    report = sweep.command("report", "--format", "json").json
    quarter = report["quarters"][-1]
    assert (quarter["undone_subjects"], quarter["undone_rows"], quarter["undo_until"],
            report["undo"]) == (1, 1, until, {"keep_seconds": 7 * 86400})
    for form in "text", "html":
        text = sweep.command("report", "--format", form).stdout
        assert "encrypted copy for 7d" in text and "1 row, of 1 subject" in text
    sweep.command("audit").expect(0)
    mistake.sweep_without(LOST)
    assert sweep.command("filter", "--field", "user", stdin=line).stdout == ""
    ledger.execute("DELETE FROM survivors")
    assert sweep.command("audit").status != 0


def test_an_undo_does_not_run_beside_a_sweep(mistake, gated):
    mistake.made()
    night = gated("run", "--force").until(lambda call: "INTO evidence" in call.text) \
        .until(lambda call: call.text == "COMMIT").until(lambda call: '"notes"' in call.text)

    mistake.undo(LOST).expect(4, state="busy", rows=0)

    night.finish().expect(0)


@pytest.mark.parametrize("arguments, status, words", [
    ([], 2, "either KEY... or --run"), (["7", "--run", "x"], 2, "either KEY... or --run"),
    (["--run", "x", "--subject", "user"], 2, "either KEY... or --run"), (["seven"], 2, "key 1"),
    (["--run", "' OR 1 = 1"], 1, "no copy for that run"), (["9"], 1, "no copy for 1 subject")])
def test_a_wrong_command_line_changes_nothing(mistake, arguments, status, words):
    mistake.made()
    assert words in mistake.sweep.command("undo", *arguments).expect(status).stderr
    assert mistake.app.count("notes") == 99


def test_a_draft_keeps_copies_for_a_week_and_says_what_that_means(mistake):
    undo = mistake.sweep.command("init", mistake.app.path).expect(0).json["undo"]
    assert undo["keep"] == "7d" and "encrypted" in undo["note"]
