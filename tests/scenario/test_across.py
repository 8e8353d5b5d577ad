"""The order between a parent and its children in other stores, and what is spared."""
import sys

import pytest

from support import proxy
from support.basic_setup import recorded
from support.linked import (LIVING, ORPHAN, PHOTOS, ROWS, SECOND_ORPHAN, mailing_list, owners,
                            pointer, uploads, with_media, with_photos)
from support.tables import target
from support.target_stores import ServiceStore


@pytest.fixture
def media(sweep, tmp_path):
    return with_media(sweep, tmp_path)


@pytest.fixture
def app(sweep, media):
    return with_photos(sweep, sweep.sqlite("app"), ROWS)


def test_each_engine_is_a_parent_and_may_compute_the_value(sweep, database, media):
    with_photos(sweep, database, [(ORPHAN, "A"), (SECOND_ORPHAN, "P1")])
    uploads(sweep)["targets"][0]["via"] = pointer("photos.path", sql="lower(path)")
    sweep.run().expect(0, rows=3)
    assert media.names() == ["b", "p1"] and not owners(database)


@pytest.mark.parametrize("held", ["./a", "/a", "x/../a", "/srv/media/a",
                                  "https://cdn.example/%61?v=2"])
def test_another_spelling_of_the_path_spares_the_file(sweep, database, media, held):
    with_photos(sweep, database, [*ROWS, (1, held)])
    media.add(["sizes/a/1", "sizes/b/1"])
    uploads(sweep)["targets"].append({"pattern": "sizes/{key}/", "via": pointer("photos.path")})
    assert sweep.run().expect(0, rows=4).target("{key}")["shared_values"] == 1
    assert media.names() == ["a", "p1", "sizes/a/1"]


def test_a_receipt_says_that_a_value_is_shared(sweep, app, media):
    app.insert("photos", [(1, "a")])
    request = sweep.command("erase", "--json", ORPHAN).expect(0, rows=1).json["request"]
    line = sweep.command("status", "--json", request).target("{key}")
    assert (line["result"], line["shared_values"]) == ("shared", 1)


def test_a_row_of_nobody_and_a_shared_absolute_path_spare_and_hold_nothing(sweep, app, media):
    app.insert("photos", [(None, "a"), (ORPHAN, "/default.png"), (1, "/default.png")])
    sweep.run().expect(0, rows=4)
    assert media.names() == ["a", "p1"]


def test_paths_that_are_stored_as_blobs_are_shared_too(sweep, media):
    with_photos(sweep, sweep.sqlite("app"), [(ORPHAN, b"a"), (ORPHAN, b"b"), (1, b"a")])
    sweep.run().expect(0, rows=3)
    assert media.names() == ["a", "p1"]


def test_a_key_in_the_name_outweighs_a_pointer(sweep, app, media):
    media.add(["avatars/1/x"])
    app.insert("photos", [(ORPHAN, "avatars/1/x")])
    uploads(sweep)["targets"].append({"pattern": "avatars/{key}/"})
    sweep.run().expect(0, rows=5)
    assert media.names() == ["avatars/1/x", "p1"]


def test_an_address_is_erased_exactly_and_spared_in_any_case(sweep, database):
    with_photos(sweep, database, [(ORPHAN, "a@x"), (ORPHAN, "b@x"), (ORPHAN, "0"), (1, "B@X"),
                                  (ORPHAN, "é@x"), (1, "É@x")])
    mail = mailing_list(sweep, sweep.sqlite("mail"), ["a@x", "A@x", "b@x", "0", "é@x"])
    sweep.run().expect(0, rows=5)
    assert mail.values("subscribers", "email") == {"A@x", "b@x", "0", "é@x"}


def test_numbers_and_uuids_cross_between_engines(sweep, new_database):
    uuid = "6f1c0a52-9d3e-4b7a-8c21-0e5f4d3b2a19"
    with_photos(sweep, sweep.sqlite("app"),
                [(ORPHAN, 7), (ORPHAN, bytes.fromhex(uuid.replace("-", ""))), (ORPHAN, "word"),
                 (ORPHAN, "8"), (1, 8)], path_type="")
    child = new_database("postgres").create("n", "v integer", [7, 8]).create("u", "v uuid", [uuid])
    sweep.store("child", child.store(
        *({"table": table, "column": "v", "via": pointer("photos.path")} for table in "nu")))
    sweep.run().expect(0, rows=6)
    assert child.values("n", "v") == {8} and not child.count("u")


