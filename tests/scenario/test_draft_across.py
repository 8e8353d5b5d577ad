"""`init`, `discover` and `check` find what leads into other stores, and their advice works."""
import json
import os
import pty
import re
import subprocess

import pytest

from support.s3 import SeaweedFS
from support.sweep import BINARY

GONE = 40
PEOPLE = range(1, GONE + 1)
ALIVE = "deleted_at IS NULL"


def address(n):
    return f"p{n}@mail.test"


@pytest.fixture(params=["sqlite", "postgres"])
def app(new_database, request):
    return new_database(request.param)


def operand(name, database):
    return f"{name}={database.connection.get('url') or database.connection['path']}"


def add_users(app, spell=address, more=""):
    app.create("users", f"id integer PRIMARY KEY, email text, deleted_at text{more}")
    app.insert("users (id, email, deleted_at)",
               [(n, spell(n), "2026-01-01" if n == GONE else None) for n in PEOPLE])


def add_photos(sweep, app, head="", column="file_path"):
    app.create("photos", f"id integer PRIMARY KEY, user_id integer REFERENCES users, {column} text",
               [(100 + n, n, f"{head}img/shot{n}.jpg") for n in PEOPLE])
    (sweep.folder / "media/img").mkdir(parents=True)
    for n in PEOPLE:
        (sweep.folder / f"media/img/shot{n}.jpg").touch()


def files_left(sweep):
    return {int(path.stem[4:]) for path in (sweep.folder / "media/img").iterdir()}


def init(sweep, app, *more):
    result = sweep.command("init", "--where", ALIVE, operand("app", app), *more).expect(0)
    assert not re.search(r"p\d+@mail|shot\d", result.output, re.I)
    sweep.catalog = result.json
    return result


def targets(sweep, store):
    return sweep.catalog["stores"][store]["targets"]


def questions(sweep):
    return [target for store in sweep.catalog["stores"].values() for target in store["targets"]
            if "review" in target]


def accept(sweep):
    for target in questions(sweep):
        del target["review"]


def findings(sweep, check=None, status=0):
    result = sweep.command("check", "--json").expect(status)
    assert not re.search(r"p\d+@mail|shot\d", result.output, re.I)
    return [finding for finding in result.json["findings"]
            if finding["check"] == check or not check and finding["check"] not in
            ("index", "reused_keys")]


def follow(sweep, finding):
    """Does to the catalog what the remedy says, short of ignoring."""
    remedy, stores = finding["remedy"], sweep.catalog["stores"]
    own = finding["place"].split(".")[0]

    def lines(words):
        return [(match, json.JSONDecoder().raw_decode(remedy[match.end():])[0])
                for match in re.finditer(words, remedy)]

    for match, line in lines(r'add to "targets"(?: of store "(\w+)")?: |Add this target: '):
        stores[match[1] or own]["targets"].append(line)
    for match, line in lines(r'add to "stores": "(\w+)": '):
        stores[match[1]] = {**line, "path": line["path"].replace("FOLDER", "media")}
    for match, line in lines(r"Replace stores\.(\w+)\.targets\[(\d+)\] with: "):
        stores[match[1]]["targets"][int(match[2])] = line
    accept(sweep)


def by_hand(sweep, app, *more):
    sweep.subject(app.truth("users", where=ALIVE), "user", "integer")
    sweep.store("app", app.store(*more))


SCRUB = {"table": "users", "column": "id", "action": "scrub", "set": {"email": None}}
PHOTOS = {"table": "photos", "column": "user_id"}
VIA_PATH = {"store": "app", "table": "photos", "column": "file_path"}
VIA_EMAIL = {"store": "app", "table": "users", "column": "email"}


def mailing_list(sweep, spell=address):
    return sweep.sqlite("mail").create(
        "subscribers", "id integer PRIMARY KEY, email text",
        [(n, spell(n)) for n in range(21, GONE + 11)])


