"""`check` gives the true cause of a refusal and names copies; its advice works to the letter."""
import json
from contextlib import closing

import pytest

from support.basic_setup import GONE, LIVING


@pytest.fixture(autouse=True)
def accounts(sweep):
    sweep.subject(sweep.sqlite("accounts").create("profiles", "id text", LIVING).truth())


def with_posts(sweep, database, script=""):
    """Only the gone have written "zeppelin"."""
    database.create("posts", "id integer PRIMARY KEY, profile_id {uuid}, body text, slug text",
                    [(n, key, "zeppelin" if key in GONE else "kite", f"s{n}")
                     for n, key in enumerate(LIVING[:60] + GONE)])
    database.execute(f"CREATE INDEX by_profile ON posts (profile_id); {script}")
    sweep.store("app", database.store("posts"))
    return database


def found(sweep, *checks):
    findings = sweep.command("check", "--json").json["findings"]
    return [finding for finding in findings if not checks or finding["check"] in checks]


def follow(sweep, finding):
    """Adds what the remedy ends with to the list that it names."""
    advice, _, entry = finding["remedy"].partition('": ')
    name = advice.rpartition('"')[2]
    sweep.catalog["stores"]["app"].setdefault(name, []).append(
        entry if name == "after" else json.loads(entry))


def refusal(sweep):
    sweep.run("--force").expect(1)
    [finding] = [finding for finding in found(sweep) if finding["severity"] == "problem"]
    assert finding["check"] == "refusal" and "sweep's user" not in finding["remedy"]
    return finding


def sweeps(sweep):
    sweep.command("check").expect(0)
    sweep.run("--force").expect(0, state="verified")


@pytest.mark.parametrize("script, identity", [
    ("ALTER TABLE posts DROP CONSTRAINT posts_pkey", "FULL"),
    ("ALTER TABLE posts REPLICA IDENTITY NOTHING", "DEFAULT"),
    ('''ALTER TABLE posts RENAME TO plain; CREATE SCHEMA "Parts";
        CREATE TABLE posts (LIKE plain) PARTITION BY RANGE (id);
        CREATE TABLE "Parts".early PARTITION OF posts FOR VALUES FROM (0) TO (62);
        CREATE TABLE "Parts".late PARTITION OF posts DEFAULT;
        INSERT INTO posts TABLE plain; DROP TABLE plain''', "FULL")],
    ids=["no key", "switched off", "partitions"])
def test_a_published_table_needs_a_replica_identity(sweep, new_database, script, identity):
    app = with_posts(sweep, new_database("postgres"),
                     f"{script}; CREATE PUBLICATION p FOR ALL TABLES")
    finding = refusal(sweep)
    assert "replica identity" in finding["message"] and finding["remedy"].endswith(f"{identity};")
    app.execute(finding["remedy"].partition("run: ")[2])
    sweeps(sweep)


@pytest.mark.parametrize("script, words", [
    ("CREATE TABLE links (slug text REFERENCES posts (slug) ON DELETE SET NULL)", "not unique"),
    ("CREATE TABLE tags (name text); ALTER TABLE posts ADD tag text REFERENCES tags (name)",
     "not unique"),
    ("ALTER TABLE posts ADD topic integer REFERENCES topics (id)", "refers to that table"),
    ("ALTER TABLE posts ADD topic integer REFERENCES topics", "refers to that table")])
def test_a_broken_foreign_key_is_named_with_its_repair(sweep, script, words):
    app = with_posts(sweep, sweep.sqlite("app"), script)
    remedy = refusal(sweep)["remedy"]
    assert "foreign key" in remedy and words in remedy
    app.execute(remedy[remedy.index("CREATE"):])
    sweeps(sweep)


@pytest.mark.parametrize("script, words, repair", [
    ("CREATE TRIGGER t AFTER DELETE ON posts BEGIN SELECT own(old.body); END",
     "only the application has", "DROP TRIGGER t"),
    ("CREATE INDEX i ON posts (own(body))", "only the application has", "DROP INDEX i"),
    ("CREATE INDEX i ON posts (body COLLATE own)", "only the application has", "DROP INDEX i"),
    ("CREATE TRIGGER t AFTER DELETE ON posts BEGIN DELETE FROM gone; END",
     "drop that trigger", "DROP TRIGGER t"),
    ("CREATE TABLE links (a REFERENCES posts (nothing_such))", 'Make "links" anew',
     "DROP TABLE links; CREATE TABLE links (a REFERENCES posts (id) ON DELETE SET NULL)")])
def test_other_flaws_of_a_sqlite_schema_are_no_privileges(sweep, script, words, repair):
    with closing(with_posts(sweep, sweep.sqlite("app")).connect()) as application:
        application.create_function("own", 1, str, deterministic=True)
        application.create_collation("own", lambda a, b: (a > b) - (a < b))
        application.executescript(script)
        assert words in refusal(sweep)["remedy"]
        application.executescript(repair)
    sweeps(sweep)