@pytest.mark.parametrize("sizes", [(1, 1), (1, 9), (9, 1)])
def test_a_file_that_only_orphans_share_goes_whatever_the_batches(sweep, app, media, sizes):
    app.insert("photos", [(33, "a"), (34, "a"), (34, "b")])
    uploads(sweep)["batch_subjects"], sweep.catalog["stores"]["app"]["batch_subjects"] = sizes
    sweep.run().expect(0, state="verified", rows=7)
    assert media.names() == ["p1"] and recorded(sweep) == (4, 7)


@pytest.mark.parametrize("size", [1, 2, 1000])
@pytest.mark.parametrize("actions", [("lookup", "lookup"), ("delete", "lookup"),
                                     ("delete", "delete")])
def test_orphans_do_not_spare_each_other(sweep, media, actions, size):
    media.add(["f/1", "f/2", "g/1", "default"])
    app = with_photos(sweep, sweep.sqlite("app"),
                      [(31, "a"), (32, "a"), (33, "f/1"), (35, "default"), (1, "default")],
                      target("photos.user_id", actions[0]), target("albums.user_id", actions[1]),
                      batch_subjects=size)
    app.create("albums", "user_id integer, folder text", [(1, "x"), (34, "f"), (36, "g"), (2, "g")])
    uploads(sweep)["targets"].append({"pattern": "{key}/", "via": pointer("albums.folder")})
    uploads(sweep)["batch_subjects"] = size
    rows = 3 + 4 * (actions[0] == "delete") + 2 * (actions[1] == "delete")

    sweep.run("--dry-run").expect(0, rows=rows)
    sweep.run().expect(0, rows=rows)

    assert media.names() == ["b", "default", "g/1", "p1"]
    sweep.run("--force").expect(0, orphan_subjects=0)


def test_an_account_in_its_grace_spares_the_address_of_an_earlier_one(sweep):
    app = with_photos(sweep, sweep.sqlite("app"), [(ORPHAN, "ann@x"), (3, "Ann@x")],
                      target("photos.user_id", "lookup"))
    mail = mailing_list(sweep, sweep.sqlite("mail"), ["ann@x"])
    sweep.catalog["subjects"]["user"]["grace"] = "2d"
    sweep.run(at="2027-01-01 04:00").expect(0, orphan_subjects=0)
    app.execute("DELETE FROM users WHERE id = 3")
    sweep.run(at="2027-01-04 04:00").expect(0, rows=0)
    sweep.run(at="2027-01-07 04:00").expect(0, rows=1)
    assert not mail.count("subscribers")


def test_requests_that_share_a_file_take_it(sweep, app, media):
    app.insert("photos", [(SECOND_ORPHAN, "a")])
    uploads(sweep)["batch_subjects"] = 1
    sweep.command("erase", "--json", ORPHAN, SECOND_ORPHAN).expect(0)
    assert media.names() == ["p1"] and not owners(app)


@pytest.mark.parametrize("command", [["run"], ["run", "--dry-run"], ["erase", ORPHAN]])
def test_what_holds_a_subject_in_the_parent_keeps_the_file(sweep, media, command):
    app = with_photos(sweep, sweep.sqlite("app"), ROWS, PHOTOS, target("posts.user_id"))
    app.create("posts", "id integer PRIMARY KEY, user_id integer", [(1, 1), (2, ORPHAN)])
    app.create("replies", "post_id integer REFERENCES posts", [2])
    assert "replies" in sweep.command(*command).expect(3).output
    assert "a" in media.names() and ORPHAN in owners(app)


def test_a_guard_on_the_parent_holds_and_counts_the_files_until_it_is_approved(sweep, app, media):
    app.execute("DELETE FROM photos WHERE user_id <= 20")
    sweep.store("more", sweep.sqlite("more").create("t", "user_id", LIVING)
                .store(target("t.user_id")))
    blocked = sweep.run().expect(3, rows=4, erased_rows=0)
    assert blocked.guards == {"target_unproven"}
    assert blocked.target("{key}")["state"] == "blocked"

    sweep.run("--approve", blocked.json["run"]).expect(0, rows=4)
    assert media.names() == ["p1"]


def test_an_open_question_on_a_follower_holds_those_who_have_files(sweep, app, media):
    app.insert("photos", [(33, None)])
    uploads(sweep)["targets"][0]["review"] = "Are these uploads?"
    assert sweep.run().expect(3, erased_rows=1).guards == {"review"}
    assert media.names() == ["a", "b", "p1"] and owners(app) == {ORPHAN, SECOND_ORPHAN}


