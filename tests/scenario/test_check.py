"""`check` names each fault with its remedy, and changes nothing."""
import pytest

from support.basic_setup import GONE, LIVING


@pytest.fixture
def accounts(sweep):
    database = sweep.sqlite("accounts").create("profiles", "id text PRIMARY KEY", LIVING)
    sweep.subject(database.truth())
    return database


def posts(database):
    database.create("posts", "id integer PRIMARY KEY, profile_id {uuid} NOT NULL, body text",
                    [(number, key, "") for number, key in enumerate(LIVING[:20] + GONE)])
    database.execute("CREATE INDEX posts_by_profile ON posts (profile_id)")
    return database


def target(**settings):
    return {"table": "posts", "column": "profile_id", **settings}


def findings(sweep, status):
    found = sweep.command("check", "--json").expect(status, ok=status == 0).json["findings"]
    assert all(finding["message"] and finding["remedy"] for finding in found)
    return {(finding["severity"], finding["check"], finding["place"]): finding for finding in found}


def test_a_sound_catalog_has_no_finding_and_nothing_changes(sweep, accounts, database):
    sweep.store("app", posts(database).store("posts")).write_catalog()
    before = {path: path.read_bytes() for path in sweep.folder.iterdir()}
    assert findings(sweep, 0) == {}
    assert sweep.command("check", "-q").expect(0).output == ""
    assert {path: path.read_bytes() for path in sweep.folder.iterdir()} == before
    assert database.count("posts") == 20 + len(GONE)


@pytest.mark.parametrize("condition, column", [
    ("state=neq.gone", "state"), ("closed=is.null&state=not.in.(a,b)", "state"),
    ("or=(closed.is.null,and(state.in.(a,b),closed.gt.1))", "state"),
    ("closed=is.null", None), ("or=(state.is.null,state.neq.gone)", None),
    ("state=neq.gone&state=not.is.null", None)])
def test_a_filter_that_can_be_null_is_a_warning(sweep, supabase, condition, column):
    supabase.database.create("profiles", "id uuid, state text, closed integer",
                             [(key, "c", None) for key in LIVING])
    sweep.subject(supabase.serve().truth(filter=condition))
    sweep.store("app", posts(sweep.sqlite("app")).store("posts"))

    found = [finding["message"] for (_, check, _), finding in findings(sweep, 0).items()
             if check == "null_filter"]

    assert [f'"{column}" is NULL' in message for message in found] == [True] * bool(column)


def test_every_faulty_target_is_named_in_one_pass(sweep, accounts, database):
    faults = [("table", target(table="post")), ("column", target(column="profileid")),
              ("target", target(where="no_such_column = 1")),
              ("not_null", target(where="id = 1", action="unlink")),
              ("column", target(where="id = 2", action="anonymize",
                                set={"profile_id": "", "bdy": ""})),
              ("column", target(where="id = 3", omit=["bdy"]))]
    sweep.store("app", posts(database).store(*(fault for _, fault in faults)))
    found = sweep.command("check", "--json").expect(1).json["findings"]
    assert [finding["check"] for finding in found] == [check for check, _ in faults]
    assert found[0]["remedy"] == 'Did you mean "posts"?'
    assert found[4]["remedy"] == 'Did you mean "body"?'
    assert len(sweep.command("check", "-q").stdout.splitlines()) == len(faults)


def test_the_printed_index_ends_the_warning(sweep, accounts, database):
    database.create('"my ""likes"""', "profile_id {uuid}", LIVING[:3])
    sweep.store("app", database.store('my "likes"'))
    database.execute(findings(sweep, 0)["warning", "index", 'app.my "likes".profile_id']["remedy"])
    assert findings(sweep, 0) == {}


def test_a_gap_fails_until_it_is_a_target_or_ignored(sweep, accounts):
    app = posts(sweep.sqlite("app")).create("visits", "who text", LIVING[:9])
    sweep.store("app", app.store("posts"))
    remedy = findings(sweep, 1)["gap", "coverage", "app.visits.who"]["remedy"]
    assert remedy.endswith('{"table": "visits", "column": "who"}')
    sweep.store("app", app.store("posts", ignore=[
        {"table": "visits", "column": "who", "reason": "expires"},
        {"table": "old", "reason": "?"}]))
    assert list(findings(sweep, 0)) == [("warning", "ignore", "stores.app.ignore[1]")]


@pytest.mark.parametrize("rule, words", [("ON DELETE CASCADE", "cascade into"), ("", "refused by")])
def test_ignoring_a_child_does_not_hide_its_foreign_key(sweep, accounts, database, rule, words):
    posts(database).create("files", f"post integer REFERENCES posts (id) {rule}")
    sweep.store("app", database.store("posts", ignore=[{"table": "files", "reason": "none"}]))
    assert words in findings(sweep, 1)["problem", "foreign_key", "app.files.post"]["message"]