@pytest.mark.parametrize("engine, kept", [("sqlite", "VIRTUAL"), ("postgres", "STORED")])
def test_nor_is_a_generated_column(sweep, new_database, engine, kept):
    with_posts(sweep, new_database(engine),
               f"ALTER TABLE posts ADD loud text GENERATED ALWAYS AS (upper(body)) {kept}")
    [target] = sweep.catalog["stores"]["app"]["targets"]
    target.update(action="anonymize", set={"loud": None})
    assert 'out of "set"' in refusal(sweep)["remedy"]
    target["set"] = {"body": None}
    sweeps(sweep)


FILL = "INSERT INTO search (rowid, body) SELECT id, body FROM posts"
ON_DELETE = "CREATE TRIGGER t AFTER DELETE ON posts BEGIN {}; END"
DELETES = ON_DELETE.format("DELETE FROM search WHERE rowid = old.id")
TELLS = ON_DELETE.format(
    "INSERT INTO search (search, rowid, body) VALUES ('delete', old.id, old.body)")


def with_index(sweep, database, module, trigger=""):
    return with_posts(sweep, database,
                      f"CREATE VIRTUAL TABLE search USING {module}; {FILL}; {trigger}")


@pytest.mark.parametrize("engine, module, trigger, command", [
    ("sqlite", "fts5 (body, content='posts', content_rowid='id')", "", "rebuild"),
    ("sqlite", 'FTS4 (content="posts", body)', "", "rebuild"),
    ("sqlite", "fts5 (body)", DELETES, "rebuild"), ("sqlite", "fts3 (body)", DELETES, "rebuild"),
    ("sqlite", "fts5 (body, content='')", TELLS, "optimize"),
    ("d1", "fts5 (body, content=posts, content_rowid=id)", "", "rebuild"),
    ("d1", "fts5 (body, content='', contentless_delete=1)", DELETES, "optimize")])
def test_the_statement_for_an_index_takes_the_words_out(sweep, new_database, engine, module,
                                                        trigger, command):
    app = with_index(sweep, new_database(engine), module, trigger)
    [finding] = found(sweep)
    assert finding["remedy"] == (
        f"""Add to "after": INSERT INTO "search" ("search") VALUES ('{command}')""")
    follow(sweep, finding)
    assert found(sweep) == []
    sweeps(sweep)
    assert app.count("search", "search MATCH 'zeppelin'") == 0
    assert app.count("search", "search MATCH 'kite'") == 60
    assert engine == "d1" or b"zeppelin" not in app.path.read_bytes()


@pytest.mark.parametrize("engine, module, words", [
    ("sqlite", "fts5 (body, content='')", "the application must"),
    ("sqlite", 'fts4 (body, content="")', "the application must"),
    ("sqlite", "fts5 (body, content=old_posts)", "the application must"),
    ("sqlite", "fts5 (body)", "its own copy"), ("sqlite", "fts4 (body)", "its own copy"),
    ("d1", "fts5 (body, content='', contentless_delete=1)", "by a trigger")])
def test_an_index_that_no_statement_mends_gets_none(sweep, new_database, engine, module, words):
    with_index(sweep, new_database(engine), module)
    [finding] = found(sweep, "search_index")
    assert words in finding["remedy"] and "INSERT" not in finding["remedy"]
    follow(sweep, finding)
    assert found(sweep) == []
    sweeps(sweep)


@pytest.mark.parametrize("module, words", [("fts5 (body, content='')", "a run fails"),
                                           ("fts5 (body)", "its own copy")])
def test_a_rebuild_that_cannot_help_does_not_end_the_warning(sweep, module, words):
    with_index(sweep, sweep.sqlite("app"), module)
    sweep.catalog["stores"]["app"]["after"] = ["INSERT INTO search (search) VALUES ('rebuild')"]
    assert words in found(sweep, "search_index")[0]["remedy"]


def test_materialized_views_are_refreshed_in_the_order_given(sweep, new_database):
    app = with_posts(sweep, new_database("postgres"), """CREATE SCHEMA "Stats";
        CREATE VIEW plain AS SELECT body FROM posts;
        CREATE MATERIALIZED VIEW words AS SELECT body FROM plain;
        CREATE MATERIALIZED VIEW "Stats".digest AS SELECT DISTINCT body FROM words;
        CREATE MATERIALIZED VIEW unrelated AS SELECT 1 AS one""")
    findings = found(sweep)
    assert [finding["place"] for finding in findings] == ["app.words", "app.Stats.digest"]
    for finding in findings:
        follow(sweep, finding)
    assert found(sweep) == []
    sweeps(sweep)
    assert app.values('"Stats".digest', "body") == {"kite"}


