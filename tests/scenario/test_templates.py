"""One list of targets over many SQLite files or PostgreSQL schemas."""
from contextlib import closing

import pytest

from support.basic_setup import recorded
from support.database import SqliteDatabase
from support.linked import LIVING, ORPHAN, SECOND_ORPHAN, pointer
from support.tables import target, with_users
from support.target_stores import Folder

NOTES = target("notes.user_id")
EVERYONE = [*LIVING, ORPHAN]


class Tenants:
    """Store "tenants". In PostgreSQL the truth shares their database."""

    def __init__(self, sweep, database):
        self.database = with_users(sweep, database, living=LIVING)
        self.folder = sweep.folder / "tenants [1]"
        self.folder.mkdir()
        self.in_files = database.engine == "sqlite"
        self.settings = {"type": "sqlite", "paths": "tenants [1]/t*"} if self.in_files \
            else {**database.connection, "schemas": "t*"}
        self.settings.update(targets=[NOTES], retries=0)
        sweep.store("tenants", self.settings)

    def execute(self, name, script):
        if self.in_files:
            SqliteDatabase(self.folder / name).execute(script)
        else:
            self.database.execute(f'CREATE SCHEMA IF NOT EXISTS "{name}"; '
                                  f'SET search_path = "{name}"; {script}; RESET search_path')

    def add(self, name, keys=EVERYONE):
        rows = ", ".join(f"({key}, 'n{key}')" for key in keys)
        self.execute(name, "CREATE TABLE notes (user_id integer, body text); "
                     f"INSERT INTO notes VALUES {rows}")

    def remove(self, name):
        if self.in_files:
            (self.folder / name).unlink()
        else:
            self.database.execute(f'DROP SCHEMA "{name}" CASCADE')

    def values(self, name, table="notes", column="user_id"):
        if self.in_files:
            return SqliteDatabase(self.folder / name).values(table, column)
        return self.database.values(f'"{name}".{table}', column)

    def orphans(self, *names):
        return [self.values(name) - set(LIVING) for name in names]


@pytest.fixture(params=["sqlite", "postgres"])
def tenants(request, sweep, new_database):
    tenants = Tenants(sweep, new_database(request.param))
    for name in "t1", "t2", "other":
        tenants.add(name)
    return tenants


def test_each_instance_is_swept_and_results_name_the_template(sweep, tenants):
    tenants.add("t O'Neil", [1, SECOND_ORPHAN])
    sweep.run("--dry-run").expect(0, rows=3)

    result = sweep.run().expect(0, orphan_subjects=2, rows=3, returned_rows=0, warnings=[])

    assert [(line["store"], line["instances"]) for line in result.json["stores"]] == [
        ("tenants", 3)]
    assert result.target("notes")["instances"] == 3
    assert tenants.orphans("t1", "t2", "t O'Neil", "other") == [set(), set(), set(), {ORPHAN}]
    assert recorded(sweep) == (2, 3) and b"Neil" not in sweep.ledger_path.read_bytes()
    [store] = sweep.command("report", "--format", "json").json["quarters"][-1]["stores"]
    assert (store["store"], store["orphan_subjects"], store["deleted_rows"]) == ("tenants", 2, 3)
    assert ["tenants", "2", "3"] in [
        [word for word in line.split() if word != "-"][:3]
        for line in sweep.command("report").stdout.splitlines()]


def test_instances_come_and_go_and_only_rows_in_the_same_one_have_come_back(sweep, tenants):
    sweep.run().expect(0, rows=2)
    tenants.remove("t2")
    tenants.add("t3")
    sweep.run().expect(0, state="skipped")
    sweep.run("--force").expect(0, rows=1, returned_rows=0)
    tenants.execute("t1", f"INSERT INTO notes VALUES ({ORPHAN}, 'again')")
    sweep.command("replay", "--json").expect(0, rows=1, returned_rows=1)


def test_a_template_that_matches_nothing_fails(sweep, tenants):
    tenants.remove("t1")
    tenants.remove("t2")
    assert "nothing matches" in sweep.run().expect(1, state="failed").stderr
    sweep.command("erase", ORPHAN).expect(1)
    sweep.command("find", ORPHAN).expect(1)


