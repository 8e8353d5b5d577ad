"""`init` turns like files and schemas into a template, and `check` and `discover` work on one."""
import shutil

import pytest

from support.database import SqliteDatabase

GONE = 40
NOTES = ("CREATE TABLE notes (id integer PRIMARY KEY, user_id integer{key}, body text);"
         "CREATE TABLE tags (note_id integer NOT NULL REFERENCES notes);"
         "INSERT INTO notes VALUES (1, 1, ''), (2, 2, ''), (3, 3, ''), (4, {gone}, '');"
         "INSERT INTO tags VALUES (1), (4);")


@pytest.fixture
def app(sweep):
    return sweep.sqlite("app").create("users", "id integer PRIMARY KEY AUTOINCREMENT",
                                      range(1, GONE))


def make_files(sweep, names, script=NOTES.format(key="", gone=GONE)):
    model = SqliteDatabase(sweep.folder / "model.tmp")
    model.execute(script)
    for name in names:
        (sweep.folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(sweep.folder / "model.tmp", sweep.folder / name)
    (sweep.folder / "model.tmp").unlink()
    return names


def tenants(count):
    return [f"tenants/t{n:04}.db" for n in range(count)]


def init(sweep, *operands, **options):
    result = sweep.command("init", *operands, **options).expect(0)
    sweep.catalog = result.json
    return result


def patterns(sweep):
    return {name: store.get("schemas") or store.get("paths", "").replace(f"{sweep.folder}/", "")
            for name, store in sweep.catalog["stores"].items()}


def findings(sweep, status=0, **options):
    found = sweep.command("check", "--json", **options).expect(status).json["findings"]
    return [finding for finding in found if finding["check"] != "index"]


def test_hundreds_of_files_become_one_template_with_few_descriptors(sweep, app):
    few = {"wrapper": ["prlimit", "--nofile=64"]}
    init(sweep, "app.db", *make_files(sweep, tenants(300)), **few)
    assert patterns(sweep) == {"app": "", "tenants": "tenants/*.db"}
    assert [(target["table"], "review" in target) for target
            in sweep.catalog["stores"]["tenants"]["targets"]] == [("notes", False), ("tags", False)]
    found = sweep.command("check", "--json", **few).expect(0).json["findings"]
    assert [finding["message"].split(" (")[1] for finding in found] == ["in all 300 instances)"] * 2
    sweep.run().expect(0, state="verified", rows=600, warnings=[])
    assert sweep.sqlite("tenants/t0299").values("notes", "user_id") == {1, 2, 3}


@pytest.mark.parametrize("given, others, expected", [
    (["shop_1.db", "shop_2.db", "shop_3.db"], [], {"shop": "shop_*.db"}),
    (["t01.db", "t02.db", "t03.db"], [], {"t*.db"}),
    (["orgs/a/data.db", "orgs/bb/data.db", "orgs/c/data.db"], [], {"orgs": "orgs/*/data.db"}),
    (["x/t11.db", "x/t12.db", "x/t13.db"], ["x/t21.db"], {"x/t1*.db"}),
    (["x/a.db", "x/b.db", "x/c.db"], ["x/d.db"], {"a": "", "b": "", "c": ""})])
def test_the_pattern_matches_just_the_files_given(sweep, app, given, others, expected):
    make_files(sweep, given + others)
    result = init(sweep, "app.db", *given)
    found = patterns(sweep)
    del found["app"]
    assert (found if isinstance(expected, dict) else set(found.values())) == expected
    assert ("no pattern matches just those" in result.stderr) == (len(found) > 1)
    sweep.run().expect(0, state="verified", rows=6)
    assert all(SqliteDatabase(sweep.folder / name).count("notes") == 4 for name in others)


def test_two_families_of_files_become_two_templates(sweep, app):
    logs = make_files(sweep, [f"tenants/log_{n}.db" for n in range(4)],
                      "CREATE TABLE visits (user_id integer); INSERT INTO visits VALUES (1)")
    init(sweep, "app.db", *logs, *make_files(sweep, tenants(5)))
    assert set(patterns(sweep).values()) == {"", "tenants/log_*.db", "tenants/t*.db"}


def test_strays_stay_instances_and_check_names_them_once(sweep, app):
    names = make_files(sweep, tenants(40))
    (sweep.folder / names[0]).write_text("not a database, however long this text may be")
    for name in names[11:13]:
        SqliteDatabase(sweep.folder / name).execute("DROP TABLE tags")
    SqliteDatabase(sweep.folder / names[5]).create("likes", "user_id integer", [1, 2])
    assert "4 differ from the rest" in init(sweep, "app.db", *names).stderr
    assert patterns(sweep) == {"app": "", "tenants": "tenants/*.db"}
    found = {finding["check"]: finding["message"].replace(f"{sweep.folder}/", "").split(" (in ")[1]
             for finding in findings(sweep, 1)}
    assert found == {"connection": '1 of 40 instances: "tenants/t0000.db")',
                     "coverage": '1 of 40 instances: "tenants/t0005.db")',
                     "table": '2 of 40 instances: "tenants/t0011.db", "tenants/t0012.db")'}


def test_an_empty_first_instance_raises_no_question(sweep, app):
    names = make_files(sweep, tenants(9))
    SqliteDatabase(sweep.folder / names[0]).execute("DELETE FROM tags; DELETE FROM notes")
    assert "review" not in init(sweep, "app.db", *names).stdout


def test_tenants_with_accounts_of_their_own_lose_nothing_unread(sweep, app):
    names = make_files(sweep, tenants(4), (
        f"CREATE TABLE users (id integer PRIMARY KEY); INSERT INTO users VALUES (1), (2), (3), "
        f"({GONE});" + NOTES.format(key=" REFERENCES users", gone=GONE)))
    init(sweep, "app.db", *names)
    sweep.run().expect(3)
    assert [SqliteDatabase(sweep.folder / name).count("notes") for name in names] == [4] * 4


def test_discover_completes_a_template_and_follows_it(sweep, app):
    make_files(sweep, tenants(8))
    stats = sweep.sqlite("stats").create("reads", "note_id integer NOT NULL", [1, 2, 4])
    sweep.subject(app.truth("users"), "user", "integer")
    sweep.store("tenants", {"type": "sqlite", "paths": "tenants/*.db",
                            "targets": [{"table": "notes", "column": "user_id"}]})
    sweep.store("stats", stats.store())
    sweep.catalog = sweep.command("discover").expect(0).json
    [follower] = sweep.catalog["stores"]["stats"]["targets"]
    assert follower.pop("review") and follower["via"]["store"] == "tenants"
    assert findings(sweep) == []
    sweep.run().expect(0, state="verified", rows=17)


def make_schools(database, count, script):
    database.create("users", "id integer PRIMARY KEY, gone boolean DEFAULT false")
    database.insert("users (id)", range(1, GONE + 1))
    database.execute(f"UPDATE users SET gone = true WHERE id = {GONE}")
    database.create("logins", "user_id integer REFERENCES users", range(1, GONE + 1))
    database.execute("".join(
        f"CREATE SCHEMA school_{n}; SET search_path = school_{n}, public; {script}"
        for n in range(count)) + "RESET search_path")
    return "--where", "NOT gone", "app=" + database.connection["url"]


@pytest.mark.parametrize("key", ["", " REFERENCES public.users"])
def test_like_schemas_become_one_template_that_the_rest_leaves_alone(sweep, new_database, key):
    database = new_database("postgres")
    operands = make_schools(database, 12, NOTES.format(key=key, gone=GONE))
    assert init(sweep, *operands).stderr == ""
    assert patterns(sweep) == {"app": "", "school": "school_*"}
    assert {name: [target["table"] for target in store["targets"]] for name, store
            in sweep.catalog["stores"].items()} == {"app": ["logins"], "school": ["notes", "tags"]}
    assert findings(sweep) == []
    assert sweep.command("discover").expect(0).json["stores"] == sweep.catalog["stores"]
    sweep.run().expect(0, state="verified", rows=25, warnings=[])
    assert database.values("school_11.notes", "user_id") == {1, 2, 3}

    database.execute("".join(f"CREATE TABLE school_{n}.marks (user_id integer);" for n in range(3)))
    [gap] = findings(sweep, 1)
    assert gap["place"] == "school.marks.user_id" and "in 3 of 12 instances" in gap["message"]


def test_a_schemas_own_users_are_not_taken_for_the_truth(sweep, new_database):
    database = new_database("postgres")
    init(sweep, *make_schools(database, 4, (
        f"CREATE TABLE users (id integer PRIMARY KEY); INSERT INTO users VALUES (1), (2), (3), "
        f"({GONE});" + NOTES.format(key=" REFERENCES users", gone=GONE))))
    [subject] = sweep.catalog["subjects"].values()
    assert "schema" not in subject["truth"] and "review" not in subject
    sweep.run().expect(3)
    assert database.count("school_0.notes") == database.count("school_0.users") == 4


def test_a_foreign_key_from_every_schema_is_one_finding_whose_advice_works(sweep, new_database):
    database = new_database("postgres")
    database.create("courses", "id integer PRIMARY KEY, user_id integer",
                    [(n, n) for n in range(1, GONE + 1)])
    init(sweep, *make_schools(database, 4, (
        "CREATE TABLE seats (course_id integer NOT NULL CONSTRAINT seat REFERENCES courses);"
        f"INSERT INTO seats VALUES (1), ({GONE});")))
    [follower] = sweep.catalog["stores"]["school"]["targets"]
    assert follower.pop("review") and follower["via"]["store"] == "app"
    [finding] = findings(sweep, 1)
    assert finding["place"] == "app.school_*.seats.course_id"
    database.execute("".join(f"ALTER TABLE school_{n}.seats DROP CONSTRAINT seat;"
                             for n in range(4)))
    assert findings(sweep) == []
    sweep.run().expect(0, state="verified", rows=6)