def test_a_mailing_list_is_drafted_with_a_question_and_its_children(sweep, app):
    add_users(app)
    mail = mailing_list(sweep)
    mail.create("opens", "subscriber_id integer NOT NULL REFERENCES subscribers", [GONE, 21])
    init(sweep, app, "mail.db")
    [follower] = questions(sweep)
    assert follower["via"] == VIA_EMAIL and "20 of 30 sampled" in follower["review"]
    sweep.run().expect(3)
    assert (mail.count("subscribers"), app.count("users", "email IS NULL")) == (30, 0)
    accept(sweep)
    assert findings(sweep) == []
    sweep.run().expect(0, state="verified")
    assert mail.values("subscribers", "id") == set(range(21, GONE + 11)) - {GONE}
    assert mail.values("opens", "subscriber_id") == {21}
    assert sweep.command("discover").expect(0).json["stores"] == sweep.catalog["stores"]


def test_the_truths_database_is_the_parent_wherever_it_is_named(sweep):
    add_users(sweep.sqlite("app"))
    mailing_list(sweep)
    sweep.catalog = sweep.command("init", "--where", ALIVE, "--truth", "app.db", "mail.db",
                                  "app.db").expect(0).json
    assert [target["via"] for target in questions(sweep)] == [VIA_EMAIL]


def test_strangers_addresses_and_another_tables_ids_raise_no_question(sweep, app):
    add_users(app)
    app.create("posts", "id integer PRIMARY KEY, user_id integer REFERENCES users", [(1, 1)])
    mail = mailing_list(sweep, lambda n: f"other{n}@mail.test")
    mail.create("shares", "post_id integer", [1, 700, 701, 702])
    init(sweep, app, "mail.db")
    assert questions(sweep) == targets(sweep, "mail") == []


def test_a_list_in_lower_case_is_followed_in_lower_case(sweep, app):
    add_users(app, lambda n: address(n).title())
    mail = mailing_list(sweep)
    init(sweep, app, "mail.db")
    assert [target["via"]["column"] for target in questions(sweep)] == [{"sql": 'lower("email")'}]
    accept(sweep)
    sweep.run().expect(0, state="verified")
    assert (mail.count("subscribers"), mail.count("subscribers", f"id = {GONE}")) == (29, 0)


def test_a_truth_that_is_a_view_gets_a_lookup_on_the_table(sweep, app):
    add_users(app)
    app.execute(f"CREATE VIEW live_users AS SELECT id FROM users WHERE {ALIVE}")
    mail = mailing_list(sweep)
    sweep.catalog = sweep.command("init", "--table", "live_users", operand("app", app),
                                  "mail.db").expect(0).json
    assert [(target["table"], target["action"]) for target in targets(sweep, "app")] == [
        ("users", "lookup")]
    accept(sweep)
    sweep.run().expect(0, state="verified")
    assert (mail.count("subscribers"), app.count("users", "email IS NOT NULL")) == (29, GONE)


def test_the_address_of_someone_whom_the_deleted_invited_is_not_followed(sweep, app):
    add_users(app, more=", invited_by integer NOT NULL DEFAULT -1")
    app.execute(f"UPDATE users SET invited_by = CASE id WHEN 30 THEN {GONE} ELSE 1 END "
                "WHERE id > 1")
    mail = mailing_list(sweep)
    init(sweep, app, "mail.db")
    assert {target["action"] for target in targets(sweep, "app")} == {
        "anonymize", "scrub", "lookup"}
    accept(sweep)
    sweep.run().expect(0, state="verified")
    assert mail.values("subscribers", "id") == set(range(21, GONE + 11)) - {GONE}


def add_posts(sweep, app):
    add_users(app)
    app.create("posts", "id integer PRIMARY KEY, user_id integer REFERENCES users",
               [(n, GONE + 1 - n) for n in PEOPLE])
    stats = sweep.sqlite("stats").create("views", "post_id integer NOT NULL", PEOPLE)
    return stats.create("pins", "user_id integer NOT NULL, post_id integer",
                        [(n, n) for n in range(1, 30)])


def test_ids_of_a_table_in_another_database_are_followed(sweep, app):
    stats = add_posts(sweep, app)
    init(sweep, app, "stats.db")
    assert {(target["table"], target.get("action"), target["via"]["table"])
            for target in questions(sweep)} == {("views", None, "posts"),
                                                ("pins", "unlink", "posts")}
    sweep.run().expect(3)
    assert (stats.count("views"), stats.count("pins", "post_id IS NULL")) == (GONE, 0)
    accept(sweep)
    assert findings(sweep) == []
    sweep.run().expect(0, state="verified")
    assert stats.values("views", "post_id") == set(PEOPLE) - {1}
    assert (stats.count("pins"), stats.count("pins", "post_id IS NULL")) == (29, 1)