def test_an_instance_on_an_older_schema_is_named_and_stops_no_other(sweep, tenants):
    tenants.database.create("notes", "user_id integer", EVERYONE)
    tenants.execute("t0", "CREATE TABLE memos (id integer)")
    [error] = sweep.run().expect(1, state="partial", rows=2).json["errors"]
    assert error.startswith('store "tenants", instance "') and 't0"' in error
    assert tenants.database.count("notes") == len(EVERYONE)
    sweep.run().expect(1, state="partial", rows=0)


def test_a_request_and_find_reach_every_instance(sweep, tenants):
    assert sweep.command("find", "--json", ORPHAN).expect(0).json["rows"] == 2
    assert len(sweep.command("find", "--export", ORPHAN).expect(0).json_lines) == 2
    sweep.command("erase", "--json", ORPHAN).expect(0, state="verified", rows=2)
    tenants.execute("t0", "CREATE TABLE memos (id integer)")
    assert "t0" in sweep.command("erase", "--living", 1).expect(1).output
    assert 1 not in tenants.values("t1") | tenants.values("t2")
    assert len(sweep.command("find", "--export", 2).expect(1).json_lines) == 2


def test_the_guards_judge_each_instance_and_an_approval_covers_those_it_saw(sweep, tenants):
    sweep.catalog["subjects"]["user"]["guard"] = {"max_share": 0.45}
    tenants.add("t3", [ORPHAN])
    tenants.add("t4", [1, *range(40, 52)])
    blocked = sweep.run().expect(3, erased_rows=2)
    assert blocked.guards == {"target_unproven", "target_share"}
    tenants.add("t5", [ORPHAN])

    [block] = sweep.run("--approve", blocked.json["run"]).expect(3, erased_rows=13).json["blocks"]

    assert "t5" in block["reason"]
    assert tenants.orphans("t3", "t4", "t5") == [set(), set(), {ORPHAN}]


def test_an_instance_stays_trusted(sweep, tenants):
    sweep.run().expect(0)
    tenants.execute("t2", f"UPDATE notes SET user_id = {SECOND_ORPHAN}")
    sweep.run("--force").expect(0, rows=len(LIVING))


def test_dangling_values_are_one_instances_own(sweep, tenants):
    tenants.settings["targets"].append(target("tags.note", via="notes.body", dangling="erase"))
    tags = "CREATE TABLE tags (note text); INSERT INTO tags SELECT body FROM notes;"
    tenants.add("t3")
    tenants.execute("t1", f"{tags} DELETE FROM notes WHERE user_id = 5")
    tenants.execute("t2", tags)
    tenants.execute("t3", f"{tags} DELETE FROM notes")
    sweep.catalog["subjects"]["user"]["guard"] = {"max_share": 0.9}

    assert "t3" in sweep.run().expect(3, erased_rows=5).json["blocks"][0]["reason"]

    assert [len(tenants.values(name, "tags", "note")) for name in ("t1", "t2", "t3")] == [
        19, 20, 21]


def test_a_template_is_followed_and_another_instance_may_share_the_value(sweep, tenants, tmp_path):
    media = Folder(tmp_path / "media")
    media.add(["n1", f"n{ORPHAN}", "own"])
    tenants.execute("t1", f"INSERT INTO notes VALUES ({ORPHAN}, 'own')")
    tenants.add("t3", [1])
    tenants.execute("t3", f"INSERT INTO notes VALUES (1, 'n{ORPHAN}')")
    sweep.store("uploads", {**media.connection, "targets": [
        {"pattern": "{key}", "via": pointer("notes.body", "tenants")}]})
    sweep.run().expect(0, rows=4)
    assert media.names() == ["n1", f"n{ORPHAN}"]


def test_a_parent_waits_for_every_instance_that_follows_it(sweep, tenants):
    app = sweep.sqlite("app").create("cards", "user_id, code", [(1, "n1"), (SECOND_ORPHAN, "n31")])
    sweep.store("app", app.store(target("cards.user_id")))
    tenants.settings["targets"] = [{**target("notes.body"), "via": pointer("cards.code")}]
    tenants.execute("t0", "CREATE TABLE memos (id integer)")
    sweep.run().expect(1, rows=2)
    assert app.count("cards") == 2
    tenants.remove("t0")
    sweep.run().expect(0, rows=1)


