"""`scrub`, and expressions in `set`."""
import pytest

from support.tables import ids, run_on, target, with_users

GONE_ADDRESS = {"email": {"sql": "'gone-' || id"}, "name": None}
TEAMS_OWNER = {"sql": "(SELECT owner FROM teams WHERE teams.id = docs.team)"}
DOCS = target("docs.author", "anonymize", set={"author": TEAMS_OWNER})


@pytest.fixture
def people(sweep, database):
    """Account 2 is marked as deleted."""
    database.create("people", "id integer PRIMARY KEY, email varchar(40) UNIQUE, name text, "
                    "bio text, closed integer",
                    [(1, "a@x", "Ann", "hi", 0), (2, "b@x", "Bob", "hi", 1)])
    sweep.subject(database.truth("people", where="closed = 0"), "user", "integer")
    return database


def test_a_scrubbed_account_is_no_orphan_until_the_set_grows(sweep, people):
    people.create("tokens", "id integer, person integer", [(1, 1), (2, 2)])
    scrub = target("people.id", "scrub", set=dict(GONE_ADDRESS))

    run_on(sweep, people, scrub, target("tokens.person", via="people.id")).expect(0, rows=2)

    assert people.rows("SELECT email, name, bio FROM people ORDER BY id") == [
        ("a@x", "Ann", "hi"), ("gone-2", None, "hi")]
    assert ids(people, "tokens") == [1]
    sweep.run("--force").expect(0, rows=0, orphan_subjects=0, warnings=[])
    scrub["set"]["bio"] = ""
    sweep.run("--force").expect(0, rows=1)
    [quarter] = sweep.command("report", "--format", "json").json["quarters"][-1:]
    assert (quarter["orphan_subjects"], quarter["stores"][0]["scrubbed_rows"]) == (1, 2)


@pytest.mark.parametrize("command", [["run"], ["erase", "2"]], ids=["run", "erase"])
def test_the_children_of_a_row_that_is_scrubbed_already_go(sweep, people, command):
    people.execute("UPDATE people SET name = NULL WHERE id = 2")
    people.create("tokens", "id integer, person integer", [(2, 2)])
    sweep.store("app", people.store(target("people.id", "scrub", set={"name": None}),
                                    target("tokens.person", via="people.id")))

    sweep.command(*command, "--json").expect(0, rows=1)
    sweep.run("--force").expect(0, orphan_subjects=0)


@pytest.mark.parametrize("expression, repeats", [
    ("email || '!'", False), ("CAST(random() AS text)", False), ("CURRENT_TIMESTAMP", False),
    ("'gone-' || coalesce(name, 'x')", True), ("lower(email)", True),
    ("coalesce(email, CAST(CURRENT_TIMESTAMP AS text))", True)])
def test_check_applies_a_scrub_twice(sweep, people, expression, repeats):
    scrub = target("people.id", "scrub", set={"email": {"sql": expression}})
    sweep.store("app", people.store(scrub))

    findings = sweep.command("check", "--json").expect(0 if repeats else 1).json["findings"]

    checks = [finding["check"] for finding in findings
              if finding["check"] not in ("reused_keys", "stays")]
    assert checks == ["scrub"] * (not repeats)


def test_a_scrub_that_never_comes_to_rest_changes_nothing(sweep, people):
    result = run_on(sweep, people, target("people.id", "scrub", set={"bio": {"sql": "bio || '!'"}}))

    assert "applied again" in result.expect(1).json["set_aside"][0]["remedy"]
    assert people.values("people", "bio") == {"hi"}


@pytest.mark.parametrize("expression", ["no_such_column", "max(id)", "1 +", '"misspelt"'])
@pytest.mark.parametrize("command",
                         ["run", "run --dry-run", "check", "erase 2", "find 2", "replay"])
def test_an_expression_that_does_not_compile_is_a_catalog_error(sweep, people, expression, command):
    first = sweep.sqlite("first").create("notes", "id integer, person integer", [(1, 1), (2, 2)])
    sweep.store("first", first.store(target("notes.person")))
    sweep.store("app", people.store(target("people.id", "scrub", set={"bio": {"sql": expression}})))

    result = sweep.command(*command.split()).expect(2)

    assert "catalog.json: stores.app.targets[0].set.bio.sql: " in result.output
    assert ids(first, "notes") == [1, 2]