def test_a_child_row_that_names_a_living_person_holds(sweep, app, media):
    mail = sweep.sqlite("mail").create("subscribers", "email text, user_id integer", [("a", 1)])
    follower = {**target("subscribers.email"), "via": pointer("photos.path")}
    sweep.store("mail", mail.store(follower, target("subscribers.user_id")))
    assert sweep.run().expect(3).guards == {"reaches_others"}
    assert mail.count("subscribers") == 1 and owners(app) == {ORPHAN}

    follower["others"] = "include"
    assert [line["others_rows"] for line in sweep.run().expect(0).json["targets"]
            if line["column"] == "email"] == [1]


def test_a_row_with_another_address_is_no_mere_child(sweep):
    with_photos(sweep, sweep.sqlite("app"), [(ORPHAN, "ann@x")])
    mail = mailing_list(sweep, sweep.sqlite("mail"), ["ann@x", "p1"])
    mail.create("referrals", "inviter text, email text", [("ann@x", "p1")])
    sweep.catalog["stores"]["mail"]["targets"] += [
        target("referrals.inviter", via="subscribers.email"),
        {**target("referrals.email"), "via": pointer("photos.path")}]
    assert sweep.run().expect(3, erased_rows=0).guards == {"reaches_others"}
    assert "p1" not in sweep.command("find", "--export", ORPHAN).expect(0).stdout


@pytest.mark.parametrize("sql", [None, "coalesce(path, path)"])
@pytest.mark.parametrize("value, parent, engine, child", [
    ("10.0.0.7", "inet", "sqlite", "text"), ("10.0.0.7", "inet", "postgres", "inet"),
    ("2001:db8::7", "text", "postgres", "inet"), ("ab", "char(5)", "sqlite", "text"),
    (-1001, "bigint", "sqlite", "text"), (-1001, "bigint", "sqlite", ""),
    ("-1001", "text", "postgres", "integer")])
def test_a_value_is_followed_as_a_client_reads_it(
        sweep, new_database, value, parent, engine, child, sql):
    app = with_photos(sweep, new_database("postgres"), [])
    app.execute(f"ALTER TABLE photos ALTER path TYPE {parent} USING NULL")
    app.insert("photos", [(ORPHAN, value), (ORPHAN, None)])
    log = new_database(engine).create("visits", f"origin {child}", [value, None])
    sweep.store("log", log.store(
        {**target("visits.origin"), "via": pointer("photos.path", sql=sql)}))
    sweep.run().expect(0, rows=3)
    assert log.values("visits", "origin") == {None}


def test_a_chain_runs_through_three_stores_and_a_table_within_one(sweep, media):
    uploads(sweep)["targets"][0]["via"] = pointer("scans.file", "mail")
    app = with_photos(sweep, sweep.sqlite("app"), [(ORPHAN, "ann@x")])
    mail = mailing_list(sweep, sweep.sqlite("mail"), ["ann@x", "p1"])
    mail.create("scans", "email text, file text", [("ann@x", "a"), ("ann@x", "b"), ("p1", "b")])
    sweep.catalog["stores"]["mail"]["targets"].append(
        target("scans.email", via="subscribers.email"))

    media.path.rename(media.path.with_name("away"))
    sweep.run().expect(1, erased_rows=0)
    media.path.with_name("away").rename(media.path)
    sweep.run().expect(0, rows=5)

    assert media.names() == ["b", "p1"] and mail.count("scans") == 1 and not owners(app)


def test_an_empty_mount_point_is_no_proof(sweep, database, media):
    app = with_photos(sweep, database, ROWS)
    media.path.rename(media.path.with_name("away"))
    media.path.mkdir()
    assert "Mount the volume" in sweep.run().expect(1, erased_rows=0).stderr
    sweep.run("--only", "app").expect(1, erased_rows=0)
    assert owners(app) == {ORPHAN, SECOND_ORPHAN}


@pytest.mark.parametrize("name", ["catalog", "ledger", "secret", "database"])
def test_a_value_cannot_take_a_file_that_the_sweep_stands_on(sweep, app, name):
    sweep.run().expect(0)
    path = {"catalog": sweep.catalog_path, "ledger": sweep.ledger_path, "database": app.path,
            "secret": sweep.ledger_path.with_name(f"{sweep.ledger_path.name}.secret")}[name]
    uploads(sweep)["path"] = str(path.parent)
    app.insert("photos", [(ORPHAN, path.name)])
    assert sweep.run("--force").expect(3, erased_rows=0).guards == {"reaches_others"}
    assert path.exists()