def test_a_new_table_is_warned_of_once(sweep, tenants):
    for name in "t1", "t2":
        tenants.execute(name, "CREATE TABLE drafts (user_id integer)")
    [warning] = sweep.run().expect(0).json["warnings"]
    assert "tenants.drafts.user_id" in warning


@pytest.mark.parametrize("tenants", ["sqlite"], indirect=True)
def test_what_is_no_database_of_its_own_is_left_out_and_a_broken_one_is_named(sweep, tenants):
    (tenants.folder / "t1-journal").touch()
    (tenants.folder / "t-folder").mkdir()
    (tenants.folder / "t9-link").symlink_to("t1")
    (tenants.folder / "t-corrupt").write_text("no database" * 99)
    (tenants.folder / "t-lost").symlink_to("nowhere")
    sweep.catalog["ledger"]["path"] = str(tenants.folder / "the-ledger")
    sweep.catalog["ledger"]["secret"] = "s" * 40
    tenants.settings["timeout"] = "50ms"
    tenants.add("t-locked")
    with closing(SqliteDatabase(tenants.folder / "t-locked").connect()) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        result = sweep.run().expect(1, state="partial", rows=2)
    assert result.json["stores"][0]["instances"] == 5
    assert sorted(error.split('"')[3].split("/")[1]
                  for error in result.json["errors"]) == ["t-corrupt", "t-locked", "t-lost"]


@pytest.mark.parametrize("tenants", ["sqlite"], indirect=True)
def test_more_instances_than_descriptors_in_folders_of_their_own(sweep, tenants):
    tenants.settings["paths"] = "tenants [1]/*/app.db"
    (tenants.folder / "empty").mkdir()
    for number in range(80):
        (tenants.folder / str(number)).mkdir()
        (tenants.folder / f"{number}/app.db").write_bytes((tenants.folder / "t1").read_bytes())
    sweep.run(wrapper=["prlimit", "--nofile=48"]).expect(0, rows=80)
    (tenants.folder / "unmounted").symlink_to("nowhere")
    assert "unmounted/app.db" in sweep.run("--force").expect(1, state="partial").stderr


@pytest.mark.parametrize("tenants", ["postgres"], indirect=True)
def test_a_shared_table_does_not_stand_in_for_one_that_an_instance_lacks(sweep, tenants):
    tenants.database.create("pins", "note text")
    tenants.execute("t1", "CREATE TABLE pins (note text)")
    tenants.settings["targets"] = [{**NOTES, "where": "body NOT IN (SELECT note FROM pins) "
                                    "AND EXISTS (SELECT 1 FROM users)"}]
    assert '"t2": it lacks the table "pins"' in sweep.run().expect(1, rows=1).stderr


@pytest.mark.parametrize("tenants", ["postgres"], indirect=True)
def test_names_mean_the_instances_tables_but_the_truth_keeps_its_own(sweep, tenants):
    for name in "t1", "t2":
        tenants.execute(name, "CREATE TABLE users (id integer)")
    tenants.execute("t1", f"INSERT INTO users VALUES ({ORPHAN})")
    tenants.settings["targets"] = [{**NOTES, "where": "user_id IN (1, (SELECT id FROM users))"}]
    tenants.settings["after"] = ["DELETE FROM users"]
    sweep.run().expect(0, rows=1)
    assert tenants.orphans("t1", "t2") == [set(), {ORPHAN}]
    assert not tenants.values("t1", "users", "id") and tenants.database.count("users") == 20


@pytest.mark.parametrize("tenants", ["postgres"], indirect=True)
def test_a_cascade_into_another_schema_holds(sweep, tenants):
    tenants.execute("t1", "ALTER TABLE notes ADD UNIQUE (body)")
    tenants.database.create("pins", "note text REFERENCES t1.notes (body) ON DELETE CASCADE",
                            [f"n{ORPHAN}"])
    assert sweep.run().expect(3, erased_rows=1).guards == {"foreign_key"}
    assert tenants.database.count("pins") == 1


def test_a_template_names_neither_a_path_nor_a_schema(sweep, tenants):
    if tenants.in_files:
        tenants.settings["path"] = "a.db"
    else:
        tenants.settings["targets"] = [{**NOTES, "schema": "t1"}]
    assert "stores.tenants" in sweep.run().expect(2).stderr
