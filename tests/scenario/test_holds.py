"""`legal-hold`: no row that names the subject changes, by any way that an erasure has."""
from datetime import timedelta

import pytest

from support.people import GONE, HELD, OTHER, PEOPLE, People, by, two_columns, under
from support.target_stores import Folder, ServiceStore, pattern_store
from support.triggers import add_trigger

POSTS = "id integer PRIMARY KEY, user_id integer"
LIVING_POSTS = [(number, number) for number in PEOPLE]


@pytest.fixture
def everywhere(sweep, database):
    return People(sweep, database)


def unlinked(people):
    people.add("shared", "user_id integer, editor integer", [(1, 2), (HELD, GONE)],
               by("shared"), by("shared", "editor", action="unlink"))


def retained_for_them(people):
    people.add("shared", "user_id integer, payer integer", [(1, 2), (GONE, HELD)],
               by("shared", action="unlink"), by("shared", "payer", action="retain", reason="tax"))


def in_a_list(people):
    kind = "jsonb" if people.app.engine == "postgres" else "text"
    people.add("shared", f"members {kind}", ["[1, 2]", f"[{GONE}, {HELD}]"],
               by("shared", "members", path="$[*]", action="unlink"))


def in_a_pattern(people):
    people.add("shared", "user_id integer, about text", [(1, "user/2"), (GONE, f"user/{HELD}")],
               by("shared"), by("shared", "about", pattern="user/{key}"))


def padded(people):
    people.add("shared", "user_id integer, to_id text", [(1, "2"), (GONE, f" 0{HELD}")],
               by("shared"), by("shared", "to_id"))


def as_anothers_row(people):
    people.add("posts", POSTS, [*LIVING_POSTS, (500, GONE)], by("posts"))
    people.add("shared", "post_id integer, user_id integer", [(1, 2), (500, HELD)],
               under("shared", "post_id", "posts", others="include"), by("shared"))


def under_their_post(people):
    people.add("posts", POSTS, [*LIVING_POSTS, (500, HELD)], by("posts"))
    people.add("shared", "post_id integer, user_id integer", [(1, 2), (500, GONE)],
               under("shared", "post_id", "posts"), by("shared"))


def by_a_cascade(people):
    people.add("posts", POSTS, [*LIVING_POSTS, (500, GONE)], by("posts"))
    people.add("shared", "post_id integer REFERENCES posts ON DELETE CASCADE, user_id integer",
               [(1, 2), (500, HELD)], by("shared"))


def by_set_null(people):
    people.add("posts", POSTS, [*LIVING_POSTS, (500, GONE)], by("posts"))
    people.add("shared", "post_id integer REFERENCES posts ON DELETE SET NULL, user_id integer",
               [(1, 2), (500, HELD)], by("shared"))


def by_a_trigger(people):
    people.add("shared", "user_id integer, fans integer", [(1, 1), (HELD, 1)], by("shared"))
    add_trigger(people.app, "AFTER DELETE", "notes", "UPDATE shared SET fans = 0",
                when=f"old.user_id = {GONE}")


def by_after(people):
    people.add("shared", "user_id integer, note integer", [(1, 1), (HELD, GONE)], by("shared"))
    people.store["after"] = ["DELETE FROM shared WHERE note NOT IN (SELECT user_id FROM notes)"]


def by_an_updated_key(people):
    people.add("handles", "user_id integer, name text UNIQUE", [(1, "a"), (GONE, "b")],
               by("handles", action="anonymize", set={"name": "nobody"}))
    people.add("shared", "user_id integer, name text REFERENCES handles (name) ON UPDATE CASCADE",
               [(1, "a"), (HELD, "b")], by("shared"))


def by_a_cleared_key(people):
    people.add("posts", POSTS, [*LIVING_POSTS, (500, GONE)], by("posts"))
    people.add("pins", "post_id integer UNIQUE REFERENCES posts ON DELETE SET NULL", [1, 500])
    people.add("shared", "user_id integer, pin integer REFERENCES pins (post_id) ON UPDATE CASCADE",
               [(1, 1), (HELD, 500)], by("shared"))