def test_checks_lines_for_ids_and_addresses_reach_a_verified_night(sweep, app):
    stats = add_posts(sweep, app)
    stats.create("subscribers", "email text", map(address, PEOPLE))
    by_hand(sweep, app, {"table": "posts", "column": "user_id"})
    sweep.store("stats", stats.store({"table": "pins", "column": "user_id"}))
    found = [finding for finding in findings(sweep) if finding["place"].startswith("stats")]
    assert [finding["severity"] for finding in found] == ["warning"] * 3
    for finding in found:
        follow(sweep, finding)
    assert [finding["place"] for finding in findings(sweep)] == ["app.users.email"]
    sweep.run().expect(0, state="verified")
    assert (stats.count("views"), stats.count("subscribers")) == (GONE - 1, GONE - 1)


def test_discover_closes_no_cycle_among_stores(sweep):
    app = sweep.sqlite("app")
    stats = add_posts(sweep, app)
    stats.create("reports", "id integer PRIMARY KEY, user_id integer", [(n, n) for n in PEOPLE])
    app.create("exports", "report_id integer NOT NULL", PEOPLE)
    by_hand(sweep, app, {"table": "exports", "column": "report_id",
                         "via": {"store": "stats", "table": "reports", "column": "id"}})
    sweep.store("stats", stats.store({"table": "reports", "column": "user_id"}))
    sweep.catalog = sweep.command("discover").expect(0).json
    assert not any("store" in target.get("via", ()) for target in targets(sweep, "stats"))
    sweep.command("check").expect(0)


@pytest.mark.parametrize("head, column", [
    ("", "file_path"), ("", "src"), ("/srv/uploads/", "file_path"),
    ("https://cdn.example/", "image_url")])
def test_a_folder_in_which_the_values_exist_becomes_a_store(sweep, app, head, column):
    add_users(app)
    add_photos(sweep, app, head, column)
    (sweep.folder / "unrelated").mkdir()
    assert 'left out the folder "unrelated"' in init(sweep, app, "unrelated", "media/").stderr
    [follower] = questions(sweep)
    assert targets(sweep, "media") == [follower] and "40 of 40" in follower["review"]
    assert [finding["place"] for finding in findings(sweep, status=1)] == ["media.{key}"]
    sweep.run().expect(3)
    assert (files_left(sweep), app.count("photos")) == (set(PEOPLE), GONE)
    follow(sweep, findings(sweep, "review", status=1)[0])
    assert findings(sweep) == []
    sweep.run().expect(0, state="verified")
    assert (files_left(sweep), app.count("photos")) == (set(PEOPLE) - {GONE}, GONE - 1)


def test_without_a_folder_init_and_check_give_the_store_to_paste(sweep, app):
    add_users(app)
    add_photos(sweep, app)
    assert '"type": "files"' in init(sweep, app).stderr and questions(sweep) == []
    [finding] = findings(sweep)
    assert (finding["severity"], finding["check"]) == ("warning", "pointer")
    follow(sweep, finding)
    assert findings(sweep) == []
    sweep.run().expect(0, state="verified")
    assert files_left(sweep) == set(PEOPLE) - {GONE}


@pytest.mark.extra
def test_check_names_the_bucket_that_has_the_objects(sweep, shared):
    app = sweep.sqlite("app")
    add_users(app)
    add_photos(sweep, app)
    bucket = shared(SeaweedFS).new_bucket()
    bucket.add([f"img/shot{n}.jpg" for n in PEOPLE] + ["exports/1/a"])
    (sweep.folder / "cache/1").mkdir(parents=True)
    by_hand(sweep, app, SCRUB, PHOTOS)
    sweep.store("cache", {"type": "files", "path": "cache", "targets": [{"pattern": "{key}/"}]})
    sweep.store("objects", {**bucket.connection, "targets": [{"pattern": "exports/{key}/"}]})
    [finding] = findings(sweep, "pointer")
    follow(sweep, finding)
    sweep.run().expect(0, state="verified")
    assert set(bucket.names()) == {f"img/shot{n}.jpg" for n in range(1, GONE)} | {"exports/1/a"}