def test_anonymize_may_give_a_random_placeholder(sweep, people):
    people.create("notes", "id integer PRIMARY KEY, person integer, token text",
                  [(1, 1, "a"), (2, 2, "a"), (3, 2, "a")])

    run_on(sweep, people, target("notes.person", "anonymize",
                                 set={"token": {"sql": "random()"}})).expect(0, rows=2)

    assert len(people.values("notes", "token")) == 3


@pytest.fixture
def teams(sweep, database):
    """The owner of team 1 is alive, and that of team 2 is not. Team 3 has none."""
    with_users(sweep, database, keep=[99])
    database.create("teams", "id integer PRIMARY KEY, owner integer",
                    [(1, 7), (2, 70), (3, None), (4, 99), (5, -1)])
    return database.create("docs", "id integer PRIMARY KEY, team integer, author integer NOT NULL",
                           [(1, 1, 1), (2, 1, 61), (3, 4, 61), (4, 5, 61)])


def authors(database):
    return database.column("SELECT author FROM docs ORDER BY id")


@pytest.mark.parametrize("team", [2, 3])
def test_an_heir_who_is_not_alive_holds_just_that_subject(sweep, teams, team):
    teams.insert("docs", [(5, team, 62), (6, 1, 62)])

    assert run_on(sweep, teams, DOCS, arguments=["--dry-run"]).expect(3).guards == {"heir"}
    assert sweep.run().expect(3, erased_rows=3).guards == {"heir"}

    assert authors(teams) == [1, 7, 99, -1, 62, 62]


def test_someone_who_is_being_erased_alive_is_no_heir(sweep, teams):
    teams.insert("docs", [(5, 1, 7)])

    sweep.store("app", teams.store(DOCS)).command("erase", "--living", "7").expect(3)


def test_an_expression_sees_its_tables_as_they_were_before_the_batch(sweep, teams):
    teams.execute("ALTER TABLE teams ADD founder integer; UPDATE teams SET founder = 1;"
                  "UPDATE teams SET founder = 61 WHERE id = 1")

    run_on(sweep, teams, target("teams.founder"), DOCS).expect(0, rows=4)

    assert authors(teams) == [1, 7, 99, -1]


def test_an_heir_whom_the_batch_itself_changes_is_not_taken(sweep, teams):
    teams.execute("ALTER TABLE teams ADD founder integer; UPDATE teams SET founder = 1;"
                  "UPDATE teams SET founder = 61 WHERE id = 1;"
                  "CREATE VIEW t AS SELECT * FROM teams")
    through_a_view = {"sql": "coalesce((SELECT owner FROM t WHERE t.id = docs.team), 70)"}

    result = run_on(sweep, teams, target("teams.founder"),
                    target("docs.author", "anonymize", set={"author": through_a_view})).expect(1)

    assert "who would get rows" in result.json["set_aside"][0]["cause"]
    assert authors(teams) == [1, 61, 61, 61]


@pytest.mark.parametrize("action, key, status", [("anonymize", 7, 0), ("anonymize", 70, 3),
                                                 ("scrub", 61, 0)])
def test_an_expression_may_rewrite_the_json_with_the_key(sweep, database, action, key, status):
    with_users(sweep, database).create(
        "docs", f"id integer, body {'jsonb' if database.engine == 'postgres' else 'text'}",
        [(1, '{"by": 1}'), (2, '{"by": 61, "email": "x"}')])

    run_on(sweep, database, target("docs.body", action, path="$.by",
                                   set={"body": {"sql": f"""'{{"by": {key}}}'"""}})).expect(status)

    assert database.count("docs", "CAST(body AS text) LIKE '%email%'") == bool(status)
    sweep.run("--force").expect(status, erased_rows=0)


@pytest.mark.parametrize("child, status", [("tokens.person", 0), ("tokens.misspelt", 1)])
def test_check_takes_a_scrub_with_a_child_listed_after_it(sweep, people, child, status):
    people.create("tokens", "person integer")
    sweep.store("app", people.store(target("people.id", "scrub", set={"name": None}),
                                    target(child, via="people.id")))

    sweep.command("check").expect(status)