def in_another_store(people):
    people.add("shared", "user_id integer, to_id integer", [(1, 2), (GONE, HELD)], by("shared"))
    people.sweep.store("more", people.app.store(by("shared", "to_id")))


def under_another_stores_parent(people):
    people.add("posts", POSTS, [*LIVING_POSTS, (500, HELD)])
    people.add("shared", "post_id integer, user_id integer", [(1, 2), (500, GONE)], by("shared"))
    people.sweep.store("more", people.app.store(by("posts"), under("shared", "post_id", "posts")))


def by_set_null_in_another_store(people):
    people.add("posts", POSTS, [*LIVING_POSTS, (500, GONE)], by("posts"))
    people.add("shared", "post_id integer REFERENCES posts ON DELETE SET NULL, user_id integer",
               [(1, 2), (500, HELD)])
    people.sweep.store("more", people.app.store(by("shared")))


WAYS = [two_columns, unlinked, retained_for_them, in_a_list, in_a_pattern, padded, as_anothers_row,
        under_their_post, by_a_cascade, by_set_null, by_a_trigger, by_after,
        by_an_updated_key, by_a_cleared_key, in_another_store, under_another_stores_parent,
        by_set_null_in_another_store]


@pytest.mark.parametrize("way", WAYS)
def test_whoever_would_change_a_held_row_waits_whole_and_the_night_is_verified(sweep, everywhere,
                                                                               way):
    way(everywhere)
    before = everywhere.rows("shared")
    everywhere.hold(HELD)

    night = sweep.run().expect(0, state="verified", orphan_subjects=1)
    request = everywhere.erase(GONE).expect(3, state="blocked", rows=0).json["request"]

    assert night.json["spared"]["legal_hold"] == 2
    assert everywhere.rows("shared") == before and everywhere.left() == {HELD, GONE}

    everywhere.erase("--cancel", request).expect(0)
    everywhere.lift(HELD).expect(0)
    sweep.run("--force").expect(0, state="verified")
    assert not everywhere.left() and everywhere.rows("shared") != before


def test_a_dry_run_shows_who_waits(sweep, people):
    two_columns(people)
    people.hold(HELD)

    assert sweep.run("--dry-run").expect(0, rows=1).json["spared"]["legal_hold"] == 2


def test_a_key_outside_its_targets_where_names_nobody(sweep, people):
    people.add("shared", "user_id integer, kind text, owner integer",
               [(1, "user", 2), (GONE, "team", HELD)],
               by("shared"), by("shared", "owner", where="kind = 'user'"))
    people.hold(HELD)

    sweep.run().expect(0, state="verified")

    assert people.left() == {HELD} and people.app.count("shared") == 1


def test_a_living_accounts_own_row_is_held_though_its_key_is_no_target(sweep, people):
    people.app.execute("ALTER TABLE users ADD invited_by integer;"
                       f"UPDATE users SET invited_by = CASE id WHEN 5 THEN {GONE} ELSE 1 END")
    people.store["targets"].append(by("users", "invited_by", action="unlink"))
    people.hold(5)

    sweep.run().expect(0, state="verified")

    assert people.left() == {GONE} and people.app.count("users", f"invited_by = {GONE}")


@pytest.mark.parametrize("way", ["reference", "trigger"])
def test_the_accounts_own_row_is_held_though_its_table_is_no_target(sweep, everywhere, way):
    everywhere.add("posts", POSTS, [*LIVING_POSTS, (500, GONE)], by("posts"))
    reference = "REFERENCES posts ON DELETE SET NULL" * (way == "reference")
    everywhere.app.execute(f"ALTER TABLE users ADD pin integer {reference};"
                           "UPDATE users SET pin = 500 WHERE id = 5")
    if way == "trigger":
        add_trigger(everywhere.app, "AFTER DELETE", "posts",
                    "UPDATE users SET pin = NULL WHERE pin = old.id")
    everywhere.hold(5)

    sweep.run().expect(0, state="verified")

    assert everywhere.left() == {GONE} and everywhere.app.count("users", "pin = 500")


@pytest.fixture
def on_postgres(sweep, new_database):
    return People(sweep, new_database("postgres"))