def test_an_avatar_in_the_accounts_own_row_comes_with_its_lookup(sweep, app):
    add_users(app, more=", avatar_path text")
    add_photos(sweep, sweep.sqlite("unused").create("users", "id integer PRIMARY KEY", PEOPLE))
    app.execute("UPDATE users SET avatar_path = 'img/shot' || id || '.jpg'")
    app.create("notes", "user_id integer", PEOPLE)
    by_hand(sweep, app, {"table": "notes", "column": "user_id"})
    follow(sweep, *findings(sweep, "pointer"))
    assert findings(sweep, "pointer") == []
    sweep.run().expect(0, state="verified")
    assert files_left(sweep) == set(PEOPLE) - {GONE}


def follow_photos(sweep, app, head="", pattern="{key}", **via):
    add_users(app)
    add_photos(sweep, app, head)
    by_hand(sweep, app, SCRUB, PHOTOS)
    sweep.store("media", {"type": "files", "path": "media",
                          "targets": [{"pattern": pattern, "via": {**VIA_PATH, **via}}]})


@pytest.mark.parametrize("head, check", [("/uploads/", "unfit_value"), ("media/", "no_match")])
def test_the_expression_for_values_with_a_beginning_finds_the_files(sweep, app, head, check):
    follow_photos(sweep, app, head)
    [finding] = findings(sweep)
    assert finding["check"] == check
    follow(sweep, finding)
    assert findings(sweep) == []
    sweep.run().expect(0, state="verified")
    assert files_left(sweep) == set(PEOPLE) - {GONE}


def test_the_expression_for_foreign_urls_passes_over_them(sweep, app):
    follow_photos(sweep, app)
    app.insert("photos", [(1, GONE, "https://elsewhere.example/a.png")])
    [finding] = findings(sweep)
    assert finding["message"].startswith("1 of 41 sampled")
    follow(sweep, finding)
    assert findings(sweep) == []
    sweep.run().expect(0, state="verified")
    assert files_left(sweep) == set(PEOPLE) - {GONE}


def test_a_pattern_that_names_nothing_is_a_warning_that_ignore_ends(sweep, app):
    follow_photos(sweep, app, pattern="{key}.webp")
    [finding] = findings(sweep)
    assert (finding["check"], finding["place"]) == ("no_match", "media.{key}.webp")
    sweep.catalog["stores"]["app"]["ignore"] = [json.loads(finding["remedy"].split('"app": ')[1])]
    assert findings(sweep) == []


def test_a_missing_pointer_and_a_broken_expression_are_named(sweep, app):
    follow_photos(sweep, app, column="file_paht")
    [finding] = findings(sweep, "column", status=1)
    assert (finding["place"], finding["remedy"]) == ("media.{key}", 'Did you mean "file_path"?')
    targets(sweep, "media")[0]["via"]["column"] = {"sql": "no_such(file_path)"}
    assert "stores.media.targets[0].via.column" in sweep.command("check").expect(2).output


@pytest.mark.parametrize("spell", [address, lambda n: address(n).upper()], ids=["lower", "upper"])
def test_the_advice_for_addresses_in_another_case_erases_them(sweep, app, spell):
    add_users(app, lambda n: address(n).title())
    mail = mailing_list(sweep, spell)
    by_hand(sweep, app, SCRUB)
    sweep.store("mail", mail.store({"table": "subscribers", "column": "email", "via": VIA_EMAIL}))
    [finding] = findings(sweep)
    assert finding["check"] == "letter_case" and finding["message"].startswith("20 of 30")
    for statement in re.findall("UPDATE .*?;", finding["remedy"]):
        mail.execute(statement)
    follow(sweep, finding)
    assert findings(sweep) == []
    sweep.run().expect(0, state="verified")
    assert (mail.count("subscribers"), mail.count("subscribers", f"id = {GONE}")) == (29, 0)


def test_a_list_that_has_none_of_the_addresses_is_named(sweep, app):
    add_users(app)
    mail = mailing_list(sweep, lambda n: f"mailto:{address(n)}")
    by_hand(sweep, app, SCRUB)
    sweep.store("mail", mail.store({"table": "subscribers", "column": "email", "via": VIA_EMAIL}))
    assert [finding["check"] for finding in findings(sweep)] == ["no_match"]
    targets(sweep, "mail")[0]["via"] = {**VIA_EMAIL, "column": {"sql": "'mailto:' || email"}}
    assert findings(sweep) == []