def test_the_last_file_may_go(sweep, app, media):
    (media.path / "p1").unlink()
    sweep.run().expect(0, rows=4)
    assert not media.names()


def test_a_child_does_not_go_without_its_parent(sweep, app, media):
    assert "--only app" in sweep.run("--only", "uploads").expect(2).stderr
    sweep.run("--only", "app").expect(1, rows=0)
    app.execute("ALTER TABLE photos RENAME path TO file")
    assert "uploads.targets[0].via.column" in sweep.run().expect(1, rows=0).stderr
    assert media.names() == ["a", "b", "p1"]


@pytest.fixture
def remote_truth(sweep, app, supabase, new_proxy):
    """Gives the proxy before the truth, and a test for the request that confirms."""
    supabase.database.create("profiles", "id integer PRIMARY KEY", LIVING)
    front = new_proxy(supabase.serve().roomy_url)
    sweep.catalog["subjects"]["user"]["truth"] = supabase.truth(url=front.url, retries=0)
    return front, lambda request: str(ORPHAN) in request.path and "19" not in request.path


def test_someone_who_takes_the_value_during_the_confirmation_keeps_the_file(
        sweep, app, media, remote_truth):
    front, confirms = remote_truth
    front.inject(proxy.before(lambda: app.insert("photos", [(1, "a")])), confirms, times=1)
    sweep.run().expect(0, rows=3)
    assert media.names() == ["a", "p1"]


SIGN_UP_DURING_AN_ERASURE = """
import sqlite3, subprocess, sys
request = sys.stdin.read()
if '"erase"' in request:
    with sqlite3.connect(sys.argv[1]) as app:
        app.execute("INSERT INTO photos VALUES (1, 'b')")
subprocess.run(sys.argv[2:], input=request, text=True, check=True)
"""


def test_someone_who_takes_the_value_during_a_providers_earlier_call_keeps_it(sweep, tmp_path):
    app = with_photos(sweep, sweep.sqlite("app"), ROWS)
    provider = ServiceStore(tmp_path / "provider.json")
    provider.add(["a", "b"])
    argv = [sys.executable, "-ISc", SIGN_UP_DURING_AN_ERASURE, str(app.path)]
    sweep.store("mail", {**provider.settings, "argv": argv + provider.settings["argv"],
                         "keys_per_call": 1,
                         "targets": [{"name": "contacts", "via": pointer("photos.path")}]})
    sweep.run().expect(0, state="verified", rows=3)
    assert list(provider.keys()) == ["b"]


@pytest.mark.parametrize("confirmation", [1, 2], ids=["the child's", "the parent's"])
def test_a_pointer_that_changes_meanwhile_is_followed_too(
        sweep, app, media, remote_truth, confirmation):
    front, confirms = remote_truth
    seen = []

    def upload_again():
        seen.append(True)
        if len(seen) == confirmation:
            media.add(["late"])
            app.execute("UPDATE photos SET path = 'late' WHERE path = 'a'")

    front.inject(proxy.before(upload_again), confirms)
    sweep.run().expect(0, state="verified", rows=5)
    assert media.names() == ["p1"] and not owners(app)


def test_a_replay_follows_restored_rows(sweep, app, media):
    sweep.run().expect(0, rows=4)
    app.insert("photos", ROWS)
    media.add(["a", "b"])
    assert "reached only through" in sweep.command("replay", "--json").expect(0, rows=4).stderr
    assert media.names() == ["p1"]


def test_a_parent_in_an_unusual_spelling_is_followed(sweep, media):
    app = with_photos(sweep, sweep.sqlite("app"), [])
    app.execute("DROP TABLE photos")
    app.create("photos", "user_id text, path text", [("1", "p1"), (f" {ORPHAN} ", "a")])
    sweep.run().expect(0, rows=2)
    assert media.names() == ["b", "p1"]


def test_what_a_scrub_puts_in_the_pointers_place_is_not_followed(sweep, media):
    scrub = target("photos.user_id", "scrub", set={"path": "b"})
    app = with_photos(sweep, sweep.sqlite("app"), [(ORPHAN, "a")], scrub, target("notes.user_id"))
    app.create("notes", "user_id integer", [1])
    sweep.run().expect(0, rows=2)
    app.insert("notes", [ORPHAN])
    sweep.run("--force").expect(0, rows=1)
    assert media.names() == ["b", "p1"]


