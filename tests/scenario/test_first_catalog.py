"""A new user reaches `verified` on a real application's schema by the README's commands."""
import json
import random
import re
import subprocess
from pathlib import Path

import pytest

from support import ROOT
from support.drafts import accepted, questions
from support.sweep import BINARY

LIVING = list(range(1, 41))
GONE = [41, 42, 43]
GHOST = -1

# What a careful person would write for the forge.
FORGE_DELETES = """access_tokens.user_id attachments.uploader_id blocks.blocked_id blocks.blocker_id
    collaborators.user_id discussions.author_id email_addresses.uid follows.followee_id
    follows.follower_id gists.owner_id issue_assignees.assignee_id notifications.user_id
    preferences.user_id public_keys.owner_id reactions.user_id releases.publisher_id
    sessions.user_id stars.user_id team_members.user_id two_factors.user_id watches.user_id
    webhooks.owner_id""".split()
FORGE_UPDATES = {"issues.closed_by": None, "pull_requests.merger_id": None,
                 "users.invited_by": None, "comments.poster_id": GHOST, "issues.poster_id": GHOST,
                 "repositories.owner_id": GHOST, "wiki_pages.updated_by": GHOST}
FORGE_CHILDREN = {"token_scopes.token_id": "access_tokens", "deliveries.webhook_id": "webhooks",
                  "recovery_codes.two_factor_id": "two_factors", "gist_files.gist_id": "gists",
                  "thumbnails.attachment_id": "attachments",
                  "delivery_headers.delivery_id": "deliveries"}
FORGE_QUESTIONS = ["releases.publisher_id", "discussions.parent_id"]

AUTH_DELETES = ["session.userId", "account.userId", "passkey.userId", "member.userId",
                "invitation.inviterId", "subscription.referenceId"]
AUTH_UPDATES = {"session.impersonatedBy": None}
AUTH_CHILDREN = {"passkeyUse.passkeyId": "passkey"}


def create(database, name, make_row):
    """Creates the schema, fills it, and gives its rows as {table: [{column: value}]}."""
    script = (Path(__file__).parent / "schemas" / name).read_text()
    database.execute(script.split("\n", 1)[1])
    tables = {}
    for table, body in re.findall(r'CREATE TABLE "?(\w+)"? \((.*?)\);', script, re.S):
        columns = dict(part.replace('"', "").split()[:2] for part in body.split(","))
        tables[table] = list(filter(None, (make_row(table, columns, n) for n in range(1, 61))))
        database.insert(f'"{table}"', [tuple(row.values()) for row in tables[table]])
    return tables


def forge(database):
    chance = random.Random(1)

    def value(place, kind, number):
        table, column = place.split(".")
        if column == "id":
            return number
        if column == "owner_type":
            return "User" if number % 2 else "Organization"
        if column == "owner_id" and table in ("repositories", "webhooks") and number < 7:
            return GONE[0]  # organization 41 is alive, whatever became of user 41
        if place == "issues.poster_id" and number == 1:
            return GHOST
        if place in FORGE_DELETES or place in FORGE_UPDATES or column == "who":
            return GONE[number % 3] if number % 10 == 0 else chance.choice(LIVING)
        if column == "parent_id":
            return number - 1 if number % 5 == 1 and number > 1 else None
        if kind == "text":
            return f"{column}-{number}"
        return chance.randint(1, 60) if column.endswith("_id") else number % 50

    def make_row(table, columns, number):
        if table != "users" or number in LIVING:
            return {column: value(f"{table}.{column}", kind, number)
                    for column, kind in columns.items()}

    return create(database, "forge.sql", make_row), set(GONE)


def auth(database):
    def user(number):
        return f"{random.Random(number).getrandbits(80):020X}x"

    def value(table, column, number):
        if table == "user" and column == "deletedAt":
            return "2026-01-01" if number % 20 == 0 else None
        if (table, column) == ("user", "id") or f"{table}.{column}" in AUTH_DELETES:
            return user(number)
        if column == "impersonatedBy":
            return user(number % 60 + 1)
        return f"{column[:-2]}-{number}" if column.endswith("Id") and "acc" not in column \
            else f"{table}-{number}"

    tables = create(database, "auth.sql", lambda table, columns, number: {
        column: value(table, column, number) for column in columns})
    return tables, {user(20), user(40), user(60)}