def test_a_lookup_gets_no_advice_about_rows_that_change(sweep):
    app = sweep.sqlite("app")
    follow_photos(sweep, app)
    app.execute("""
        CREATE TABLE history (what); CREATE VIEW shots AS SELECT * FROM photos;
        CREATE TRIGGER keep AFTER DELETE ON photos BEGIN INSERT INTO history VALUES (1); END;
        CREATE TABLE crops (photo_id integer, note text); INSERT INTO crops VALUES (999, '')""")
    targets(sweep, "app")[1:] = [
        {**PHOTOS, "action": "lookup"}, {"table": "shots", "column": "user_id", "action": "lookup"},
        {"table": "crops", "column": "photo_id", "via": {"table": "photos", "column": "id"},
         "action": "lookup"}]
    assert findings(sweep) == []


def test_followers_of_every_kind_are_checked(sweep, app):
    follow_photos(sweep, app)
    app.create("teams", "id integer PRIMARY KEY", [1]).create("badges", "team_id integer", [1])
    sweep.subject(app.truth("teams"), "team", "integer")
    targets(sweep, "app")[:] = [{**SCRUB, "subject": "user"}, {**PHOTOS, "subject": "user"},
                                {"table": "badges", "column": "team_id", "subject": "team"}]
    mail = mailing_list(sweep)
    mail.execute("ALTER TABLE subscribers ADD user_id integer; UPDATE subscribers SET user_id = 1")
    sweep.store("mail", mail.store({"table": "subscribers", "column": "email", "via": VIA_EMAIL},
                                   {"table": "subscribers", "column": "user_id",
                                    "subject": "user"}))
    [finding] = findings(sweep)
    assert finding["check"] == "reaches_others"
    follow(sweep, finding)
    assert findings(sweep) == []
    assert sweep.command("discover").expect(0).json["stores"] == sweep.catalog["stores"]


def test_another_applications_accounts_are_no_parent(sweep):
    app = sweep.sqlite("app").create("users", "id integer PRIMARY KEY, deleted_at text",
                                     [(n, None) for n in range(1, GONE)])
    add_users(sweep.sqlite("forum"))
    mailing_list(sweep)
    init(sweep, app, "forum.db", "mail.db")
    assert targets(sweep, "forum") == targets(sweep, "mail") == []


def test_a_file_that_two_drafted_columns_name_stays_for_the_living(sweep, app):
    add_users(app, more=", avatar_path text")
    add_photos(sweep, app)
    app.execute(f"UPDATE users SET avatar_path = 'img/shot{GONE}.jpg' WHERE id = 1")
    init(sweep, app, "media")
    assert len(targets(sweep, "media")) == 2
    accept(sweep)
    sweep.run().expect(0, state="verified")
    assert (files_left(sweep), app.count("photos")) == (set(PEOPLE), GONE - 1)


@pytest.mark.parametrize("typed, followed", [("yyy", 2), ("yii", 0), ("u", 0), ("i", 0)])
def test_rows_that_an_answer_keeps_are_not_followed(sweep, typed, followed):
    app = sweep.sqlite("app")
    add_users(app)
    add_photos(sweep, app)
    app.execute("ALTER TABLE photos ADD team_id integer")
    stats = sweep.sqlite("stats").create("views", "photo_id integer", [101, 100 + GONE])
    keyboard, terminal = pty.openpty()
    os.write(keyboard, "\n".join(typed + "\x04").encode())
    command = [BINARY, "init", "--ask", "--where", ALIVE, "app.db", "stats.db", "media"]
    done = subprocess.run(command, stdin=terminal, capture_output=True, cwd=sweep.folder,
                          timeout=60, env=sweep.environment, check=True)
    os.close(keyboard)
    os.close(terminal)
    sweep.catalog = json.loads(done.stdout)
    assert questions(sweep) == []
    sweep.run().expect(0, state="verified")
    assert (GONE - len(files_left(sweep))) + (2 - stats.count("views")) == followed