@pytest.mark.parametrize("family", [
    "PARTITION BY LIST (kind); CREATE TABLE part PARTITION OF shared FOR VALUES IN (1)",
    "; CREATE TABLE part () INHERITS (shared)"], ids=["partition", "heir"])
@pytest.mark.parametrize("tables", [("part", "shared"), ("shared", "part")])
def test_a_row_is_held_under_any_name_of_its_table(sweep, on_postgres, family, tables):
    on_postgres.app.execute(f"CREATE TABLE shared (kind int, user_id int, to_id int) {family}")
    on_postgres.app.insert("part", [(1, 1, 2), (1, GONE, HELD)])
    on_postgres.store["targets"] += [by(tables[0]), by(tables[1], "to_id")]
    on_postgres.hold(HELD)

    sweep.run().expect(0, state="verified")

    assert on_postgres.left() == {HELD, GONE} and on_postgres.app.count("part") == 2


@pytest.mark.parametrize("definition, statement", [
    ("", "UPDATE part SET fans = 0"),
    ("CREATE VIEW v_iew AS SELECT * FROM shared", "UPDATE v_iew SET fans = 0"),
    ("CREATE FUNCTION bump() RETURNS void BEGIN ATOMIC UPDATE shared SET fans = 0; END",
     "PERFORM bump()"),
    ("after", "UPDATE part SET fans = (SELECT count(*) FROM notes WHERE user_id = 102)")],
    ids=["partition", "view", "function", "after"])
def test_a_held_row_is_watched_whatever_the_code_calls_its_table(sweep, on_postgres, definition,
                                                                 statement):
    if "BEGIN ATOMIC" in definition:
        on_postgres.app.needs_version(14)
    on_postgres.app.execute("CREATE TABLE shared (user_id int, fans int) PARTITION BY LIST (fans);"
                            "CREATE TABLE part PARTITION OF shared DEFAULT")
    on_postgres.app.insert("shared", [(1, 1), (HELD, 1)])
    on_postgres.store["targets"].append(by("shared"))
    if definition == "after":
        on_postgres.store["after"] = [statement]
    else:
        on_postgres.app.execute(definition or "SELECT 1")
        add_trigger(on_postgres.app, "AFTER DELETE", "notes", statement,
                    when=f"old.user_id = {GONE}")
    on_postgres.hold(HELD)

    sweep.run().expect(0, state="verified")

    assert on_postgres.left() == {HELD, GONE} and on_postgres.app.count("shared", "fans = 1") == 2


def test_a_watched_table_may_be_migrated_during_the_batch(sweep, on_postgres, gated):
    on_postgres.app.execute("ALTER TABLE users ADD seen integer; ALTER TABLE users ADD spare text")
    on_postgres.store["after"] = ["UPDATE users SET seen = 1 WHERE id = 1"]
    on_postgres.hold(5)
    work = gated("run", "--json").until(lambda call: "INTO tombstones" in call.text)

    on_postgres.app.execute("ALTER TABLE users DROP spare")

    work.finish().expect(0, state="verified", rows=3)


def test_a_held_subject_counts_as_spared_under_a_target_in_review(sweep, people):
    people.add("drafts", "user_id integer", [1, 200], by("drafts", review="Whose are these?"))
    people.hold(200)

    assert sweep.run().expect(0, state="verified").json["spared"]["legal_hold"] == 1


@pytest.mark.parametrize("written", [HELD, 1], ids=["held", "counter"])
def test_the_applications_writes_are_not_taken_for_the_batchs(sweep, on_postgres, gated, written):
    on_postgres.add("shared", "user_id integer, fans integer", [(1, 0), (HELD, 0)], by("shared"))
    add_trigger(on_postgres.app, "AFTER DELETE", "notes",
                "UPDATE shared SET fans = fans - 1 WHERE user_id = 1")
    on_postgres.hold(HELD)
    work = gated("run", "--json")
    writes = 0

    for call in work.calls():
        if call.erases:
            on_postgres.app.execute(
                "UPDATE shared SET fans = fans + 1 WHERE user_id = (SELECT user_id FROM shared "
                f"WHERE user_id = {written} FOR UPDATE SKIP LOCKED)")
            writes += 1

    assert work.finish().expect(0, state="verified", warnings=[]).json["spared"]["legal_hold"] == 1
    assert writes and on_postgres.left() == {HELD}