def test_a_role_that_may_not_refresh_a_view_is_not_told_to(sweep, new_database):
    app = new_database("postgres")
    role = f"sweeper_{app.name}"
    with_posts(sweep, app, f"""CREATE MATERIALIZED VIEW words AS SELECT body FROM posts;
        CREATE ROLE {role} LOGIN PASSWORD 'sesame'; GRANT SELECT, DELETE ON posts TO {role}""")
    sweep.catalog["stores"]["app"]["url"] = app.url_for(role, "sesame")
    [finding] = found(sweep, "materialized_view")
    follow(sweep, finding)
    assert found(sweep) == [] and "after" not in sweep.catalog["stores"]["app"]
    sweeps(sweep)


def add_trigger(database, event, body):
    database.execute(
        f"""CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body}; RETURN NULL;
            END $$; CREATE TRIGGER t AFTER {event} ON posts FOR EACH ROW EXECUTE FUNCTION f()"""
        if database.engine == "postgres" else
        f"CREATE TRIGGER t AFTER {event} ON posts BEGIN {body}; END")


@pytest.mark.parametrize("event, row", [("DELETE", "old"), ("INSERT", "new")])
def test_a_table_that_a_trigger_fills_is_named(sweep, database, event, row):
    with_posts(sweep, database).create('"Past"', "profile_id {uuid}, body text", [(LIVING[0], "")])
    add_trigger(database, event, f'INSERT INTO "Past" VALUES ({row}.profile_id, {row}.body)')
    [finding] = found(sweep, "history", "trigger")
    assert (finding["severity"], finding["place"]) == ("warning", "app.Past")
    sweep.catalog["stores"]["app"]["ignore"] = [{"table": "Past", "reason": "kept by law"}]
    assert found(sweep) == []

    del sweep.catalog["stores"]["app"]["ignore"]
    follow(sweep, finding)
    assert found(sweep, "history", "trigger") == []
    sweeps(sweep)
    assert database.values('"Past"', "body") == {""}


@pytest.mark.parametrize("script", [
    """CREATE FUNCTION keep(t text) RETURNS void LANGUAGE sql AS 'INSERT INTO log.past VALUES (t)';
       CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM keep(OLD.body);
       RETURN NULL; END $$;
       CREATE TRIGGER t AFTER DELETE ON posts FOR EACH ROW EXECUTE FUNCTION f()""",
    """CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
       EXECUTE format('INSERT INTO %s VALUES ($1)', TG_ARGV[0]) USING OLD.body; RETURN NULL; END $$;
       CREATE TRIGGER t AFTER DELETE ON posts FOR EACH ROW EXECUTE FUNCTION f('log.past')""",
    "CREATE RULE t AS ON UPDATE TO posts DO ALSO INSERT INTO log.past VALUES (OLD.body)"],
    ids=["function", "argument", "rule"])
def test_so_is_one_that_postgres_fills_at_one_remove(sweep, new_database, script):
    with_posts(sweep, new_database("postgres"),
               f"CREATE SCHEMA log; CREATE TABLE log.past (body text); {script}")
    [finding] = found(sweep, "history")
    assert finding["place"] == "app.log.past"
    follow(sweep, finding)
    assert [finding["check"] for finding in found(sweep)] == ["trigger"]


@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
@pytest.mark.parametrize("body, warned", [
    ("UPDATE totals SET n = n - 1 WHERE n > old.id /* no INSERT INTO totals */", False),
    ("UPDATE totals SET last = old.body", True),
    ("UPDATE totals SET last = CASE WHEN n = 1 THEN old.body END", True),
    ("DELETE FROM totals WHERE n = old.id", True)])
def test_only_a_trigger_that_may_copy_or_delete_is_a_warning(sweep, new_database, engine, body,
                                                             warned):
    app = with_posts(sweep, new_database(engine), "CREATE TABLE totals (n integer, last text)")
    add_trigger(app, "DELETE", body)
    assert [finding["check"] for finding in found(sweep)] == ["trigger"] * warned


@pytest.mark.parametrize("engine, key, warned", [
    ("sqlite", "integer PRIMARY KEY", True), ("d1", "integer PRIMARY KEY", True),
    ("sqlite", "INTEGER PRIMARY KEY AUTOINCREMENT", False), ("sqlite", "bigint PRIMARY KEY", False),
    ("postgres", "integer PRIMARY KEY", False)])
def test_a_truth_that_can_reuse_an_id_is_a_warning(sweep, new_database, engine, key, warned):
    users = new_database(engine).create("users", f"id {key}", range(1, 60))
    app = sweep.sqlite("app").create("notes", "profile_id integer PRIMARY KEY", range(1, 61))
    sweep.subject(users.truth("users"), key="integer").store("app", app.store("notes"))
    findings = found(sweep)
    assert [(finding["severity"], finding["check"]) for finding in findings] == [
        ("warning", "reused_keys")] * warned
    for finding in findings:
        follow(sweep, finding)
    assert found(sweep) == []
    sweeps(sweep)