def test_triggers_and_replies_by_others_are_pointed_out(sweep, accounts):
    app = posts(sweep.sqlite("app"))
    app.create("replies", "post integer PRIMARY KEY, profile_id text UNIQUE")
    app.execute("CREATE TRIGGER archive AFTER DELETE ON posts BEGIN SELECT 1; END")
    sweep.store("app", app.store("posts", "replies", {
        "table": "replies", "column": "post", "via": {"table": "posts", "column": "id"}}))
    assert set(findings(sweep, 0)) == {("warning", "trigger", "app.posts.profile_id"),
                                       ("warning", "reaches_others", "app.replies.post")}


@pytest.mark.parametrize("values, status, severity, check", [
    (["ann", "bob"], 1, "problem", "key_type"), (["ann", LIVING[0]], 0, "warning", "key_type"),
    (GONE, 0, "warning", "no_living_key")])
def test_a_column_of_other_values_is_named(sweep, accounts, values, status, severity, check):
    sweep.store("app", sweep.sqlite("app").create("t", "profile_id text UNIQUE", values).store("t"))
    assert list(findings(sweep, status)) == [(severity, check, "app.t.profile_id")]


def test_a_missing_privilege_is_a_problem(sweep, accounts, new_database):
    database = posts(new_database("postgres"))
    role = f"reader_{database.name}"
    database.execute(f"CREATE ROLE {role} LOGIN PASSWORD 'sesame'; GRANT SELECT ON posts TO {role}")
    sweep.store("app", database.store("posts", url=database.url_for(role, "sesame")))
    assert list(findings(sweep, 1)) == [("problem", "privileges", "app.posts.profile_id")]
    database.execute(f"GRANT DELETE ON posts TO {role}; CREATE TABLE private (a text, b text)")
    assert list(findings(sweep, 0)) == [("warning", "unread", "stores.app")]


def test_the_printed_statement_rids_a_search_index_of_erased_words(sweep, accounts):
    app = posts(sweep.sqlite("app"))
    app.execute(f"""UPDATE posts SET body = 'zeppelin' WHERE profile_id = '{GONE[0]}';
        CREATE VIRTUAL TABLE search USING fts5 (body, content = posts, content_rowid = id);
        INSERT INTO search (search) VALUES ('rebuild')""")
    sweep.store("app", app.store("posts"))
    remedy = findings(sweep, 0)["warning", "search_index", "app.search"]["remedy"]
    sweep.store("app", app.store("posts", after=[remedy.split(": ")[1]]))
    assert findings(sweep, 0) == {}
    sweep.run().expect(0, state="verified")
    assert b"zeppelin" not in app.path.read_bytes()


def test_a_failed_truth_or_store_does_not_hide_the_other_findings(sweep, accounts):
    accounts.execute("DELETE FROM profiles")
    sweep.catalog["ledger"]["path"] = "no/folder/ledger.db"
    sweep.store("lost", {"type": "sqlite", "path": "lost.db", "targets": [target()]})
    sweep.store("app", posts(sweep.sqlite("app")).create("new", "profile_id text").store("posts"))
    assert {(check, place) for _, check, place in findings(sweep, 1)} == {
        ("privileges", "ledger"), ("truth", "subjects.profile.truth"),
        ("connection", "stores.lost"), ("coverage", "app.new.profile_id")}


def test_a_ledger_inside_a_store_is_a_problem(sweep, accounts):
    sweep.store("app", posts(sweep.sqlite("app")).store("posts"))
    sweep.catalog["ledger"]["path"] = "./app.db"
    assert ("problem", "ledger", "stores.app") in findings(sweep, 1)


def test_a_postgres_ledger_needs_a_secret_and_is_not_created(sweep, accounts, new_database):
    ledger = new_database("postgres")
    sweep.store("app", posts(sweep.sqlite("app")).store("posts"))
    sweep.catalog["ledger"] = dict(ledger.connection)
    assert list(findings(sweep, 1)) == [("problem", "ledger", "ledger")]
    sweep.catalog["ledger"]["secret"] = "a long and private sentence"
    assert findings(sweep, 0) == {}
    assert ledger.count("pg_stat_user_tables") == 0


def test_a_where_that_no_row_meets_is_named_unless_the_table_is_empty(sweep, accounts, database):
    sweep.store("app", posts(database).store(target(where="body = 'Usr'")))
    assert list(findings(sweep, 0)) == [("warning", "where", "app.posts.profile_id")]
    database.execute("DELETE FROM posts")
    assert findings(sweep, 0) == {}