def test_an_after_that_changes_a_held_row_for_everyone_fails_the_night(sweep, everywhere):
    everywhere.add("shared", "user_id integer, fans integer", [(1, 0), (HELD, 9)], by("shared"))
    everywhere.store["after"] = ["UPDATE shared SET fans = 0"]
    everywhere.hold(HELD)

    assert "even if nobody were erased" in sweep.run().expect(1).stderr

    assert everywhere.app.count("shared", "fans = 9") and everywhere.left() == {HELD, GONE, OTHER}


def test_a_file_that_another_store_gives_to_the_subject_stays(sweep, people):
    media = Folder(sweep.folder / "media")
    media.add(["dm/1/2.txt", f"dm/{GONE}/{HELD}.txt", f"dm/{OTHER}/1.txt"])
    sweep.store("sent", pattern_store(media, "dm/{key}/"))
    sweep.store("received", pattern_store(media, "dm/*/{key}.txt"))
    people.hold(HELD)

    sweep.run().expect(0, state="verified")

    assert media.names() == ["dm/1/2.txt", f"dm/{GONE}/{HELD}.txt"]


def test_tenants_files_are_held_by_each_template_that_fits(sweep, people):
    (sweep.folder / "tenants").mkdir()
    tenants = [sweep.sqlite(f"tenants/{name}").create("mail", "user_id integer, to_id integer",
                                                      [(1, 2), (GONE, to)])
               for name, to in (("a", 2), ("b", HELD))]
    for column in "user_id", "to_id":
        sweep.store(column, {"type": "sqlite", "paths": "tenants/*.db",
                             "targets": [by("mail", column)]})
    people.hold(HELD)

    sweep.run().expect(0, state="verified")

    assert [tenant.count("mail") for tenant in tenants] == [1, 2]


def test_whoever_depends_on_one_who_waits_waits_too(sweep, people):
    two_columns(people)
    people.add("posts", POSTS, [*LIVING_POSTS, (500, OTHER)], by("posts"))
    people.add("replies", "post_id integer, user_id integer", [(1, 2), (500, GONE)],
               under("replies", "post_id", "posts"), by("replies"))
    people.hold(HELD)

    assert sweep.run().expect(0, state="verified").json["spared"]["legal_hold"] == 3

    assert people.left() == {HELD, GONE, OTHER}


def test_a_dangling_row_that_names_the_subject_stays(sweep, everywhere):
    everywhere.add("posts", POSTS, LIVING_POSTS, by("posts"))
    everywhere.add("likes", "post_id integer, user_id integer",
                   [*LIVING_POSTS, (500, 7), (501, 8)],
                   under("likes", "post_id", "posts", others="include", dangling="erase"),
                   by("likes"))
    everywhere.hold(7)

    assert "1 dangling value for a legal hold" in sweep.run().expect(0, state="verified").stderr

    assert everywhere.app.values("likes", "post_id") == {*PEOPLE, 500}


def test_a_dangling_value_that_is_the_subjects_key_stays(sweep, people):
    people.add("cards", "owner integer", [*PEOPLE, HELD, GONE],
               by("users", "id"), under("cards", "owner", "users", dangling="erase"))
    people.hold(HELD)

    sweep.run().expect(0, state="verified")

    assert people.app.values("cards", "owner") == {*PEOPLE, HELD}


@pytest.fixture
def tenants(sweep, people):
    people.app.create("teams", "id integer PRIMARY KEY", range(1, 300))
    sweep.subject(people.app.truth("teams"), "team", "integer")
    people.store["targets"][0]["subject"] = "user"
    return people


def test_a_hold_on_a_person_binds_their_tenant_and_the_reverse(sweep, tenants):
    tenants.add("files", "team integer, user_id integer", [(1, 2), (900, 5), (2, GONE)],
                by("files", "team", subject="team"), by("files", subject="user"))
    tenants.hold("--subject", "user", 5)
    tenants.hold("--subject", "team", 2)

    assert sweep.run().expect(0, state="verified").json["spared"]["legal_hold"] == 2
    tenants.erase("--subject", "team", 900).expect(3)

    assert tenants.app.count("files") == 3