def test_a_row_that_the_application_scrubbed_still_leads_to_its_file(sweep, database, media):
    with_photos(sweep, database, ROWS, target("photos.user_id", "scrub", set={"title": None}))
    database.execute("ALTER TABLE photos ADD title text")
    sweep.run().expect(0, orphan_subjects=2, rows=2)
    sweep.run("--force").expect(0, orphan_subjects=0, rows=0)
    assert media.names() == ["p1"]


def test_a_lookup_is_an_orphan_only_while_it_has_children(sweep, database, media):
    childless = [(key, f"gone-{key}") for key in range(40, 90)]
    with_photos(sweep, database, ROWS + childless, target("shown.user_id", "lookup"),
                target("tags.path", via="shown.path"))
    database.execute("CREATE VIEW shown AS SELECT * FROM photos")
    database.create("tags", "path text", ["p1", "gone-40"])
    uploads(sweep)["targets"][0]["via"] = pointer("shown.path")

    result = sweep.run().expect(0, orphan_subjects=3, rows=3)

    assert (result.target("shown")["orphan_keys"], result.target("shown")["rows"]) == (3, 0)
    assert media.names() == ["p1"] and database.count("photos") == 72
    assert database.values("tags", "path") == {"p1"}
    sweep.run("--force").expect(0, orphan_subjects=0, rows=0)
    assert not sweep.command("find", "--export", ORPHAN).expect(0).stdout


def test_an_orphans_folder_that_is_spared_does_not_spare_another_orphans_file(sweep, media):
    app = with_photos(sweep, sweep.sqlite("app"), [(1, "f/1"), (SECOND_ORPHAN, "f/2")],
                      PHOTOS, target("albums.user_id", "lookup"))
    app.create("albums", "user_id bigint, path text",
               [*((user, "g") for user in LIVING), (ORPHAN, "f"), (SECOND_ORPHAN + 1, "f")])
    uploads(sweep)["targets"].append({"pattern": "{key}/", "via": pointer("albums.path")})
    media.add(["f/1", "f/2"])
    sweep.catalog["subjects"]["user"]["guard"] = {"max_share": 1}
    sweep.run().expect(0, state="verified", rows=2)
    assert "f/1" in media.names() and "f/2" not in media.names()
    sweep.run("--force").expect(0, orphan_subjects=0)


def test_the_guards_count_a_lookups_orphans(sweep, media):
    rows = [(key, f"f{key}") for key in range(40, 60)]
    with_photos(sweep, sweep.sqlite("app"), rows, target("photos.user_id", "lookup"))
    media.add([name for _, name in rows])
    assert "max_share" in sweep.run().expect(3, rows=20, erased_rows=0).guards


@pytest.mark.parametrize("holders", [[ORPHAN], [ORPHAN, SECOND_ORPHAN]])
def test_a_lookups_unfit_value_is_not_passed_over(sweep, media, holders):
    with_photos(sweep, sweep.sqlite("app"), [(key, "../a") for key in holders],
                target("photos.user_id", "lookup"))
    assert sweep.run().expect(3).guards == {"reaches_others"}


def test_a_dangling_row_takes_its_file_along(sweep, media):
    uploads(sweep)["targets"][0]["via"] = pointer("scans.file")
    app = with_photos(sweep, sweep.sqlite("app"), [], PHOTOS,
                      target("scans.photo", via="photos.path", dangling="erase"))
    app.create("scans", "photo text, file text", [("p1", "p1"), ("lost", "a")])
    sweep.run().expect(0, rows=2)
    assert media.names() == ["b", "p1"]


def test_a_retained_follower_is_counted_once_and_keeps_nobody_waiting(sweep, app):
    mail = mailing_list(sweep, sweep.sqlite("mail"), ["a"], action="retain", reason="consent")
    assert sweep.run().expect(0, rows=4).target("subscribers")["rows"] == 1
    assert mail.count("subscribers") == 1


def test_more_values_than_a_page_or_a_batch_takes(sweep, media):
    del sweep.catalog["stores"]["uploads"]
    many = [f"v{number}" for number in range(100_010)]
    app = with_photos(sweep, sweep.sqlite("app"),
                      [*((ORPHAN, value) for value in many), (SECOND_ORPHAN, "b"), (1, many[-1])])
    mail = mailing_list(sweep, sweep.sqlite("mail"), [*sorted(many)[-20:], many[-1], "b"])
    sweep.run().expect(0, rows=len(many) + 22)
    assert mail.values("subscribers", "email") == {many[-1]} and not owners(app)