def survivors(tables, gone, deletes, updates, children):
    def names_gone(row, column):
        return row[column] in gone and row.get("owner_type", "User") == "User"

    left = {table: [dict(row) for row in rows] for table, rows in tables.items()}
    for table, column in (place.split(".") for place in deletes):
        left[table] = [row for row in left[table] if not names_gone(row, column)]
    for place, stand_in in updates.items():
        table, column = place.split(".")
        for row in left[table]:
            row[column] = stand_in if names_gone(row, column) else row[column]
    for place, parent in children.items():
        table, column = place.split(".")
        left[table] = [row for row in left[table]
                       if row[column] in {other["id"] for other in left[parent]}]
    for row in left.get("discussions", ()):
        if row["parent_id"] not in {other["id"] for other in left["discussions"]}:
            row["parent_id"] = None
    return left


def assert_holds(database, tables):
    for table, rows in tables.items():
        found = {tuple(map(str, row)) for row in database.rows(f'SELECT * FROM "{table}"')}
        assert found == {tuple(map(str, row.values())) for row in rows}, table


def follow_the_readme(sweep, database, options="", asked=()):
    """Runs its commands, accepts what the draft asks, and gives what they printed."""
    def shell(script):
        done = subprocess.run(["sh", "-ec", script], cwd=sweep.folder, env=sweep.environment,
                              text=True, capture_output=True, stdin=subprocess.DEVNULL)
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    blocks = re.findall(r"^```sh\n(.*?)^```", (ROOT / "README.md").read_text(), re.M | re.S)
    [script] = [block for block in blocks if "orphan-sweep init" in block]
    address = database.connection.get("path") or database.connection["url"]
    script = script.replace("orphan-sweep ", f"{BINARY} ").replace("app.db", f"{address} {options}")
    first, rest = script.split("\n", 1)
    shell(first)
    draft = json.loads(sweep.catalog_path.read_text())
    assert set(questions(draft)) == set(asked)
    sweep.catalog_path.write_text(json.dumps(accepted(draft)))
    done = shell(rest)
    sweep.catalog = None
    return done.stdout


@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
def test_the_forge_is_verified_and_keeps_what_belongs_to_the_living(sweep, new_database, engine):
    database = new_database(engine)
    tables, gone = forge(database)
    assert len(tables) >= 40
    assert "verified" in follow_the_readme(sweep, database, asked=FORGE_QUESTIONS).lower()
    assert_holds(database, survivors(tables, gone, FORGE_DELETES, FORGE_UPDATES, FORGE_CHILDREN))
    sweep.run("--force").expect(0, state="verified", rows=0, warnings=[])


@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
def test_the_auth_library_is_verified_and_keeps_its_users(sweep, new_database, engine):
    database = new_database(engine)
    tables, gone = auth(database)
    printed = follow_the_readme(sweep, database, """--where '"deletedAt" IS NULL'""")
    assert "verified" in printed.lower()
    for row in tables["user"]:
        row["email"] = f"gone-{row['id']}@example.invalid" if row["id"] in gone else row["email"]
    assert_holds(database, survivors(tables, gone, AUTH_DELETES, AUTH_UPDATES, AUTH_CHILDREN))
    sweep.run("--force").expect(0, state="verified", rows=0, warnings=[])


def test_discover_and_check_find_the_forges_targets_on_d1(sweep, new_database):
    database = new_database("d1")
    tables, _ = forge(database)
    sweep.subject(database.truth("users"), "user", "integer").store("forge", database.store())
    assert sweep.command("check", "--json").expect(1, problems=0).json["gaps"] > 30
    sweep.catalog = accepted(sweep.command("discover").expect(0).json)
    store = sweep.catalog["stores"]["forge"]
    assert {f"{target['table']}.{target['column']}" for target in store["targets"]} == {
        *FORGE_DELETES, *FORGE_UPDATES, *FORGE_CHILDREN, "discussions.parent_id"}
    assert [(entry["table"], entry["column"]) for entry in store["ignore"]] == [
        ("login_attempts", "who")]
    sweep.command("check", "--json").expect(0, ok=True)
    assert_holds(database, tables)