def test_the_guards_count_one_who_waits_only_once(sweep, tenants):
    tenants.add("files", "team integer, user_id integer", [(1, n) for n in PEOPLE],
                by("files", "team", subject="team"), by("files", subject="user"))
    tenants.hold("--subject", "team", 1)

    for night in range(4):
        tenants.app.execute(f"DELETE FROM users WHERE id <= {6 * night + 6}")
        result = sweep.run(at=timedelta(days=night)).expect(0, state="verified")

    assert result.json["spared"]["legal_hold"] == 24


def test_a_replay_and_living_requests_leave_the_rows(sweep, people):
    sweep.run().expect(0)
    people.app.insert("notes", [HELD, GONE])
    people.hold(HELD, 5)

    sweep.command("replay", "--json").expect(0, rows=1)
    people.erase("--living", 5).expect(3, state="blocked")

    assert people.left() == {HELD} and people.app.count("notes", "user_id = 5")


def test_names_that_two_targets_claim_stay_and_so_does_the_row_that_leads_there(sweep, people):
    media = Folder(sweep.folder / "media")
    media.add(["users/1/a", f"users/{GONE}/own", f"users/{GONE}/theirs", f"users/{OTHER}/own"])
    people.add("photos", "user_id integer, path text",
               [(1, "users/1/a"), (HELD, f"users/{GONE}/theirs"), (GONE, f"users/{GONE}/own")],
               by("photos"))
    sweep.store("media", pattern_store(media, "users/{key}/"))
    sweep.catalog["stores"]["media"]["targets"].append(
        {"pattern": "{key}", "via": {"store": "app", "table": "photos", "column": "path"}})
    people.hold(HELD)

    assert sweep.run().expect(0, state="verified").json["spared"]["legal_hold"] == 2
    people.erase(GONE).expect(3)

    assert media.names() == ["users/1/a", f"users/{GONE}/own", f"users/{GONE}/theirs"]
    assert people.left() == {HELD, GONE}


def test_the_files_of_one_who_waits_stay_with_their_rows(sweep, people):
    two_columns(people)
    media = Folder(sweep.folder / "media")
    media.add(["a", "b"])
    people.add("photos", "user_id integer, path text", [(1, "a"), (GONE, "b")], by("photos"))
    sweep.store("media", {**media.connection, "targets": [
        {"pattern": "{key}", "via": {"store": "app", "table": "photos", "column": "path"}}]})
    people.hold(HELD)

    sweep.run().expect(0, state="verified")

    assert media.names() == ["a", "b"]


def test_a_row_that_another_stores_value_gives_to_the_subject_stays(sweep, people, database):
    people.add("emails", "user_id integer, address text", [(1, "a@x"), (5, "held@x")], by("emails"))
    database.create("mail", "user_id integer, recipient text", [(1, "a@x"), (GONE, "held@x")])
    sweep.store("mail", database.store(by("mail"), by("mail", "recipient", via={
        "store": "app", "table": "emails", "column": "address"})))
    people.hold(5)

    sweep.run().expect(0, state="verified")

    assert database.count("mail") == 2 and people.left() == {GONE}


def test_a_provider_is_never_sent_a_held_subject(sweep, people):
    service = ServiceStore(sweep.folder / "service.json")
    service.add([1, HELD, GONE])
    sweep.store("crm", service.settings)
    people.hold(HELD)

    sweep.run().expect(0, state="verified")

    assert set(service.keys()) == {"1", str(HELD)}


def test_a_blocked_request_leaves_the_night_verified_and_goes_on_after_the_hold(sweep, people):
    request = people.erase("--no-wait", HELD).json["request"]
    people.hold(HELD, reason="the secret inquiry")

    sweep.run().expect(0, state="verified", requests=[{"request": request, "state": "blocked"}])
    sweep.run("--requests").expect(0, requests=[])
    receipt = sweep.command("status", request).expect(0).stdout
    assert "legal hold" in receipt and "inquiry" not in receipt and "operator" not in receipt

    people.lift(HELD).expect(0)
    sweep.run("--requests").expect(0, requests=[{"request": request, "state": "verified"}])
